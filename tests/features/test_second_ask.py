"""An answer that is not in form is asked for once more."""

import json

import pytest

from askllm.features.review.report import review_text
from tests.features.review.scene import change, finding, payload
from tests.mock import INPUT_TOKENS, say
from tests.support.servers import entry_point

PROSE = "Line 6 is open to injection."


async def reviewed(world, *replies, **arguments):
    change(world)
    left = list(replies)
    world.mock.script = lambda request: left.pop(0)
    async with world.connect() as llm:
        return await llm.review(providers="grok@xai-api", **arguments), llm.usage()


async def test_the_model_gets_its_own_answer_and_both_calls_count(world):
    heard = []
    replies = say(f"<think>Hm.</think>{PROSE}"), say(payload(finding()))
    review, totals = await reviewed(world, *replies, on_progress=heard.append)
    assert (review.status, len(review.findings)) == ("complete", 1)
    first, second = world.mock.asked()
    assert second.prompt.startswith(first.prompt)
    assert f"=\n{PROSE}\n=" in second.prompt
    assert review.seats[0].usage.input_tokens == totals.overall.input_tokens == 2 * INPUT_TOKENS
    assert [(each.kind, each.round) for each in heard if each.kind != "text"] == [
        ("started", 0),
        ("finished", 0),
        ("reset", 1),
        ("started", 1),
        ("finished", 1),
    ]


@pytest.mark.parametrize("second", [say("As I said."), "[[auth]]"])
async def test_a_second_failure_fails_the_seat_and_keeps_the_first_answer(world, second):
    review, _ = await reviewed(world, say(PROSE), second)
    assert (review.status, review.seats[0].response) == ("failed", PROSE)
    assert len(world.mock.asked()) == 2


async def test_a_point_that_the_second_answer_drops_fails_the_seat(world):
    review, _ = await reviewed(world, say(PROSE), say(payload()))
    assert (review.status, review.seats[0].response) == ("failed", PROSE)


async def test_words_that_report_no_defect_may_become_a_pass(world):
    review, _ = await reviewed(world, say("Line 6 is curious."), say(payload()))
    assert review.status == "complete"
    assert "It had said: Line 6 is curious." in review_text(review)


async def test_broken_findings_do_not_become_a_pass(world):
    review, _ = await reviewed(world, say(payload(finding())[:-9]), say(payload()))
    assert review.status == "failed"


async def test_a_cut_off_answer_is_not_asked_for_again(world):
    review, _ = await reviewed(world, say(PROSE) + "[[cap]]")
    assert (review.status, len(world.mock.asked())) == ("failed", 1)


async def test_the_second_ask_has_only_the_time_that_is_left(world):
    review, _ = await reviewed(world, say(PROSE), "[[delay:60]]", timeout=3)
    [warning] = review.seats[0].warnings
    assert review.status == "failed"
    assert float(warning.split("time limit of ")[1].split()[0]) < 3


async def test_an_unreadable_finding_costs_no_other_and_is_no_pass(world):
    review, _ = await reviewed(world, say(payload(finding(severity="major"), {"line": 2})))
    assert (review.status, [each.severity for each in review.findings]) == ("partial", ["high"])
    assert '{"line": 2}' in review.seats[0].response


async def test_edits_are_asked_for_again_in_the_same_session(world):
    world.install("codex")
    world.write("a.py", "x = 1\n")
    edit = {"file": "a.py", "oldCode": "x = 1", "newCode": "x = 0"}
    replies = [say("Start x at zero."), say(json.dumps({"edits": [edit]}))]
    world.mock.script = lambda request: replies.pop(0)
    async with world.serve(entry_point("ask-codex-mcp")) as server:
        result = await server.call("ask-codex-edit", prompt="Fix the counter.", sessionId="")
    assert [each["check"] for each in result.fields["edits"]] == ["matches"]
    second = world.mock.asked()[1]
    assert "Fix the counter." not in second.prompt
    assert "Fix the counter." in json.dumps(second.body)
