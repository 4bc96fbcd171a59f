"""What the xAI API and Ollama need beyond a plain request."""

import json

import pytest

import askllm
from askllm.providers.ollama import wire as ollama
from tests.mock.gateway import Canned, Gateway, event

ANSWER = Canned('{"message": {"content": "ok"}, "done": true}\n')


@pytest.fixture
def gateway(world):
    with Gateway() as server:
        world.env |= {"ASK_GROK_BASE_URL": server.url, "OLLAMA_HOST": server.url}
        yield server


def details(limit, *capabilities):
    info = {"qwen3.context_length": limit, "qwen3.rope.original.context_length": 1}
    return Canned(json.dumps({"model_info": info, "capabilities": capabilities}))


async def test_a_grok_model_that_refuses_an_effort_is_asked_without(world, gateway):
    words = "Model grok-build does not support parameter reasoningEffort."
    refusal = Canned(json.dumps({"code": "invalid-argument", "error": words}), 400)
    answer = event(type="response.output_text.delta", delta="ok")
    gateway.replies += [refusal, Canned(answer + event(type="response.completed", response={}))]
    async with world.connect() as llm:
        result = await llm.ask("hi", provider="grok:grok-build")
        gateway.replies += [refusal, refusal]
        with pytest.raises(askllm.InvalidInputError, match="reasoningEffort"):
            await llm.ask("hi", provider="grok:grok-build")
    assert result.warnings == ("grok-build takes no effort, so none was applied.",)
    assert ["reasoning" in request.body for request in gateway.requests] == [True, False] * 2


async def test_a_cap_that_left_no_answer_names_its_variable(world):
    async with world.connect() as llm:
        with pytest.raises(askllm.BadOutputError, match="Raise ASK_GROK_MAX_OUTPUT_TOKENS"):
            await llm.ask("[[say:]][[cap]]", provider="grok")


@pytest.mark.parametrize(
    ("limit", "loaded", "window"),
    [(262_144, 4096, 16_384), (262_144, 32_768, 32_768), (8192, 0, 8192)],
)
async def test_a_thinking_model_gets_room_to_think(world, gateway, limit, loaded, window):
    running = Canned(json.dumps({"models": [{"name": "m:latest", "context_length": loaded}]}))
    gateway.replies += [details(limit, "completion", "thinking"), running, ANSWER]
    async with world.connect() as llm:
        await llm.ask("hi", provider="ollama:m")
        room = await llm.router.directory.find("ollama").context_limit("m")
    assert gateway.requests[-1].body["options"] == {"num_ctx": window}
    assert limit - room == min(8192, limit // 4)


async def test_ollamas_key_goes_to_its_cloud_alone(world, gateway, monkeypatch):
    gateway.replies += [details(8192), ANSWER] * 2
    for cloud in (ollama.CLOUD, gateway.url):
        monkeypatch.setattr(ollama, "CLOUD", cloud)
        async with world.connect(OLLAMA_API_KEY="made-up") as llm:
            await llm.ask("hi", provider="ollama")
    keys = [request.headers.get("Authorization") for request in gateway.requests]
    assert keys == [None, None, "Bearer made-up", "Bearer made-up"]
