"""A broker for a world's MCP servers, forked so that it costs a tenth of a second.

Its own environment has no keys, home or PATH, so whatever works came from the caller.
"""

import contextlib
import signal
import sys
import tempfile

# The socket is bound before the first mark is written, so callers can come at once.
_PROGRAM = """
import os, pathlib, sys
from askllm.frontends.broker import hosts, server, sources
from askllm.system import daemon
def serve(visit, serve=hosts.serve):
    os.write(1, b"+")
    return serve(visit)
hosts.serve = serve
claim = daemon.claim(pathlib.Path(sys.argv[1]))
os.write(1, b"!" if claim else b"-")
package = pathlib.Path(server.__file__).parents[2]
sys.exit(claim and server.run(claim, sources.Sources(package)))
"""


class Broker:
    def __init__(self, path, env, forks):
        self._argv = [sys.executable, "-P", "-c", _PROGRAM, str(path)]
        self._env = {name: env[name] for name in env if name.startswith(("PYTHON", "LANG", "COV"))}
        self._env["HOME"] = "/nonexistent"
        self._forks = forks
        self._users = 0
        self.process = None
        self.hosts_served = 0  # counted when it ends

    @contextlib.contextmanager
    def running(self):
        """It ends, and its warm processes with it, when the last such block does."""
        if not self._users:
            self._start()
        self._users += 1
        try:
            yield self
        finally:
            self._users -= 1
            if not self._users:
                self._stop()

    def _start(self):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = self._forks.start(self._argv, self._env, "/", self._log)
        self.process.stdout.read(1)

    def _stop(self):
        for number in (signal.SIGTERM, signal.SIGCONT):
            self.process.send_signal(number)
        with self.process.stdout as marks, self._log:
            self.hosts_served += marks.read().count(b"+")
            self.process.wait_blocking()
            self._log.seek(0)
            log = self._log.read().decode()
        assert "Traceback" not in log, log
        assert "a connection failed" not in log, log
