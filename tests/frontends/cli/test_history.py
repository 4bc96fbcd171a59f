"""`history`, `show` and `usage`."""

import contextlib
import json
import re

import pytest
import trio

from askllm import AuthError
from tests.features.review.scene import git
from tests.mock import INPUT_TOKENS, say
from tests.store.formats import stored
from tests.support.in_process import run_here
from tests.support.terminal import run_on_terminal, unstyled

HOSTILE = "\x1b]0;title\x07\x1b[2J[bold]Größe[/bold]"


@pytest.fixture
async def jobs(world):
    """The ids of three jobs in this project, oldest first; another project has one more."""
    (world.project / ".git").mkdir()
    (world.project / "sub").mkdir()
    (elsewhere := world.home / "elsewhere").mkdir()
    async with world.connect(ASK_LLM_ROOTS=str(elsewhere)) as llm:
        await llm.ask("Far away.", provider="ollama", workspace=elsewhere)
        await llm.ask(f"{HOSTILE} {say(f'Use a mutex. {HOSTILE}')}", provider="ollama")
        await llm.ask_many("100% sure?", providers="ollama:llama4:8b,grok", workspace="sub")
        with contextlib.suppress(AuthError):
            await llm.ask("[[auth]]", provider="grok")
        return [job.id for job in reversed(await llm.history.recent(None, 3))]


async def test_history_lists_searches_and_clears(world, jobs):
    def found(*arguments):
        listed = json.loads(world.run("history", *arguments, "--json").stdout)["jobs"]
        return [job["jobId"] for job in listed]

    rows = [line.split("\t") for line in world.run("history").stdout.splitlines()]
    assert [(row[0], row[2]) for row in rows] == [
        (jobs[2], "failed"),
        (jobs[1], "complete"),
        (jobs[0], "complete"),
    ]
    assert len(found("--all")) == 4
    assert found("GRÖSSE", "mutex") == [jobs[0]]
    assert found("%") == [jobs[1]]
    assert world.run("history", "clear", "the", "cache").returncode == 2
    typed = world.write(world.home / "state/repl-history", "+Is this safe?\n")
    assert world.run("history", "clear").stdout.startswith("Erased 4 jobs, sessions and usage.\n")
    assert not typed.exists()
    assert found("--all") == []


async def test_show_gives_what_the_call_gave(world, jobs):
    answer, panel, failure = (world.run("show", job) for job in jobs)
    assert (answer.returncode, answer.stdout) == (0, f"Use a mutex. {HOSTILE}\n")
    assert "2/2 succeeded" in panel.stdout
    assert (failure.returncode, failure.stdout) == (1, "")
    assert "Incorrect API key" in failure.stderr
    fields = json.loads(world.run("show", jobs[1], "--json").stdout)
    assert (fields["prompt"], fields["successCount"]) == ("100% sure?", 2)
    unknown = world.run("show", "job-caf\udce9")
    assert unknown.returncode == 2
    assert f"latest are {jobs[2]}, {jobs[1]}, {jobs[0]}." in unknown.stderr


async def test_usage_adds_up_every_process(world, jobs):
    world.run("ask", "-p", "ollama", "Once more.")
    totals = json.loads(world.run("usage", "--json").stdout)
    assert (totals["totalCalls"], totals["byProvider"]["ollama"]["calls"]) == (5, 4)
    assert totals["byModel"]["qwen3.8:27b"]["inputTokens"] == 3 * INPUT_TOKENS
    assert world.run("usage", "--since", "0s").stdout == "No call was answered in the last 0s.\n"
    mistake = world.run("usage", "--since", "yesterday")
    assert (mistake.returncode, "such as 12h" in mistake.stderr) == (2, True)


