"""All that a review does before its first model call: collect, split, add context, plan."""

import statistics
import tracemalloc
from functools import partial

from benchmarks.context import repository
from benchmarks.measure import interleaved, report, report_at_most, scratch_world, spread

_FILES = 20_000
_SEATS = "grok@xai-api,ollama"


async def _dry_run(llm, project, changed):
    done = await llm.review(workspace=project.root, providers=_SEATS, max_parts=500, dry_run=True)
    assert len({sent.path for sent in done.context.code}) == changed, done.warnings
    assert done.estimate.calls == 2 * done.parts


async def _peak(job):
    tracemalloc.start()
    await job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


async def main():
    with scratch_world() as world:
        projects = {n: repository(world, f"of-{n}", _FILES, n) for n in (200, 2000)}
        async with world.connect(ASK_LLM_ROOTS=str(world.home)) as llm:
            jobs = {n: partial(_dry_run, llm, project, n) for n, project in projects.items()}
            await jobs[200]()  # loads the parsers
            times = await interleaved(3, jobs)
            label = "A review up to its first model call, for 200 changed files in 20,000"
            report_at_most(label, times[200], 2000)
            ratio = statistics.median(times[2000]) / statistics.median(times[200])
            measured = f"{ratio:.1f}×, at {spread(times[2000])}"
            report("Ten times that change: time", measured, "12×", ratio <= 12)
            small, large = await _peak(jobs[200]), await _peak(jobs[2000])
            measured = f"{large / small:.1f}×, at {large:.0f} MiB"
            report("Ten times that change: Python's memory", measured, "12×", large <= 12 * small)
