"""Collecting and filtering a diff, against git's own time."""

import itertools
import statistics
import subprocess
import time
import tracemalloc
from functools import partial
from pathlib import Path

import trio

from benchmarks import measure
from benchmarks.measure import interleaved, report, report_at_most, scratch_world, spread
from tests.context.project import Project

_FILES = 20_000
_ROUNDS = 9
_LINES = 120


def real_code():
    """Endless files' worth of Trio's source, which gives the filter real work."""
    paths = sorted(Path(trio.__file__).parent.glob("_core/*.py"))
    lines = itertools.cycle(line for path in paths for line in path.read_text().splitlines(True))
    while True:
        yield list(itertools.islice(lines, _LINES))


def repository(world, name, files, changed, lines_changed=8):
    project, code = Project(world, world.home / name), real_code()
    paths = [f"package{number // 100}/module{number}.py" for number in range(files)]
    edited = {path: next(code) for path in paths[:: files // changed]}
    project.commit({path: "".join(edited.get(path, f"# {path}\n")) for path in paths})
    time.sleep(1.1)  # until then git cannot trust the files' dates, and reads them all
    project.git("update-index", "--refresh", "--force-write-index")
    for path, lines in edited.items():
        lines[50 : 50 + lines_changed] = next(code)[:lines_changed]
        project.write({path: "".join(lines)})
    return project


async def _git(project):
    """What a person would run to see the same."""
    for command in ("diff HEAD", "ls-files --others --exclude-standard"):
        argv = ["git", *command.split()]
        await trio.run_process(
            argv, cwd=project.root, env=project.world.env, stdout=subprocess.DEVNULL
        )


async def _collect(project, expected):
    found = await project.collect(diff="working")
    assert len(found.pieces) == expected, found.omitted
    found.render()


async def _collect_folder(project, **more):
    assert (await project.collect(".", **more)).pieces


async def longest_stall(work):
    """In milliseconds: how late a task that asks to wake every millisecond is, at worst."""
    longest = 0

    async def tick():
        nonlocal longest
        while True:
            started = time.perf_counter()
            await trio.sleep(0.001)
            longest = max(longest, time.perf_counter() - started)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(tick)
        await work()
        nursery.cancel_scope.cancel()
    return longest * 1000


def _report_growth(label, times):
    ratio = statistics.median(times["large"]) / statistics.median(times["small"])
    report(label, f"{ratio:.1f}×, at {spread(times['large'])}", "12×", ratio <= 12)


async def main():
    files = _FILES // 10 if measure.QUICK else _FILES
    with scratch_world() as world:
        large = repository(world, "large", files, 200)
        small = repository(world, "small", files // 10, 20)
        jobs = {
            "git": partial(_git, large),
            "large": partial(_collect, large, 200),
            "small": partial(_collect, small, 20),
        }
        times = await interleaved(_ROUNDS, jobs)
        report("git alone, for a 200-file diff in 20,000 files", spread(times["git"]))
        limit = 2 * statistics.median(times["git"]) + 150
        label = "Collecting and filtering it; the target is twice git's time and 150 ms"
        report_at_most(label, times["large"], limit)
        _report_growth("That diff, over one a tenth the size", times)

        jobs = {"large": partial(_collect_folder, large), "small": partial(_collect_folder, small)}
        _report_growth("A folder of 20,000 files, over one of 2,000", await interleaved(3, jobs))

        stall = await longest_stall(partial(_collect_folder, large, diff="working"))
        report("Longest stall of other calls meanwhile", f"{stall:.0f} ms", "100 ms", stall <= 100)

        with (small.root / "package0/module0.py").open("r+b") as file:
            file.write(b"select 1;\n" * 2**20)
            file.truncate(2**30)
        tracemalloc.start()
        started = time.perf_counter()
        found = await small.collect("package0/module0.py", diff="working")
        took, peak = time.perf_counter() - started, tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        assert found.receipt.left_out_for_size
        measured = f"{peak:.1f} MiB, {took * 1000:.0f} ms"
        report("Python's memory for a changed 1 GB file", measured, "32 MiB", peak <= 32)
