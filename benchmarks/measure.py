"""What the benchmarks share: a scratch machine, fair timing, and the figures that they report."""

import contextlib
import json
import statistics
import tempfile
import time
import traceback
from pathlib import Path

import psutil
import trio
from attrs import asdict, frozen

from tests.mock import MockModels
from tests.support.world import World

FIGURES = []  # of the part that is running
ROWS = None  # a file that takes each figure at once, so that a crash loses none
QUICK = False
MATCHER_DATA = None  # a path

WITH, WITHOUT = {"ASK_LLM_BROKER": "1"}, {"ASK_LLM_BROKER": "0"}
WHOLE_PART = "The benchmark itself"


@frozen
class Figure:
    label: str
    measured: str
    target: str = ""
    met: bool | None = None
    detail: bool = False  # the docs show it only if it is a miss
    reference: str = ""  # what the Node reference measured
    gain: float | None = None  # the reference's cost over ours: below 1 is a loss


def report(label, measured, target="", met=None, **more):
    if bool(target) != (met is not None):
        raise ValueError(f"{label}: give a target and whether it was met, or neither")
    _record(Figure(label, measured, target, met, **more))


def _record(figure):
    FIGURES.append(figure)
    if ROWS:
        with ROWS.open("a") as rows:
            print(json.dumps(asdict(figure)), file=rows)
    measured = " against ".join(filter(None, (figure.measured, figure.reference)))
    verdict = (
        "" if figure.met is None else f"[{figure.target}: {'met' if figure.met else 'MISSED'}]"
    )
    print(f"{figure.label:<62} {measured}  {verdict}".rstrip(), flush=True)


def broken(label):
    return Figure(label, "broke off", "runs to its end", met=False)


@contextlib.contextmanager
def section(label):
    """If it breaks, that is a miss, and what follows still runs."""
    try:
        yield
    except (KeyboardInterrupt, trio.Cancelled):
        raise
    except BaseException as error:  # a program that is not installed is a skip, and no Exception
        if isinstance(error, BaseExceptionGroup) and error.subgroup(
            (KeyboardInterrupt, trio.Cancelled)
        ):
            raise
        traceback.print_exc()
        _record(broken(label))


def report_at_most(label, times, limit):
    report(label, spread(times), f"{limit:,.0f} ms", statistics.median(times) <= limit)


def report_added(label, times, others, limit=None):
    """What `times` cost over `others`. Both are shown, since a small difference can hide them."""
    ours, base = statistics.median(times), statistics.median(others)
    target = () if limit is None else (f"+{limit} ms", ours - base <= limit)
    added = f"{'−' if ours < base else '+'}{number(abs(ours - base))}"
    report(label, f"{added} ms: {number(ours)} against {number(base)}", *target)


def samples(count):
    return min(count, 2) if QUICK else count


@contextlib.contextmanager
def scratch_world(models=MockModels):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, models() as mock:
        world = World(Path(folder), mock)
        try:
            yield world
        finally:
            end_brokers(world)
            world.end_leftovers()


def brokers(world):
    """Also one that was started for pairing alone."""
    parents = {}
    for process in world.processes():
        with contextlib.suppress(psutil.Error):
            if "askllm.frontends.broker" in process.cmdline():
                parents[process] = process.ppid()
    pids = {process.pid for process in parents}  # a fork looks like its parent until it execs
    return [process for process, parent in parents.items() if parent not in pids]


def end_brokers(world):
    for process in brokers(world):
        with contextlib.suppress(psutil.Error):
            process.terminate()


async def timed(job):
    """In milliseconds."""
    started = time.perf_counter()
    await job()
    return (time.perf_counter() - started) * 1000


async def interleaved(rounds, jobs, settling=None):
    """Milliseconds for each job. They take turns, so that a busy moment hits all alike.

    `settling` is a world whose programs work on behind their answers.
    """
    times = {name: [] for name in jobs}
    for _ in range(samples(rounds)):
        for name, job in jobs.items():
            times[name].append(await timed(job))
            if settling:
                await settle(settling)
    return times


async def settle(world):
    """Wait until the world's programs rest, so that one rival's tidying does not slow the next."""

    def spent():
        seconds = {}
        for process in world.processes():
            with contextlib.suppress(psutil.Error):
                seconds[process.pid] = cpu_seconds(process)
        return seconds

    with trio.move_on_after(3):
        before = None
        while (now := spent()) != before:
            before = now
            await trio.sleep(0.04)


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def paired_ratio(times, others):
    """The median over rounds. A machine's speed changes less within a round than between them."""
    return statistics.median(one / other for one, other in zip(times, others, strict=True))


def number(value):
    return f"{value:.1f}" if value < 10 else f"{value:,.0f}"


def spread(times):
    """The median, and the quartiles around it."""
    low, median, high = statistics.quantiles(times, n=4, method="inclusive")
    return f"{number(median)} ms ({number(low)}–{number(high)})"
