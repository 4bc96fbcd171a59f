"""Usage: a count that nobody reported is not 0, and a call that fails is counted."""

import contextlib
import json

import pytest

import askllm
from askllm.core.answer import Usage
from askllm.core.totals import Tally
from askllm.features.ask.wording import answer_text, token_counts
from askllm.frontends.cli.terminal.history import print_usage
from askllm.frontends.results.usage import Costs, totals_text
from askllm.pair.ledger import Ledger, Spent
from askllm.pair.project import Project
from askllm.store.ledger import totals_of
from tests.mock import INPUT_TOKENS
from tests.support.in_process import run_here

NO_COUNTS = "[[say:Half]][[hangup]]"  # they come last


async def test_unknown_tokens_and_failures_are_told_apart_from_zero(world):
    async with world.connect() as llm:
        assert "stats: tokens unknown" in answer_text(await llm.ask(NO_COUNTS, provider="ollama"))
        with contextlib.suppress(askllm.QuotaError):
            await llm.ask("[[quota]]", provider="ollama")
        with contextlib.suppress(askllm.InvalidInputError):  # no provider was tried
            await llm.ask("hi", provider="ollama", effort="low")
        text = totals_text(llm.usage())
        assert "Calls: 1\n- Failures: 1\n- Input tokens: unknown\n- Output tokens: unknown" in text
        await llm.ask("hi", provider="ollama")
        assert f"Input tokens: {INPUT_TOKENS} + unknown" in totals_text(llm.usage())
        assert totals_of(await llm.history.ledger.since(60)) == llm.usage()


async def test_a_call_that_runs_out_of_time_is_a_failure_of_unknown_cost(world):
    async with world.connect() as llm:
        await llm.ask("hi", provider="grok")
        with pytest.raises(askllm.TimedOutError):
            await llm.ask("[[delay:60]]", provider="grok", timeout=1)
        tally = llm.usage().by_provider["grok"]
    assert (tally.calls, tally.failures, tally.input_unknown) == (1, 1, 1)


async def test_get_usage_stats_counts_a_failure(world):
    async with world.serve() as server:
        await server.ask("grok", "[[quota]]")
        stats = await server.call("get-usage-stats")
    assert (stats.fields["totalCalls"], stats.fields["byProvider"]["grok"]["failures"]) == (0, 1)
    assert "Failures: 1" in stats.text


def test_the_usage_command_counts_one_too(world):
    run_here(world, "ask", "-p", "ollama", "[[quota]]")
    totals = json.loads(run_here(world, "usage", "--json").stdout)
    assert (totals["totalFailures"], totals["totalInputUnknown"]) == (1, 0)
    assert "Failures: 1" in run_here(world, "usage").stdout


def test_the_table_and_the_footer_say_which_count_is_missing(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    half = Usage(provider="team", model="big", duration_ms=0, output_tokens=7)
    assert token_counts(half) == ["input unknown", "7 output"]
    tallies = {("team", "big"): Tally.of(half), ("grok", "x"): Tally(input_tokens=5, failures=2)}
    print_usage(tallies, totals_of(tallies), "7d", Costs({}))
    screen = " ".join(capsys.readouterr().out.split())
    assert "big 1 unknown 7" in screen
    assert "Total 1 2 ≥5 7" in screen


def test_pairing_counts_a_review_whose_tokens_are_unknown(world):
    project = Project(world.project, world.env)
    project.prepare()
    for counts in ({}, {"input_tokens": 3, "output_tokens": 0}):
        Ledger(project).spend(Usage(provider="team", model="big", duration_ms=0, **counts))
    assert Ledger(project).spent() == Spent(calls=2, input_tokens=3, unknown=1)
