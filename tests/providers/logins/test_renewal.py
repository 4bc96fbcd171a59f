"""A refresh token works once, so a CLI that has spent one must live to save the next."""

import signal

import pytest
import trio

from askllm.system.process import Command, open_child
from tests.providers.codex.support import choose, routes
from tests.support.logins import is_signed_in, sign_in_with_made_up_plans
from tests.support.world import eventually

SAVES_SLOWLY = "trap 'sleep 1; echo bye; : > saved; exit' TERM; echo up; sleep 600 & wait"


@pytest.mark.parametrize("ending", ["cancel", "EOF", "SIGKILL", "SIGTERM, SIGKILL"])
@pytest.mark.parametrize("name", ["claude", "codex"])
async def test_a_login_survives_an_ending_in_mid_renewal(world, vendors, name, ending):
    sign_in_with_made_up_plans(world, seconds=-60)
    vendors.refresh_seconds = 1
    async with world.serve() as server:
        arguments = {"provider": name, "prompt": "[[delay:300]]"}
        call = await server.begin("tools/call", {"name": "ask-llm", "arguments": arguments})
        await eventually(vendors.refreshing.is_set)
        assert not is_signed_in(world, vendors, name)
        if ending == "cancel":
            await server.cancel(call)
            await eventually(lambda: len(world.processes()) == 1)
        elif ending == "EOF":
            await server.process.stdin.aclose()
        else:
            for word in ending.split(", "):
                server.process.send_signal(getattr(signal, word))
                await trio.sleep(0.3)
    await eventually(lambda: not world.processes())
    assert is_signed_in(world, vendors, name)


@pytest.mark.parametrize(("way", "store"), [("exec", "file"), ("warm", "file"), ("exec", "auto")])
async def test_codex_calls_that_start_together_renew_once(world, vendors, way, store, monkeypatch):
    choose(way, world, monkeypatch)
    world.write(world.home / ".codex/config.toml", f'cli_auth_credentials_store = "{store}"')
    sign_in_with_made_up_plans(world, seconds=-60)
    vendors.refresh_seconds = 0.5

    async def ask(llm):
        assert (await llm.ask("hello", provider="codex")).text == "ok"

    async with world.connect() as llm, trio.open_nursery() as calls:
        calls.start_soon(ask, llm)
        calls.start_soon(ask, llm)
    assert (vendors.refreshes, vendors.refused) == (1, 0)
    assert is_signed_in(world, vendors, "codex")
    assert routes(vendors) == 2 * [way]


async def test_what_a_kept_codex_renews_reaches_the_users_login(world, vendors, monkeypatch):
    choose("warm", world, monkeypatch)
    sign_in_with_made_up_plans(world)
    expired = 401, {"error": {"code": "token_expired"}}
    vendors.refuse = lambda request: None if vendors.refreshes else expired
    async with world.connect() as llm:
        assert (await llm.ask("hello", provider="codex")).text == "ok"
    assert (set(routes(vendors)), vendors.refreshes, vendors.refused) == ({"warm"}, 1, 0)
    assert is_signed_in(world, vendors, "codex")


@pytest.mark.parametrize("launcher", ["{}", 'sh -c "{}" & wait'], ids=["alone", "launched"])
async def test_any_program_gets_time_to_end(world, launcher):
    command = Command(("/bin/sh", "-c", launcher.format(SAVES_SLOWLY)), world.env, world.project)
    async with open_child(command) as child:
        assert await anext(child.lines) == b"up"
    assert (world.project / "saved").exists()


async def test_a_program_that_ends_at_once_is_not_waited_for(world, monkeypatch):
    monkeypatch.setattr("askllm.system.process_group.GRACE", 3600)
    command = Command(("/bin/sh", "-c", "sleep 7200 & echo up; wait"), world.env)
    async with open_child(command) as child:
        await anext(child.lines)
    assert not child.running


@pytest.mark.parametrize("name", ["codex", "claude"])
async def test_the_caller_does_not_wait_for_a_cli_that_is_slow_to_end(world, name):
    source = """
        def save(*_):
            os.chdir(os.path.expanduser("~/../project"))
            while not os.path.exists("answered"):
                time.sleep(0.02)
            open("saved", "w")
            sys.exit()
        signal.signal(signal.SIGTERM, save)
        print(json.dumps({"type": "turn.failed", "message": "unauthorized"}))
        print(json.dumps({"type": "result", "is_error": True, "result": "unauthorized"}))
        sys.stdout.flush()
        time.sleep(600)
    """
    world.stand_in(name, source)
    async with world.serve() as server:
        assert (await server.ask(name, "hello")).error_kind == "auth"
        world.write("answered", "")
    assert (world.project / "saved").exists()
