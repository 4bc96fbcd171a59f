"""A short list of models, in the place where opencode keeps the one that it last fetched.

Without one it works through the thousands that it ships with, at every start.
"""

import json

CATALOGUE = ".cache/opencode/models.json"


def _model(name):
    return {
        "id": name,
        "name": name,
        "release_date": "2026-01-01",
        **dict.fromkeys(("attachment", "reasoning", "temperature", "tool_call"), True),
        "modalities": {"input": ["text", "image", "pdf"], "output": ["text"]},
        "limit": {"context": 200_000, "output": 64_000},
        "cost": {"input": 3, "output": 15},
    }


def _vendor(name, package, *models):
    fields = {"id": name, "name": name, "env": [f"{name.upper()}_API_KEY"]}
    return fields | {"npm": f"@ai-sdk/{package}", "models": {one: _model(one) for one in models}}


def give_opencode_a_catalogue(world):
    vendors = [
        _vendor("anthropic", "anthropic", "claude-sonnet-4-6", "claude-haiku-4-5"),
        _vendor("opencode", "openai-compatible"),
    ]
    catalogue = json.dumps({vendor["id"]: vendor for vendor in vendors})
    world.write(world.home / CATALOGUE, catalogue)
