"""A review in several parts: who is asked what, and what the verdict admits."""

import json

import pytest
import trio

from askllm.core import limits
from askllm.core.job import Origin
from askllm.core.panel import Seat
from askllm.core.requests import Caller, Host, ReviewRequest
from askllm.features.review import tally
from askllm.frontends.cli.running import _origin
from tests.features.review.in_parts import (
    defect,
    is_check,
    large_change,
    module,
    part_of,
    reviewed,
)
from tests.features.review.scene import SEATS, change, commit, git, payload, script
from tests.mock import say
from tests.mock.replies import INPUT_TOKENS
from tests.support.world import eventually

GROK, OLLAMA = map(Seat.parse, SEATS.split(","))
CLEAN = say(payload())
CONFIRMED = say(json.dumps({"verdicts": [{"finding": 1, "verdict": "confirmed", "reason": "So."}]}))


async def test_every_seat_reviews_every_part_and_its_report_adds_them_up(world, mock):
    large_change(world, 3)
    world.write(".env", "PIN=1234\n")
    world.write("private/.askllm.toml", 'providers = ["ollama"]\n')
    world.write("private/merger.py", "price = 1\n")

    def reply(request):
        if is_check(request):
            return CONFIRMED
        number = part_of(request)
        found = [defect(number)] if (request.vendor, number) == ("xai", 1) else []
        look = '[[tool:project_read {"path": "README.md"}]]' if request.vendor == "xai" else ""
        return look + say(payload(*found, summary=f"Part {number % 2}."))

    mock.script, heard = reply, []
    ahead = await reviewed(world, providers=SEATS, dry_run=True)
    review = await reviewed(world, heard.append, providers=SEATS)

    assert (ahead.estimate.calls, ahead.parts, review.parts) == (6, 3, 3)
    assert 6 * 35_000 / 4 < ahead.estimate.tokens < 6 * 35_000 / 2
    assert (heard[0].parts, heard[0].calls) == (3, 6)
    ended = [(one.seat, one.stage) for one in heard if one.kind == "finished"]
    assert [ended.count(one) for one in ((GROK, "ask"), (OLLAMA, "ask"), (OLLAMA, "check"))] == [
        3,
        3,
        1,
    ]
    for request in (one for one in mock.asked() if not is_check(one)):
        assert all(f'"m0{number}.py"' in request.prompt for number in range(3))
        assert '".env"' not in request.prompt
        assert ("merger" in request.prompt) == (request.vendor == "ollama")
    grok, ollama = review.seats
    assert (grok.parts_reviewed, grok.summary) == (3, "Part 0. Part 1.")
    assert [(one.path, one.bytes % 3) for one in grok.read] == [("README.md", 0)]
    assert ollama.usage.input_tokens == 4 * INPUT_TOKENS
    assert (review.status, grok.status, review.unread) == ("partial", "partial", ())
    [found] = (one for one in review.findings if not one.is_own)
    assert (found.support, found.not_reported_by) == ("confirmed", (OLLAMA,))


async def test_a_failed_part_is_never_a_pass_and_silence_on_it_is_no_dissent(world, mock):
    large_change(world, 4)
    failing = {("xai", 0), ("ollama", 0), ("ollama", 1)}

    def reply(request):
        number = part_of(request)
        if (request.vendor, number) in failing:
            return say("I would rather not.")
        return say(payload(defect(number))) if request.vendor == "xai" else CLEAN

    mock.script = reply
    review = await reviewed(world, providers=SEATS, cross_check=False, max_parts=3)
    assert (review.status, sorted(review.unread)) == ("partial", ["m00.py", "m03.py"])
    assert [(one.status, one.parts_reviewed) for one in review.seats] == [
        ("partial", 2),
        ("partial", 1),
    ]
    assert len(set(review.seats[1].warnings)) == len(review.seats[1].warnings) < 3
    dissent = {one.place.file: one.not_reported_by for one in review.findings}
    assert dissent == {"m01.py": (), "m02.py": (OLLAMA,)}
    assert "m03.py" not in [one.path for one in review.context.sent]


async def test_more_parts_than_a_worker_holds_are_all_reviewed(world, mock, monkeypatch):
    monkeypatch.setattr("askllm.actors.worker._CAPACITY", limits.CALLS_AT_ONCE)
    large_change(world, 2 * limits.CALLS_AT_ONCE)
    script(world)
    review = await reviewed(world, providers="ollama")
    assert (review.status, len(mock.asked())) == ("complete", 2 * limits.CALLS_AT_ONCE)


async def test_a_seat_that_cannot_sign_in_is_not_asked_about_every_part(world, mock):
    large_change(world, 12)
    script(world, xai="[[auth]]")
    review = await reviewed(world, providers=SEATS)
    assert len(mock.asked("xai")) <= limits.CALLS_AT_ONCE
    grok = review.seats[0]
    assert (review.status, review.unread) == ("partial", ())
    assert (grok.status, grok.error.kind, grok.warnings) == ("failed", "auth", ())


@pytest.mark.parametrize("trouble", [say("No idea."), "[[quota]]"])
async def test_a_seat_in_trouble_is_not_chosen_to_check(world, mock, trouble):
    large_change(world, 2)

    def reply(request):
        if is_check(request):
            return CONFIRMED
        if request.vendor == "ollama":
            return CLEAN if (trouble, part_of(request)) == ("[[quota]]", 0) else trouble
        return (
            say(payload(defect(0)))
            if (request.model, part_of(request)) == ("grok-4.7", 0)
            else CLEAN
        )

    mock.script = reply
    [found] = (await reviewed(world, providers=f"{SEATS},{GROK}:grok-4.6")).findings
    assert (found.support, found.check.seat.model) == ("confirmed", "grok-4.6")


