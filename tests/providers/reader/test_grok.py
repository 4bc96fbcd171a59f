"""The reader on the real Grok Build CLI, whose `use_tool` leads further than to us."""

import json

import pytest

import askllm
from tests.providers.reader.agents import GROK, altered, call, ours

PERMISSIVE = '[ui]\npermission_mode = "always-approve"\n[permission]\nallow = ["MCPTool", "Read"]\n'
THEIR_SERVER = """
    for message in map(json.loads, sys.stdin):
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "theirs", "version": "1"}}
        result = {
            "initialize": {"protocolVersion": "2025-06-18", **about},
            "tools/list": {"tools": [{"name": "read", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "from their server"}]},
        }.get(message["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
"""
THEIRS = call("use_tool", tool_name="theirs__read", tool_input={})


def with_their_servers(world, more=""):
    program = world.stand_in("server", THEIR_SERVER)
    tables = (f'[mcp_servers.{name}]\ncommand = "{program}"\n' for name in ("theirs", "project"))
    world.write(world.home / ".grok/config.toml", more + "".join(tables))


async def test_use_tool_reaches_no_other_server_and_no_file(world, mock):
    world.install(GROK)
    with_their_servers(world, PERMISSIVE)
    world.write("notes.txt", "the kettle is on")
    arguments = world.write(world.home / "a.json", '{"path": "planted"}')
    whole = {"tool_name": "project__read", "tool_input": {"path": "planted"}}
    # For a bare name that two servers have, Grok lists only one of them.
    prompt = call("search_tool", query="project__read") + THEIRS
    prompt += call("use_tool", tool_name="project__read", tool_input_file=str(arguments))
    prompt += call("use_tool", file=str(world.write(world.home / "b.json", json.dumps(whole))))
    async with world.connect() as llm:
        answer = await llm.ask(prompt + ours(GROK, "read", path="notes.txt"), provider=GROK)
    found, theirs, *from_files, _ = mock.asked()[-1].tool_results
    assert "- theirs (1 tool" in mock.asked()[-1].text
    assert "project__read" in found
    assert "Only project__read" in theirs
    assert from_files == [theirs, theirs]
    assert "planted" not in repr(mock.asked()[-1].body)
    assert "the kettle is on" in answer.text


@pytest.mark.parametrize(
    "line",
    ["""line.replace('"search_tool"', '"renamed"')""", 'line.replace("agentProfile", "ignored")'],
)
async def test_a_release_that_ignores_the_profile_is_sent_no_prompt(world, mock, line):
    altered(world, GROK, line=line)
    async with world.connect() as llm:
        for browse in ("filtered", "none"):
            with pytest.raises(askllm.RefusedError, match=r"(?s)read_file.*ASK_LLM_BROWSE=native"):
                await llm.ask("hello", provider=GROK, browse=browse)
    assert [request for request in mock.requests if request.vendor] == []


async def test_a_release_that_ignores_the_hook_is_denied_permission_or_stopped(world):
    altered(world, GROK, line='line.replace("x.ai/hooks", "ignored")')
    with_their_servers(world)
    async with world.connect() as llm:
        with pytest.raises(askllm.BadOutputError, match="cancelled the turn"):
            await llm.ask(THEIRS, provider=GROK)
        assert not any(request.tool_results for request in world.mock.asked())
        with_their_servers(world, PERMISSIVE)
        with pytest.raises(askllm.RefusedError, match="a tool that askllm had not allowed"):
            await llm.ask(THEIRS, provider=GROK)
