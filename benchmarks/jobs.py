"""What storing adds to a call, and what 100,000 stored jobs cost."""

import contextlib
import itertools
import sqlite3
import time

from askllm.core.question import Question
from benchmarks.calls import ask
from benchmarks.measure import (
    interleaved,
    paired_ratio,
    report,
    report_added,
    report_at_most,
    scratch_world,
    spread,
)
from tests.features.review.scene import commit, payload
from tests.mock import say

PROMPTS = (f"question {number} [[big:2000]]" for number in itertools.count())
STORED = 100_000


async def storing(world):
    """Against the router alone, so the figure covers all that a job adds, not only the disk."""
    async with world.connect() as llm:

        async def bare():
            await llm.router.ask(
                Question(provider="ollama", prompt=next(PROMPTS), workspace=world.project)
            )

        async def as_job():
            assert not (await llm.ask(next(PROMPTS), provider="ollama")).warnings

        times = await interleaved(300, {"bare": bare, "job": as_job})
    report_added("A stored job, over a call straight to the router", times["job"], times["bare"], 3)


def fill(path):
    """Copies of a real job, spread over six days. One in ten is this project's."""
    varied = {
        "id": "'job-' || i",
        "project": "iif(i % 10, CAST('/elsewhere/' || (i % 10) AS BLOB), project)",
        "started_at": ":now - i * 5",
    }
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        columns = [name for (name,) in db.execute("SELECT name FROM pragma_table_info('jobs')")]
        assert varied.keys() <= set(columns), columns
        db.execute(
            f"""WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :count)
            INSERT INTO jobs SELECT {", ".join(varied.get(name, name) for name in columns)}
            FROM n, (SELECT * FROM jobs LIMIT 1)""",
            {"count": STORED, "now": time.time()},
        )
        db.execute(
            "INSERT OR IGNORE INTO briefs SELECT id, (SELECT brief FROM briefs LIMIT 1) FROM jobs"
        )
        db.execute(
            """INSERT OR IGNORE INTO outlines
            SELECT id, branch, outline FROM jobs, (SELECT * FROM outlines LIMIT 1)"""
        )


async def reading(world):
    ids = (f"job-{number * 7919 % STORED + 1}" for number in itertools.count())
    async with world.serve() as server:

        async def fetch():
            assert (await server.call("get-result", jobId=next(ids))).fields["response"]

        async def listing():
            assert len((await server.call("get-result")).fields["jobs"]) == 10

        times = await interleaved(200, {"fetch": fetch, "listing": listing})
    report_at_most(f"`get-result`, with {STORED:,} jobs stored", times["fetch"], 20)
    report_at_most("Listing the latest of them", times["listing"], 20)


async def browsing():
    """Reviews, since their lines cost the most. A search that finds nothing must look at all."""
    with scratch_world() as world:
        commit(world, {"shop/pay.py": "total = 1\n"})
        world.write("shop/pay.py", "total = 2\n")
        async with world.connect() as llm:
            review = await llm.review(providers="ollama", focus=say(payload()))
        fill(world.home / "state/askllm.db")
        async with world.connect() as llm:

            def listing(count, **filters):
                async def run():
                    jobs = await llm.history.recent(world.project, 20, **filters)
                    assert len(await llm.history.conversations(jobs)) == count
                    assert all(job.outline for job in jobs)

                return run

            ways = {
                "`history`": listing(20),
                "`history --branch`": listing(20, branch=review.branch),
                "`history --file`": listing(20, path=world.project / "shop"),
                "`history --file` with no match": listing(0, path=world.project / "tax.py"),
                "`history --branch` with no match": listing(0, branch="gone"),
            }
            times = await interleaved(20, ways)
    for name in ways:
        report_at_most(
            f"{name}, among {STORED:,} reviews", times[name], 250 if "no match" in name else 100
        )


async def starting(world):
    def start(**env):
        async def until_first_answer():
            async with world.serve(**env) as server:
                await ask(server, "ollama")

        return until_first_answer

    empty = start(ASK_LLM_STATE_DIR=str(world.home / "other-state"))
    times = await interleaved(9, {"empty": empty, "full": start()})
    ratio = paired_ratio(times["full"], times["empty"])
    measured = f"{ratio:.2f}×, at {spread(times['full'])}"
    report(
        "Start, one call and exit with them, over an empty store", measured, "1.05×", ratio <= 1.05
    )


async def main():
    with scratch_world() as world:
        await storing(world)
        fill(world.home / "state/askllm.db")
        await reading(world)
        await starting(world)
    await browsing()