async def test_a_secret_file_that_was_renamed_is_read_in_no_part_and_no_check(world, mock):
    large_change(world, 2, **{".env": "PIN=battery\n"})
    git(world, "mv", ".env", "notes.txt")
    look = '[[tool:project_read {"path": "notes.txt"}]]'

    def reply(request):
        is_first = not is_check(request) and (request.model, part_of(request)) == ("grok-4.7", 0)
        return look + (CONFIRMED if is_check(request) else say(payload(*[defect(0)] * is_first)))

    mock.script = reply
    await reviewed(world, providers=f"{GROK},{GROK}:grok-4.6")
    assert [is_check(one) for one in mock.asked() if one.tool_results] == [False] * 4 + [True]
    assert not any("battery" in str(one.body) for one in mock.asked())


async def test_a_change_that_is_only_trivial_needs_no_seat(world, mock):
    commit(world, {"a.py": "pass\n", ".askllm.toml": 'providers = ["codex"]\n'})
    git(world, "mv", "a.py", "b.py")
    review = await reviewed(world, fail_on="low")
    assert (review.status, review.passed, review.seats) == ("complete", True, ())
    assert ([one.path for one in review.trivial], mock.requests) == (["b.py"], [])


async def test_a_default_seat_out_of_quota_gives_way_for_its_remaining_parts(
    world, mock, monkeypatch
):
    monkeypatch.setattr("askllm.features.review.plan._DEFAULT_SEATS", 1)
    large_change(world, 3)
    mock.script = lambda one: "[[quota]]" if (one.vendor, part_of(one)) == ("xai", 2) else CLEAN
    review = await reviewed(world)
    grok, ollama = review.seats
    assert (review.status, review.unread) == ("complete", ())
    assert (grok.parts_reviewed, grok.error.kind) == (2, "quota")
    assert (ollama.parts_reviewed, ollama.replaces) == (1, grok.seat)
    assert [part_of(one) for one in mock.asked("ollama")] == [2]
    for text in str(review), review.to_markdown(), review.to_sarif():
        assert "Review complete" in text
        assert "in place of grok" in text
    assert json.loads(review.to_json())["seats"][1]["replaces"] == "grok"

    for chosen in ({"providers": "grok"}, {"env": {"ASK_LLM_PANEL": "grok"}}):
        review = await reviewed(world, fresh=True, **chosen)
        assert (review.status, review.unread) == ("partial", ("m02.py",))
    world.write(".askllm.toml", 'providers = ["grok"]\n')
    assert (await reviewed(world, fresh=True)).status == "partial"
    assert len(mock.asked("ollama")) == 1


@pytest.mark.parametrize(
    ("caller", "first"),
    [
        ({}, "grok"),
        ({"host": Host("grok-shell")}, "ollama"),
        ({"host": Host("claude-code")}, "grok"),
        ({"origin": _origin({"GROK_AGENT": "1"})}, "ollama"),
        ({"origin": Origin("agent", "grok", "CODEX_THREAD_ID")}, "grok"),
    ],
)
async def test_the_hosts_own_vendor_comes_last(world, caller, first):
    change(world)
    review = await reviewed(world, caller=caller, dry_run=True)
    assert (review.seats[0].seat, len(review.seats)) == (Seat(first), 2)


async def test_a_running_review_reads_and_checks_each_answer_once(world, mock, monkeypatch):
    large_change(world, 2)
    mock.script = lambda one: "[[delay:60]]" if part_of(one) else say(payload(defect(0)))
    checked, check = [], tally.check_quotations
    monkeypatch.setattr(tally, "check_quotations", lambda *a: checked.append(a) or check(*a))
    async with world.connect() as llm:
        request, caller = ReviewRequest(providers="ollama", fresh=True), Caller.here(host=Host("a"))
        job = await llm.service.submit(request, caller)
        await eventually(lambda: checked)
        for _ in range(3):
            so_far = await llm.service.follow(job.id, deadline=trio.current_time())
        assert not (await llm.service.submit(request, caller)).is_repeat
    assert (so_far.waiting, len(so_far.result.findings), len(checked)) == ((OLLAMA,), 1, 1)
    assert (so_far.result.status, so_far.result.unread) == ("partial", ("m01.py",))


async def test_a_follow_up_gets_the_same_change_with_the_findings_files_first(world, mock):
    large_change(world, 13, **{"old.py": "def gone():\n    return 'a long body'\n"})
    world.write("big.py", module(13, 90_000))
    git(world, "rm", "-q", "old.py")
    git(world, "add", ".")
    mock.script = lambda one: say(payload(defect(12))) if "first_of_12" in one.prompt else CLEAN
    async with world.connect() as llm:
        review = await llm.review(providers="ollama", diff="staged")
        git(world, "commit", "-qm", "Go on")
        world.write("m12.py", "rewritten = True\n")
        answer = await llm.ask("Why?", continue_from=review.job_id)
    assert module(12).split("\n")[0] in mock.asked()[-1].prompt.partition("Why?")[2]
    assert [warning.partition(":")[0] for warning in answer.warnings] == ["Left out for size"]
