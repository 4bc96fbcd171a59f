"""All that a review does before its first model call: collect, split, add context, plan."""

import statistics
import tracemalloc
from functools import partial

from benchmarks import measure
from benchmarks.context import repository
from benchmarks.measure import report, report_at_most, scratch_world, timed

_SEATS = "grok@xai-api,ollama"


async def _dry_run(llm, project, changed, warnings):
    done = await llm.review(workspace=project.root, providers=_SEATS, max_parts=500, dry_run=True)
    assert len({sent.path for sent in done.context.code}) == changed, done.warnings
    assert done.estimate.calls == 2 * done.parts
    warnings += done.warnings


async def _peak(job):
    tracemalloc.start()
    await job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


async def main():
    few, many = (20, 200) if measure.QUICK else (200, 2000)
    with scratch_world() as world:
        projects = {n: repository(world, f"of-{n}", 100 * few, n) for n in (few, many)}
        async with world.connect(ASK_LLM_ROOTS=str(world.home)) as llm:
            warnings = []
            small, large = (partial(_dry_run, llm, projects[n], n, warnings) for n in projects)
            times = [await timed(small) for _ in range(3)]
            label = "A review up to its first model call, for 200 changed files in 20,000"
            report_at_most(label, times, 2000)

            took = await timed(large)
            ratio = took / statistics.median(times)
            # A search that ran out of time has not done ten times the work.
            is_cut = any("stopped" in warning for warning in warnings)
            measured = f"{ratio:.1f}×, at {took:,.0f} ms" + ", cut short" * is_cut
            report("Ten times that change: time", measured, "12×", ratio <= 12 and not is_cut)

            less, more = await _peak(small), await _peak(large)
            measured = f"{more / less:.1f}×, at {more:.0f} MiB"
            report("Ten times that change: Python's memory", measured, "12×", more <= 12 * less)
