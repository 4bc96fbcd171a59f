"""A fork must be told from a fresh Python by nothing that a test of askllm looks at."""

import os
import sys

import pytest

from tests.support import quick
from tests.support.world import eventually

PROGRAMS = {
    "surroundings": "print(sys.argv, sys.path, sys.flags, os.getcwd(), sorted(os.environ.items()))",
    "descriptors": "print(os.listdir('/dev/fd'), [os.get_inheritable(n) for n in range(3)])",
    "streams": "print(sys.stdin.read()[-9:] * 20_000, sys.stdout.seekable(), sys.stdout.errors)",
    "signals": "print([signal.getsignal(n) for n in range(1, 32)], gc.isenabled())",
    "what a child inherits": "os.system('env | sort')",
    "an exit with a message": "atexit.register(print, 'last'); sys.exit('no')",
    "a thread that outlasts it": "threading.Timer(0.01, print, ['late']).start(); sys.exit(3)",
    "output that cannot be flushed": "print('lost'); os.close(1)",
    "death by a signal": "os.kill(os.getpid(), signal.SIGTERM)",
}


def python(code):
    return [sys.executable, "-P", "-c", f"import atexit, gc, os, signal, sys, threading; {code}"]


@pytest.mark.parametrize("code", PROGRAMS.values(), ids=list(PROGRAMS))
def test_a_fork_behaves_as_a_fresh_python(world, code):
    def outcome():
        return vars(world.run_program([*python(code), "café"], stdin="é" * 100_000, MORE="ü"))

    forked = outcome()
    world.forks = None
    assert forked == outcome()
    assert "Traceback" not in forked["stderr"]


def test_a_fork_on_a_terminal_buffers_as_a_fresh_python(world):
    argv = python("print([(s.isatty(), s.line_buffering) for s in (sys.stdin, sys.stdout)])")

    def screen(**env):
        quick.leave(quick.PROCESSES)
        ours, theirs = os.openpty()
        streams = [theirs, os.dup(theirs), os.dup(theirs)]
        with open(ours, "rb") as written, world.running(argv, streams, **env):
            return written.readline()

    assert screen() == screen(LANG="C") == b"[(True, True), (True, True)]\r\n"


def test_only_a_python_that_would_start_alike_is_forked(world):
    argv = python("print('askllm' in sys.modules)")
    assert world.run_program(argv).stdout == f"{sys.platform == 'linux'}\n"
    assert world.run_program(argv, PYTHONUTF8="1").stdout == "False\n"
    assert world.run_program(argv, LANG="C").stdout == "False\n"


async def test_the_search_for_leftovers_sees_a_fork(world):
    async with world.serve() as server:
        (process,) = await eventually(world.processes)
        assert process.pid == server.process.pid
        assert process.cmdline()[2:5] == ["-m", "askllm", "serve"]
    assert (server.process.returncode, world.processes()) == (0, [])
