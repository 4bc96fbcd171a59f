"""The embedded model's side that needs no model."""

import sys

import pytest

import askllm
from askllm.providers.local.provider import window_of


def test_the_window_is_read_from_a_folder_or_the_cache_and_capped(world):
    snapshot = world.home / ".cache/huggingface/hub/models--team--small/snapshots/0a1b"
    world.write(snapshot / "config.json", '{"max_position_embeddings": 2048}')
    world.write("wide/config.json", '{"max_position_embeddings": 262144}')
    world.write("broken/config.json", "{")
    assert window_of("team/small", world.env) == 2048
    for model in (world.project / "wide", world.project / "broken", "team/not-downloaded"):
        assert window_of(str(model), world.env) == 32_768


async def test_without_its_extra_it_says_how_to_get_it(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "mistralrs", None)
    async with world.connect() as llm:
        with pytest.raises(askllm.NotInstalledError, match="`local` extra"):
            await llm.ask("hello", provider="local")
