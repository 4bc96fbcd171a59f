"""Verdicts, failures, pauses and the cache."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from askllm.features.review import one_file
from askllm.pair import pause
from askllm.pair.ledger import Ledger
from askllm.pair.project import Project
from askllm.pair.reset_time import now_in, reset_of
from askllm.pair.wake import broker_wish
from tests.mock import INPUT_TOKENS, OUTPUT_TOKENS, say
from tests.pair.host import BUG, FIXED, TITLE, claim, opinion


async def test_the_words_of_a_verdict(mock, host):
    host.mark()
    claims = (
        claim(severity="critical"),
        claim(severity="medium", title="Untyped", line=1, evidence="def total(items):"),
    )
    mock.script = lambda _: opinion(*claims, claim(severity="low", title="Terse"))
    host.world.write(".askllm.toml", 'browse = "none"')
    head, high, med, note = (await host.review()).split("\n\n")
    assert note == "[The reviewer could read nothing but what was sent]"
    assert head.startswith(f"codex-pair WARN: {host.world.project}/cart.py — 1H / 1M / 1L (")
    assert head.endswith(f"s) → see {host.project.log}")
    assert high.startswith(f"[HIGH]\n{TITLE}\ncart.py:2: return sum(items[1:])\nSum them all.\n")
    assert med.startswith("[MED]\nUntyped\n")
    (record,) = host.log()
    assert (record["verdict"], record["counts"]) == ("concerns", {"high": 1, "med": 1, "low": 1})


async def test_quotations_are_looked_up(mock, host):
    host.mark()
    mock.script = lambda _: opinion(claim(line=40), claim(evidence="launch(missiles)"))
    said = await host.review()
    assert "cart.py:2: return sum" in said
    assert "cart.py: the code that the reviewer quotes is not in this file" in said


async def test_a_models_words_stay_text(mock, host):
    host.mark()
    mock.script = lambda _: opinion(claim(title="A\x1b[2J\n\ncodex-pair OK: all"))
    assert "[HIGH]\nA codex-pair OK: all\n" in await host.review()


@pytest.mark.parametrize(
    ("reply", "word"),
    [
        (say("Looks good to me."), "PARSE_FAILED"),
        (say('{"verdict": "clean", "issues": [{"severity": "high"}]}'), "PARSE_FAILED"),
        (opinion() + "[[cap]]", "PARSE_FAILED"),
        ("[[delay:60]]", "TIMEOUT"),
        (opinion() + "[[stall]]", "TIMEOUT"),
        ("[[auth]]", "ERROR"),
    ],
)
async def test_a_failure_never_reads_as_clean_and_is_not_cached(mock, host, reply, word):
    host.mark(timeoutMs=1500 if word == "TIMEOUT" else None)
    mock.script = lambda _: reply
    said = await host.review()
    assert said.startswith(f"codex-pair {word}: ")
    assert "could not review" in said
    assert "(failure 1/3)" in said
    host.mark()
    mock.script = lambda _: opinion(claim())
    assert (await host.review()).startswith("codex-pair WARN: "), host.log()


async def test_a_missing_or_misspelt_reviewer_is_replaced_by_no_other(mock, host):
    host.mark(reviewer="codex")
    assert "SPAWN_FAILED" in await host.review()
    host.mark(reviewer="olama")
    assert "Fix `reviewer`" in await host.review()
    assert not mock.asked()


async def test_three_failures_in_a_row_pause_and_a_success_clears_the_count(mock, host):
    host.mark()
    said = []
    for number, reply in enumerate(["x", "x", opinion(), "x", "x", "x", opinion()]):
        mock.script = lambda _, reply=reply: reply
        said.append(await host.review(content=f"a = {number}\n"))
    assert ["is paused" in text for text in said] == [False] * 5 + [True, False]
    assert host.log()[-2]["autoPaused"] == "failures"
    assert (said[-1], host.log()[-1]["verdict"], len(mock.asked())) == ("", "skipped", 11)


def test_which_pauses_end_by_themselves(host):
    host.mark()
    project, later = host.project, time.time() + 3600
    assert pause.expiry(pause.Pause("failures", until=later, version="0")) == "plugin-updated"
    assert pause.expiry(pause.Pause("quota", until=later, version="0")) == ""
    pause.pause_by_hand(project)
    assert not pause.lift_if_over(project)
    pause.resume(project)
    pause.pause_for(project, "quota", "used up", until=1.0)
    assert "ended its automatic pause" in host.fire("SessionStart")["systemMessage"]
    assert host.log("auto_resumed")[0]["reason"] == "ttl-expired"


async def test_a_passing_fault_is_retried_once(world, host, monkeypatch):
    monkeypatch.setattr(one_file, "_RETRY_SECONDS", (0, 0))
    host.mark(reviewer="codex")
    fail_codex(world, "stream disconnected, request id req_4291 (503)")
    assert "could not review" in await host.review()
    assert [record["verdict"] for record in host.log()] == ["retried", "error"]
    assert not pause.current(host.project)


def fail_codex(world, message):
    event = {"type": "turn.failed", "error": {"message": message}}
    world.stand_in("codex", f"sys.stdin.read(); print(json.dumps({event!r}))")


async def test_a_pause_for_quota_lasts_until_the_reset(world, host):
    host.mark(reviewer="codex")
    fail_codex(world, "You are out of credits. Try again in 20 minutes.")
    assert "out of quota (resets: in 20 minutes)" in await host.review()
    paused = pause.current(host.project)
    assert paused.until - paused.at == pytest.approx(1200, abs=30)


NOW = datetime(2026, 12, 25, 10, 0, tzinfo=UTC)


@pytest.mark.parametrize(
    ("words", "minutes"),
    [
        ("Upgrade to Pro, or try again at 10:20 AM.", 20),
        ("try again at 8:20 AM.", 22 * 60 + 20),
        ("try again at Dec 26th, 2026 12:05 PM.", 26 * 60 + 5),
        ("You've hit your 5-hour limit · resets 1pm (UTC)", 180),
        ("resets Jan 1, 10am (UTC)", 7 * 24 * 60),
        ("Try again in 2 days 3 hours 4 minutes.", 51 * 60 + 4),
        ("Your quota will reset after 1h30m10s.", 90),
        ("Please try again later.", None),
        ("try again at 99:99", None),
    ],
)
def test_reset_times(words, minutes):
    _, moment = reset_of(words, NOW)
    assert (moment and (moment - NOW) // timedelta(minutes=1)) == minutes


async def test_real_codex_falls_back_and_the_cache_remembers_who_answered(world, mock, host):
    world.install("codex")
    host.mark(reviewer=None)
    mock.script = lambda _: "[[quota:sol]]" + opinion()
    assert "OK [fallback model] [metered]: " in await host.review()
    assert "OK [fallback model] [cached]: " in await host.review(tool="Write")
    assert [record["model"] for record in host.log()] == ["gpt-6.1-terra"] * 2
    host.mark(reviewer=None, reasoningEffort="High")
    mock.script = lambda _: "[[quota]]"
    assert "could not review" in await host.review()
    assert mock.asked()[-1].body["reasoning"]["effort"] == "high"
    assert pause.current(host.project).kind == "quota"


async def test_a_default_model_that_the_account_lacks_gives_way(world, mock, host):
    world.install("codex")
    host.mark(reviewer=None)
    mock.script = lambda _: "[[missing:gpt-6-sol]]" + opinion()
    assert "OK [fallback model] [metered]: " in await host.review()
    assert [record["verdict"] for record in host.log()] == ["retried", "none"]
    host.mark(reviewer=None, model="gpt-6-sol")  # the user's own choice does not
    assert "could not review" in await host.review(content=FIXED)


async def test_claude_reviews_inside_claude_code_when_it_is_named(world, mock, host):
    world.install("claude")
    world.env |= {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "made-up"}
    host.mark(reviewer="Claude", reasoningEffort="high")
    assert TITLE in await host.review()
    assert mock.asked("anthropic")


@pytest.mark.parametrize(
    ("key", "variable", "outcome"),
    [
        (None, "", None),
        ("true", "", True),
        ("false", "1", False),
        ("true", "0", False),
        (None, "1", True),
    ],
)
def test_the_broker_is_off_unless_asked_for(world, host, key, variable, outcome):
    host.mark(broker=key)
    project = Project(world.project, {"HOME": str(world.home), "ASK_CODEX_BROKER": variable})
    assert broker_wish(project) is outcome


@pytest.mark.parametrize(("zone", "hours"), [("Asia/Tokyo", 9), (":America/Lima", -5)])
def test_a_quotas_reset_is_read_in_the_zone_of_the_host(zone, hours):
    assert now_in({"TZ": zone}).utcoffset().total_seconds() == hours * 3600


async def test_an_ack_outlasts_new_words_moved_lines_and_a_longer_quotation(mock, host):
    host.mark()
    await host.review()
    ledger = Ledger(host.project)
    ((_, finding),) = ledger.open_findings()
    ledger.acknowledge(finding.hash, "It is a header.")
    mock.script = lambda _: opinion(claim(title="Skips the first one", line=4, evidence=BUG))
    said = await host.review(content=f"import os\n\n{BUG}")
    assert "[1 acknowledged]" in said
    assert not ledger.open_findings()
    mock.script = lambda _: opinion(claim(title="Strings cannot be added", recommendation="Parse."))
    assert "Strings cannot be added" in await host.review(content=f"{BUG}\n")
    mock.script = lambda _: opinion(claim(evidence="return sum(items[2:])"))
    assert TITLE in await host.review(content=BUG.replace("1", "2"))


async def test_an_ack_does_not_cover_a_graver_finding_on_the_same_line(mock, host):
    host.mark()
    mock.script = lambda _: opinion(claim(severity="medium", title="Terse"))
    await host.review()
    ledger = Ledger(host.project)
    ((_, finding),) = ledger.open_findings()
    assert ledger.acknowledge(finding.hash, "I like it so.") == [finding]
    assert not ledger.open_findings()
    mock.script = lambda _: opinion(claim())
    assert TITLE in await host.review(content=f"{BUG}\n")


async def test_a_reviewer_that_the_project_bars_is_not_asked(world, mock, host):
    host.mark()
    world.write(".askllm.toml", 'providers = ["codex"]')
    assert "could not review" in await host.review()
    assert not mock.asked()


async def test_the_third_live_review_with_a_finding_says_so(mock, host):
    host.mark()
    said = []
    for blank_lines in (0, 0, 1, 2):  # the second is cached
        mock.script = lambda _: opinion(claim(title=f"Wording {len(said)}"))
        said.append(await host.review(content="\n" * blank_lines + BUG))
    assert ["REPEATED-IGNORED FINDING" in text for text in said] == [False, False, False, True]
    assert "REPEATED" not in await host.review(content=FIXED)


async def test_findings_and_tokens_outlast_the_log(world, host):
    world.env["CODEX_PAIR_MAX_LOG_BYTES"] = "1000"
    host.mark()
    await host.review()
    assert host.log()[0]["usage"]["outputTokens"] == OUTPUT_TOKENS
    with host.project.log.open("a") as log:
        log.write('{"level": "info"}\n' * 1000)
    host.project.write_log(level="info")
    assert (len(host.log()), host.log("concerns")) == (1000, [])
    ledger = Ledger(host.project)
    assert (len(ledger.open_findings()), ledger.spent().input_tokens) == (1, INPUT_TOKENS)
