"""Starting, sharing, recycling and ending the broker."""

import json
import signal
import subprocess
from functools import partial

import pytest
import trio
from askllm.providers.codex.broker import identity, messages
from askllm.providers.codex.broker.client import open_broker

import askllm
from askllm.system import daemon
from askllm.system.tasks import gather
from tests.frontends.broker.support import Pending, routes, shell
from tests.support.world import ASKLLM, KEYS, eventually


def keys_sent(mock):
    return [request.headers["authorization"].removeprefix("Bearer ") for request in mock.asked()]


async def ask(world, prompt="hello", **env):
    async with world.connect(**env) as llm:
        return await llm.ask(prompt, provider="codex")


async def test_it_is_off_unless_started_and_status_and_stop_find_it(world, mock, brokers, nursery):
    del world.env["ASK_CODEX_BROKER"]
    await ask(world)
    assert not brokers.folder.exists()

    run = partial(trio.run_process, env=world.env, stdout=subprocess.PIPE)
    process = await nursery.start(run, [*ASKLLM, "broker"])
    assert f"process {process.pid}" in (await process.stdout.receive_some()).decode()
    assert brokers.app_servers() == []
    await ask(world)
    await ask(world, ASK_CODEX_BROKER="0")
    assert routes(mock) == ["exec", "broker", "exec"]

    (status,) = json.loads(world.run("broker", "status", "--json").stdout)
    assert (status["pid"], status["calls"], status["credentials"]) == (process.pid, 1, "API key")
    assert world.run("broker", "stop").stdout == f"Stopped the broker, process {process.pid}.\n"
    assert brokers.app_servers() == []
    assert list(brokers.folder.iterdir()) == []
    assert await process.wait() == 0
    await process.stdout.aclose()
    none = world.run("broker", "status")
    assert (none.returncode, none.stdout) == (3, "No broker is running.\n")


async def test_starters_at_once_give_one_broker_even_at_a_long_path(world, mock, brokers):
    env = world.env | {"ASK_LLM_STATE_DIR": str(world.home / ("long é " * 25) / "state")}
    world.write("askllm/__main__.py", "raise SystemExit('the project is not askllm')")

    async def starter():
        async with askllm.connect(environ=env) as llm:
            await llm.ask("hello", provider="codex")

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(world.project)
        await gather([starter] * 3)
    assert routes(mock) == ["broker"] * 3
    await eventually(lambda: len(brokers.processes()) == 1)
    assert len(brokers.app_servers()) == 1


@pytest.mark.usefixtures("natively")
async def test_it_ends_itself_when_idle_but_never_under_a_call(world, mock, brokers, nursery):
    async with world.connect(ASK_CODEX_BROKER_IDLE_MS="1") as llm:
        slow = Pending(nursery, llm, shell("until test -e go; do sleep 0.1; done; echo spared"))
        await eventually(mock.asked)
        await llm.ask("hello", provider="codex")
        world.write("go", "")
        assert "spared" in (await slow.result()).text
        await eventually(lambda: not world.processes())
        assert [path.name for path in brokers.folder.iterdir()] == ["log"]
        assert (brokers.folder / "log").read_text() == ""

        await llm.ask("hello", provider="codex")
    assert set(routes(mock)) == {"broker"}


async def test_a_killed_starter_has_its_turn_interrupted_and_the_broker_lives_on(
    world, mock, brokers
):
    async with world.serve() as server:
        arguments = {"provider": "codex", "prompt": "[[delay:300]]"}
        await server.begin("tools/call", {"name": "ask-llm", "arguments": arguments})
        (request,) = await eventually(mock.asked)
        before = brokers.processes()
        server.process.kill()
        await eventually(lambda: request.abandoned)
    await ask(world)
    assert routes(mock) == ["broker"] * 2
    assert brokers.processes() == before


@pytest.mark.parametrize("victim", ["processes", "app_servers"])
@pytest.mark.usefixtures("natively")
async def test_a_kill_costs_a_start_when_idle_and_never_repeats_a_turn(
    world, mock, brokers, nursery, victim
):
    async def kill():
        started = [p for p in world.processes() if victim == "processes" or p != broker()]
        getattr(brokers, victim)()[0].kill()
        await eventually(lambda: not set(started) & set(world.processes()))

    def broker():
        return brokers.processes()[0]

    async with world.connect() as llm:
        await llm.ask("hello", provider="codex")
        await kill()
        assert (await llm.ask("hello", provider="codex")).warnings == ()

        talking = Pending(nursery, llm, "[[say:So far]][[stall]]")
        working = Pending(nursery, llm, shell("sleep 600"))
        await eventually(lambda: talking.streamed() and brokers.sleepers())
        await kill()
        answer = await talking.result()
        assert (answer.status, answer.text) == ("partial", "So far")
        assert answer.warnings[0].count("cut off") == 1
        assert isinstance(await working.result(), askllm.UnavailableError)
    assert routes(mock) == ["broker"] * 4


async def test_a_signal_ends_a_busy_broker_and_all_that_it_started(world, mock, brokers, nursery):
    async with world.connect() as llm:
        call = Pending(nursery, llm, "[[delay:300]]")
        (request,) = await eventually(mock.asked)
        brokers.processes()[0].send_signal(signal.SIGTERM)
        assert "not repeated" in str(await call.result())
        await eventually(lambda: request.abandoned and not world.processes())
    assert [path.name for path in brokers.folder.iterdir()] == ["log"]


