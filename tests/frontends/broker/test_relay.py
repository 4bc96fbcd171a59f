"""A host's connection outlives the broker, and ends as an ordinary server's does."""

import contextlib
import io
import json
import os
import select
import signal
import socket
import subprocess
import sys
import textwrap

import mcp
import psutil
import pytest
import trio

from askllm.core import limits
from askllm.frontends.broker.hosts import _RelayedLines
from askllm.system.broker import WELCOME, socket_path
from askllm.system.daemon import claim
from askllm.system.stdio import Outbox
from tests.support.world import ASKLLM, eventually

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}}
HELLO["clientInfo"] = {"name": "tests", "version": "1"}


def hasty(seconds=0.02):
    """A relay with a beat of this length, which SIGUSR1 makes very short."""
    code = textwrap.dedent(f"""
        import signal
        from askllm import __main__
        from askllm.frontends.broker import relay
        relay.BEAT_SECONDS = {seconds}
        signal.signal(signal.SIGUSR1, lambda *_: setattr(relay, "BEAT_SECONDS", 0.01))
        raise SystemExit(__main__.serve())
    """)
    return [sys.executable, "-P", "-c", code]


def line(number, method, **params):
    message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    return json.dumps(message).encode() + b"\n"


def asking(prompt):
    return {"name": "ask-llm", "arguments": {"provider": "ollama", "prompt": prompt}}


def children(server):
    return psutil.Process(server.process.pid).children()


@pytest.fixture
def broker(world):
    with world.broker() as broker:
        yield broker.process


