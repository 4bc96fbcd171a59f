"""what storing adds to a call, and what 100,000 stored jobs cost."""

import contextlib
import itertools
import sqlite3
import statistics
import time

from benchmarks.measure import interleaved, paired_ratio, report, scratch_world, spread

PROMPTS = (f"question {number} [[big:2000]]" for number in itertools.count())
STORED = 100_000


async def storing(world):
    """Against the router alone, so the figure covers all that a job adds, not only the disk."""
    async with world.connect() as llm:

        async def bare():
            work = await llm.plan_ask(next(PROMPTS), provider="ollama")
            await llm.router.ask(work.questions[0])

        async def as_job():
            assert not (await llm.ask(next(PROMPTS), provider="ollama")).warnings

        times = await interleaved(300, bare=bare, as_job=as_job)
    added = statistics.median(times["as_job"]) - statistics.median(times["bare"])
    report("a call, straight to the router", spread(times["bare"]))
    report("a call, as a stored job", spread(times["as_job"]))
    report("storing, added", f"{added:+.1f} ms", "at most 3 ms", added <= 3)


def fill(path):
    """Copies of a real job, spread over six days. One in ten is this project's."""
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute(
            """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :count)
            INSERT INTO jobs SELECT 'job-' || i, kind,
                iif(i % 10, CAST('/elsewhere/' || (i % 10) AS BLOB), project), :now - i * 5,
                title, seats, follows, owner, cancel, waiting, status, result
            FROM n, (SELECT * FROM jobs LIMIT 1)""",
            {"count": STORED, "now": time.time()},
        )
        db.execute(
            "INSERT OR IGNORE INTO briefs SELECT id, (SELECT brief FROM briefs LIMIT 1) FROM jobs"
        )


async def reading(world):
    ids = (f"job-{number * 7919 % STORED + 1}" for number in itertools.count())
    async with world.serve() as server:

        async def fetch():
            assert (await server.call("get-result", jobId=next(ids))).fields["response"]

        async def listing():
            assert len((await server.call("get-result")).fields["jobs"]) == 10

        times = await interleaved(200, fetch=fetch, listing=listing)
    for name, label in (("fetch", "get-result"), ("listing", "listing")):
        met = statistics.median(times[name]) < 20
        report(f"{label}, {STORED:,} jobs stored", spread(times[name]), "under 20 ms", met)


async def starting(world):
    def start(**env):
        async def until_first_answer():
            async with world.serve(**env) as server:
                await server.ask("ollama", next(PROMPTS))

        return until_first_answer

    empty = start(ASK_LLM_STATE_DIR=str(world.home / "other-state"))
    times = await interleaved(31, empty=empty, full=start())
    ratio = paired_ratio(times["full"], times["empty"])
    report("start, one call and exit, empty store", spread(times["empty"]))
    report(f"the same, {STORED:,} jobs stored", spread(times["full"]))
    report("ratio", f"{ratio:.2f}", "no slower (within 5%)", ratio <= 1.05)


async def main():
    with scratch_world() as world:
        await storing(world)
        fill(world.home / "state/askllm.db")
        await reading(world)
        await starting(world)
