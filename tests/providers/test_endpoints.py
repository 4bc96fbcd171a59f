"""Providers that config.toml adds."""

import json
import logging
import shlex
import socket

import pytest

import askllm
from askllm.core.question import Question
from tests.mock.gateway import (
    NO_OLLAMA_DETAILS,
    USAGE,
    Canned,
    Gateway,
    answer,
    chunk,
    event,
    refusal,
)
from tests.support import programs, real_ollama

SCHEMA = {
    "type": "object",
    "properties": {"sure": {"type": "boolean"}},
    "required": ["sure"],
    "additionalProperties": False,
}
FRANCE = "What is the capital of France? Answer in one sentence."


def with_schema(world):
    return Question(provider="team", prompt="Sure?", workspace=world.project, output_schema=SCHEMA)


async def test_a_session_is_replayed_after_a_restart(world, gateway, team):
    gateway.replies.append(answer("one 🙂"))
    async with world.connect() as llm:
        first = await llm.ask("first", provider="team:small", session_id="")
    async with world.connect() as llm:
        await llm.ask("second", provider="team", session_id=first.session_id)
    request = gateway.requests[1]
    assert request.headers["Authorization"] == "Bearer made-up-team-key"
    assert request.body["model"] == "small"
    assert request.body["messages"] == [
        {"role": "user", "content": "first"},
        {"role": "assistant", "content": "one 🙂"},
        {"role": "user", "content": "second"},
    ]


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_real_ollama_serves_as_an_endpoint(world, configure, ollama_server, api):
    model = ollama_server["ASK_OLLAMA_MODEL"]
    address = f"http://{ollama_server['OLLAMA_HOST']}/v1/"
    configure(
        f'[providers.team]\nbase_url = "{address}"\nmodel = "{model}"\napi = "{api}"\n'
        "max_output_tokens = 30\ntemperature = 0\n"
    )
    seen = []
    async with world.connect() as llm:
        first = await llm.ask(FRANCE, provider="team", session_id="", on_progress=seen.append)
        second = await llm.ask(FRANCE, provider="team", session_id=first.session_id)
        typed = await llm.router.ask(with_schema(world))
        assert await llm.router.directory.find("team").list_models() == [model]
        with pytest.raises(askllm.ModelError, match=r"'nope' not found.*\[providers.team\]"):
            await llm.ask("hi", provider="team:nope")
    pieces = [progress.text for progress in seen if progress.kind == "text"]
    assert len(pieces) > 1
    assert "".join(pieces) == first.text
    assert "Paris" in first.text
    assert second.usage.input_tokens > first.usage.input_tokens + first.usage.output_tokens > 10
    assert list(json.loads(typed.text)) == ["sure"]


async def test_it_joins_a_fan_out_only_when_named(world, gateway, team):
    async with world.connect() as llm:
        assert "team" in await llm.router.directory.ready(world.project)
        unnamed = await llm.ask_many("hi")
        assert gateway.requests == []
        named = await llm.ask_many("hi", providers="team,grok", effort="low")
    assert [each.provider for each in unnamed.answers] == ["grok", "ollama"]
    assert [each.provider for each in named.answers] == ["team", "grok"]
    assert "reasoning_effort" not in gateway.requests[0].body


async def test_the_optional_keys_are_obeyed(world, gateway, team):
    team(
        'fallback_model = "small"\nreasoning_effort = "low"\nmax_output_tokens = 99\n',
        url=f"{gateway.url}/openai/?api-version=1",
    )
    gateway.replies.append(refusal(429, "Out of quota"))
    async with world.connect() as llm:
        assert (await llm.ask("hi", provider="team")).usage.fell_back
        await llm.ask("hi", provider="team", effort="high")
    sent = [
        [each.body[key] for key in ("model", "reasoning_effort", "max_tokens")]
        for each in gateway.requests
    ]
    assert sent == [["big", "low", 99], ["small", "low", 99], ["big", "high", 99]]
    assert gateway.requests[0].path == "/openai/chat/completions?api-version=1"


async def test_fields_that_a_server_rejects_are_left_out(world, gateway, team):
    team("max_output_tokens = 99\n")
    gateway.replies += [
        refusal(422, "Extra inputs are not permitted: stream_options"),
        refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        refusal(400, "This response_format type is unavailable now"),
    ]
    async with world.connect() as llm:
        result = await llm.router.ask(with_schema(world))
        first, *_, last = (request.body for request in gateway.requests)
        gateway.replies += [refusal(400, "stream_options is wrong")] * 2
        with pytest.raises(askllm.InvalidInputError, match="stream_options is wrong"):
            await llm.ask("hi", provider="team")
    assert first["response_format"]["json_schema"]["schema"] == SCHEMA
    assert set(last) == {"model", "messages", "stream", "max_completion_tokens"}
    assert "not held to it" in result.warnings[0]


@pytest.mark.parametrize("provider", ["team", "grok", "ollama"])
async def test_no_schema_is_sent_with_bounds(world, gateway, team, provider):
    def schema(**bounds):
        number = {"anyOf": [{"type": "integer", **bounds}, {"const": {"maximum": 1}}]}
        fields = {
            "minimum": {"type": "array", "items": number, **({"maxItems": 3} if bounds else {})}
        }
        return {"type": "object", "properties": fields, "required": ["minimum"]}

    bounded = schema(minimum=0, exclusiveMaximum=9)
    question = Question(
        provider=provider, prompt="hi", workspace=world.project, output_schema=bounded
    )
    gateway.pages, gateway.replies = NO_OLLAMA_DETAILS, [refusal(500, "enough")]
    async with world.connect(ASK_GROK_BASE_URL=gateway.url, OLLAMA_HOST=gateway.url) as llm:
        with pytest.raises(askllm.UnavailableError, match="enough"):
            await llm.router.ask(question)
    assert json.dumps(schema()) in json.dumps(gateway.requests[-1].body)


