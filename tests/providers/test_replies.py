"""No reply, however mangled, makes a provider's parser fail in an untyped way."""

import contextlib
import copy
import json
from functools import partial

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askllm.core.errors import AskError
from askllm.providers import acp, events, responses_api
from askllm.providers.antigravity import wire as agy
from askllm.providers.chat_api import ChatParser
from askllm.providers.claude import wire as claude
from askllm.providers.codex import wire as codex
from askllm.providers.codex.app_wire import TurnParser
from askllm.providers.cursor import wire as cursor
from askllm.providers.gemini import wire as gemini
from askllm.providers.grok import wire as grok
from askllm.providers.ollama import wire as ollama
from askllm.providers.transcript import Transcript
from askllm.system.process import Output

TEXT = "<the text>"
COUNTS = {"input_tokens": 9, "inputTokens": 9, "prompt_tokens": 9, "totalTokens": 9}
USED = {"usage": COUNTS, "modelUsage": {"m": COUNTS}}
ERROR = {"message": "Reconnecting... 1/5 (429)", "code": 429}
CHUNK = {"sessionUpdate": "agent_message_chunk", "content": {"text": TEXT}}
RETRY = {
    "sessionUpdate": "agent_thought_chunk",
    "content": {"text": "[Retry 1/2] x. Retrying in 1s"},
}


def lines(parse, prefix=b""):
    return lambda event: parse(prefix + json.dumps(event).encode())


def over_acp(parse_reply):
    def parse(event):
        is_reply = isinstance(event, dict) and "stopReason" in event
        return parse_reply(event) if is_reply else acp.parse_update(event)

    return parse


def app_server():
    parser = TurnParser()
    return lambda event: parser.parse(str(event.get("method")), event.get("params"))


def finished_agy(event):
    return agy.parse(Output(0, json.dumps(event), ""))


