"""What is stored, and what a store that fails costs."""

import contextlib
import sqlite3
import stat
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest
import trio

import askllm
from askllm.core.errors import QuotaError
from askllm.core.job import Brief, Job, Origin
from askllm.store.database import Database
from askllm.store.jobs import JobStore
from askllm.system.tasks import gather
from tests.mock import big_text, say
from tests.support import programs
from tests.support.world import ASKLLM, eventually

KEY = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5"


def on_disk(world):
    return b"".join(path.read_bytes() for path in (world.home / "state").rglob("*.db*"))


async def test_eight_servers_writing_at_once_lose_nothing(world):
    async def serve(name):
        async with world.serve() as server:
            present.add(name)
            await eventually(lambda: len(present) == 8)
            asks = (partial(server.ask, "ollama", say(f"{name}.{n}")) for n in range(10))
            return [result.fields for result in await gather(asks)]

    present = set()
    results = [one for some in await gather(partial(serve, n) for n in range(8)) for one in some]
    assert not any("warnings" in result for result in results)
    async with world.connect() as llm:
        history = llm.history
        texts = {(await history.find(one["jobId"])).result.text for one in results}
        (tally,) = (await history.ledger.since(3600)).values()
    assert texts == {f"{name}.{n}" for name in range(8) for n in range(10)}
    assert tally.calls == 80


def damage(path):
    path.write_bytes(b"not a database " * 999)


def damage_the_middle(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xaa" * (len(data) - 4096))


def date_from_a_newer_release(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 9999")


@pytest.mark.parametrize(
    ("spoil", "remedy"),
    [
        (damage, "Move the damaged file"),
        (damage_the_middle, "Move the damaged file"),
        (date_from_a_newer_release, "Update askllm"),
    ],
)
async def test_a_spoilt_store_costs_a_warning_and_is_kept(world, spoil, remedy):
    path = world.home / "state/askllm.db"
    async with world.connect() as llm:
        await llm.ask("first", provider="ollama")
    spoil(path)
    before = path.read_bytes()
    async with world.connect() as llm:
        answer = await llm.ask("hi", provider="ollama")
        panel = await llm.ask_many("hi", providers="ollama")
        assert (await llm.service.follow(answer.job_id)).unwrap() == answer
    assert (answer.text, panel.answers[0].text) == ("ok", "ok")
    for (warning,) in (answer.warnings, panel.warnings):
        assert all(words in warning for words in ("was not saved", str(path), remedy))
    assert path.read_bytes() == before


def mounted(folder, commands):
    """A server in a mount namespace of its own, since permissions do not stop root."""
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if sys.platform != "linux" or subprocess.run([*prefix, commands, folder]).returncode:
        programs.skip("full and read-only disks")
    return [*prefix, f'{commands}; exec "$@"', str(folder), *ASKLLM, "serve"]


async def assert_answered_with_a_warning(server):
    first = await server.ask("ollama", "[[big:900000]]")
    second = await server.call("get-result", jobId=first.fields["jobId"], page=2)
    assert first.fields["response"] + second.fields["response"] == big_text(900_000)
    assert "was not saved" in first.fields["warnings"][0]
    assert "was not saved" in first.text
    listed = (await server.call("get-result")).fields["jobs"][0]
    assert (listed["jobId"], listed["status"]) == (first.fields["jobId"], "complete")


async def test_a_full_disk_costs_a_warning_and_nothing_that_was_stored(world):
    (state := world.home / "state").mkdir()
    argv = mounted(state, 'mount -t tmpfs -o size=512k,mode=700 tmpfs "$0"')
    async with world.serve(argv, ASK_LLM_PAGE_CHARS="600000") as server:
        earlier = await server.ask("ollama", "hi")
        assert "warnings" not in earlier.fields
        await assert_answered_with_a_warning(server)
        assert await server.call("get-result", jobId=earlier.fields["jobId"]) == earlier


async def test_a_read_only_folder_costs_a_warning(world):
    async with world.connect() as llm:
        await llm.ask("first", provider="ollama")
    argv = mounted(world.home / "state", 'mount --bind "$0" "$0"; mount -o remount,bind,ro "$0"')
    async with world.serve(argv, ASK_LLM_PAGE_CHARS="600000") as server:
        await assert_answered_with_a_warning(server)


async def test_secrets_and_attached_code_are_not_stored(world, mock):
    world.write("a.py", "the_attached_code = 1\n")
    async with world.connect() as llm:
        await llm.ask(f"Is {KEY} my own words?", provider="ollama", files="a.py")
        await llm.ask(f"And {KEY}?", provider="ollama", session_id="")
        state = world.home / "state"
        await llm.submit("[[stall]]", provider="ollama")
        await eventually(lambda: list(state.glob("owners/*")))
        modes = {stat.S_IMODE(path.stat().st_mode) for path in (state, *state.rglob("*"))}
    assert KEY in mock.asked()[0].prompt
    assert b"Is [REDACTED] my own words?" in on_disk(world)
    assert KEY.encode() not in on_disk(world)
    assert b"the_attached_code" not in on_disk(world)
    assert modes == {0o600, 0o700}


async def test_clearing_leaves_no_text_in_the_file_and_spares_a_running_job(world):
    async with world.connect() as llm:
        await llm.ask(f"my question {say('its answer')}", provider="ollama", session_id="")
        running = (await llm.submit("[[stall]]", provider="ollama")).id
        while not await llm.history.store.find(running):  # noqa: ASYNC110
            await trio.sleep(0.02)
        assert b"its answer" in on_disk(world)
        assert await llm.history.clear() == (1, 1)
        assert not any(text in on_disk(world) for text in (b"my question", b"its answer"))


async def test_a_job_expires_after_ninety_days(tmp_path):
    def job(name, age):
        started_at = datetime.now(UTC) - timedelta(days=age)
        facts = {"kind": "ask", "status": "failed", "project": Path("/caf\udce9"), "seats": ()}
        return Job(id=name, started_at=started_at, title=name, result=QuotaError("No."), **facts)

    now, brief = time.time(), Brief(prompt="", workspace=Path("/caf\udce9"))
    async with contextlib.aclosing(Database(tmp_path / "askllm.db")) as database:
        store = JobStore(database, {"ask": askllm.Answer}, lambda: now)
        await store.save(job("old", 89.9), brief, running=False, origin=Origin())
        assert type((await store.find("old")).result) is QuotaError
        assert await store.brief("old") == brief
        now += 0.2 * 24 * 3600
        assert await store.find("old") is None
        await store.save(job("new", 0), brief, running=False, origin=Origin())
        assert await store.brief("old") is None
        assert [found.id for found in await store.recent(brief.workspace, 10)] == ["new"]