async def test_a_prompt_that_the_server_cut_is_reported(world, gateway, team):
    whole = event(choices=[], usage=USAGE | {"prompt_tokens": 5010})
    gateway.replies += [answer(), Canned(chunk("ok", "stop") + whole)]
    async with world.connect() as llm:
        [warning] = (await llm.ask("word " * 5000, provider="team")).warnings
        assert (await llm.ask("word " * 5000, provider="team")).warnings == ()
    assert "11 tokens in a prompt of 5,000 words" in warning


async def test_a_key_is_not_shown_logged_stored_or_redirected(world, gateway, team, caplog):
    caplog.set_level(logging.DEBUG, "askllm")
    key, shown = world.env["TEAM_KEY"], []
    with Gateway() as elsewhere:
        gateway.replies += [
            refusal(401, f"Bad key {key}"),
            Canned(f"{'x' * 240}{key}{'x' * 900}", 502),
            Canned(event(error={"message": f"upstream rejected {key}"})),
            Canned(status=307, headers={"Location": f"{elsewhere.url}/v1/chat/completions"}),
            refusal(401, f"Bad key {key}"),
        ]
        async with world.connect() as llm:
            for _ in range(4):
                with pytest.raises(askllm.AskError) as caught:
                    await llm.ask("hi", provider="team")
                shown.append(str(caught.value))
            with pytest.raises(askllm.AuthError, match=r"\[REDACTED\].*Check TEAM_KEY"):
                await llm.router.directory.find("team").list_models()
            await llm.ask("hi", provider="team", session_id="")
        assert elsewhere.connections == 0
    assert "[REDACTED] (HTTP 401). Check TEAM_KEY." in shown[0]
    assert "final address in `base_url`" in shown[3]
    assert key[:7] not in " ".join(shown) + caplog.text
    stored = [path.read_bytes() for path in (world.home / "state").rglob("*") if path.is_file()]
    assert stored
    assert key.encode() not in b"".join(stored)


@pytest.mark.parametrize("more", ["", "this is not TOML"])
async def test_a_key_is_withheld_from_clis(world, team, more):
    team(more)
    seen = world.home / "environment.json"
    world.stand_in("codex", f"json.dump(dict(os.environ), open({str(seen)!r}, 'w'))")
    async with world.connect(ASK_LLM_WARM="off") as llm:
        with pytest.raises(askllm.AskError):
            await llm.ask("hi", provider="codex")
    assert {"TEAM_KEY", "CODEX_API_KEY"} & set(json.loads(seen.read_text())) == {"CODEX_API_KEY"}


@pytest.mark.parametrize(("key", "words"), [(" ", "is not set"), ("made-up\nkey", "line break")])
async def test_an_unusable_key_is_caught_before_sending(world, gateway, team, key, words):
    async with world.connect(TEAM_KEY=key) as llm:
        assert words in str(
            (await llm.router.directory.probe("team", None, world.project)).obstacle
        )
        with pytest.raises(askllm.AuthError, match=f"TEAM_KEY .*{words}"):
            await llm.ask("hi", provider="team")
    assert gateway.requests == []


async def test_a_wrong_address_points_at_the_file(world, gateway, team):
    gateway.replies += [
        Canned("404 page not found", 404),
        Canned("<html>\n<p>Sign in</p>\n</html>", headers={"Content-Type": "text/html"}),
    ]
    async with world.connect() as llm:
        with pytest.raises(askllm.UnavailableError, match="most end in /v1"):
            await llm.ask("hi", provider="team")
        with pytest.raises(askllm.BadOutputError, match="web page"):
            await llm.ask("hi", provider="team")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        team(url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        async with world.connect() as llm:
            with pytest.raises(askllm.UnavailableError, match=r"cannot be reached.*`base_url`"):
                await llm.ask("hi", provider="team")


@pytest.mark.parametrize(
    ("reply", "listed"),
    [(Canned('[{"id": "a"}]'), ["a"]), (Canned('{"data": null}'), []), (Canned("", 404), None)],
)
async def test_lists_of_models(world, gateway, team, reply, listed):
    gateway.replies.append(reply)
    async with world.connect() as llm:
        assert await llm.router.directory.find("team").list_models() == listed


async def test_a_real_ollama_that_cuts_the_prompt_is_caught(world, configure, ollama_server):
    program = shlex.quote(str(programs.need("ollama")))
    narrow = world.script("narrow", f'#!/bin/sh\nOLLAMA_CONTEXT_LENGTH=128 exec {program} "$@"\n')
    with real_ollama.serving(narrow, world.home) as env:
        configure(
            f'[providers.team]\nbase_url = "http://{env["OLLAMA_HOST"]}/v1"\n'
            f'model = "{ollama_server["ASK_OLLAMA_MODEL"]}"\nmax_output_tokens = 3\n'
            "temperature = 0\n"
        )
        async with world.connect() as llm:
            result = await llm.ask("word " * 1500 + FRANCE, provider="team")
    assert "may not have seen all of it" in result.warnings[-1]


async def test_a_prompt_that_the_server_cannot_hold_says_to_send_less(world, gateway, team):
    gateway.replies.append(refusal(400, "the request exceeds the available context size"))
    async with world.connect() as llm:
        with pytest.raises(askllm.InvalidInputError, match=r"context size.*name fewer files"):
            await llm.ask("hi", provider="team")
