"""The ways in which each vendor says that a turn went wrong, or that it is trying again."""

import json

import pytest

import askllm
from askllm.core.errors import OverloadedError
from askllm.providers import acp, events, responses_api
from askllm.providers.claude import wire as claude
from askllm.providers.failures import classify
from askllm.providers.gemini import wire as gemini
from askllm.providers.transcript import Transcript
from tests.providers.paths import both_paths, serving

TOO_LONG = {
    "OpenAI": "This model's maximum context length is 8192 tokens. However, you requested 8621 "
    "tokens (8192 in the messages, 429 in the completion).",
    "xAI": "This model's maximum prompt length is 256000 but the request contains 301,429 tokens.",
    "Gemini": "The input token count (1200000) exceeds the maximum number of tokens allowed.",
    "llama.cpp": "the request exceeds the available context size, try increasing it",
    "Groq": "Please reduce the length of the messages or completion.",
    "Bedrock": "Input is too long for requested model.",
}


@pytest.mark.parametrize("server", TOO_LONG)
@pytest.mark.parametrize("status", [None, 400, 500])
def test_an_overlong_prompt_is_told_in_any_servers_words(server, status):
    error = classify(TOO_LONG[server], status)
    assert (error.kind, error.cause) == ("invalid-input", TOO_LONG[server])
    assert error.remedy.startswith("Send less")


@pytest.mark.parametrize(
    ("words", "status", "kind"),
    [
        ("Request Entity Too Large", 413, "invalid-input"),
        ("Unknown argument: stream_options", 400, "invalid-input"),
        ("line 429 of the schema is wrong", 400, "invalid-input"),
        ("The caller lacks the right", 403, "auth"),
        ("unexpected status 403", None, "auth"),
        ("Your team doesn't have any credits yet.", 403, "quota"),
        ("unexpected status 429: slow down, or use a smaller context window", None, "quota"),
        ("Warning: the context window is 90% full\nquota exceeded", None, "quota"),
        ("Your plan lacks the 1M context window", 403, "auth"),
        ('{"error":{"code":503,"message":"No.","status":"RESOURCE_EXHAUSTED"}}', None, "quota"),
        ('{"error":{"code":400,"message":"API key expired. Please renew it."}}', None, "auth"),
    ],
)
def test_a_status_beats_a_number_in_the_words(words, status, kind):
    assert classify(words, status).kind == kind


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (
            '{"error":{"code":503,"message":"This model is currently experiencing high demand."}}',
            "This model is currently experiencing high demand. (HTTP 503)",
        ),
        (
            'Internal error: {\n  "message": "status 503: at capacity",\n  "http_status": 503\n}',
            "Internal error: status 503: at capacity",
        ),
    ],
    ids=["gemini", "grok"],
)
def test_an_apis_error_is_taken_out_of_its_json(words, cause):
    error = classify(words)
    assert (type(error), error.cause) == (OverloadedError, cause)


def claude_retry(attempt):
    retry = {"type": "system", "subtype": "api_retry", "error_status": None, "error": "unknown"}
    retry |= {"attempt": attempt, "retry_delay_ms": 500 * 2 ** (attempt - 1)}
    return claude.parse(json.dumps(retry).encode())


def gemini_retry(attempt):
    text = f"[Retry {attempt}/10] fetch failed. Retrying in {5 * 2 ** (attempt - 1)}s..."
    return acp.parse_update({"sessionUpdate": "agent_thought_chunk", "content": {"text": text}})


@pytest.mark.parametrize(
    ("retry", "waits", "words"),
    [
        (claude_retry, 6, "cannot be reached"),
        (gemini_retry, 3, "fetch failed"),
    ],
)
def test_an_outage_is_sat_out_for_half_a_minute_and_then_named(retry, waits, words):
    transcript = Transcript()
    for attempt in [*range(1, waits + 1)] * 2:  # an answer in between starts the count again
        transcript.extend(retry(attempt))
    with pytest.raises(askllm.UnavailableError, match=words):
        transcript.extend(retry(waits + 1))


