"""Replies as real servers bend them, kept connections, and Retry-After."""

import json

import pytest

import askllm
from askllm.system.http import retry_delay
from tests.mock.gateway import DONE, USAGE, Canned, answer, chunk, event, refusal

TEXT = chunk("Hel") + chunk("lo")
COUNTS = event(choices=[], usage=USAGE)
STOP = chunk(finish="stop")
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
    details = [Canned("{}")] if provider == "ollama" else []  # of the model, asked for once
    gateway.replies += [*details, Canned(body), refusal(500, "oops"), Canned(body)]
    async with world.connect(ASK_GROK_BASE_URL=gateway.url, OLLAMA_HOST=gateway.url) as llm:
        await llm.ask("hi", provider=provider)
        with pytest.raises(askllm.UnavailableError, match="oops"):
            await llm.ask("hi", provider=provider)
        await llm.ask("hi", provider=provider)
    assert (len(gateway.requests), gateway.connections) == (3 + len(details), 1)


@pytest.mark.parametrize(
    "breakdown", [Canned(status=None), Canned("", None, {}, "break")], ids=["closed", "reset"]
)
async def test_a_kept_connection_that_breaks_on_use_costs_a_warning(
    world, gateway, team, mock_clock, breakdown
):
    gateway.replies += [answer(), breakdown, answer("second")]
    async with world.connect() as llm:
        await llm.ask("hi", provider="team")
        second = await llm.ask("hi", provider="team")
    assert (second.text, gateway.connections, len(gateway.requests)) == ("second", 2, 3)
    assert "sent again" in second.warnings[0]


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
