"""Replies as real servers bend them, kept connections, and Retry-After."""

import json
import time

import pytest

import askllm
from askllm.system.http import retry_delay
from tests.mock.gateway import DONE, NO_OLLAMA_DETAILS, USAGE, Canned, answer, chunk, event, refusal

TEXT = chunk("Hel") + chunk("lo")
COUNTS = event(choices=[], usage=USAGE)
STOP = chunk(finish="stop")
STOPPED_THOUGHTS = chunk(None, "stop", reasoning_content="hm") + chunk("", "stop", reasoning="hm")
WHOLE = {"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}], "usage": USAGE}
PARTS = [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}]
RESPONSE = {
    "status": "completed",
    "model": None,
    "output": [
        {"content": [{"type": "reasoning_text", "text": "hm"}]},
        {"content": [{"type": "output_text", "text": "Hello", "refusal": None}]},
    ],
}
RESPONDED = event(type="response.completed", response=RESPONSE)

COMPLETE = {
    "usage after the end": TEXT + STOP + COUNTS + DONE,
    "no [DONE]": TEXT + STOP + COUNTS,
    "no finish_reason": TEXT + COUNTS + DONE,
    "blank finish_reason": chunk("Hel", "") + chunk("lo", "eos") + COUNTS,
    "null content": chunk(role="assistant") + TEXT + event(choices=None) + STOP + COUNTS,
    "reasoning": chunk(reasoning_content="hm") + chunk("", reasoning="hm") + TEXT + STOP + COUNTS,
    "parts": chunk(PARTS) + chunk([{"type": "text", "text": "Hello"}]) + STOP + COUNTS,
    "comments and pings": ": working\n\nevent: ping\ndata: ping\n\n" + TEXT + STOP + COUNTS,
    "BOM and CRLF": "\ufeff" + (TEXT + STOP + COUNTS + DONE).replace("\n", "\r\n"),
    "no spaces or blank lines": (TEXT + STOP + COUNTS).replace("\n\n", "\n").replace("a: ", "a:"),
    "data on several lines": TEXT.replace(', "choices"', ',\ndata: "choices"') + STOP + COUNTS,
    "a stop on each thought": STOPPED_THOUGHTS + TEXT + STOP + COUNTS,
    "a stop on the thoughts and the last text": STOPPED_THOUGHTS
    + chunk("Hel")
    + chunk("lo", "stop")
    + COUNTS,
    "a stop on every chunk": chunk("Hel", "stop") + chunk("lo", "stop") + COUNTS + DONE,
    "zeros after the counts": TEXT + STOP + COUNTS + event(usage=dict.fromkeys(USAGE, 0)) + DONE,
    "not streamed": json.dumps(WHOLE),
    "not streamed, indented": json.dumps(WHOLE, indent=2),
}


async def ask(world, gateway, *replies, **options):
    gateway.replies += replies
    async with world.connect() as llm:
        return await llm.ask("hi", provider="team", **options)


@pytest.mark.parametrize("quirk", COMPLETE)
async def test_a_quirk_changes_nothing(world, gateway, team, mock_clock, quirk):
    result = await ask(world, gateway, Canned(COMPLETE[quirk]))
    assert (result.text, result.status, result.warnings) == ("Hello", "complete", ())
    assert (result.usage.input_tokens, result.usage.output_tokens) == (11, 3)


@pytest.mark.parametrize("then", ["hang", "break"])
async def test_an_ended_answer_needs_no_more_of_the_stream(world, gateway, team, then):
    result = await ask(world, gateway, Canned(TEXT + STOP, then=then), session_id="")
    assert (result.text, result.status) == ("Hello", "complete")
    assert result.session_id


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Canned(TEXT + chunk(finish="length") + STOP + DONE), "token limit"),
        (Canned(TEXT + chunk(finish="content_filter") + DONE), "content_filter"),
        (Canned(TEXT), "ended before"),
        (Canned(TEXT + 'data: {"choi'), "ended before"),
        (Canned(TEXT + 'data: {"choi\n\n' + STOP + DONE), "not valid JSON"),
        (Canned(TEXT, then="break"), "broke"),
        (Canned(STOPPED_THOUGHTS + TEXT, then="break"), "broke"),
        (Canned(STOPPED_THOUGHTS + TEXT), "ended before"),
        (Canned(STOPPED_THOUGHTS + TEXT + chunk(finish="length") + DONE), "token limit"),
        (Canned(TEXT + STOPPED_THOUGHTS), "ended before"),
        (Canned(chunk("", "stop", role="assistant") + TEXT), "ended before"),
        (Canned(chunk("<think>hm</think>", "stop") + TEXT), "ended before"),
        (Canned(chunk("Hel", "stop") + chunk("lo", "stop"), then="break"), "broke"),
        (Canned(chunk("Hel") + STOP + chunk("lo"), then="break"), "broke"),
    ],
)
async def test_a_cut_off_answer_is_kept_and_marked(world, gateway, team, reply, cause):
    result = await ask(world, gateway, reply)
    assert (result.text, result.status) == ("Hello", "partial")
    assert cause in result.warnings[0]
    assert len(gateway.requests) == 1


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (TEXT + event(error={"message": "slow down", "code": 429}), "quota", "slow down"),
        (TEXT + event(object="error", message="engine died"), "unavailable", "engine died"),
        (TEXT + '{"error": "runner stopped"}\n', "unavailable", "runner stopped"),
        (TEXT + event(choices=[{"error": {"message": "gone"}}]), "unavailable", "gone"),
        (TEXT + chunk(finish="error"), "unavailable", "in the middle"),
        (chunk(refusal="I will ") + chunk(refusal="not.") + STOP, "refused", "I will not."),
        (chunk(reasoning="hm") + chunk(finish="length"), "bad-output", "token limit"),
    ],
)
async def test_a_failure_inside_the_stream_is_an_error(world, gateway, team, body, kind, words):
    with pytest.raises(askllm.AskError, match=words) as caught:
        await ask(world, gateway, Canned(body + DONE))
    assert caught.value.kind == kind