@contextlib.contextmanager
def relay(world, argv=(*ASKLLM, "serve"), **streams):
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
    with subprocess.Popen(argv, env=world.env, cwd=world.project, bufsize=0, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def played_broker(world, argv=(*ASKLLM, "serve")):
    """A relay, and the test in its broker's place."""
    ours = claim(socket_path(world.env))
    with contextlib.ExitStack() as stack:
        stack.callback(ours.give_up)
        process = stack.enter_context(relay(world, argv))
        connection = stack.enter_context(ours.listener.accept()[0])
        wire = stack.enter_context(connection.makefile("rwb", buffering=0))
        wire.readline()
        wire.write(WELCOME)
        yield process, wire, connection


def test_it_imports_only_the_standard_library_and_answers_a_host_that_has_left(world, broker):
    world.write(world.home / ".config/askllm/config.toml", "no_such_key = 1")
    code = """
        import sys
        before = set(sys.modules)
        from askllm.__main__ import serve
        status = serve()
        loaded = {name.partition(".")[0] for name in sys.modules.keys() - before}
        assert loaded - sys.stdlib_module_names == {"askllm"}, loaded
        sys.exit(status)
    """
    argv = [sys.executable, "-c", textwrap.dedent(code)]  # without -P it is no fork
    done = world.run_program(argv, stdin=line(1, "initialize", **HELLO).strip())
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["result"]["serverInfo"]["name"] == "askllm"
    assert done.stderr.count("no_such_key") == 1


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
async def test_a_call_fails_with_the_broker_and_the_connection_lives(world, mock, broker, ending):
    other = world.write(world.home / "other/a.txt", "in the host's root").parent
    async with world.serve(capabilities={"roots": {}}) as server:
        server.answers["roots/list"] = {"roots": [{"uri": other.as_uri()}]}
        lost = await server.begin("tools/call", asking("[[delay:300]]"))
        await eventually(mock.asked)
        broker.send_signal(ending)
        assert "call again" in (await server.reply_to(lost))["error"]["message"]
        result = await server.ask("ollama", "hello", files=["a.txt"])
        assert result.fields["context"]["root"] == str(other)
        assert len(mock.asked()) == 2
        assert len(children(server)) == 1
        server.process.send_signal(ending)
        assert await server.process.wait() == (0 if ending == signal.SIGTERM else -ending)
        await eventually(lambda: not world.processes())


async def test_the_newer_protocol_outlives_an_idle_broker(world, broker):
    command, *arguments = ASKLLM
    details = {"command": command, "args": [*arguments, "serve"], "env": world.env}
    async with mcp.Client(mcp.StdioServerParameters(**details, cwd=world.project)) as client:
        assert client.protocol_version == "2026-07-28"
        broker.kill()
        await trio.to_thread.run_sync(broker.wait_blocking)
        result = await client.call_tool(**asking("[[say:hi]]"))
    assert result.structured_content["response"] == "hi"


def test_half_a_reply_to_the_handshake_is_dropped_and_the_successor_answers(world):
    with played_broker(world) as (process, wire, connection):
        process.stdin.write(line(1, "initialize", **HELLO))
        wire.readline()
        wire.write(b'{"jsonrpc":"2.0","id":1,"resu')
        connection.shutdown(socket.SHUT_RDWR)
        assert json.loads(process.stdout.readline())["result"]["serverInfo"]["name"] == "askllm"
        psutil.Process(process.pid).children()[0].kill()
        assert (process.wait(), process.stdout.read()) == (128 + signal.SIGKILL, b"")


async def test_no_call_to_a_suspended_broker_hangs_or_is_paid_for_twice(world, mock, broker):
    async with world.serve(hasty(1)) as server:
        lost = await server.begin("tools/call", asking("[[delay:300]]"))
        (first,) = await eventually(mock.asked)
        broker.send_signal(signal.SIGSTOP)
        await eventually(lambda: psutil.Process(broker.pid).status() == psutil.STATUS_STOPPED)
        moved = await server.begin("tools/call", asking("[[say:moved]]"))
        server.process.send_signal(signal.SIGUSR1)
        assert (await server.reply_to(moved))["result"]["structuredContent"]["response"] == "moved"
        assert "stopped answering" in (await server.reply_to(lost))["error"]["message"]
        broker.send_signal(signal.SIGCONT)
        await eventually(lambda: first.abandoned)
    assert len(mock.asked()) == 2


@pytest.mark.parametrize(("ending", "begun"), [("shutdown", [b"{}"]), ("close", [])])
async def test_a_broker_begins_nothing_for_a_relay_that_has_given_up(ending, begun):
    ours, theirs = socket.socketpair()
    with theirs:
        theirs.sendall(b"{}\n")
        theirs.close() if ending == "close" else theirs.shutdown(socket.SHUT_WR)
        async with trio.SocketStream(trio.socket.from_stdlib_socket(ours)) as stream:
            assert [one async for one in _RelayedLines(stream, Outbox())] == begun


def test_heartbeats_are_only_for_requests_and_a_stopped_relay_blames_nobody(world):
    with played_broker(world, hasty(0.1)) as (process, wire, _):
        assert not select.select([wire], [], [], 0.5)[0]
        process.stdin.write(line(1, "tools/list"))
        assert (wire.readline(), wire.readline()) == (line(1, "tools/list"), b"\n")
        process.send_signal(signal.SIGSTOP)
        select.select([], [], [], 1.5)  # longer than its patience
        process.send_signal(signal.SIGCONT)
        assert (wire.readline(), wire.readline()) == (b"\n", b"\n")
        wire.write(b'{"id":1,"result":"the broker\'s"}\n')
        assert json.loads(process.stdout.readline())["result"] == "the broker's"


def test_eof_ends_a_relay_whose_broker_is_silent(world):
    with played_broker(world, hasty()) as (process, _, _):
        assert (process.communicate(), process.returncode) == ((b"", b""), 0)


@pytest.mark.parametrize("ending", ["EOF", "SIGINT SIGTERM", "SIGHUP", "SIGKILL"])
async def test_a_host_that_leaves_takes_its_call_and_no_other(world, mock, broker, ending):
    async with world.serve() as staying, world.serve() as server:
        await server.begin("tools/call", asking("[[delay:300]]"))
        (request,) = await eventually(mock.asked)
        if ending == "EOF":
            await server.process.stdin.aclose()
        else:
            for name in ("SIGSTOP", *ending.split(), "SIGCONT"):  # so that all arrive at once
                server.process.send_signal(getattr(signal, name))
        assert await server.process.wait() == (-9 if ending == "SIGKILL" else 0)
        await eventually(lambda: request.abandoned)
        assert (await staying.ask("ollama", "hello")).fields["response"] == "ok"
        assert (server.stderr, children(staying)) == ("", [])


async def test_overlong_lines_are_refused_and_the_next_is_heard(world, broker):
    async with world.serve() as server:
        for size, named in ((limits.REQUEST_BYTES, "long"), (limits.LINE_BYTES * 2, None)):
            await server.send_bytes(line("long", "ping", text="x" * size))
            assert "over 4 MiB" in (await server.reply_to(named))["error"]["message"]
        assert (await server.request("ping"))["result"] == {}
        assert not children(server)


async def test_a_host_that_floods_and_never_reads_is_made_to_wait_alone(world, broker):
    with relay(world) as deaf:
        deaf.stdin.write(line(0, "initialize", **HELLO))
        deaf.stdout.readline()
        os.set_blocking(deaf.stdin.fileno(), False)
        count = 0
        while select.select([], [deaf.stdin], [], 1)[1]:
            count += bool(deaf.stdin.write(line(count + 1, "tools/list", cursor="x" * 3900)))
            assert count < 2000
        async with world.serve() as server:
            assert (await server.ask("ollama", "hello")).fields["response"] == "ok"
        with io.BufferedReader(deaf.stdout) as replies:
            numbers = [json.loads(replies.readline())["id"] for _ in range(count)]
        assert sorted(numbers) == list(range(1, count + 1))
        assert not psutil.Process(deaf.pid).children()


def test_a_host_that_has_left_and_does_not_read_is_not_waited_for(world):
    with played_broker(world, hasty()) as (process, wire, _):
        wire.write(json.dumps({"id": 1, "result": "x" * 100_000}).encode() + b"\n")
        select.select([process.stdout], [], [])
        process.stdin.close()
        assert process.wait() == 0


@pytest.mark.parametrize(
    ("redirection", "words"),
    [("<&-", "one is closed"), (">/dev/full", "stdout cannot be written (No space")],
)
def test_a_stream_that_cannot_be_used_is_an_error(world, broker, redirection, words):
    argv = ["/bin/sh", "-c", f'exec "$@" {redirection}', "sh", *ASKLLM, "serve"]
    done = world.run_program(argv, stdin=line(1, "initialize", **HELLO))
    assert (done.returncode, words in done.stderr) == (74, True), done.stderr
