"""What the xAI API and Ollama need beyond a plain request."""

import json
import socket

import pytest
import trio

import askllm
from askllm.providers.ollama import wire as ollama
from askllm.providers.over_http import probe_limit
from tests.mock.gateway import Canned, Gateway, event, refusal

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
    refused = Canned(json.dumps({"code": "invalid-argument", "error": words}), 400)
    answer = event(type="response.output_text.delta", delta="ok")
    gateway.replies += [refused, Canned(answer + event(type="response.completed", response={}))]
    async with world.connect() as llm:
        result = await llm.ask("hi", provider="grok:grok-build")
        gateway.replies += [refused, refused]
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


async def test_dense_text_gets_one_wider_window(world, gateway):
    nothing_loaded, too_long = Canned("{}"), refusal(400, "the input exceeds the context length")
    gateway.replies += [details(65_536), nothing_loaded, too_long, nothing_loaded, ANSWER]
    async with world.connect() as llm:
        assert (await llm.ask("漢" * 6000, provider="ollama")).text == "ok"
    chats = [request.body for request in gateway.requests if request.path == "/api/chat"]
    assert [body["options"]["num_ctx"] for body in chats] == [8192, 32_768]


async def test_an_old_ollama_that_cuts_the_prompt_gives_no_answer(world, gateway):
    cut = Canned('{"message": {"content": "ok"}, "done": true, "prompt_eval_count": 8192}\n')
    gateway.replies += [details(8192), Canned("{}"), cut, Canned("{}")]
    async with world.connect() as llm:
        with pytest.raises(askllm.InvalidInputError, match="cut to the context length of 8,192"):
            await llm.ask("x" * 30_000, provider="ollama")


async def test_an_ollama_that_does_not_run_is_told_from_a_missing_model(world):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        async with world.connect(OLLAMA_HOST=f"127.0.0.1:{deaf.getsockname()[1]}") as llm:
            assert "no Ollama server" in str((await llm.router.directory.probe("ollama")).obstacle)
            with pytest.raises(askllm.NotInstalledError, match=r"reached.*`ollama serve`"):
                await llm.ask("hi", provider="ollama")


async def test_a_silent_server_costs_a_probe_its_limit_and_no_more(autojump_clock):
    with pytest.raises(askllm.TimedOutError, match="team did not answer within the fixed limit"):
        async with probe_limit(5, "team"):
            await trio.sleep_forever()
    assert trio.current_time() == 5


async def test_a_list_of_models_in_no_known_shape_is_an_error(world, gateway):
    gateway.replies.append(Canned("<html>Sign in</html>"))
    async with world.connect() as llm:
        with pytest.raises(askllm.BadOutputError, match="cannot be read"):
            await llm.router.directory.find("grok").list_models()


@pytest.mark.parametrize(
    ("variable", "value"),
    [("ASK_GROK_MAX_OUTPUT_TOKENS", "0"), ("ASK_GROK_REASONING_EFFORT", "utmost")],
)
async def test_a_bad_grok_setting_is_named_before_anything_is_sent(world, gateway, variable, value):
    async with world.connect(**{variable: value}) as llm:
        with pytest.raises(askllm.InvalidInputError, match=f"{variable} is '{value}'. Set it to"):
            await llm.ask("hi", provider="grok")
    assert gateway.requests == []


async def test_ollamas_key_goes_to_its_cloud_alone(world, gateway, monkeypatch):
    gateway.replies += [details(8192), ANSWER] * 2
    for cloud in (ollama.CLOUD, gateway.url):
        monkeypatch.setattr(ollama, "CLOUD", cloud)
        async with world.connect(OLLAMA_API_KEY="made-up") as llm:
            await llm.ask("hi", provider="ollama")
    keys = [request.headers.get("Authorization") for request in gateway.requests]
    assert keys == [None, None, "Bearer made-up", "Bearer made-up"]
