"""The unified server's side of MCP."""

import itertools
import json
import sys

import mcp
import pytest
import trio

from askllm.core.panel import Progress, Seat
from askllm.frontends.mcp.progress import Reporter
from tests.support.world import executable


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_the_sdks_client_is_served_in_both_eras(world, mode, version):
    (command,) = executable("ask-llm-mcp")
    server = mcp.StdioServerParameters(command=command, env=world.env, cwd=world.project)
    async with mcp.Client(server, mode=mode) as client:
        assert client.protocol_version == version
        assert 0 < len(client.instructions) < 512
        result = await client.call_tool("ask-llm", {"provider": "ollama", "prompt": "[[say:hi]]"})
        assert result.structured_content["response"] == "hi"


async def test_input_schemas_are_flat(world):
    async with world.serve() as server:
        assert server.greeting["serverInfo"]["name"] == "askllm"
    for tool in server.tools.values():
        assert not any(
            word in json.dumps(tool["inputSchema"]) for word in ("$ref", "anyOf", "oneOf")
        )
        assert all(
            type(field["type"]) is str for field in tool["inputSchema"]["properties"].values()
        )


@pytest.mark.parametrize("nested", ["", "1"])
async def test_claude_is_offered_inside_claude_code_only_if_allowed(world, nested):
    async with world.serve(
        host="claude-code", CLAUDECODE="1", ASK_CLAUDE_ALLOW_NESTED=nested
    ) as server:
        offered = server.tools["ask-llm"]["inputSchema"]["properties"]["provider"]["enum"]
        result = await server.ask("claude", "hello")
    assert ("claude" in offered) == bool(nested)
    assert result.error_kind == ("not-installed" if nested else "refused")


BAD_ARGUMENTS = [
    ({"prompt": None}, "`prompt` is required"),
    ({"prompt": " \n"}, "`prompt` is empty"),
    ({"prompt": "x" * 100_001}, "`prompt` must be a string of 1 to 100,000 characters"),
    ({"prompt": 7}, "`prompt` must be a string"),
    ({"provider": "bard"}, "`provider` is 'bard'"),
    ({"provider": ""}, "`provider`"),
    ({"sesionId": "x"}, "no argument `sesionId`"),
    ({"model": "--help"}, "`model`"),
    ({"model": "a\0b"}, "`model`"),
    ({"preferred": "maybe"}, "`preferred` must be true or false"),
    ({"harness": "grok-cli"}, "`harness` is 'grok-cli', which codex does not have"),
    ({"sandbox": "danger-full-access"}, "`sandbox` must be one of"),
    ({"includeDirs": ["../home"]}, "`includeDirs`"),
    ({"includeDirs": ["link"]}, "`includeDirs`"),
    ({"includeDirs": ["a,/etc"]}, "`includeDirs`"),
    ({"includeDirs": "src"}, "`includeDirs` must be an array"),
    ({"provider": "gemini", "preferred": False}, "gemini does not take `preferred`"),
    ({"provider": "ollama", "includeDirs": []}, "ollama does not take `includeDirs`"),
    ({"provider": "grok", "sessionId": "abc"}, "grok does not take `sessionId`"),
    ({"provider": "grok", "reasoningEffort": "max"}, "`reasoningEffort` for grok"),
]


async def test_a_bad_argument_gets_one_sentence_and_the_server_lives(world, mock):
    (world.project / "link").symlink_to(world.home)
    async with world.serve() as server:
        for change, words in BAD_ARGUMENTS:
            result = await server.call("ask-llm", **{"provider": "codex", "prompt": "hi"} | change)
            assert result["isError"]
            assert words in result.text
            assert (result.text.count(". "), result.text.count("\n")) == (0, 0), result.text
        assert (await server.call("ask-nobody")).text.startswith("MCP error -32602: ")
        await server.send_bytes(b'not json\n\n\xff\xfe\n[]\n{"id": "\\ud800"}\n')
        assert mock.asked() == []
        assert (await server.ask("ollama", "hi", model=None, noFallback="true")).fields["response"]


async def test_multi_llm_isolates_a_hang_a_crash_and_garbage(world):
    world.stand_in("codex", "time.sleep(600)")
    world.stand_in("claude", "os.kill(os.getpid(), signal.SIGSEGV)")
    world.stand_in("gemini", r"sys.stdout.buffer.write(bytes(range(256)) * 999)")
    seats = ["codex", "claude", "gemini", "ollama:llama4:8b", "grok@xai-api", "claude"]
    async with world.serve(ASK_CODEX_TIMEOUT_MS="1000") as server:
        result = await server.call(
            "multi-llm", prompt="hi", providers=json.dumps(seats), reasoningEffort="max"
        )
        nobody = await server.call("multi-llm", prompt="hi", providers=["claude"])

    report = result.fields
    assert not result["isError"]
    assert (report["status"], report["successCount"], report["failureCount"]) == ("partial", 2, 3)
    endings = [entry.get("errorKind") or entry["model"] for entry in report["results"]]
    assert endings == ["timeout", "unavailable", "bad-output", "llama4:8b", "grok-4.7"]
    assert result.text.startswith("## Multi-LLM Dispatch — 2/5 succeeded (")
    assert "grok has no effort max, so it used xhigh" in result.text
    assert nobody["isError"]
    assert nobody.fields["failureCount"] == 1


