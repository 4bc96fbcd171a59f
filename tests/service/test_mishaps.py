"""A bug or a damaged row costs one call a clear error, and the others nothing."""

import contextlib
import sqlite3

import pytest

import askllm


def alter(world, statement, *values):
    with contextlib.closing(sqlite3.connect(world.home / "state/askllm.db")) as db, db:
        assert db.execute(statement, values).rowcount == 1


@pytest.mark.parametrize("step", ["prepare_question", "_ask"])
async def test_a_bug_in_a_job_is_an_error_that_quotes_nothing(world, caplog, monkeypatch, step):
    async def perform(*arguments):
        raise KeyError("private words")

    async with world.connect() as llm:
        with monkeypatch.context() as patch:
            patch.setattr(f"askllm.features.ask.run.{step}", perform)
            with pytest.raises(askllm.UnavailableError, match="KeyError in perform") as raised:
                await llm.ask("hi", provider="ollama")
        assert (await llm.ask("hi", provider="ollama")).text == "ok"
    assert "KeyError" in caplog.text
    assert "private words" not in f"{raised.value} {caplog.text}"


@pytest.mark.parametrize(
    ("change", "words"), [("result = x'5b5d'", "is damaged"), ("kind = 'poem'", "Update askllm")]
)
async def test_an_unreadable_job_is_named_and_a_search_passes_over_it(world, change, words):
    async with world.connect() as llm:
        bad, good = [await llm.ask(f"needle {n}", provider="ollama") for n in (1, 2)]
        alter(world, f"UPDATE jobs SET {change} WHERE id = ?", bad.job_id)
        with pytest.raises(askllm.AskError, match=f"{bad.job_id}.*{words}"):
            await llm.ask("Go on.", continue_from=bad.job_id)
        assert [job.id for job in await llm.history.recent(None, 9, "needle")] == [good.job_id]


async def test_a_damaged_session_is_never_continued_without_its_history(world, mock):
    async with world.connect() as llm:
        first = await llm.ask("hi", provider="ollama", session_id="")
        alter(world, "UPDATE sessions SET messages = '[{'")
        with pytest.raises(askllm.SessionError, match="its history is gone"):
            await llm.ask("Go on.", provider="ollama", session_id=first.session_id)
    assert len(mock.asked()) == 1
