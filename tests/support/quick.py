"""`pytest --quick`, which leaves a test to `make test` as soon as it reaches for something slow.

No test is marked. What it uses decides, so a new test lands in the right group by itself.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

REAL_PROGRAMS = "vendors' CLIs, Ollama and models: run `make test`"
FRESH_STARTS = "a fresh Python, a shell or a terminal: run `make test`"
_TESTS = str(Path(__file__).parents[1])

is_on = False


def turn_on():
    global is_on
    is_on = True
    sys.addaudithook(_leave_fresh_starts)


def leave(reason):
    if is_on:
        pytest.skip(reason)


def _leave_fresh_starts(event, details):
    """Any program but git that a test starts itself. Those that askllm starts do not count."""
    if event != "subprocess.Popen" or "PYTEST_CURRENT_TEST" not in os.environ:
        return
    caller = sys._getframe(1)
    while caller.f_code.co_filename == subprocess.__file__:
        caller = caller.f_back
    file = caller.f_code.co_filename
    if file.startswith(_TESTS) and not file.endswith("forked.py") and details[0] != "git":
        leave(FRESH_STARTS)
