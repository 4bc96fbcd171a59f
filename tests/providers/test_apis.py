"""What the xAI API and Ollama need beyond a plain request."""

import json
import socket

import attrs
import pytest
import trio

import askllm
from askllm.core import models
from askllm.providers.ollama import wire as ollama
from askllm.providers.over_http import probe_limit
from tests.mock.gateway import NO_OLLAMA_DETAILS, Canned, Gateway, event
from tests.support import programs

ANSWER = Canned('{"message": {"content": "ok"}, "done": true}\n')


@pytest.fixture
def gateway(world):
    with Gateway() as server:
        world.env |= {"ASK_GROK_BASE_URL": server.url, "OLLAMA_HOST": server.url}
        yield server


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


async def test_grok_has_an_output_cap_only_if_one_is_set(world, mock):
    for env in ({}, {"ASK_GROK_MAX_OUTPUT_TOKENS": "200000"}):
        async with world.connect(**env) as llm:
            await llm.ask("hi", provider="grok")
    assert [each.body.get("max_output_tokens") for each in mock.asked()] == [None, 200_000]


def test_no_built_in_codex_model_is_one_that_codex_has_superseded(world):
    listing = world.run_program([programs.need("codex"), "debug", "models", "--bundled"]).stdout
    current = {each["slug"] for each in json.loads(listing)["models"] if not each.get("upgrade")}
    ours = {variable.default for variable in attrs.astuple(models.CODEX, recurse=False)}
    assert ours | {models.SOL, models.PAIR_CODEX} <= current


async def test_an_ollama_that_does_not_run_is_told_from_a_missing_model(world):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        async with world.connect(OLLAMA_HOST=f"127.0.0.1:{deaf.getsockname()[1]}") as llm:
            assert "no Ollama server" in str(
                (await llm.router.directory.probe("ollama", None, world.project)).obstacle
            )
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
    gateway.pages = NO_OLLAMA_DETAILS | {"/api/chat": ANSWER}
    for cloud in (ollama.CLOUD, gateway.url):
        monkeypatch.setattr(ollama, "CLOUD", cloud)
        async with world.connect(OLLAMA_API_KEY="made-up") as llm:
            await llm.ask("hi", provider="ollama")
    keys = [request.headers.get("Authorization") for request in gateway.requests]
    assert keys == [None] * (len(keys) - 2) + ["Bearer made-up"] * 2