async def test_the_responses_api_unstreamed(world, gateway, team):
    team('api = "responses"')
    assert (await ask(world, gateway, Canned(json.dumps(RESPONSE, indent=1)))).text == "Hello"
    with pytest.raises(askllm.QuotaError, match="No quota"):
        await ask(world, gateway, refusal(200, "No quota"))


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("team", answer().body),
        ("grok", RESPONDED),
        ("ollama", '{"message": {"content": "ok"}, "done": true}\n'),
    ],
    ids=["team", "grok", "ollama"],
)
async def test_calls_share_one_connection(world, gateway, team, mock_clock, provider, body):
    gateway.pages = NO_OLLAMA_DETAILS
    gateway.replies += [Canned(body), refusal(500, "oops"), Canned(body)]
    async with world.connect(ASK_GROK_BASE_URL=gateway.url, OLLAMA_HOST=gateway.url) as llm:
        await llm.ask("hi", provider=provider)
        with pytest.raises(askllm.UnavailableError, match="oops"):
            await llm.ask("hi", provider=provider)
        await llm.ask("hi", provider=provider)
    assert (gateway.replies, gateway.connections) == ([], 1)


@pytest.mark.parametrize(
    "breakdown", [Canned(status=None), Canned("", None, {}, "break")], ids=["closed", "reset"]
)
async def test_a_prompt_that_the_server_may_have_read_is_not_sent_again(
    world, gateway, team, mock_clock, breakdown
):
    gateway.replies += [answer(), breakdown, answer("third"), breakdown, Canned('[{"id": "a"}]')]
    async with world.connect() as llm:
        await llm.ask("first", provider="team")
        with pytest.raises(askllm.UnavailableError, match="broke"):
            await llm.ask("second", provider="team")
        assert (await llm.ask("third", provider="team")).text == "third"
        assert await llm.router.directory.find("team").list_models() == ["a"]
    prompts = [each.body["messages"][0]["content"] for each in gateway.requests if each.body]
    assert prompts == ["first", "second", "third"]


async def test_no_connection_is_kept_over_the_machines_sleep(world, gateway, team, monkeypatch):
    async with world.connect() as llm:
        await llm.ask("hi", provider="team")
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3600)
        await llm.ask("hi", provider="team")
    assert gateway.connections == 2


async def test_a_silence_after_an_early_stop_does_not_end_the_answer(world, gateway, team):
    team("timeout_seconds = 3")
    result = await ask(world, gateway, Canned(chunk("Hel", "stop") + chunk("lo"), then="hang"))
    assert (result.text, result.status) == ("Hello", "partial")
    assert "time limit" in result.warnings[0]


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("team", TEXT + DONE),
        ("team", TEXT + event(choices=[], usage=dict.fromkeys(USAGE, 0)) + DONE),
        ("grok", RESPONDED),
        ("grok", json.dumps(RESPONSE | {"usage": {"input_tokens": 0, "output_tokens": 0}})),
        ("ollama", '{"message": {"content": "ok"}, "done": true, "eval_count": 0}'),
    ],
    ids=range(5),
)
async def test_usage_that_is_not_counted_is_unknown(world, gateway, team, provider, body):
    gateway.pages, gateway.replies = NO_OLLAMA_DETAILS, [Canned(body)]
    async with world.connect(ASK_GROK_BASE_URL=gateway.url, OLLAMA_HOST=gateway.url) as llm:
        usage = (await llm.ask("hi", provider=provider)).usage
    assert (usage.input_tokens, usage.output_tokens) == (None, None)


