"""The reader's tools in a project of 20,000 files, against git's own time."""

import statistics
import subprocess
from functools import partial

import pytest
import trio

from askllm.context import search
from benchmarks import measure
from benchmarks.context import longest_stall, real_code
from benchmarks.measure import interleaved, report, report_at_most, scratch_world, spread
from tests.context.project import Project
from tests.context.reading import Reading

_PATTERN = r"\bsettle_invoice\("
_HOSTILE = (
    {"pattern": "(a+)+$"},
    {"pattern": r"(.*)*(.*)*\d{9}"},
    {"pattern": "."},
    {"pattern": r"\d{30}"},
    {"pattern": "(|a){999999999}b"},
    {"pattern": "a", "path": "**/*e*e*e*e*e*e*e*e*e*e*e*x"},
)


def _project(world, count):
    project, code = Project(world), real_code()
    files = {f"package{n // 100}/module{n}.py": "".join(next(code)) for n in range(count)}
    for path in list(files)[:: count // 20]:
        files[path] += "settle_invoice(1)\n"
    project.commit(files | {"a.txt": "a" * 80 + "!\n"})
    return project


async def _git_grep(project):
    argv = ["git", "grep", "-nP", _PATTERN]
    await trio.run_process(argv, cwd=project.root, env=project.world.env, stdout=subprocess.DEVNULL)


async def _search(use):
    assert (await use("search", pattern=_PATTERN)).count("settle_invoice") == 20


async def main():
    with scratch_world() as world:
        project = _project(world, 2000 if measure.QUICK else 20_000)
        use, of_commit = Reading(world), await Reading.of(project, "HEAD^!")
        paths = (f"package{n // 100}/module{n}.py" for n in range(2000))
        jobs = {
            "disk": lambda: use("read", path=next(paths)),
            "commit": lambda: of_commit("read", path=next(paths)),
        }
        for job in jobs.values():
            await job()
        times = await interleaved(41, jobs)
        report_at_most("A model's `read` of the working tree", times["disk"], 10)
        report_at_most("The same, of a commit", times["commit"], 10)

        jobs = {
            "git": partial(_git_grep, project),
            "search": partial(_search, use),
            "first": lambda: Reading(world)("read", path="a.txt"),
        }
        times = await interleaved(9, jobs)
        report("A call's first use of a tool, which lists 20,000 files", spread(times["first"]))
        report("`git grep` in 20,000 files", spread(times["git"]))
        limit = 2 * statistics.median(times["git"]) + 100
        report_at_most(
            "`search` there; the target is twice that and 100 ms", times["search"], limit
        )

        async def hostile():
            for arguments in _HOSTILE:
                with trio.fail_after(search.SECONDS + 2):
                    await use.reader.call("search", arguments)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(search, "SECONDS", 1 if measure.QUICK else 3)
            stall = await longest_stall(hostile)
        label = "Longest stall of other calls during hostile patterns"
        report(label, f"{stall:.0f} ms", "100 ms", stall <= 100)
