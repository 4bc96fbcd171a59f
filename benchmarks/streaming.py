"""The CPU that showing an answer on a terminal costs, against piping it."""

import resource
import statistics

from benchmarks.measure import paired_ratio, report, samples, scratch_world
from tests.mock import say
from tests.support.terminal import run_on_terminal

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


def cpu_seconds(run, *arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(world, label, arguments, script):
    def piped():
        assert world.run(*arguments, "Well?").returncode == 0

    def shown():
        assert run_on_terminal(world, *arguments, "Well?")[0] == 0

    world.mock.script = lambda request: script
    rounds = [(cpu_seconds(shown), cpu_seconds(piped)) for _ in range(samples(3))]
    terminal, pipe = zip(*rounds, strict=True)
    ratio = paired_ratio(terminal, pipe)
    both = f"{statistics.median(terminal):.2f} s against {statistics.median(pipe):.2f} piped"
    report(f"CPU on a terminal: {label}", f"{ratio:.1f}×: {both}", "2×", ratio <= 2)


async def main():
    with scratch_world() as world:
        for label, (arguments, script) in CASES.items():
            measure(world, label, arguments, script)
