"""What the benchmarks share."""

import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.mock import MockModels
from tests.support.world import World


@contextmanager
def scratch_world():
    with tempfile.TemporaryDirectory() as folder, MockModels() as mock:
        world = World(Path(folder), mock)
        try:
            yield world
        finally:
            world.end_leftovers()


async def interleaved(rounds, **jobs):
    """Milliseconds for each job. They take turns, so that a busy moment hits all alike."""
    times = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            started = time.perf_counter()
            await job()
            times[name].append((time.perf_counter() - started) * 1000)
    return times


def paired_ratio(times, others):
    """The median over rounds. A machine's speed changes less within a round than between them."""
    return statistics.median(one / other for one, other in zip(times, others, strict=True))


def spread(times):
    """The median, and the quartiles around it."""
    low, median, high = statistics.quantiles(times, n=4, method="inclusive")
    return f"{median:.1f} ms ({low:.1f} to {high:.1f})"


def report(label, measured, target="", met=None):
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"{label:<52} {measured:<34} {target:<26} {verdict}".rstrip(), flush=True)
