"""`history`, `show` and `usage`."""

import contextlib
import json

import pytest

from askllm import AuthError
from tests.mock import INPUT_TOKENS, say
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
    assert world.run("history", "clear").stdout == "Erased 4 jobs, sessions and usage.\n"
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