@pytest.mark.usefixtures("natively")
async def test_unlike_clients_never_share_a_broker(world, mock, brokers, monkeypatch):
    await ask(world, DATABASE_URL="the-starters-own")
    await ask(world, CODEX_API_KEY="another-made-up-key")
    environment = await ask(world, shell("env"), CODEX_THREAD_ID="7")
    assert len(brokers.processes()) == 2
    assert keys_sent(mock)[:3] == [KEYS["CODEX_API_KEY"], "another-made-up-key", keys_sent(mock)[0]]
    assert "the-starters-own" not in environment.text
    assert "ASK_LLM_DEPTH=1" in environment.text
    files = [path for path in brokers.folder.rglob("*") if path.is_file()]
    assert [path for path in files if b"made-up" in path.read_bytes()] == []

    # As after an upgrade of askllm under a server that still runs.
    monkeypatch.setattr(identity, "__version__", "0.0.1")
    assert "ran in place of the broker" in (await ask(world)).warnings[0]
    assert routes(mock) == ["broker"] * 4 + ["exec"]


async def test_a_stray_request_is_turned_away_and_harms_nobody(world, mock, brokers):
    await ask(world)
    (socket,) = brokers.folder.glob("*.sock")
    unlike = messages.Ask("another", "hello", str(world.project), "gpt-6-astra", "low")
    for request in (messages.encode(unlike), b"\xff", b'{"type": "new"}'):
        async with open_broker(socket) as link:
            await link.send(request)
            reply = messages.REPLIES.decode(await link.receive())
        assert isinstance(reply.error(), messages.NotServedError)
    async with await daemon.connect(socket) as stream:
        await stream.send_all(b"hello?\r\n\r\n")
        assert b"400" in await stream.receive_some()
    await ask(world)
    assert routes(mock) == ["broker"] * 2


async def test_a_login_serves_and_a_new_login_or_codex_gets_a_new_process(world, mock, brokers):
    def log_in(key):
        assert world.run_program(["codex", "login", "--with-api-key"], stdin=key).returncode == 0

    async def replaced():
        (before,) = brokers.app_servers()
        await ask(world)
        await eventually(lambda: len(now := brokers.app_servers()) == 1 and now != [before])

    log_in("first-made-up-login")
    await ask(world)  # as with `codex exec`, a key beats a login
    brokers.terminate()
    await eventually(lambda: not world.processes())

    del world.env["CODEX_API_KEY"]
    await ask(world)
    (link,) = brokers.folder.glob("*.homes/*/auth.json")
    assert link.readlink() == world.home / ".codex/auth.json"
    log_in("second-made-up-login")
    await replaced()
    world.install("codex")
    await replaced()
    logins = ["first-made-up-login", *["second-made-up-login"] * 2]
    assert keys_sent(mock) == [KEYS["CODEX_API_KEY"], *logins]
    assert set(routes(mock)) == {"broker"}

    world.run_program(["codex", "logout"])
    await ask(world)
    assert "authorization" not in mock.asked()[-1].headers


async def test_a_worn_process_is_replaced(world, mock, brokers):
    async with world.connect() as llm:
        await llm.ask("hello", provider="codex")
        (first,) = brokers.app_servers()
        for _ in range(9):  # each counts as eleven turns
            await llm.ask("x " * 500_000, provider="codex")
        await eventually(lambda: len(now := brokers.app_servers()) == 1 and now != [first])
        assert len(mock.asked()) == 10  # starting one calls no model
        await llm.ask("hello", provider="codex")
    assert routes(mock) == ["broker"] * 11


@pytest.mark.parametrize("obstacle", ["no app-server", "no folder", "no askllm"])
async def test_exec_answers_and_says_why_if_the_broker_cannot(world, mock, brokers, obstacle):
    if obstacle == "no app-server":
        wrapper = (world.bin / "codex").read_text()
        older = 'test "$1" = app-server && echo "no such command" >&2 && exit 2\nexec'
        world.script("codex", wrapper.replace("exec", older, 1))
    elif obstacle == "no folder":
        world.write(brokers.folder, "a file")
    else:
        world.env["PYTHONPATH"] = str(world.write("broken/askllm.py", "raise SystemExit").parent)
    answer = await ask(world)
    reason = {"no app-server": "no such command", "no folder": "exists", "no askllm": "broker/log"}
    assert (answer.text, routes(mock)) == ("ok", ["exec"])
    assert "`codex exec` ran in place of the broker" in answer.warnings[0]
    assert reason[obstacle] in answer.warnings[0]


@pytest.mark.parametrize(
    ("env", "remedy"),
    [
        ({"CODEX_API_KEY": ""}, "codex login"),
        ({"ASK_LLM_PATH": "/nowhere"}, "npm install"),
        ({"ASK_LLM_STATE_DIR": "/dev/null/state"}, "ASK_LLM_STATE_DIR"),
        ({"ASK_LLM_DEPTH": "1"}, "ASK_LLM_DEPTH"),
    ],
)
def test_a_broker_that_cannot_serve_says_why(world, brokers, env, remedy):
    done = world.run("broker", **env)
    assert done.returncode == 1
    assert remedy in done.stderr
    assert "Traceback" not in done.stderr
