"""What Copilot CLI and opencode report of a turn, where the real ones cannot be made to."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askllm.core import errors
from askllm.providers import events
from askllm.providers.copilot.agent import CAPABILITIES, CopilotTurn
from askllm.providers.opencode.agent import check_rules, parse_messages
from askllm.providers.transcript import Transcript

END = {"stopReason": "end_turn"}
KINDS = CAPABILITIES["_meta"]["github.com/copilot"]["events"]
FIELDS = """message errorType statusCode errorMessage retryAttempt finishReason model toolName
    availableToolCount inputTokens interactionType name data"""
SCALARS = st.none() | st.integers() | st.text(max_size=8)
VALUES = st.recursive(
    SCALARS, lambda inner: st.dictionaries(st.sampled_from(FIELDS.split()), inner)
)


def said(text):
    return {"sessionUpdate": "agent_message_chunk", "content": {"text": text}}


def reply(*parts, **info):
    return {"info": {"role": "assistant", "finish": "stop"} | info, "parts": list(parts)}


def text(words):
    return {"type": "text", "text": words}


def test_a_copilot_that_sends_no_events_gives_no_answer():
    turn = CopilotTurn(Transcript())
    turn.hear_update(said("Error: no quota"))
    [ending] = turn.ending(END)
    assert isinstance(ending.error, errors.RefusedError)


def test_copilots_error_is_known_even_when_it_is_too_long_for_an_event():
    turn = CopilotTurn(transcript := Transcript())
    turn.hear_event("session.error", {"omitted": "too-large"})
    turn.hear_update(said("Error: You have exceeded your quota."))
    assert (transcript.text, type(transcript.ending.error)) == ("", errors.QuotaError)


def test_a_retry_keeps_what_copilot_said_before_the_token_limit():
    turn = CopilotTurn(transcript := Transcript())
    for words, kind, data in [
        ("one ", "assistant.usage", {"finishReason": "length"}),
        ("lost", "model.call_failure", {}),
        ("two", "assistant.usage", {"finishReason": "stop"}),
    ]:
        turn.hear_event("model.call_start", {})
        turn.hear_update(said(words))
        turn.hear_event(kind, data)
    assert (transcript.text, turn.ending(END)) == ("one two", [events.Finished()])


@pytest.mark.parametrize(("wants_json", "answer"), [(True, "{2}"), (False, "{1}\n\n{2}")])
def test_opencodes_answer_is_its_last_turn_without_a_try_that_broke(wants_json, answer):
    start = {"type": "step-start"}
    messages = [
        reply(text("earlier")),
        {"info": {"role": "user"}},
        reply(start, text("{1}"), {"type": "tool"}, finish="tool-calls"),
        reply(start, text("lost"), start, {"type": "reasoning", "text": "hm"}, text("{2}")),
    ]
    transcript = Transcript()
    transcript.extend(parse_messages(messages, wants_json=wants_json))
    assert (transcript.text, transcript.ending) == (answer, events.Finished())


def test_a_companys_rule_that_gives_opencode_a_tool_is_noticed():
    rules = [{"permission": "*", "pattern": "*", "action": "deny"}]
    check_rules([{"name": "askllm", "permission": rules}])
    rules.append({"permission": "bash", "pattern": "git *", "action": "allow"})
    with pytest.raises(errors.RefusedError, match="bash"):
        check_rules([{"name": "askllm", "permission": rules}])


@given(st.sampled_from(KINDS), st.dictionaries(st.sampled_from(FIELDS.split()), VALUES))
def test_no_event_but_a_count_of_tokens_makes_copilots_answer_complete(kind, data):
    turn = CopilotTurn(Transcript())
    turn.hear_event(kind, data)
    turn.hear_update(said("ok"))
    assert kind == "assistant.usage" or turn.ending(END) != [events.Finished()]


@given(VALUES, VALUES)
def test_an_unfinished_reply_of_opencodes_is_never_complete(tokens, error):
    found = parse_messages(
        [reply(text("ok"), finish="", tokens=tokens, error=error)], wants_json=False
    )
    assert isinstance(found[-1], events.Failed) or found[-1].cut_off
