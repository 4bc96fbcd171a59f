"""No process is left, however a call or its server ends."""

import contextlib
import signal

import psutil
import pytest

from tests.support.world import CLI_SEATS, eventually

STUBBORN = """
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    subprocess.Popen(["sleep", "600"])
    item = {"type": "agent_message", "text": "So far"}
    print(json.dumps({"type": "item.completed", "item": item}), flush=True)
    time.sleep(600)
"""


def alive(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_alive, processes))


def command_lines(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            found.append(process.cmdline())
    return found


async def begin_call(server, seat):
    provider, _, harness = seat.partition("@")
    arguments = {"provider": provider, "harness": harness or None, "prompt": "[[delay:300]]"}
    return await server.begin("tools/call", {"name": "ask-llm", "arguments": arguments})


def descendants(server):
    return psutil.Process(server.process.pid).children(recursive=True)


@pytest.mark.parametrize("ending", ["EOF", "SIGINT", "SIGTERM", "SIGKILL"])
async def test_every_real_cli_hides_its_prompt_and_ends_with_the_server(world, mock, ending):
    world.install(*CLI_SEATS)
    async with world.serve() as server:
        for seat in CLI_SEATS:
            await begin_call(server, seat)
        await eventually(lambda: len({request.vendor for request in mock.asked()}) == 4)
        started = descendants(server)
        assert len(started) >= 8  # each CLI, and its lifeline
        listing = str(command_lines(world.processes()))
        assert str(world.bin / "gemini") in listing
        assert "delay:300" not in listing
        if ending == "EOF":
            await server.process.stdin.aclose()
        else:
            server.process.send_signal(getattr(signal, ending))
        assert await server.process.wait() == (-9 if ending == "SIGKILL" else 0)
        await eventually(lambda: not alive(started))
        assert "Traceback" not in server.stderr


@pytest.mark.parametrize("seat", [*CLI_SEATS, "ollama"])
async def test_a_cancel_ends_the_model_request_and_its_processes(world, mock, seat):
    world.install(seat)
    async with world.serve(ASK_LLM_WARM="off") as server:
        call = await begin_call(server, seat)
        (request,) = await eventually(mock.asked)
        await server.cancel(call)
        await eventually(lambda: request.abandoned and not descendants(server))
        assert not (await server.ask("ollama", "hello"))["isError"]


async def test_a_timeout_keeps_the_text_and_ends_a_group_that_ignores_sigterm(world):
    world.stand_in("codex", STUBBORN)
    async with world.serve(ASK_CODEX_TIMEOUT_MS="4000") as server:
        result = await server.ask("codex", "hello")
        await eventually(lambda: len(world.processes()) == 1)
    assert (result.fields["status"], result.fields["response"]) == ("partial", "So far")
    assert "time limit of 4 s" in result.text
    assert "ASK_CODEX_TIMEOUT_MS" in result.text


async def test_a_group_that_ignores_sigterm_ends_after_sigkill_of_the_server(world):
    world.stand_in("codex", STUBBORN)
    async with world.serve() as server:
        await begin_call(server, "codex")
        await eventually(lambda: len(world.processes()) == 3)
        server.process.kill()
        await eventually(lambda: not world.processes())


async def test_a_hosts_burst_of_signals_still_ends_cleanly(world):
    world.stand_in("codex", STUBBORN)
    async with world.serve() as server:
        await begin_call(server, "codex")
        await eventually(lambda: len(world.processes()) == 3)
        server.process.send_signal(signal.SIGINT)
        server.process.send_signal(signal.SIGTERM)
        assert await server.process.wait() == 0
        assert server.stderr == ""
