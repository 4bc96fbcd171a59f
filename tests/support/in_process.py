"""Running a command in the test's own process, which saves the start of one."""

import contextlib
import io
import os
import subprocess
from unittest import mock

from askllm.frontends.cli import app


def run_here(world, *arguments, **env):
    """As `world.run` with nothing piped in. Not for async tests: a command runs Trio itself."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(world.project),
        mock.patch.dict(os.environ, world.env | env, clear=True),
        mock.patch.multiple("sys", stdin=None, stdout=stdout, stderr=stderr),
    ):
        status = app.run(arguments)
    return subprocess.CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue())
