"""Real hosts connect, call a tool, and give the answer to their model."""

import json

from tests.mock import say
from tests.support.hosts import run_claude, run_codex

ARGUMENTS = json.dumps({"provider": "ollama", "prompt": "hello"})


def script(tool_call):
    return lambda request: say("Use a lock.") if request.vendor == "ollama" else tool_call


def test_claude_code(world, mock):
    mock.script = script(f"[[tool:mcp__ask-llm__ask-llm {ARGUMENTS}]]")
    done = run_claude(world)
    assert "Use a lock." in mock.asked("anthropic")[-1].tool_results[0], done


def test_codex(world, mock):
    mock.script = script(f"[[tool:mcp__ask_llm/ask_llm {ARGUMENTS}]]")
    done = run_codex(world)
    assert "Use a lock." in mock.asked("openai")[-1].tool_results[0], done
