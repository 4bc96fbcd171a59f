"""Parsers give the same result however their input is cut, and pass over noise."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from askllm.providers import acp, events, responses_api
from askllm.providers import events as usage
from askllm.providers.claude import wire as claude
from askllm.providers.codex import wire as codex
from askllm.providers.failures import classify
from askllm.providers.ollama import wire as ollama
from askllm.providers.transcript import Transcript
from askllm.system.decoding import ANY_JSON, decode_as
from askllm.system.lines import LineBuffer

TEXT = "hi \u2028你好 🎉"
USAGE = {"input_tokens": 120, "output_tokens": 7}
TURNS = {
    codex: [
        {"type": "thread.started", "thread_id": "t"},
        {"type": "item.completed", "item": {"type": "agent_message", "text": "Let me look."}},
        {"type": "error", "message": "Reconnecting... 1/5 (stream disconnected)"},
        {"type": "item.completed", "item": {"type": "agent_message", "text": TEXT}},
        {"type": "turn.completed", "usage": USAGE},
    ],
    claude: [
        {"type": "system", "subtype": "init", "session_id": "s"},
        {
            "type": "stream_event",
            "event": {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "hi"}},
        },
        {"usage": USAGE, "subtype": "success", "result": TEXT, "type": "result"},
    ],
    ollama: [
        {"message": {"content": TEXT}, "done": False},
        {"done": True, "done_reason": "stop", "prompt_eval_count": 120, "eval_count": 7},
    ],
    responses_api: [
        {"type": "response.output_text.delta", "delta": TEXT},
        {"type": "response.completed", "response": {"status": "completed", "usage": USAGE}},
    ],
}
NOISE = [
    b"",
    b"Update available!",
    b"\xff\xfe{",
    b"[1]",
    b"null",
    b'{"type": "new"}',
    b'{"type": 5}',
]


@pytest.mark.parametrize("wire", TURNS, ids=lambda module: module.__name__)
@given(st.data())
def test_chunks_and_noise_change_nothing(wire, data):
    prefix = b"data: " if wire is responses_api else b""
    lines = []
    for event in TURNS[wire]:
        lines += data.draw(st.lists(st.sampled_from(NOISE), max_size=2))
        lines.append(prefix + json.dumps(event, ensure_ascii=False).encode())
    stream = data.draw(st.sampled_from([b"\n", b"\r\n"])).join(lines)
    size = data.draw(st.integers(1, 7) | st.integers(1, len(stream)))

    buffer, transcript = LineBuffer(), Transcript()
    chunks = [stream[start : start + size] for start in range(0, len(stream), size)]
    for line in [*(line for chunk in chunks for line in buffer.feed(chunk)), *buffer.finish()]:
        transcript.extend(wire.parse(line))
    assert (transcript.text, transcript.ending) == (TEXT, events.Finished())
    assert transcript.tokens == events.Tokens(120, 7)


def test_an_emoji_cut_in_two_is_joined_and_damage_is_marked():
    transcript = Transcript()
    for piece in (rb"a\ud83c", rb"\udf89 \udc00 ", b"\xff"):
        line = b'{"sessionUpdate": "agent_message_chunk", "content": {"text": "%s"}}' % piece
        transcript.extend(acp.parse_update(decode_as(ANY_JSON, line)))
    assert transcript.text == "a🎉 \ufffd \ufffd"


def test_a_withdrawn_message_leaves_the_earlier_ones():
    transcript = Transcript()
    transcript.add(events.Text("One."), events.NewMessage(), events.Text("Tw"))
    transcript.add(events.MessageWithdrawn(), events.Text("Two."))
    assert transcript.text == "One.\n\nTwo."


def test_a_recap_that_says_something_else_replaces_the_streamed_text():
    transcript = Transcript()
    transcript.add(events.Text("One.One."), events.Recap("One."))
    assert transcript.text == "One."


def test_the_busiest_model_is_credited_and_odd_counts_are_unknown():
    by_model = {"chores": {"inputTokens": 9}, "main": {"inputTokens": 5, "outputTokens": 5}, "x": 1}
    assert usage.busiest_model(by_model) == [events.ModelReported("main")]
    assert usage.busiest_model({}) == usage.busiest_model("many") == []
    counts = {"a": 1, "b": "many", "c": {"d": 3}}
    assert usage.tokens(counts, "a", "b", "c.d", "a.b") == events.Tokens(1, None, 3, None)


def test_an_overlong_line_is_dropped_alone():
    buffer = LineBuffer(limit=4)
    assert buffer.feed(b"ok\nfar too") + buffer.feed(b" long\nfine\n") == [b"ok", None, b"fine"]


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("You’ve hit your usage limit. Upgrade to Pro or try again at 8:20 AM.", "quota"),
        ("You've hit your 5-hour limit · resets 8:20am (UTC)", "quota"),
        ("exceeded retry limit, last status: 429 Too Many Requests", "quota"),
        ("stream broke in thread 01a2-429-4e48, request req_429, at 127.0.0.1:401", "unavailable"),
        ("Refusing to start: this sandbox could not enforce its deny list", "unavailable"),
        ("The 'gpt-5' model is not supported when using Codex with a ChatGPT account.", "model"),
        ("the model stopped after 12,429 tokens, and 401,000 bytes", "unavailable"),
        ("Your newly created team doesn't have any credits or licenses yet.", "quota"),
        ("error: unexpected argument '--ignore-rules' found", "not-installed"),
    ],
)
def test_failures_are_told_apart_and_keep_their_words(words, kind):
    assert (classify(words).kind, classify(words).cause) == (kind, words)


@pytest.mark.parametrize(
    ("setting", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("ollama.com", "https://ollama.com:443"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("127.0.0.1:11434", "http://127.0.0.1:11434"),
        (":9000", "http://127.0.0.1:9000"),
        ("http://127.0.0.1", "http://127.0.0.1:80"),
        ("https://127.0.0.1/", "https://127.0.0.1:443"),
        ("::1", "http://[::1]:11434"),
        ("[::1]", "http://[::1]:11434"),
        ("[::1]:9000", "http://[::1]:9000"),
        ("http://127.0.0.1:9000/pre/fix", "http://127.0.0.1:9000/pre/fix"),
        (' "localhost:99999" ', "http://localhost:11434"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(setting, url):
    assert ollama.base_url(setting) == url


async def test_ollama_is_told_not_to_cut_and_gets_no_proxy(world, mock):
    world.env["HTTP_PROXY"] = mock.url  # which would see an absolute path
    async with world.connect() as llm:
        await llm.ask("short", provider="ollama")
    [asked] = mock.asked()
    assert (asked.path, asked.body["truncate"]) == ("/api/chat", False)
