"""The CPU that showing an answer on a terminal costs, against piping it.

A run mostly waits for its model, so each begins when the one before it is past its start.
"""

import contextlib
import os
import pty
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor

import trio

from benchmarks import measure
from benchmarks.measure import paired_ratio, report, scratch_world
from tests.mock import say
from tests.support.world import ASKLLM

_APART_SECONDS = 1.5
_TERMINAL = {"TERM": "xterm-256color", "COLUMNS": "100", "LINES": "40"}
_SECTION = """\
## Step {n}

The **lock** guards `counter_{n}`, so two threads never read a value that is half written. That
costs little while they seldom meet, and [the guide](https://example.com/{n}) says when they do.

- Take it before the read.
- Give it back in a `finally`.

```python
def add_{n}(amount):
    with lock:
        counter_{n}.value += amount
```

"""
MARKDOWN = "".join(_SECTION.format(n=n) for n in range(64))[:22_000]
CASES = {
    "22 kB of Markdown over 10 s": (("ask", "-p", "ollama"), f"{say(MARKDOWN)}[[drip:100]]"),
    "22 kB in one paragraph over 10 s": (("ask", "-p", "ollama"), "[[big:22000]][[drip:100]]"),
    "two seats that think for 10 s": (("compare", "-p", "ollama,grok"), "[[delay:10]]"),
}


def cpu_seconds(world, label, open_ends):
    """Of one command, whose prompt is its case's label."""
    ours, theirs = open_ends()
    stdin = theirs if os.isatty(theirs) else subprocess.DEVNULL
    argv, env = [*ASKLLM, *CASES[label][0], label], world.env | _TERMINAL
    streams = {"stdin": stdin, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(argv, env=env, cwd=world.project, **streams) as process:
        os.close(theirs)
        written = bytearray()
        with open(ours, "rb", buffering=0) as output, contextlib.suppress(OSError):
            while data := output.read(65536):
                written += data
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, written[-2000:]
    assert (b"\x1b[" in written) == (open_ends is pty.openpty), "it was drawn the other way"
    return usage.ru_utime + usage.ru_stime


def script(request):
    (found,) = (script for label, (_, script) in CASES.items() if label in request.prompt)
    return found


async def main():
    runs = {(label, ends): [] for label in CASES for ends in (pty.openpty, os.pipe)}
    with scratch_world() as world, ThreadPoolExecutor(32) as threads:
        assert world.run("ask", "-p", "ollama", "Well?").returncode == 0  # creates the store
        world.mock.script = script
        for case in [*runs] * (1 if measure.QUICK else 3):
            runs[case].append(threads.submit(cpu_seconds, world, *case))
            await trio.sleep(_APART_SECONDS)
    for label in CASES:
        terminal, pipe = ([run.result() for run in runs[label, e]] for e in (pty.openpty, os.pipe))
        ratio = paired_ratio(terminal, pipe)
        both = f"{statistics.median(terminal):.2f} s against {statistics.median(pipe):.2f} piped"
        report(f"CPU on a terminal: {label}", f"{ratio:.1f}×: {both}", "2×", ratio <= 2)