@pytest.mark.parametrize(
    ("provider", "whole"),
    [
        ("team", WHOLE),
        ("grok", RESPONSE),
        ("ollama", {"message": {"content": "Hello"}, "done": True}),
    ],
)
@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"error": {"message": "Unsupported value.", "param": "stream"}}),
        (422, {"detail": [{"loc": ["body", "stream"], "msg": "Input should be False"}]}),
        (501, {"error": "Streaming is not implemented"}),
        (400, {"error": {"message": "Bad request", "code": "streaming_not_supported"}}),
        (500, {"error": {"message": "Streaming is not supported for this model"}}),
        (200, {"error": {"message": "Streaming is not supported"}}),
    ],
)
async def test_a_server_that_will_not_stream_is_asked_once_without(
    world, gateway, team, provider, whole, status, error
):
    refused = Canned(json.dumps(error), status)
    gateway.pages = NO_OLLAMA_DETAILS
    gateway.replies += [refused, Canned(json.dumps(whole)), refused, refused]
    async with world.connect(ASK_GROK_BASE_URL=gateway.url, OLLAMA_HOST=gateway.url) as llm:
        result = await llm.ask("hi", provider=provider)
        with pytest.raises(askllm.AskError, match=r"(?i)stream"):
            await llm.ask("hi", provider=provider)
    asked = [each.body for each in gateway.requests if each.path not in gateway.pages]
    assert (result.text, result.status) == ("Hello", "complete")
    assert [body["stream"] for body in asked] == [True, False] * 2
    assert "stream_options" not in asked[1]


@pytest.mark.parametrize("status", [200, 500])
async def test_a_stream_that_broke_behind_a_gateway_is_not_asked_again(
    world, gateway, team, status
):
    broken = Canned(json.dumps({"error": {"message": "The stream was reset"}}), status)
    with pytest.raises(askllm.UnavailableError, match="was reset"):
        await ask(world, gateway, broken, Canned(json.dumps(WHOLE)))
    assert len(gateway.requests) == 1


def wrapped(raw, code=400):
    metadata = {"raw": raw, "provider_name": "Acme"}
    return {"error": {"message": "Provider returned error", "code": code, "metadata": metadata}}


@pytest.mark.parametrize(
    ("error", "kind", "words"),
    [
        (wrapped("big is temporarily rate-limited upstream", 429), "quota", "Acme: big is"),
        (wrapped('{"error": {"message": "prompt is too long"}}'), "invalid-input", "Send less"),
        (wrapped('[{"error": {"message": "Wait", "code": 429}}]', 502), "quota", "Acme: Wait"),
        (wrapped({"error": {"message": "No", "type": "authentication_error"}}), "auth", "No"),
        (wrapped(json.dumps(wrapped("unknown model big"))), "model", "unknown model big"),
        (wrapped("bad key made-up-team-key", 502), "unavailable", r"bad key \[REDACTED\]"),
        ({"error": {"message": "Sorry", "code": "insufficient_quota"}}, "quota", "Sorry"),
        ({"error": {"message": "Sorry", "code": "429"}}, "quota", "Sorry"),
    ],
)
async def test_the_cause_inside_an_error_is_shown_and_classified(
    world, gateway, team, error, kind, words
):
    code = error["error"]["code"]
    status = int(code) if str(code).isdecimal() else 400
    failed = event(type="response.failed", response=error)
    gateway.replies += [Canned(json.dumps(error), status), Canned(event(**error)), Canned(failed)]
    async with world.connect(ASK_GROK_BASE_URL=gateway.url) as llm:
        for provider in ("team", "team", "grok"):
            with pytest.raises(askllm.AskError, match=words) as caught:
                await llm.ask("hi", provider=provider)
            assert caught.value.kind == kind


async def test_a_connection_that_was_closed_when_idle_costs_no_error(
    world, gateway, team, mock_clock
):
    gateway.replies += [answer(then="close"), answer("second")]
    async with world.connect() as llm:
        await llm.ask("hi", provider="team")
        second = await llm.ask("hi", provider="team")
    assert (second.text, gateway.connections, len(gateway.requests)) == ("second", 2, 2)


async def test_a_request_on_a_new_connection_is_not_sent_twice(world, gateway, team):
    with pytest.raises(askllm.UnavailableError, match="broke"):
        await ask(world, gateway, Canned(status=None))
    assert len(gateway.requests) == 1


@pytest.mark.parametrize("status", [429, 503])
async def test_retry_after_is_waited_out(world, gateway, team, status):
    await ask(world, gateway, refusal(status, "busy", Retry_After="0.3"))
    first, second = gateway.requests
    assert second.time - first.time >= 0.3


async def test_a_wait_past_the_deadline_is_not_begun(world, gateway, team):
    team("timeout_seconds = 100")
    with pytest.raises(askllm.QuotaError, match=r"busy.*wait of 101 s"):
        await ask(world, gateway, refusal(429, "busy", Retry_After="101"))
    assert len(gateway.requests) == 1


async def test_retries_come_to_an_end(world, gateway, team):
    with pytest.raises(askllm.QuotaError, match="busy"):
        await ask(world, gateway, *[refusal(429, "busy", Retry_After="0")] * 9)
    assert len(gateway.requests) == 6


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Thu, 01 Jan 1970 00:01:00 GMT"}, 50),
        ({"retry-after": "Thu, 01 Jan 1970 00:00:01 GMT"}, 0),
        ({"retry-after": "Fri, 02 Jan 1970 00:00:09 GMT", "date": "2 Jan 1970 00:00:00 GMT"}, 9),
        *(({"retry-after": odd}, None) for odd in ("", "soon", "-1", "nan")),
    ],
)
def test_the_forms_of_retry_after(headers, seconds):
    assert retry_delay(headers, now=10) == seconds
