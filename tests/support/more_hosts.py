"""Gemini CLI and OpenCode as hosts, for one turn with the server `argv`.

`mock.script` plays their model.
"""

import json

from tests.mock.catalogue import give_opencode_a_catalogue
from tests.support import programs


def run_gemini(world, argv, prompt="Get a second opinion."):
    world.install("gemini")
    entry = {"command": argv[0], "args": argv[1:], "env": world.env, "trust": True}
    world.gemini_settings(mcpServers={"askllm": entry})
    env = {"GEMINI_CLI_NO_RELAUNCH": "true", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return world.run_program(["gemini", "-m", "gemini-3.1-pro-preview"], stdin=prompt, **env)


def run_opencode(world, argv, prompt="Get a second opinion."):
    model = "anthropic/claude-sonnet-4-6"
    config = {
        "model": model,
        "autoupdate": False,
        "provider": {"anthropic": {"options": {"baseURL": f"{world.mock.url}/v1"}}},
        "mcp": {"askllm": {"type": "local", "command": argv, "timeout": 120_000}},
    }
    world.write(world.home / ".config/opencode/opencode.json", json.dumps(config))
    env = dict.fromkeys(("OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_DEFAULT_PLUGINS"), "1")
    give_opencode_a_catalogue(world)
    command = [programs.need("opencode"), "run", "--title", "test"]
    return world.run_program(command, stdin=prompt, **env)
