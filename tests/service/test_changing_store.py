"""A store that changes under a running askllm, and what is left in it afterwards."""

import contextlib
import sqlite3

import pytest

from askllm import InvalidInputError
from askllm.store import database
from askllm.store.migrations import STEPS
from tests.store.formats import stored
from tests.support.world import eventually


def sql(world, statement):
    path = world.home / "state/askllm.db"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement).fetchall()


async def test_clearing_erases_the_file_after_history_was_turned_off(world):
    async with world.connect() as llm:
        await llm.ask("A private matter.", provider="ollama")
    assert world.run("history", "clear", ASK_LLM_HISTORY="0").stdout.startswith("Erased 1 job,")
    assert b"private matter" not in (world.home / "state/askllm.db").read_bytes()


async def test_jobs_go_to_a_new_file_once_the_old_one_is_moved_away(world):
    async with world.connect() as llm, world.connect() as other:
        await llm.submit("[[stall]]", provider="ollama")
        await llm.ask("Before.", provider="ollama")
        await eventually(lambda: list(world.home.glob("state/owners/*")))
        (world.home / "state").rename(world.home / "old")
        answer = await llm.ask("After.", provider="ollama")
        assert (await other.service.follow(answer.job_id)).result.text == answer.text

        going = (await llm.submit("[[stall]] again", provider="ollama")).id
        await eventually(lambda: sql(world, f"SELECT 1 FROM jobs WHERE id = '{going}'"))
        assert (await other.history.find(going)).status == "running"


async def test_an_end_that_met_a_locked_store_is_stored_later(world, monkeypatch):
    monkeypatch.setattr(database, "_BUSY_SECONDS", 0.01)
    async with world.connect() as llm:
        await llm.history.recent(None, 1)
        with contextlib.closing(sqlite3.connect(world.home / "state/askllm.db")) as holder:
            holder.execute("BEGIN IMMEDIATE")
            answer = await llm.ask("hi", provider="ollama")
        assert "was not saved" in answer.warnings[0]
        await eventually(lambda: sql(world, "SELECT status FROM jobs") == [("complete",)])


async def test_a_lasting_lock_is_waited_for_only_once(tmp_path, monkeypatch):
    def patience(db):
        return db.execute("PRAGMA busy_timeout").fetchone()[0]

    monkeypatch.setattr(database, "_BUSY_SECONDS", 0.1)
    async with contextlib.aclosing(database.Database(tmp_path / "askllm.db")) as store:
        assert await store.write(patience) == 100
        with contextlib.closing(sqlite3.connect(store.path)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            with pytest.raises(database.StoreError, match="holds it locked"):
                await store.write(patience)
            assert await store.read(patience) == 20
        assert await store.write(patience) == 100


async def test_a_repeat_does_not_keep_joining_an_erased_job(world):
    async with world.connect() as llm:
        job = await llm.submit("hi", provider="ollama", host="any")
        await llm.service.follow(job.id)
        llm.service.mark_unclaimed(job)
        await llm.history.clear()
        with pytest.raises(InvalidInputError):
            await llm.service.follow(job.id)
        assert not (await llm.submit("hi", provider="ollama", host="any")).is_repeat


async def test_any_later_call_overwrites_an_expired_session(world):
    async with world.connect() as llm:
        await llm.ask("hi", provider="ollama", session_id="")
        assert sql(world, "UPDATE sessions SET updated_at = 1 RETURNING 1")
        await llm.ask("No session here.", provider="grok")
    assert not sql(world, "SELECT 1 FROM sessions")


async def test_a_file_in_the_first_format_is_upgraded(world):
    stored.lay_out(world)
    stored.restore(world, (stored.HERE / "database-1.sql").read_text("utf-8"))
    async with world.connect() as llm:
        first = (await llm.history.recent(None, 9))[-1]
        assert not (await llm.ask("On.", continue_from=first.id, session_id="")).warnings
    assert sql(world, "PRAGMA user_version") == [(len(STEPS),)]