# For each provider: a new parser, a turn that succeeds, and other events that it may send.
WIRES = {
    "codex exec": (
        lambda: lines(codex.parse),
        [
            {"type": "thread.started", "thread_id": "t"},
            {"type": "item.completed", "item": {"type": "agent_message", "text": TEXT}},
            {"type": "turn.completed", **USED},
        ],
        [{"type": "error", **ERROR}, {"type": "turn.failed", "error": ERROR}],
    ),
    "codex app-server": (
        app_server,
        [
            {"method": "item/agentMessage/delta", "params": {"itemId": "1", "delta": TEXT}},
            {"method": "thread/tokenUsage/updated", "params": {"tokenUsage": {"total": COUNTS}}},
            {"method": "model/rerouted", "params": {"toModel": "m"}},
            {"method": "turn/completed", "params": {"turn": {"status": "completed"}}},
        ],
        [
            {"method": "error", "params": {"error": ERROR, "willRetry": True}},
            {
                "method": "turn/completed",
                "params": {"turn": {"status": "failed", "error": {"codexErrorInfo": {"a": {}}}}},
            },
        ],
    ),
    "claude": (
        lambda: lines(claude.parse),
        [
            {"type": "system", "subtype": "init", "session_id": "s"},
            {"type": "stream_event", "event": {"type": "message_start", "message": {"model": "m"}}},
            {"type": "result", "subtype": "success", "result": TEXT, "stop_reason": "x", **USED},
        ],
        [
            {"type": "system", "subtype": "api_retry", "error_status": 429, "retry_delay_ms": 1},
            {"type": "result", "subtype": "success", "structured_output": {"a": "b"}},
            {"type": "result", "is_error": True, "errors": ["no"], "api_error_status": 500},
        ],
    ),
    "gemini": (
        lambda: over_acp(gemini.parse_reply),
        [
            CHUNK,
            {
                "stopReason": "end_turn",
                "_meta": {"quota": {"model_usage": [{"model": "m"}]}},
                **USED,
            },
        ],
        [RETRY, {"sessionUpdate": "tool_call"}, RETRY | {"_meta": {"retry": True}}],
    ),
    "grok": (
        lambda: over_acp(grok.parse_reply),
        [CHUNK, {"stopReason": "end_turn", "_meta": {"usage": COUNTS | USED}}],
        [RETRY],
    ),
    "cursor": (
        lambda: lines(partial(cursor.parse, family="claude")),
        [
            {"type": "system", "subtype": "init", "session_id": "s", "model": "Sonnet"},
            {"type": "assistant", "message": {"content": [{"text": TEXT}]}, "timestamp_ms": 1},
            {"type": "result", "subtype": "success", "result": TEXT, **USED},
        ],
        [{"type": "result", "subtype": "error", "is_error": True, "result": "no"}],
    ),
    "antigravity": (
        lambda: finished_agy,
        [{"status": "SUCCESS", "response": TEXT, "denied_actions": [{"action": "a"}], **USED}],
        [{"status": "ERROR", "error": "no", "finished_reason": "error"}],
    ),
    "ollama": (
        lambda: lines(ollama.parse),
        [
            {"message": {"content": TEXT}},
            {"model": "m", "done": True, "done_reason": "stop", "eval_count": 9},
        ],
        [{"error": "no"}],
    ),
    "responses": (
        lambda: lines(responses_api.parse, b"data:"),
        [
            {"type": "response.output_text.delta", "delta": TEXT},
            {"type": "response.completed", "response": {"model": "m", **USED}},
        ],
        [
            {"type": "error", **ERROR},
            {"type": "response.incomplete", "response": {"incomplete_details": {"reason": "x"}}},
            {
                "status": "completed",
                "output": [{"content": [{"type": "refusal", "refusal": "no"}]}],
            },
        ],
    ),
    "chat": (
        lambda: lines(ChatParser(), b"data:"),
        [
            {"model": "m", "choices": [{"delta": {"content": TEXT}}]},
            {"choices": [{"finish_reason": "stop"}], **USED},
        ],
        [
            {"error": ERROR},
            {"choices": [{"message": {"content": [{"type": "text", "text": "x"}]}}]},
        ],
    ),
}
ODD = st.recursive(
    st.sampled_from(
        [None, True, -1, 10**400, "\ud83c", "\udf89", "", "x" * 5000, "9" * 5000 + "/1"]
    )
    | st.floats()
    | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


def places(value):
    names = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for name in names:
        yield value, name
        yield from places(value[name])


@pytest.mark.parametrize("wire", WIRES)
@given(text=st.text(min_size=1).filter(lambda text: text == text.strip()))
def test_any_text_comes_through(wire, text):
    new_parser, turn, _ = WIRES[wire]
    parse, transcript = new_parser(), Transcript()
    for event in json.loads(json.dumps(turn).replace(json.dumps(TEXT), json.dumps(text))):
        transcript.extend(parse(event))
    assert (transcript.text, transcript.ending) == (text, events.Finished())


@pytest.mark.parametrize("wire", WIRES)
@given(data=st.data())
def test_any_field_may_hold_anything(wire, data):
    new_parser, turn, others = WIRES[wire]
    sent = copy.deepcopy(data.draw(st.lists(st.sampled_from(others), max_size=1)) + turn)
    for _ in range(data.draw(st.integers(1, 3))):
        holder, name = data.draw(st.sampled_from([at for event in sent for at in places(event)]))
        holder[name] = data.draw(ODD)
    parse, transcript = new_parser(), Transcript()
    with contextlib.suppress(AskError):
        for event in sent:
            transcript.extend(parse(event))

    finished = isinstance(transcript.ending, events.Finished)
    labels = [
        transcript.session_id,
        transcript.model and transcript.model.name,
        *transcript.notices,
    ]
    labels.append(transcript.ending.cut_off if finished else None)
    assert all(len(label.encode()) < 10_000 for label in labels if label)
    assert transcript.text.encode().decode() == transcript.text
    assert all(0 <= count < 2**53 for count in attrs.astuple(transcript.tokens) if count)


PIECES = st.text("ab \ud83c\udf89", max_size=3)
EVENTS = st.one_of(
    *(st.builds(kind, PIECES) for kind in (events.Text, events.WholeText)),
    *(st.builds(kind, PIECES) for kind in (events.AnswerPart, events.FinalMessage)),
    *map(st.builds, (events.NewMessage, events.MessageCapped, events.MessageWithdrawn)),
)


@given(st.lists(EVENTS))
def test_a_listener_has_heard_exactly_the_text(reported):
    heard = []
    transcript = Transcript(
        lambda kind, text: heard.append(text) if kind == "text" else heard.clear()
    )
    transcript.extend(reported)
    assert "".join(heard).encode() == transcript.text.encode()
