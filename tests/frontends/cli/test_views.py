"""What a person sees of results that are more than one plain answer."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from attrs import evolve

from askllm.core.money import Cost
from askllm.core.panel import Seat
from askllm.core.totals import Tally
from askllm.frontends.cli.terminal.history import print_job, print_usage
from askllm.frontends.cli.terminal.pair import show_status
from askllm.frontends.results.jobs import shown
from askllm.frontends.results.usage import Costs
from askllm.pair.status import LastHook, Paused, Status
from askllm.store.ledger import totals_of
from tests.features.review.scene import SEATS, change, finding, script
from tests.support.terminal import run_on_terminal, unstyled


@pytest.fixture
def screen(capsys, monkeypatch):
    """What has been printed, without its layout."""
    monkeypatch.setenv("COLUMNS", "200")
    return lambda: " ".join(unstyled(capsys.readouterr().out).split())


async def stored(llm, result):
    return await llm.history.find(result.job_id)


async def test_a_comparison_marks_who_failed_or_was_cut_off_or_skipped(world, screen):
    script(world, xai="[[auth]]", ollama="[[say:Half]][[cap]]")
    async with world.connect() as llm:
        print_job(await stored(llm, await llm.ask_many("Well?")), "Well?")
    assert re.search("✗ grok .* ! ollama .* API key .* cut off.* Half .* skipped codex", screen())


async def test_a_dry_run_names_the_seat_that_would_be_refused(world, mock, screen):
    change(world, **{".askllm.toml": 'providers = ["ollama"]'})
    arguments = {"providers": "ollama,grok", "diff": "working", "dry_run": True}
    async with world.connect() as llm:
        for result in (await llm.ask_many("Well?", **arguments), await llm.review(**arguments)):
            print_job(await stored(llm, result), "Well?")
            text = screen()
            assert "Would send: - shop/orders.py" in text
            assert re.search("ollama:? would .* grok may not be asked", text)
    assert mock.asked() == []


async def test_a_merged_finding_shows_each_wording_and_long_code_is_shortened(world, screen):
    code = "".join(f"step_{number}()\n" for number in range(1, 21))
    world.write("a.py", code)
    claim = finding(file="b/a.py", line=1, evidence=code)
    script(world, xai=[claim], ollama=[claim | {"severity": "low", "recommendation": "Loop."}])
    async with world.connect() as llm:
        print_job(await stored(llm, await llm.review(files="a.py")), "Review")
    text = screen()
    assert "not ready, so skipped: codex" in text
    assert "a.py:1 · agreed by grok and ollama" in text
    assert "12 ┃ step_12() ⋮ to line 20" in text
    assert f"✓ ollama (low): {claim['title']} Loop." in text


async def test_a_running_review_shows_what_is_in_and_fails_no_seat_that_is_at_work(world):
    change(world)
    script(world, xai=[finding()], ollama="[[auth]]")
    async with world.connect() as llm:
        job = await stored(llm, await llm.review(providers=SEATS))
    page = shown(evolve(job, status="running", waiting=(Seat("ollama"),)))
    assert "Review still running: 1 finding (1 high) so far." in page.text
    assert [seat["status"] for seat in page.fields["seats"]] == ["complete", "running"]
    assert "error" not in page.fields["seats"][1]


def test_a_brainstorm_on_a_terminal_ends_with_its_tally(world):
    script(world, xai="[[auth]]", ollama="[[say:Use an LRU.]][[delay:0.5]]")
    status, written = run_on_terminal(world, "brainstorm", "-p", SEATS, "How to cache?")
    live, _, result = unstyled(written).partition("╭")
    assert status == 3
    assert re.search(r"✗ grok@xai-api +\d\.\ds .*API key", live)
    assert re.search(r"Use an LRU\..*Brainstorm partial: 1 of 2", result, re.DOTALL)


@pytest.mark.parametrize(("seconds", "written"), [(90, "90.0s"), (600, "10m"), (9000, "2.5h")])
def test_usage_gives_time_in_a_fitting_unit(screen, seconds, written):
    tallies = {("ollama", "m"): Tally(calls=1, duration_ms=seconds * 1000)}
    print_usage(tallies, totals_of(tallies), "7d", Costs({}))
    assert f"Total 1 0 0 nothing {written}" in screen()


def test_usage_gives_up_its_bars_before_a_models_name(screen, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    rows = [("gemini", "gemini-3.1-pro-preview"), ("codex", "gpt")]
    tallies = dict.fromkeys(rows, Tally(calls=2, input_tokens=1_234_567, failures=1))
    costs = Costs({rows[0]: Cost(usd=2.9, metered=2, unpriced=1), rows[1]: Cost(subscription=2)})
    print_usage(tallies, totals_of(tallies), "7d", costs)
    shown = screen()
    assert "gemini-3.1-pro-preview 2 1 1,234,567 0 ≥$2.90" in shown
    assert "gpt 2 1 1,234,567 0 subscription" in shown


def test_the_pairing_dashboard_says_why_and_until_when_it_is_paused(screen):
    now = datetime.now(UTC)
    earlier = (now - timedelta(hours=3, minutes=30)).isoformat()
    status = Status(
        root="/shop",
        state="paused",
        reviewer="codex",
        settings={},
        warnings=[],
        last_hook=LastHook("Stop", "damaged"),
        pause=Paused("quota", earlier, now.isoformat(), "The quota is used up.", "in 2 hours"),
        waiting=["a.py", "b.py"],
        spent=dict.fromkeys(("inputTokens", "cachedTokens", "outputTokens"), 0)
        | {"calls": 1, "unknown": 1},
    )
    show_status(status)
    text = screen()
    assert re.search(r"\(quota\) 3 h ago.* until \d{4}-.*\(resets in 2 hours\) The quota", text)
    assert "Last hook Stop, at an unknown time Waiting a.py, b.py" in text
    assert "Tokens unknown in, unknown out, in 1 call" in text
