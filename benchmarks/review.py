"""All that a review does before its first model call: collect, split, add context, plan.

Each of the project's files is about 120 lines of whole definitions from Trio. The copies of a
definition are numbered so that a few share a name, but one name in ten stays as it is, in hundreds
of files. Each changed file renames a function that has three callers, edits another's body, and
swaps one of Trio's definitions for another.
"""

import ast
import contextlib
import itertools
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

import psutil
import trio

from benchmarks import measure
from benchmarks.measure import report, report_at_most, scratch_world, timed
from tests.context.project import Project
from tests.support.world import ASKLLM

_SEATS = "grok@xai-api,ollama"
_LINES = 110  # of a file, at least


def _definitions():
    found = []
    for path in sorted(Path(trio.__file__).parent.glob("_core/*.py")):
        lines = (text := path.read_text("utf-8")).split("\n")
        for node in ast.parse(text).body:
            if hasattr(node, "decorator_list") and node.end_lineno - node.lineno < 60:
                first = min(one.lineno for one in (node, *node.decorator_list))
                found.append((node.name, "\n".join(lines[first - 1 : node.end_lineno]) + "\n\n\n"))
    for lap in itertools.count():
        for at, (name, text) in enumerate(found):
            yield text.replace(f" {name}", f" {name}{lap // 5}") if at % 10 else text


def _path(number):
    return f"package{number // 100}/module{number}.py"


def _files(count):
    """Each as a list of definitions. One in ten is ready to be changed."""
    code, files = _definitions(), [[] for _ in range(count)]
    for file in files:
        while sum(one.count("\n") for one in file) < _LINES:
            file.append(next(code))
    for at in range(0, count, 10):
        files[at].insert(0, f"def settle_{at}(a):\n    pass\n\n\n")
        files[at].append(f"def total_{at}(a):\n    return a + 1\n")
        for step in (1, 155, 1057):
            files[(at + step) % count].append(f"settle_{at}(total_{at}(1))\n")
    return files


def _change(project, files, count):
    """Of the first commit, in `count` files."""
    code = _definitions()
    for at in range(0, len(files), len(files) // count):
        renamed, _, *kept, edited = files[at]
        parts = renamed.replace("settle_", "pay_"), next(code), *kept, edited.replace("+ 1", "+ 2")
        project.write({_path(at): "".join(parts)})


def _project(world, name, files):
    project = Project(world, world.home / name)
    project.git("config", "gc.auto", "0")  # it would run behind the measurement
    project.commit({_path(at): "".join(file) for at, file in enumerate(files)})
    time.sleep(1.1)  # until then git cannot trust the files' dates, and reads them all
    project.git("update-index", "--refresh", "--force-write-index")
    return project


async def _dry_run(llm, project, changed, **more):
    arguments = {"providers": _SEATS, "max_parts": 500, "dry_run": True}
    done = await llm.review(workspace=project.root, **arguments, **more)
    assert len({sent.path for sent in done.context.code}) == changed, done.warnings
    assert any(sent.related == "uses" for sent in done.context.sent), done.warnings
    return done


async def _peak(project):
    """The command's resident memory with its children's, in MiB."""
    argv = *ASKLLM, "review", "--dry-run", "-p", _SEATS, "--max-parts", "500"
    options = {"cwd": project.root, "env": project.world.env, "stdout": subprocess.DEVNULL}
    peak = 0
    async with trio.open_nursery() as nursery:
        command = await nursery.start(partial(trio.run_process, argv, **options))
        process = psutil.Process(command.pid)
        while command.poll() is None:
            with contextlib.suppress(psutil.Error):
                # One that has not yet become git shows its parent's pages.
                own = process.cmdline()
                children = (one for one in process.children() if one.cmdline() != own)
                peak = max(peak, sum(one.memory_info().rss for one in (process, *children)))
            await trio.sleep(0.05)
    return peak / 2**20


async def main():
    few = 20 if measure.QUICK else 200
    files = _files(100 * few)
    with scratch_world() as world:
        least, project = _project(world, "least", files[:1]), _project(world, "large", files)
        _change(least, files[:1], 1)
        _change(project, files, few)
        async with world.connect(ASK_LLM_ROOTS=str(world.home)) as llm:
            is_cut = False

            async def review(changed, **more):
                nonlocal is_cut
                done = await _dry_run(llm, project, changed, **more)
                is_cut |= any("stopped" in warning for warning in done.warnings)

            times = [await timed(partial(review, few)) for _ in range(3)]
            label = "A review up to its first model call, for 200 changed files in 20,000"
            report_at_most(label, times, 2000)
            floor, less = await _peak(least), await _peak(project)

            project.git("commit", "-qam", "Rename")
            committed = [await timed(partial(review, few, diff="HEAD^!")) for _ in range(3)]
            report_at_most("The same, once it is committed", committed, 2000)

            project.git("reset", "-q", "HEAD^")
            _change(project, files, 10 * few)
            took = await timed(partial(review, 10 * few))
            ratio = took / statistics.median(times)
            # A search that ran out of time has not done ten times the work.
            measured = f"{ratio:.1f}×, at {took:,.0f} ms" + ", cut short" * is_cut
            report("Ten times that change: time", measured, "12×", ratio <= 12 and not is_cut)

            more = await _peak(project)
            ratio = (more - floor) / (less - floor)
            measured = f"{ratio:.1f}×: {more:.0f} MiB against {less:.0f}, over {floor:.0f}"
            report("Its memory, over that for one file", measured, "12×", 0 < ratio <= 12)
