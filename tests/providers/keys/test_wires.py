"""What the vendors' APIs are sent, and what becomes of each way in which they stop or refuse."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import askllm
from askllm.core.question import Question
from askllm.core.reader import Image
from askllm.providers import events
from askllm.providers.chat_api import ChatParser
from askllm.providers.claude.messages import MessagesParser
from askllm.providers.gemini.contents import ContentsParser
from askllm.providers.transcript import Transcript
from tests.mock.gateway import Canned, Gateway, chunk, event, refusal

KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY")
ADDRESSES = ("ANTHROPIC", "OPENAI", "GOOGLE_GEMINI", "OPENROUTER")
NAMES = ("claude", "codex", "gemini", "openrouter")
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}}
UNBOUNDED = {"type": "object", "properties": {"n": {"type": "integer"}}}


@pytest.fixture
def gateway(world):
    world.keep_only_keys(*KEYS)
    with Gateway() as server:
        world.env |= {f"{vendor}_BASE_URL": server.url for vendor in ADDRESSES}
        yield server


def block(start, *deltas):
    events = [event(type="content_block_delta", delta=delta) for delta in deltas]
    opening = event(type="content_block_start", content_block=start)
    return opening + "".join(events) + event(type="content_block_stop")


def claude(reason="end_turn", text="ok", before="", **more):
    said = block({"type": "text", "text": ""}, {"type": "text_delta", "text": text})
    return before + said + event(type="message_delta", delta={"stop_reason": reason, **more})


def gemini(reason="STOP", parts=({"text": "ok"},)):
    return event(candidates=[{"content": {"parts": parts}, "finishReason": reason}])


def codex(*output, kind="completed", **more):
    said = event(type="response.output_text.delta", delta="ok")
    return said + event(type=f"response.{kind}", response={"output": output, **more})


OK = {"claude": claude(), "gemini": gemini(), "codex": codex(), "openrouter": chunk("ok", "stop")}


async def outcome(llm, name, **options):
    try:
        return (await llm.ask("hi", provider=name, no_fallback=True, **options)).status
    except askllm.AskError as error:
        return error.kind


async def test_only_a_natural_end_is_a_complete_answer(world, gateway):
    overloaded = event(type="error", error={"type": "overloaded_error", "message": "Overloaded"})
    filtered = {"incomplete_details": {"reason": "content_filter"}}
    unfinished = ("max_tokens", "pause_turn", "model_context_window_exceeded", "tool_use", "novel")
    cases = [
        *((name, reply, "complete") for name, reply in OK.items()),
        *(("claude", claude(reason), "partial") for reason in (*unfinished, None)),
        ("claude", claude("refusal", stop_details={"category": "cyber"}), "refused"),
        ("claude", claude(None) + overloaded, "unavailable"),
        *(("gemini", gemini(one), "partial") for one in ("MAX_TOKENS", "OTHER", "LANGUAGE", None)),
        *(("gemini", gemini(one), "refused") for one in ("SAFETY", "RECITATION", "SPII")),
        ("gemini", gemini("MALFORMED_FUNCTION_CALL"), "bad-output"),
        ("gemini", event(promptFeedback={"blockReason": "OTHER"}), "refused"),
        (
            "gemini",
            gemini(None) + json.dumps({"error": {"code": 429, "message": "x"}}, indent=1),
            "quota",
        ),
        ("codex", codex(kind="incomplete", **filtered), "partial"),
        ("codex", codex({"content": [{"type": "refusal", "refusal": "No."}]}), "refused"),
        ("openrouter", chunk("ok", "content_filter"), "partial"),
        ("openrouter", chunk("ok") + event(error={"code": 502, "message": "x"}), "unavailable"),
    ]
    async with world.connect() as llm:
        for name, reply, expected in cases:
            gateway.replies[:] = [Canned(reply)]
            assert await outcome(llm, name) == expected, reply


@pytest.mark.parametrize("name", NAMES)
async def test_each_vendors_refusals_have_their_kind_and_are_not_sent_again(world, mock, name):
    world.keep_only_keys(*KEYS)
    async with world.connect() as llm:
        for directive, kind in {"auth": "auth", "quota": "quota", "missing": "model"}.items():
            mock.script = lambda request, directive=directive: f"[[{directive}]]"
            assert await outcome(llm, name) == kind
    assert len(mock.asked()) == 3


async def test_a_rate_limit_is_sat_out_and_a_spent_quota_is_not(world, gateway, monkeypatch):
    def google(quota):
        details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "0.01s"}]
        return Canned(json.dumps({"error": {"message": "Over quota.", "details": details}}), 429)

    monkeypatch.setattr("askllm.providers.keyed._BACKOFF", (0, 0))
    cases = [
        ("gemini", [google("RequestsPerMinute")], "complete"),
        ("gemini", [google("RequestsPerDay")], "quota"),
        ("claude", [refusal(429, "Slow down.", retry_after="0")], "complete"),
        ("claude", [refusal(529, "Overloaded")] * 2, "complete"),
        ("claude", [refusal(529, "Overloaded")] * 3, "unavailable"),
        ("openrouter", [refusal(402, "In flight.", retry_after="0")], "complete"),
    ]
    async with world.connect() as llm:
        for name, refusals, expected in cases:
            gateway.replies[:] = [*refusals, Canned(OK[name])]
            assert await outcome(llm, name) == expected


async def test_system_prompt_image_effort_and_schema_in_each_format(world, gateway):
    image, harnesses = (
        Image("image/png", b"png"),
        ("anthropic-api", "openai-api", "gemini-api", None),
    )
    asked = {"prompt": "hi", "workspace": world.project, "system": "Be brief.", "effort": "low"}
    async with world.connect() as llm:
        for name, harness in zip(NAMES, harnesses, strict=True):
            gateway.replies.append(Canned(OK[name]))
            more = {"images": (image,), "output_schema": SCHEMA}
            await llm.router.ask(Question(provider=name, harness=harness, **asked, **more))
    anthropic, openai, google, router = (request.body for request in gateway.requests)
    assert (anthropic["system"], anthropic["thinking"]) == ("Be brief.", {"type": "adaptive"})
    form = {"type": "json_schema", "schema": UNBOUNDED}
    assert anthropic["output_config"] == {"effort": "low", "format": form}
    assert anthropic["messages"][0]["content"][0]["source"]["data"] == "cG5n"
    assert google["systemInstruction"] == {"parts": [{"text": "Be brief."}]}
    assert google["contents"][0]["parts"][0]["inlineData"]["data"] == "cG5n"
    assert google["generationConfig"] == {
        "thinkingConfig": {"thinkingLevel": "LOW"},
        "responseMimeType": "application/json",
        "responseJsonSchema": UNBOUNDED,
    }
    for body in openai, router:
        assert body["reasoning"] == {"effort": "low"}
        assert all(part in json.dumps(body) for part in ("Be brief.", "base64,cG5n", "json_schema"))
    assert openai["store"] is False
    assert router["plugins"] == [{"id": "context-compression", "enabled": False}]


async def test_an_older_claude_is_asked_without_what_it_refuses(world, gateway):
    complaints = (
        "max_tokens: 128000 > 64000, which is the maximum for claude-haiku-4-5-20251001",
        "adaptive thinking is not supported on this model",
        "This model does not support the effort parameter.",
    )
    gateway.replies += [*(refusal(400, words) for words in complaints), Canned(claude())]
    async with world.connect(ANTHROPIC_DEFAULT_HAIKU_MODEL="claude-haiku-4-5") as llm:
        answer = await llm.ask("hi", provider="claude:haiku", effort="high")
    assert answer.warnings == ("The model refused that effort, so none was applied.",)
    body = gateway.requests[-1].body
    assert (body["model"], body["max_tokens"]) == ("claude-haiku-4-5", 64_000)
    assert not body.keys() & {"thinking", "output_config"}


async def second_request(world, gateway, name, calling):
    world.write("a.py", "answer = 42\n")
    gateway.replies += [Canned(calling), Canned(OK[name])]
    async with world.connect() as llm:
        answer = await llm.ask("hi", provider=name, browse="filtered")
    assert (answer.text, answer.context.read[0].path) == ("ok", "a.py")
    return gateway.requests[-1].body


async def test_claudes_signed_thinking_goes_back_in_its_place(world, gateway):
    def call(own_id, *pieces):
        deltas = ({"type": "input_json_delta", "partial_json": piece} for piece in pieces)
        return block(
            {"type": "tool_use", "id": own_id, "name": "project_read", "input": {}}, *deltas
        )

    thought = [{"type": "thinking_delta", "thinking": piece} for piece in ("H", "m")]
    thought.append({"type": "signature_delta", "signature": "sig"})
    hidden = {"type": "redacted_thinking", "data": "xyz"}
    blocks = block({"type": "thinking", "thinking": ""}, *thought) + call(
        "t1", '{"path":', '"a.py"}'
    )
    calling = claude("tool_use", "\n", blocks + block(hidden) + call("t2", '{"path":"b.py"}'))
    _, said, results = (await second_request(world, gateway, "claude", calling))["messages"]
    assert said["content"] == [
        {"type": "thinking", "thinking": "Hm", "signature": "sig"},
        {"type": "tool_use", "id": "t1", "name": "project_read", "input": {"path": "a.py"}},
        hidden,
        {"type": "tool_use", "id": "t2", "name": "project_read", "input": {"path": "b.py"}},
    ]
    outcomes = [(one["tool_use_id"], one["is_error"]) for one in results["content"]]
    assert outcomes == [("t1", False), ("t2", True)]


async def test_geminis_signature_goes_back_on_its_call(world, gateway):
    calls = [
        {
            "functionCall": {"name": "project_read", "args": {"path": "a.py"}},
            "thoughtSignature": "s",
        },
        {"functionCall": {"name": "project_list", "id": "own", "args": {}}},
    ]
    calling = gemini(parts=[{"text": "A draft.", "thought": True}, *calls])
    _, said, results = (await second_request(world, gateway, "gemini", calling))["contents"]
    assert said == {"role": "model", "parts": calls}
    first, second = (part["functionResponse"] for part in results["parts"])
    assert ("42" in first["response"]["output"], "id" in first, second["id"]) == (
        True,
        False,
        "own",
    )


async def test_openais_reasoning_goes_back_and_its_commentary_is_no_answer(world, gateway):
    def message(text, phase):
        return {
            "type": "message",
            "phase": phase,
            "content": [{"type": "output_text", "text": text}],
        }

    reasoning = {"type": "reasoning", "summary": [], "id": "r", "encrypted_content": "sealed"}
    call = {"type": "function_call", "call_id": "c", "name": "project_read"}
    calling = codex(
        reasoning, message("Let me look.", "commentary"), call | {"arguments": '{"path":"a.py"}'}
    )
    *_, thought, said, _, _ = (await second_request(world, gateway, "codex", calling))["input"]
    assert (thought, said["phase"]) == (reasoning, "commentary")
    gateway.replies.append(
        Canned(codex(message("So.", "commentary"), message("{}", "final_answer")))
    )
    async with world.connect() as llm:
        assert (await llm.ask("hi", provider="codex")).text == "{}"


async def test_a_gateways_headers_are_sent_and_no_error_quotes_them(world, gateway):
    env = {
        "ANTHROPIC_CUSTOM_HEADERS": "X-Team: a\nX-Pass: Bearer gateway-pass",
        "ANTHROPIC_AUTH_TOKEN": "gateway-token",
        "OPENAI_CUSTOM_HEADERS": "X-Pass: gateway-pass",
        "OPENAI_ORG_ID": "org-1",
        "OPENAI_PROJECT": "proj-1",
        "GEMINI_CLI_CUSTOM_HEADERS": "X-Team: a, b, X-Pass: gateway-pass",
    }
    async with world.connect(**env) as llm:
        for name, key in zip(NAMES[:3], KEYS, strict=False):
            words = f"{world.env[key]} and gateway-pass are wrong"
            for reply in refusal(401, words), Canned(event(type="error", error={"message": words})):
                gateway.replies.append(reply)
                with pytest.raises(askllm.AskError, match="are wrong") as raised:
                    await llm.ask("hi", provider=name)
                assert not any(one in str(raised.value) for one in (world.env[key], "gateway-pass"))
    anthropic, openai, google = (request.header for request in gateway.requests[::2])
    assert (anthropic("authorization"), anthropic("x-team")) == ("Bearer gateway-token", "a")
    assert (openai("openai-organization"), openai("openai-project")) == ("org-1", "proj-1")
    assert (google("x-team"), google("x-pass")) == ("a, b", "gateway-pass")
    async with world.connect(OPENAI_CUSTOM_HEADERS="gateway-pass") as llm:
        with pytest.raises(askllm.InvalidInputError, match="OPENAI_CUSTOM_HEADERS holds"):
            await llm.ask("hi", provider="codex")


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


CALL = {"name": "project_list", "id": "1"}
CAPPED_REPLIES = {
    MessagesParser: event(
        type="message_start", message={"model": "m", "usage": {"input_tokens": 1}}
    )
    + block({"type": "thinking"}, {"type": "signature_delta", "signature": "s"})
    + block({"type": "tool_use", **CALL}, {"type": "input_json_delta", "partial_json": "{}"})
    + claude("max_tokens"),
    ContentsParser: event(modelVersion="m", usageMetadata={"promptTokenCount": 1})
    + gemini("MAX_TOKENS", [{"text": "a", "thoughtSignature": "s"}, {"functionCall": CALL}]),
    ChatParser: event(model="m", usage={"prompt_tokens": 1, "prompt_tokens_details": {"a": 1}})
    + event(choices=[{"delta": {"tool_calls": [{"function": CALL}], "reasoning_details": [{}]}}])
    + chunk("a", "length"),
}


@pytest.mark.parametrize("parser", CAPPED_REPLIES)
@given(st.data())
def test_an_odd_field_neither_crashes_a_parser_nor_completes_a_capped_reply(parser, data):
    frames = [json.loads(line[5:]) for line in CAPPED_REPLIES[parser].split("\n\n") if line]
    holder, key = data.draw(st.sampled_from(list(places(frames))))
    holder[key] = data.draw(
        st.sampled_from([None, 5, True, "", "\ud83c", [], [None], {}, {"a": 1}])
    )
    parse, transcript = parser(), Transcript()
    with contextlib.suppress(askllm.AskError):
        for frame in frames:
            transcript.extend(parse(b"data:" + json.dumps(frame).encode()))
    assert transcript.ending != events.Finished()
