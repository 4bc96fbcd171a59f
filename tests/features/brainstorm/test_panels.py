"""Brainstorm panels: who may sit on one, and what the report lets a reader conclude."""

import json
import re

import pytest

from askllm.core.answer import Answer, Usage
from askllm.core.errors import InvalidInputError
from askllm.core.models import SOL
from askllm.core.requests import BrainstormRequest
from askllm.features.brainstorm.result import attribute
from askllm.features.brainstorm.wording import brainstorm_fields
from tests.mock import say
from tests.mock.replies import Reply
from tests.support.stand_ins import install_cursor
from tests.support.terminal import run_on_terminal, unstyled
from tests.support.world import executable

GROK = "grok@xai-api:grok-4.7"
OLLAMA = "ollama@ollama-cli:llama4:8b"


async def hold(world, *participants, topic="How to cache?"):
    async with world.connect() as client:
        request = BrainstormRequest(prompt=topic, participants=participants or None)
        return brainstorm_fields(await client.run(request))


def run_runner(world, *routes, stdin="How to cache?"):
    flags = [word for route in routes for word in ("--participant", route)]
    return world.run_program([*executable("ask-brainstorm-run"), *flags], stdin=stdin)


def column(report, name):
    return [participant.get(name) for participant in report["participants"]]


@pytest.mark.parametrize(
    ("participants", "words"),
    [
        ([" ", ""], "is empty"),
        (["ollama", "gpt"], "not one of"),
        ([GROK, "codex@xai-api:m"], "codex does not have"),
        ([GROK, "ollama"], "^Mixed brainstorm participant lists are not supported"),
        ([GROK, "codex@codex-cli"], "^Mixed"),
        ([GROK, "codex@codex-cli: "], "no exact model"),
        ([GROK, "codex@cursor-agent:AUTO"], "no exact model"),
        ([GROK], "two participants or more"),
        ([GROK, f" {GROK.upper()} "], "named twice"),
    ],
)
async def test_a_bad_list_is_refused_before_any_call(world, mock, participants, words):
    with pytest.raises(InvalidInputError, match=words):
        await hold(world, *participants)
    assert mock.asked() == []


async def test_any_number_of_routes_get_one_prompt_and_their_exact_models(world, mock):
    world.install("codex", "grok")
    routes = [GROK, "codex@codex-cli:gpt-6.2-sol", "grok@grok-cli:grok-4.7", OLLAMA]
    report = await hold(world, *routes, topic=say("Use an LRU."))
    assert (report["status"], report["consensusEligible"]) == ("complete", True), report
    assert "has no vote" in report["synthesisRule"]
    assert column(report, "response") == ["Use an LRU."] * 4
    exact, unverified = "observed-exact", "selected-unverified"
    assert column(report, "modelVerification") == [exact, unverified, exact, exact]
    assert column(report, "observedModel") == ["grok-4.7", None, "grok-4.7", "llama4:8b"]
    (codex,) = mock.asked("openai")
    assert (codex.model, codex.body["reasoning"]["effort"]) == ("gpt-6.2-sol", "high")


async def test_a_route_never_falls_back_and_one_voice_is_no_consensus(world, mock):
    world.install("codex")
    report = await hold(world, GROK, f"codex@codex-cli:{SOL}", topic=f"[[quota:{SOL}]]")
    assert (report["status"], report["consensusEligible"]) == ("partial", False)
    assert column(report, "status") == ["fulfilled", "rejected"]
    assert column(report, "errorKind") == [None, "quota"]
    assert {request.model for request in mock.asked("openai")} == {SOL}


async def test_a_bare_participant_may_fall_back_and_says_so(world, mock):
    world.install("codex")
    report = await hold(world, "codex", "ollama", topic="[[quota:astra]]")
    codex = report["participants"][0]
    assert codex["model"] == mock.asked("openai")[-1].model != codex["requestedModel"]
    assert codex["model"] in codex["warnings"][0]
    assert "no vote" not in report["synthesisRule"]


async def test_another_models_answer_does_not_count(world, mock, monkeypatch):
    def served_by_another(model, *rest, **more):
        return Reply(model.replace("grok-4.7", "grok-3-mini"), *rest, **more)

    monkeypatch.setattr("tests.mock.server.Reply", served_by_another)
    report = await hold(world, GROK, OLLAMA)
    grok = report["participants"][0]
    assert (grok["status"], grok["modelVerification"]) == ("rejected", "mismatch")
    assert (grok["observedModel"], "response" in grok) == ("grok-3-mini", False)
    assert not report["consensusEligible"]


async def test_a_cut_off_answer_is_kept_but_makes_no_consensus(world, mock):
    mock.script = lambda request: say("Half") + ("[[cap]]" if request.vendor == "xai" else "")
    report = await hold(world, GROK, OLLAMA)
    assert (report["status"], report["consensusEligible"]) == ("partial", False)
    assert (column(report, "response"), column(report, "cutOff")) == (["Half"] * 2, [True, None])


