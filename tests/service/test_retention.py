"""How long and how much is kept, and which folders share a history."""

import contextlib
import os
import sqlite3
from pathlib import Path

import pytest

from askllm.system.folders import project_of
from tests.features.review.scene import change, git

DAY = 24 * 3600


async def titles_after_a_call(world, **env):
    async with world.connect(**env) as llm:
        await llm.ask("now", provider="ollama")
    with contextlib.closing(sqlite3.connect(world.home / "state/askllm.db")) as db:
        return [title for (title,) in db.execute("SELECT title FROM jobs ORDER BY started_at")]


@pytest.mark.parametrize(
    ("config", "env", "kept"),
    [
        ("", {}, ["89", "8"]),
        ("", {"ASK_LLM_HISTORY_DAYS": "7"}, []),
        ("[history]\ndays = 30", {}, ["8"]),
        ("[history]\ndays = 30", {"ASK_LLM_HISTORY_DAYS": "365"}, ["91", "89", "8"]),
        # A slip must not erase what the user meant to keep.
        ("", {"ASK_LLM_HISTORY_DAYS": "a year"}, ["91", "89", "8"]),
        ("", {"ASK_LLM_HISTORY_DAYS": "0"}, ["91", "89", "8"]),
        ('[history]\ndays = "365d"', {}, ["91", "89", "8"]),
        ("[history]\nday = 365", {}, ["91", "89", "8"]),
        ("history_days = 365", {}, ["91", "89", "8"]),
        ("[history]\ndays = 365\n[broken", {}, ["91", "89", "8"]),
        ("colour = 1", {}, ["89", "8"]),
    ],
)
async def test_days(world, config, env, kept):
    async with world.connect() as llm:
        for age in ("91", "89", "8"):
            await llm.ask(age, provider="ollama")
    with contextlib.closing(sqlite3.connect(world.home / "state/askllm.db")) as db, db:
        db.execute("UPDATE jobs SET started_at = started_at - title * ?", (DAY,))
    path = str(world.write(world.home / "config.toml", config))
    assert await titles_after_a_call(world, ASK_LLM_CONFIG=path, **env) == [*kept, "now"]


async def test_past_the_size_the_oldest_go_and_the_file_shrinks(world, mock):
    file = world.home / "state/askllm.db"
    mock.script = lambda request: "[[stall]]" if request.prompt == "runs" else "[[big:200000]]"
    config = str(world.write(world.home / "config.toml", "[history]\nmegabytes = 1"))
    async with world.connect() as llm:
        running = (await llm.submit("runs", provider="ollama")).id
        await llm.service.follow(running, deadline=0)
        for number in range(12):
            await llm.ask(str(number), provider="ollama")
        kept = await titles_after_a_call(world, ASK_LLM_CONFIG=config)
    assert kept == ["runs", "9", "10", "11", "now"]
    assert file.stat().st_size <= 10**6
    assert await titles_after_a_call(world, ASK_LLM_HISTORY_MEGABYTES="0.01") == ["now"]


async def test_old_conversations_make_room_before_newer_jobs_do(world):
    world.write("a.py", "".join(f"value_{n} = {n}\n" for n in range(1500)))
    async with world.connect(ASK_LLM_HISTORY_MEGABYTES="0.25") as llm:
        for _ in range(12):
            last = await llm.ask("old", provider="ollama", files="a.py", session_id="")
        await llm.ask("Still there?", provider="ollama", session_id=last.session_id)
        assert 3 < len(await llm.history.recent(None, 99)) < 13


def test_every_checkout_of_a_repository_is_one_project(world):
    def at(name):
        return project_of(Path(os.path.normpath(world.project / name)))

    change(world)
    git(world, "worktree", "add", "-q", "../beside")
    git(world, "worktree", "add", "-q", "inside/tree")
    assert at("shop") == at("../beside/shop") == at("inside/tree") == world.project

    git(world, "clone", "-q", "--bare", ".", "../bare.git")
    git(world, "clone", "-q", "--separate-git-dir", "../apart.git", ".", "../apart")
    git(world, "-c", "protocol.file.allow=always", "submodule", "add", "-q", "../bare.git", "sub")
    for main in ("../bare.git", "../apart", "sub"):
        git(world, "-C", main, "worktree", "add", "-q", str(tree := world.home / f"of{len(main)}"))
        assert at(main) == project_of(tree) != world.project
    assert at("sub") == world.project / "sub"

    orphan = world.write(world.home / "orphan/.git", "gitdir: /gone/.git/worktrees/x\n").parent
    assert project_of(orphan) == orphan
