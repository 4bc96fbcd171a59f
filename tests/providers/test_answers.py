"""Each provider answers, through real MCP stdio and its real CLI."""

import pytest

from tests.mock import big_text, say
from tests.providers.paths import both_paths, each_wire, serving
from tests.support.world import KEYS, SEATS

MODELS = {
    "codex": "gpt-6-astra",
    "claude": "claude-opus-5-6",
    "gemini": "gemini-3.1-pro-preview",
    "grok": "grok-4.7",
    "ollama": "qwen3.8:27b",
}
OTHER_MODELS = {
    "codex": "gpt-6-sol",
    "claude": "claude-sonnet-4-6",
    "gemini": "gemini-3.8-flash",
    "ollama": "llama4:8b",
}


@pytest.mark.parametrize("seat", both_paths(SEATS))
async def test_answers_with_model_and_token_counts_and_two_megabytes_whole(world, mock, seat):
    provider = seat.partition("@")[0]
    async with serving(world, seat) as server:
        result = await server.ask(seat, say("Looks fine. 你好 🎉"))
        long = await server.ask(seat, "[[big:2000000]]")

    whole = long.fields["response"] == big_text(2_000_000)  # too long for pytest to diff
    assert whole
    assert long.fields["status"] == "complete"
    fields, usage = result.fields, result.fields["usage"]
    assert (fields["response"], fields["status"]) == ("Looks fine. 你好 🎉", "complete")
    assert fields["model"] == usage["model"] == mock.asked()[-1].model == MODELS[provider]
    # These two count cached tokens apart from the rest of the input.
    uncached = seat in ("claude", "grok@grok-cli")
    assert (usage["inputTokens"], usage["outputTokens"]) == (100 if uncached else 120, 7)
    assert usage.get("cachedTokens") == (None if seat == "ollama" else 20)
    assert usage["fellBack"] is False
    assert ("sessionId" in fields) == (seat in ("claude", "gemini"))
    assert result.text.startswith(f"{provider.capitalize()} response:\nLooks fine. 你好 🎉\n\n[")


@pytest.mark.parametrize("seat", each_wire(OTHER_MODELS))
async def test_a_session_keeps_its_history_and_model_across_servers(world, mock, seat):
    async with serving(world, seat, OTHER_MODELS[seat]) as server:
        first = await server.ask(seat, "apple [[say:pear]]", sessionId="", model=OTHER_MODELS[seat])
        session = first.fields["sessionId"]
        second = await server.ask(seat, "[[say:plum]]", sessionId=session)
        assert second.fields["response"] == "plum"
    async with serving(world, seat, OTHER_MODELS[seat]) as server:
        third = await server.ask(seat, "[[say:fig]]", sessionId=session)

    assert (third.fields["response"], third.fields["sessionId"]) == ("fig", session)
    assert f"ID: {session}]" in third.text
    last = mock.asked()[-1]
    assert last.model == OTHER_MODELS[seat]
    assert "apple" in last.text
    assert {"pear", "plum"} <= set(last.text.splitlines())


@pytest.mark.parametrize("seat", both_paths(["codex", "grok@grok-cli", "grok@xai-api"]))
async def test_effort_reaches_the_model(world, mock, seat):
    async with serving(world, seat) as server:
        await server.ask(seat, "hello", reasoningEffort="low")
    assert mock.asked()[-1].body["reasoning"]["effort"] == "low"


@pytest.mark.parametrize("seat", each_wire(["claude", "gemini", "grok@grok-cli"]))
async def test_the_model_can_read_the_project_natively(world, seat):
    path = world.write("notes.txt", "the kettle is on")
    call = {
        "claude": f'Read {{"file_path": "{path}"}}',
        "gemini": f'read_file {{"file_path": "{path}"}}',
        "grok@grok-cli": f'read_file {{"target_file": "{path}"}}',
    }[seat]
    async with serving(world, seat, ASK_LLM_BROWSE="native") as server:
        result = await server.ask(seat, f"[[tool:{call}]]")
    assert "the kettle is on" in result.text


async def test_an_ephemeral_codex_call_leaves_no_thread(world):
    world.install("codex")
    async with world.connect() as llm:
        await llm.ask("hello", provider="codex")
        assert not list(world.home.glob(".codex/sessions/**/*.jsonl"))
        await llm.ask("hello", provider="codex", session_id="")
        assert list(world.home.glob(".codex/sessions/**/*.jsonl"))


async def test_a_cli_gets_its_own_key_alone_and_the_depth_mark(world):
    world.stand_in(
        "codex",
        """
        item = {"type": "agent_message", "text": " ".join(os.environ)}
        print(json.dumps({"type": "item.completed", "item": item}))
        print(json.dumps({"type": "turn.completed"}))
        """,
    )
    async with world.connect() as llm:
        names = set((await llm.ask("hello", provider="codex")).text.split())
    assert names & set(KEYS) == {"CODEX_API_KEY"}
    assert "ASK_LLM_DEPTH" in names
