"""Talking to a host in lines of JSON, as Claude Code's stream-json and Pi's RPC mode both do."""

import json
import subprocess
import tempfile
from contextlib import contextmanager


class Dialogue:
    def __init__(self, process, log):
        self.heard = []
        self._process = process
        self._log = log

    def send(self, **message):
        self._process.stdin.write(json.dumps(message).encode() + b"\n")
        self._process.stdin.flush()

    def until(self, kind, **fields):
        """The next message of this type that has these fields."""
        for line in self._process.stdout:
            self.heard.append(message := json.loads(line))
            if (fields | {"type": kind}).items() <= message.items():
                return message
        self._log.seek(0)
        raise AssertionError(f"the host left before {kind}: {self._log.read()} {self.heard[-3:]}")


@contextmanager
def dialogue(world, argv, **env):
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("a+b") as log,
        subprocess.Popen(
            argv, env=world.env | env, cwd=world.project, stdin=pipe, stdout=pipe, stderr=log
        ) as process,
    ):
        try:
            yield Dialogue(process, log)
            process.communicate(timeout=120)
        finally:
            process.kill()
