"""`pytest --quick`, which runs the tests that call askllm in this process.

No test is marked. One is left to `make test` as soon as it reaches for more, so a new test lands
in the right group by itself.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

REAL_PROGRAMS = "vendors' CLIs, Ollama and models: run `make test`"
PROCESSES = "commands, servers and stand-ins in processes of their own: run `make test`"
_TESTS = str(Path(__file__).parents[1])

is_on = False


def turn_on():
    global is_on
    is_on = True
    sys.addaudithook(_leave_other_starts)


def leave(reason):
    if is_on:
        pytest.skip(reason)


def _leave_other_starts(event, details):
    """Any program but git that a test starts itself. Those that askllm starts do not count."""
    if event != "subprocess.Popen" or "PYTEST_CURRENT_TEST" not in os.environ:
        return
    caller = sys._getframe(1)
    while caller.f_code.co_filename == subprocess.__file__:
        caller = caller.f_back
    file = caller.f_code.co_filename
    if file.startswith(_TESTS) and details[0] != "git":
        leave(PROCESSES)