async def test_the_default_panel_is_whoever_is_ready(world):
    world.install("codex")
    async with world.serve(ASK_OLLAMA_MODEL="unpulled") as server:
        report = (await server.call("multi-llm", prompt="hi")).fields
        assert [entry["provider"] for entry in report["results"]] == ["codex", "grok"]
        skipped = {entry["provider"]: entry["reason"] for entry in report["skipped"]}
        assert "ollama pull unpulled" in skipped["ollama"]
        assert report["status"] == "complete"

        pong = (await server.call("ping")).text
        assert pong.startswith("Pong from askllm! Available providers: codex, grok")
        world.install("claude")
        assert "providers: codex, claude, grok" in (await server.call("ping")).text


async def test_the_panel_variable_names_the_seats(world):
    async with world.connect(ASK_LLM_PANEL=" Ollama:llama4:8b , grok,") as llm:
        panel = await llm.ask_many("hi")
    assert [answer.model for answer in panel.answers] == ["llama4:8b", "grok-4.7"]


async def test_the_embedded_model_sits_on_a_default_panel_only_alone(world, local_model):
    async with world.connect(XAI_API_KEY="", ASK_OLLAMA_MODEL="unpulled") as llm:
        seats, _ = await llm.router.directory.default_panel(None, world.project)
    assert seats == [Seat("local")]


async def test_usage_adds_up_and_logs_hold_no_text(world):
    async with world.serve(GMCPT_LOG_LEVEL="DEBUG") as server:
        await server.ask("ollama", "private [[say:confidential]]")
        await server.ask("grok", "private")
        await server.ask("grok", "[[auth]]")
        stats = await server.call("get-usage-stats")
        read = await server.request("resources/read", {"uri": "usage://current-session"})
        unknown = await server.request("resources/read", {"uri": "usage://other"})
        log = server.stderr
    totals = stats.fields
    assert (totals["totalCalls"], totals["totalInputTokens"], totals["fallbackCount"]) == (
        2,
        240,
        0,
    )
    assert totals["byProvider"]["grok"]["cachedTokens"] == 20
    assert list(totals["byModel"]) == ["qwen3.8:27b", "grok-4.7"]
    assert stats.text.startswith("## Session Usage Summary")
    assert json.loads(read["result"]["contents"][0]["text"]) == totals
    assert unknown["error"]["code"] == -32602
    assert "[GMCPT] ollama" in log
    assert not any(word in log for word in ("private", "confidential", "made-up"))


async def test_an_askllm_under_a_provider_consults_nobody(world, mock):
    async with world.serve(ASK_LLM_DEPTH="1") as server:
        assert (await server.ask("ollama", "hi")).error_kind == "refused"
    assert mock.requests == []


async def test_text_is_reported_while_the_model_still_speaks(world):
    async with world.serve(ASK_OLLAMA_TIMEOUT_MS="5000") as server:
        arguments = {"provider": "ollama", "prompt": "[[say:So far]][[stall]]"}
        await server.call("ask-llm", _meta={"progressToken": 0}, **arguments)
    messages = [note["params"]["message"] for note in server.notifications]
    assert (messages[0], messages[-1]) == ("Starting ask-llm", "ask-llm completed")
    assert messages[1].endswith("\nOutput: ...So far")


async def test_progress_is_paced_and_always_increases(autojump_clock):
    sent = []

    async def send(progress, total, message):
        sent.append((trio.current_time(), progress))

    reporter = Reporter("ask-llm", send)
    async with reporter.reporting():
        await trio.sleep(25)
        for _ in range(3000):
            reporter.hear(Progress(Seat("codex"), "text", "x"))
            await trio.sleep(0.01)
    times, values = zip(*sent, strict=True)
    assert times[:5] == (0, 10, 20, 25, 25.25)
    assert all(later - earlier > 0.2499 for earlier, later in itertools.pairwise(times[:-1]))
    assert all(earlier < later for earlier, later in itertools.pairwise(values))
    assert values[-1] > 100


async def test_the_login_shells_path_is_added_to_the_inherited_one(world):
    world.install("codex")
    world.write(world.home / ".bash_profile", f'echo Welcome; PATH="{world.bin}"')
    bare = world.env["PATH"].partition(":")[2]  # holds node, which codex needs
    async with world.serve(ASK_LLM_PATH="", PATH=bare, SHELL="/bin/bash") as server:
        assert (await server.ask("codex", "hi")).fields["response"] == "ok"


async def test_a_bug_in_a_tool_is_a_typed_error_and_the_server_goes_on(world):
    code = "from askllm.__main__ import serve; serve('tests.frontends.mcp.buggy:view')"
    async with world.serve([sys.executable, "-c", code]) as server:
        result = await server.call("ping", message="private words")
        assert (await server.ask("ollama", "hi")).fields["response"] == "ok"
    assert result["_meta"]["askllm/errorKind"] == "unavailable"
    assert "a bug of its own (KeyError" in result.text
    assert "private words" not in result.text
