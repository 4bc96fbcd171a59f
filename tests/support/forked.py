"""Starting askllm as a fork of a Python that has imported it, which saves most of a second.

The fork is a real process, with its own variables, folder, pipes and signals. A command that runs
through a shell, under a host or from an installed executable still starts afresh.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import trio

from tests.support import programs

# Python or a library reads these as it starts, so a fork cannot take on other values.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "LD_", "COVERAGE")
_AT_START = {"LANG": "C.UTF-8", "PYTHONPATH": str(programs.ROOT)}


class ForkServer:
    """Starts with the first command. Leave it as a context manager, to end it."""

    def __init__(self):
        self._process = self._control = None
        self._starting = threading.Lock()

    def can_start(self, argv, env):
        at_start = {name: env[name] for name in env if name.startswith(_READ_AT_START)}
        is_python = list(argv[:3]) in ([sys.executable, "-P", "-m"], [sys.executable, "-P", "-c"])
        is_small = sum(len(str(word)) for word in (*argv, *env.values())) < 16_000
        is_hook = "hook" in argv[4:5]  # it imports so little that it starts sooner afresh
        fits = is_python and is_small and not is_hook and at_start == _AT_START
        return fits and sys.platform == "linux"

    def run(self, argv, stdin, env, cwd, timeout):
        """As `subprocess.run` with three pipes."""
        (reads, feed), (out, writes), (err, complains) = os.pipe(), os.pipe(), os.pipe()
        fork = self._fork(argv, env, cwd, [reads, writes, complains])
        with ThreadPoolExecutor(4) as threads:
            threads.submit(_write_all, feed, stdin)
            outputs = [threads.submit(_read_all, pipe) for pipe in (out, err)]
            status = threads.submit(fork.wait_blocking)
            try:
                results = [future.result(timeout) for future in (status, *outputs)]
            finally:
                fork.kill()
        return subprocess.CompletedProcess(argv, *results)

    async def open_process(self, argv, *, env, cwd, stderr):
        """As Trio's, with pipes for stdin and stdout."""
        (reads, feed), (out, writes) = os.pipe(), os.pipe()
        streams = [reads, writes, os.dup(stderr.fileno())]
        fork = await trio.to_thread.run_sync(self._fork, argv, env, cwd, streams)
        fork.stdin, fork.stdout = map(trio.lowlevel.FdStream, (feed, out))
        return fork

    def start(self, argv, env, cwd, stderr):
        """With no stdin and a file for `stdout`. Where a fork will not do, it starts afresh."""
        if not self.can_start(argv, env):
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
            process = subprocess.Popen(argv, env=env, cwd=cwd, **streams)
            process.wait_blocking = process.wait
            return process
        out, writes = os.pipe()
        streams = [os.open(os.devnull, os.O_RDONLY), writes, os.dup(stderr.fileno())]
        fork = self._fork(argv, env, cwd, streams)
        fork.stdout = open(out, "rb")  # noqa: SIM115
        return fork

    @contextlib.contextmanager
    def running(self, argv, env, cwd, streams):
        """Closes `streams`: stdin, stdout and stderr. What outlasts the block is killed."""
        if self.can_start(argv, env):
            process = self._fork(argv, env, cwd, streams)
        else:
            named = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
            process = subprocess.Popen(argv, env=env, cwd=cwd, **named)
            process.wait_blocking = process.wait
            for stream in streams:
                os.close(stream)
        try:
            yield process
        finally:
            process.kill()
            process.wait_blocking()

    def _fork(self, argv, env, cwd, streams):
        """Closes `streams`, which become the fork's stdin, stdout and stderr."""
        request = json.dumps({"argv": argv, "env": env, "cwd": cwd}, default=os.fspath)
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            socket.send_fds(self._connection(), [request.encode()], [theirs.fileno(), *streams])
        for stream in streams:
            os.close(stream)
        return Fork(ours)

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        if self._process:
            self._control.close()
            self._process.communicate()

    def _connection(self):
        with self._starting:
            if not self._process:
                self._start()
        return self._control

    def _start(self):
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        script = Path(__file__).with_name("fork_server.py")
        room = "-" * 20_000  # for each fork to show its own arguments and variables in
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", script, str(theirs.fileno()), room],
                env=_AT_START | {"HOME": "/nonexistent", "ROOM": room},
                cwd="/",
                pass_fds=[theirs.fileno()],
                # Python chooses how to buffer its streams by what they first are.
                **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
            )


class Fork:
    """What the tests use of `trio.Process`."""

    def __init__(self, line):
        self._line = line
        self.pid = int(line.recv(16))
        self.returncode = None

    def wait_blocking(self):
        if self.returncode is None:
            with self._line:
                self.returncode = int(self._line.recv(16))
        return self.returncode

    async def wait(self):
        if self.returncode is None:
            await trio.lowlevel.wait_readable(self._line)
        return self.wait_blocking()

    def send_signal(self, number):
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _write_all(pipe, data):
    with contextlib.suppress(BrokenPipeError), open(pipe, "wb") as stream:
        stream.write(data)


def _read_all(pipe):
    with open(pipe, "rb") as stream:
        return stream.read()