async def test_one_model_under_two_names_makes_no_consensus(world):
    report = await hold(world, "grok", "grok@xai-api")
    assert column(report, "status") == ["fulfilled"] * 2
    assert (report["status"], report["consensusEligible"]) == ("partial", False)


async def test_a_lone_participant_is_partial(world):
    assert (await hold(world, "ollama"))["status"] == "partial"


async def test_default_seats_that_are_not_ready_give_way_and_are_named(world):
    report = await hold(world)
    assert column(report, "provider") == ["grok", "ollama"]
    skipped = [entry["provider"] for entry in report["skipped"]]
    assert skipped == ["codex", "antigravity", "gemini", "claude"]


@pytest.mark.parametrize(
    ("provider", "requested", "reported", "verification"),
    [
        ("grok", "Grok-4.7", "grok-4.7", "observed-exact"),
        ("grok", "grok-4.7", "grok-4.7-0912", "observed-alias"),
        ("grok", "grok-4-latest", "grok-4-2026-09.1", "observed-alias"),
        ("grok", "grok-4.7", "grok-4.7-fast", "mismatch"),
        ("grok", "grok-4", "grok-4.7", "mismatch"),
        ("grok", "grok-4.7", None, "selected-unverified"),
        ("codex", SOL, SOL, "selected-unverified"),
        ("codex", SOL, "gpt-6.1-terra", "mismatch"),
        ("claude", "opus", "claude-opus-5-6", "observed-alias"),
        ("claude", "opus", "claude-sonnet-5", "mismatch"),
        ("ollama", "llama4", "llama4:latest", "observed-alias"),
    ],
)
def test_attribution(provider, requested, reported, verification):
    names = {"provider": provider, "model": reported or requested}
    usage = Usage(**names, duration_ms=1)
    answer = Answer(
        **names, text="ok", usage=usage, requested_model=requested, reported_model=reported
    )
    assert attribute(answer, requested).verification == verification


def test_the_runner_never_calls_cursors_label_the_model(world):
    install_cursor(world)
    done = run_runner(world, "grok@cursor-agent:grok-4.7-high", f"codex@cursor-agent:{SOL}-high")
    report = json.loads(done.stdout)
    assert (done.returncode, report["panel"]) == (0, f"grok+{SOL}")
    assert column(report, "modelVerification") == ["selected-unverified"] * 2
    assert column(report, "reportedModel") == ["Grok 4.7 High", "GPT-6 Sol High"]
    assert column(report, "observedModel") == [None, None]
    assert done.stderr.count(": finished") == 2


def test_the_runner_reports_a_missing_program_without_the_prompt(world):
    routes = "grok@cursor-agent:grok-4.7-high", f"codex@cursor-agent:{SOL}-high"
    done = run_runner(world, *routes, stdin="Our unreleased plan")
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"]) == (2, "failed")
    assert column(report, "errorKind") == ["not-installed"] * 2
    assert "unreleased" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("routes", "stdin", "words"),
    [
        ((), "Well?", "--participant"),
        (("grok", "ollama"), "Well?", "provider@harness:model"),
        ((GROK, OLLAMA), " \n", "no prompt"),
    ],
)
def test_the_runner_exits_1_for_bad_input(world, routes, stdin, words):
    done = run_runner(world, *routes, stdin=stdin)
    assert (done.returncode, done.stdout) == (1, "")
    assert words in done.stderr


def test_the_command_opens_with_the_rule_and_attaches_code(world, mock):
    world.write("cache.py", "SIZE = 128\n")
    mock.script = lambda request: "[[auth]]" if request.vendor == "xai" else say("Use an LRU.")
    done = world.run("brainstorm", "-p", f"{GROK}, {OLLAMA}", "-f", "cache.py", stdin="Well?")
    assert done.returncode == 3, done
    assert done.stdout.startswith("Brainstorm partial: 1 of 2 answered in full.\nOnly one")
    assert f"## {GROK}\n\nFailed: " in done.stdout
    assert done.stdout.endswith(f"## {OLLAMA}\n\nUse an LRU.\n")
    assert "SIZE = 128" in mock.asked("ollama")[0].prompt


async def test_a_stored_brainstorm_keeps_its_tally(world, mock, monkeypatch):
    def served_by_another(model, *rest, **more):
        return Reply(model.replace("grok-4.7", "grok-3-mini"), *rest, **more)

    monkeypatch.setattr("tests.mock.server.Reply", served_by_another)
    mock.script = lambda request: say(f"Said by {request.vendor}.")
    report = await hold(world, GROK, OLLAMA)
    done = world.run("show", "--json", report["jobId"])
    assert done.returncode == 3
    assert json.loads(done.stdout) == report | {"kind": "brainstorm", "prompt": "How to cache?"}
    screen = unstyled(run_on_terminal(world, "show", report["jobId"])[1])
    assert "Brainstorm partial: 1 of 2" in screen
    assert "Said by xai" not in screen

    async with world.connect() as llm:
        assert (await llm.ask("Why?", continue_from=report["jobId"])).provider == "ollama"
    assert re.findall(r"Said by (\w+)", mock.asked()[-1].text) == ["ollama"]