async def test_on_a_terminal_there_are_bars_and_stored_text_is_inert(world, jobs):
    _, usage = run_on_terminal(world, "usage")
    bars = {line.split()[0]: line.count("█") for line in unstyled(usage).splitlines() if line}
    assert bars["llama4:8b"] == (bars["qwen3.8:27b"] + 1) // 2 > 1
    for arguments in (["history"], ["show", jobs[0]]):
        status, screen = run_on_terminal(world, *arguments)
        assert (status, "\x1b]0" in screen, "\x1b[2J" in screen) == (0, False, False)
        assert "[bold]Größe" in unstyled(screen)


def test_continuing_with_no_history_says_so(world):
    done = world.run("ask", "--continue", "Go on.")
    assert (done.returncode, "no answer to go on from" in done.stderr) == (2, True)


@pytest.fixture
def reviews(world):
    """A review on `pay`, a follow-up to it, and a review in a worktree on `docs`."""
    world.write(world.project / "shop/pay.py", "total = 1\n")
    world.write(world.project / "shop-notes.md", "One.\n")
    for command in ("init -qb main", "add .", "commit -qm Start", "switch -qc pay"):
        git(world, *command.split())
    git(world, "worktree", "add", "-qb", "docs", tree := world.home / "tree")
    world.write(world.project / "shop/pay.py", "total = 1 / 0\n")
    world.write(tree / "shop-notes.md", "Two.\n")
    found = {"severity": "high", "title": "Divides by zero", "evidence": "total = 1 / 0"}
    found |= {"confidence": 90, "recommendation": "Do not.", "file": "shop/pay.py", "line": 1}

    def saying(*findings):
        return say(json.dumps({"summary": "Read.", "findings": findings}))

    async def ask():
        async with world.connect(ASK_LLM_ROOTS=str(tree)) as llm:
            first = await llm.review(providers="ollama", focus=saying(found), fail_on="high")
            other = await llm.review(providers="ollama", focus=saying(), workspace=tree)
            more = await llm.ask(f"Why? {say('Zero.')}", continue_from=first.job_id)
        return first, more, other

    return trio.run(ask)


def test_reviews_are_outlined_and_found_by_branch_or_file(world, reviews):
    def listed(*arguments):
        return json.loads(run_here(world, "history", *arguments, "--json").stdout)["jobs"]

    first, more, other = (one.job_id for one in reviews)
    jobs = {job["jobId"]: job for job in listed()}
    outline = jobs[first]["review"]
    assert (outline["branch"], outline["commit"]) == ("pay", reviews[0].context.compared.head)
    assert (outline["outcome"], outline["counts"]["high"]) == ("blocked", 1)
    assert (jobs[more]["follows"], jobs[other]["review"]["outcome"]) == (first, "passed")
    for arguments, wanted in {
        "--branch pay": [first],
        "--branch main": [],
        "--file shop": [first],
        "--file ./shop/../shop/pay.py --branch pay zero": [first],
        "--file shop-notes.md": [other],
        "--file pay.py": [],
        "--file pay.py --workspace shop": [first],
        "--file .": [other, first],
    }.items():
        assert [job["jobId"] for job in listed(*arguments.split())] == wanted, arguments
    assert run_here(world, "history", "--branch", "").returncode == 2
    with stored.database(world) as db:  # as an earlier release left it
        db.execute("DELETE FROM outlines")
    assert listed() == list(jobs.values())


def test_a_follow_up_is_shown_with_its_conversation(world, reviews):
    first, more, other = (one.job_id for one in reviews)
    lines = unstyled(run_on_terminal(world, "history")[1]).splitlines()
    assert re.match(f"{first} .* blocked ", lines[0])
    assert re.fullmatch(r"│ pay · \w{8}\+ · 1 high", lines[1])
    assert [lines[2][:14], lines[3][:12]] == [f"└ {more}", other]
    screen = unstyled(run_on_terminal(world, "show", more)[1])
    assert re.search(rf"{first}.*1\. Divides by zero.*{more}.*Why\?", screen, re.DOTALL)
    (turn,) = json.loads(world.run("show", more, "--json").stdout)["earlierTurns"]
    assert (turn["jobId"], "Divides by zero" in turn["response"]) == (first, True)
