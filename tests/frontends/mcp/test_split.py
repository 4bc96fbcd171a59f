"""The servers with one provider each."""

import json

from tests.mock import say
from tests.support.servers import entry_point
from tests.support.stand_ins import install_agy
from tests.support.world import ASKLLM


async def test_serve_takes_a_provider_and_refuses_any_other_word(world):
    async with world.serve([*ASKLLM, "serve", "--provider=ollama"]) as server:
        assert server.greeting["serverInfo"]["name"] == "askllm-ollama"
        first = await server.call("ask-ollama", prompt=say("Use a lock."), sessionId="")
        session = first.fields["sessionId"]
        assert first.fields["response"] == "Use a lock."
        assert first.text.count(session) == 1
        blank = await server.call("ask-ollama", prompt=" \n")
        assert blank.text == "Error executing ask-ollama: `prompt` is empty."
        assert (await server.call("get-usage-stats")).fields["totalCalls"] == 1
        assert (await server.call("ping")).text.endswith("Available models: qwen3.8:27b, llama4:8b")
    refused = world.run("serve", "--provider", "clippy")
    assert refused.returncode == 2
    assert "antigravity" in refused.stderr


async def test_a_prompt_declares_its_arguments_and_passes_them_on(world):
    async with world.serve([*ASKLLM, "serve", "--provider", "codex"]) as server:
        listed = (await server.request("prompts/list"))["result"]["prompts"]
        assert [prompt["name"] for prompt in listed] == ["ask-codex", "ask-codex-edit", "ping"]
        declared = [argument["name"] for argument in listed[0]["arguments"]]
        assert declared == list(server.tools["ask-codex"]["inputSchema"]["properties"])

        async def get(name, **arguments):
            return await server.request("prompts/get", {"name": name, "arguments": arguments})

        (message,) = (await get("ask-codex", prompt='Is "x" safe?', model=""))["result"]["messages"]
        request, _, arguments = message["content"]["text"].partition("\n\n")
        assert (message["role"], json.loads(arguments)) == ("user", {"prompt": 'Is "x" safe?'})
        assert "ask-codex" in request
        assert (await get("ping"))["result"]["messages"][0]["content"]["text"].endswith(
            "ping tool."
        )
        assert (await get("ask-codex", promt="x"))["error"]["code"] == -32602
        assert (await get("ask-gemini"))["error"]["code"] == -32602


async def test_a_tool_that_can_write_is_not_marked_read_only_and_ping_only_echoes(world):
    async with world.serve(entry_point("ask-codex-mcp")) as server:
        hints = {name: tool["annotations"]["readOnlyHint"] for name, tool in server.tools.items()}
        assert (hints["ask-codex"], hints["ask-codex-edit"]) == (False, True)
        refused = await server.call("ask-codex-edit", prompt="Fix it.", sandbox="workspace-write")
        assert "no argument `sandbox`" in refused.text
        for message in ("--version", "-n", "$(id)"):
            assert (await server.call("ping", message=message)).text == message
        assert (await server.call("ping")).text == "Pong from Codex MCP Server!"


async def test_groks_ping_lists_ids_on_either_harness(world):
    world.install("grok@grok-cli")
    async with world.serve(entry_point("ask-grok-mcp")) as server:
        for harness in ("xai-api", "grok-cli"):
            text = (await server.call("ping", harness=harness)).text
            assert "grok-4.7, is listed" in text
            listed = text.rpartition(f"{harness}: ")[2].split(", ")
            assert sorted(listed) == ["grok-4.6", "grok-4.7", "grok-build"]
    async with world.serve(entry_point("ask-grok-mcp"), XAI_API_KEY="") as server:
        assert (await server.call("ping")).error_kind == "auth"


async def test_antigravitys_ping_gives_the_version_and_what_is_in_the_way(world):
    async with world.serve(entry_point("ask-antigravity-mcp")) as server:
        assert "(warning: `agy` is not on PATH." in (await server.call("ping")).text
        install_agy(world)
        text = (await server.call("ping", message="Hi")).text
        assert text.startswith("Hi (agy 1.5.19; warning: Antigravity is off")
        assert (await server.call("ask-antigravity", prompt="hello")).error_kind == "refused"
