"""Gemini CLI and OpenCode take every tool of every server, and pass it to their model intact."""

import json
import sys

import pytest

from tests.mock import say
from tests.support.more_hosts import run_gemini, run_opencode

SERVE = "from askllm.__main__ import serve; serve('tests.frontends.mcp.every_tool:view')"
COMMAND = [sys.executable, "-P", "-c", SERVE]


def gemini_tools(request):
    declared = (tool for group in request.body["tools"] for tool in group["functionDeclarations"])
    return {tool["name"]: tool.get("parametersJsonSchema", {}) for tool in declared}


def opencode_tools(request):
    return {tool["name"]: tool["input_schema"] for tool in request.body["tools"]}


@pytest.mark.parametrize(
    ("run", "vendor", "offered", "prefix"),
    [
        pytest.param(run_gemini, "gemini", gemini_tools, "mcp_askllm_", id="gemini"),
        pytest.param(run_opencode, "anthropic", opencode_tools, "askllm_", id="opencode"),
    ],
)
async def test_every_schema_is_accepted_and_a_call_answered(
    world, mock, run, vendor, offered, prefix
):
    arguments = json.dumps({"provider": "ollama", "prompt": "hello"})
    call = f"[[tool:{prefix}ask-llm {arguments}]]"
    mock.script = lambda request: say("Use a lock.") if request.vendor == "ollama" else call
    done = run(world, COMMAND)
    assert done.returncode == 0, done
    request = mock.asked(vendor)[-1]
    assert "Use a lock." in request.tool_results[0], done

    async with world.serve(COMMAND) as server:
        assert {"ask-cursor-agent", "fetch-chunk-0", "ask_antigravity-6"} <= server.tools.keys()
    seen = offered(request)
    for name, tool in server.tools.items():
        declared, passed_on = tool["inputSchema"], seen[prefix + name]
        assert declared["properties"].items() <= passed_on["properties"].items()
        assert declared.get("required", []) == passed_on.get("required", [])