@pytest.mark.parametrize("seat", both_paths(["grok@grok-cli"]))
async def test_grok_never_runs_a_broken_answer_into_the_next(world, mock, seat):
    mock.script = lambda request: "[[say:Use a]][[hangup]]" if len(mock.asked()) <= 1 else ""
    async with serving(world, seat) as server:
        assert (await server.ask(seat, "hello")).error_kind == "unavailable"
    assert len(mock.asked()) == 1


async def test_claudes_stop_reasons_keep_the_text_and_mark_it(world, mock):
    world.install("claude")
    async with world.connect(ASK_LLM_WARM="off") as llm:
        paused = await llm.ask("[[say:So far]][[stop:pause_turn]]", provider="claude")
        full = "[[say:So far]][[stop:model_context_window_exceeded]]"
        resumed = await llm.ask(full, provider="claude")
        mock.script = lambda request: full
        filled = await llm.ask("hello", provider="claude")
        mock.script = lambda request: "[[stop:refusal]]"
        with pytest.raises(askllm.RefusedError, match="flagged"):
            await llm.ask("hello", provider="claude")
    assert (paused.text, paused.status) == ("So far", "partial")
    assert "paused its turn" in paused.warnings[0]
    assert (resumed.text, resumed.status) == ("So far\n\nok", "complete")
    assert (filled.text[:6], filled.status) == ("So far", "partial")
    assert "context window was full" in filled.warnings[0]


def test_claude_may_also_name_a_full_window_as_its_last_stop_reason():
    result = {"type": "result", "subtype": "success", "result": "So far"}
    line = json.dumps(result | {"stop_reason": "model_context_window_exceeded"}).encode()
    assert claude.parse(line)[-1] == events.Finished("the model's context window was full")


def test_a_failure_in_mid_stream_may_be_a_bare_sentence():
    (failed,) = responses_api.parse(b'data:{"type": "error", "error": "Too many requests"}')
    assert failed.error.kind == "quota"


async def test_an_agent_gets_no_permission_and_its_refusal_is_no_answer(world):
    world.stand_in(
        "gemini",
        """
        for message in map(json.loads, sys.stdin):
            result = {"sessionId": "s"}
            if message["method"] == "session/prompt":
                print(json.dumps({"id": "p", "method": "session/request_permission"}), flush=True)
                open("decision", "w").write(input())
                result = {"stopReason": "refusal"}
            print(json.dumps({"id": message["id"], "result": result}), flush=True)
        """,
    )
    async with world.connect(ASK_LLM_WARM="off") as llm:
        with pytest.raises(askllm.RefusedError, match="declined"):
            await llm.ask("hello", provider="gemini")
    (written,) = world.home.rglob("decision")  # in the folder where the agent was started
    decision = json.loads(written.read_bytes())
    assert decision["result"] == {"outcome": {"outcome": "cancelled"}}


async def test_a_list_of_models_that_fails_gives_the_programs_words(world):
    world.stand_in("agent", 'sys.exit("Error: Not authenticated")')
    async with world.connect() as llm:
        with pytest.raises(
            askllm.AuthError, match=r"agent exited with status 1.*Not authenticated"
        ):
            await llm.router.directory.find("grok", "cursor-agent").list_models()


@pytest.mark.parametrize(
    ("used", "is_another"), [("gemini-3-flash-lite", True), ("gemini-3-flash-customtools", False)]
)
def test_a_longer_name_may_be_another_gemini_model(used, is_another):
    counts = {"model": used, "token_count": {"input_tokens": 9, "output_tokens": 1}}
    raw = {"stopReason": "end_turn", "_meta": {"quota": {"model_usage": [counts]}}}
    found = gemini.parse_reply(raw, "gemini-3-flash")
    assert events.ModelReported(used) in found
    assert any(isinstance(event, events.Notice) for event in found) == is_another


async def test_gemini_is_caught_when_it_swaps_a_preview_for_an_older_model(world, mock):
    world.install("gemini")
    # Behind a gateway, which is what an address and no chosen login mean, it knows no previews.
    world.gemini_settings(security={})
    async with world.connect(ASK_LLM_WARM="off") as llm:
        answer = await llm.ask("hello", provider="gemini")
    (request,) = mock.asked()
    assert answer.model == request.model
    assert answer.warnings == (
        f"Gemini CLI asked {request.model} in place of {answer.requested_model}.",
    )
