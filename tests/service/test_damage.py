"""A damaged cell costs only its own row, and a file that cannot be written is still read."""

import contextlib
import json
import shutil
import subprocess
import sys

import pytest

import askllm
from askllm.core.job import Origin
from tests.store.formats import stored
from tests.support import programs
from tests.support.in_process import run_here
from tests.support.world import ASKLLM

JUNK = ("'[{'", "x'ff00'", "CAST(x'ff5b' AS TEXT)", "9e99", "'[[1]]'")
TABLES = ("jobs", "briefs", "turns", "origins", "sessions", "usage")


@pytest.mark.parametrize("table", TABLES)
async def test_whatever_one_cell_holds_the_rest_is_read(world, table):
    async with world.connect() as llm:
        bad, good = [await llm.ask("hi", provider="ollama", session_id="") for _ in range(2)]
        history = llm.history
        await history.ledger.flush()
        with stored.database(world) as db:
            columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
            for column in columns:
                which = f"WHERE rowid = (SELECT min(rowid) FROM {table})"
                (before,) = db.execute(f"SELECT {column} FROM {table} {which}").fetchone()
                for junk in JUNK:
                    db.execute(f"UPDATE {table} SET {column} = {junk} {which}")
                    for search in ("", "hi"):
                        jobs = await history.recent(None, 999, search)
                        assert good.job_id in [job.id for job in jobs], (column, junk)
                    assert (await history.latest_answer(world.project, Origin())).id == good.job_id
                    tally, *_ = (await history.ledger.since(60)).values()
                    assert 1 <= tally.calls <= 2
                    for go_on in ({"continue_from": bad.job_id}, {"session_id": bad.session_id}):
                        with contextlib.suppress(askllm.AskError):
                            await llm.ask("Well?", provider="ollama", dry_run=True, **go_on)
                db.execute(f"UPDATE {table} SET {column} = ? {which}", (before,))


def test_a_damaged_job_is_named_and_the_others_are_listed(world):
    asked = [run_here(world, "ask", "-p", "ollama", "--json", "hi") for _ in range(3)]
    no_brief, good, bad = (json.loads(done.stdout)["jobId"] for done in asked)
    with stored.database(world) as db:
        db.execute("UPDATE jobs SET seats = '[{' WHERE id = ?", (bad,))
        db.execute("UPDATE briefs SET brief = 7 WHERE job = ?", (no_brief,))
    done = world.run("history")
    assert [line.split()[0] for line in done.stdout.splitlines()] == [good, no_brief]
    assert (done.returncode, f"{bad} is damaged" in done.stderr) == (0, True)
    assert (
        run_here(world, "show", bad).stderr
        == f"askllm: What is stored of job {bad} is damaged. Ask again.\n"
    )
    assert run_here(world, "show", no_brief).stdout == "ok\n"
    assert run_here(world, "history", "clear").stdout.startswith("Erased 3 jobs")


def read_only(world, target, *arguments):
    """In a mount namespace of its own, since permissions do not stop root."""
    commands = 'mount --bind "$0" "$0"; mount -o remount,bind,ro "$0"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    if sys.platform != "linux" or subprocess.run([*prefix, commands, target]).returncode:
        programs.skip("full and read-only disks")
    return world.run_program([*prefix, f'{commands}; exec "$@"', str(target), *ASKLLM, *arguments])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("target", ["state", "state/askllm.db"])
def test_a_read_only_database_is_read_and_left_as_it_is(world, target):
    run_here(world, "ask", "-p", "ollama", "First.")
    before, target = contents(world.home / "state"), world.home / target
    assert "First." in read_only(world, target, "history").stdout
    more = read_only(world, target, "ask", "-c", "More.")
    assert (more.stdout, "was not saved" in more.stderr) == ("ok\n", True)
    refused = read_only(world, target, "history", "clear")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert contents(world.home / "state") == before


def test_a_read_only_database_of_the_release_is_upgraded_in_memory(world):
    stored.lay_out(world)
    stored.restore(world, (stored.HERE / "database-2-every-kind.sql").read_text("utf-8"))
    with stored.database(world) as db:
        db.execute("PRAGMA journal_mode = WAL")
    assert "second worktree" in read_only(world, world.home / "state", "history", "-n", "99").stdout


@pytest.mark.parametrize("side_files", [("wal",), ("wal", "shm")])
async def test_what_is_only_in_the_log_of_a_read_only_copy_is_read_too(world, side_files):
    (copy := world.home / "copy").mkdir(0o700)
    async with world.connect() as llm:
        await llm.ask("In the log.", provider="ollama")
        await llm.history.ledger.flush()
        for suffix in ("", *(f"-{side}" for side in side_files)):
            shutil.copy(world.home / f"state/askllm.db{suffix}", copy)
    world.env["ASK_LLM_STATE_DIR"] = str(copy)
    assert "In the log." in read_only(world, copy, "history").stdout
