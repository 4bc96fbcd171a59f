"""`askllm models`"""

import json

from askllm.core.requests import ModelsRequest
from tests.mock.server import OLLAMA_MODELS, XAI_MODELS


def test_listed_ids_are_told_from_known_ones_and_defaults_are_marked(world, mock):
    world.install("codex")
    done = world.run("models", "--json", ASK_GROK_MODEL="grok-4.6")
    assert done.returncode == 0
    found = {entry["provider"]: entry for entry in json.loads(done.stdout)["providers"]}
    ids = {name: [model["id"] for model in entry["models"]] for name, entry in found.items()}
    assert (ids["ollama"], ids["grok"]) == (OLLAMA_MODELS, XAI_MODELS)
    assert [model["id"] for model in found["grok"]["models"] if model["default"]] == ["grok-4.6"]
    assert found["codex"]["source"] == "listed"
    assert {"gpt-6-astra", "gpt-6.1-terra", "gpt-6-sol"} <= set(ids["codex"])
    assert (found["claude"]["source"], ids["claude"]) == ("known", ["opus", "sonnet"])
    assert (found["cursor"]["errorKind"], ids["cursor"]) == ("not-installed", [])
    assert mock.asked() == []


async def test_real_gemini_and_grok_list_without_calling_a_model(world, mock):
    world.install("gemini", "grok@grok-cli")
    async with world.connect() as client:
        (gemini,) = await client.run(ModelsRequest("gemini"))
        (grok,) = await client.run(ModelsRequest("grok@grok-cli"))
    assert (gemini.listed, grok.listed) == (True, True)
    assert {gemini.default, "gemini-3.8-flash"} <= set(gemini.ids)
    assert set(grok.ids) == set(XAI_MODELS)
    assert mock.asked() == []


def test_a_default_that_the_provider_lacks_is_pointed_out(world):
    assert "  * qwen3.8:27b (default)\n" in world.run("models", "-p", "ollama").stdout
    done = world.run("models", "-p", "ollama", ASK_OLLAMA_MODEL="phi9")
    assert "The default, phi9, is not in this list." in done.stdout


def test_a_named_provider_that_cannot_be_asked_is_a_failure_with_its_remedy(world):
    done = world.run("models", "-p", "grok", XAI_API_KEY="")
    assert done.returncode == 1
    assert "only the ids that askllm knows" in done.stdout
    assert "Set XAI_API_KEY" in done.stdout
    assert world.run("models", "-p", "bard").returncode == 2


def test_a_provider_that_the_project_bars_is_not_reached(world, mock):
    world.write(".askllm.toml", 'providers = ["codex"]')
    done = world.run("models", "-p", "ollama")
    assert (done.returncode, mock.requests) == (1, [])
    assert ".askllm.toml allows codex" in done.stdout
