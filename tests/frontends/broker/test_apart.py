"""Windows on one broker, with the real Claude Code behind it."""

import json

import pytest
import trio

from tests.providers.faults import routes
from tests.providers.faults.faulty_cli import SECOND_HALF
from tests.support.mcp_client import open_server
from tests.support.world import ASKLLM

LOGIN = {"refreshToken": "made-up", "expiresAt": 2**42, "scopes": ["user:inference"]}


def window(world, folder, **env):
    return open_server([*ASKLLM, "serve"], world.env | env, folder, "tests", None, world.forks)


def credentials(mock):
    headers = ({n.lower(): text for n, text in one.headers.items()} for one in mock.asked())
    return [one.get("x-api-key") or one["authorization"].split()[1] for one in headers]


@pytest.fixture
def broker(world, brokers):
    world.install("claude")
    return brokers.start()


async def test_keys_logins_files_and_rules_stay_with_their_windows(world, mock, broker):
    def sign_in(token):
        login = {"claudeAiOauth": LOGIN | {"accessToken": token}}
        world.write(world.home / ".claude/.credentials.json", json.dumps(login))

    strict = world.write(world.home / "strict/.askllm.toml", 'exclude = ["a.py"]\n').parent
    world.write(strict / "a.py", "of_strict = 1\n")
    world.write("a.py", "of_project = 1\n")
    key = world.env.pop("ANTHROPIC_API_KEY")
    read = '[[tool:mcp__project__read {"path": "a.py"}]]'
    sign_in("first-login")
    async with (
        window(world, world.project, OF_ONE_WINDOW="1") as one,
        window(world, strict) as alike,
        window(world, world.project, ANTHROPIC_API_KEY=key) as other,
    ):
        assert "of_project" in (await one.ask("claude", read)).text
        assert (await alike.ask("claude", read)).fields["context"]["refused"]
        assert "of_strict" not in json.dumps([request.body for request in mock.asked()])
        await other.ask("claude", "with a key")
        sign_in("second-login")
        await one.ask("claude", "signed in anew")
        children = [child.environ() for child in broker.children() if child.status() != "zombie"]
    assert credentials(mock) == ["first-login"] * 4 + [key, "second-login"]
    assert any(environ.get("ANTHROPIC_API_KEY") == key for environ in children)
    assert not any("OF_ONE_WINDOW" in environ for environ in children)


async def test_clearing_the_history_reaches_the_brokers_memory(world, brokers):
    world.env["ASK_LLM_HISTORY"] = "0"
    brokers.start()
    async with world.serve() as server:
        job_id = (await server.ask("ollama", "hi")).fields["jobId"]
        done = await trio.to_thread.run_sync(world.run, "history", "clear")
        assert done.stdout.startswith("Erased 1 job,")
        assert "There is no job" in (await server.call("get-result", jobId=job_id)).text


async def test_the_embedded_engine_imports_from_where_the_broker_does(world, brokers):
    routes.install(world)  # its stand-in for the engine's library is only on PYTHONPATH
    async with window(world, world.project) as server:
        result = await server.ask("local", routes.order("none", "word"))
        assert brokers.processes()
    assert result.fields["response"] == "word" + SECOND_HALF
