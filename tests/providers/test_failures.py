"""Failures are typed, in the provider's words, with a remedy. Fallback is never silent."""

import pytest

import askllm
from tests.providers.paths import both_paths, each_wire, serving
from tests.support.world import CLI_SEATS, KEYS, SEATS

UNKNOWN_SESSION = "d4aac61c-dec2-7350-aa64-4e4839829fdb"
FALLBACKS = {
    "codex": ("gpt-6-astra", "gpt-6.1-terra"),
    "claude": ("opus", "sonnet"),
    "gemini": ("gemini-3.1-pro-preview", "gemini-3.8-flash"),
}


def models_asked(mock):
    return list(dict.fromkeys(request.model for request in mock.asked()))


@pytest.mark.parametrize("seat", each_wire(FALLBACKS))
async def test_quota_falls_back_once_and_says_so(world, mock, seat):
    default, fallback = FALLBACKS[seat]
    async with serving(world, seat) as server:
        result = await server.ask(seat, f"[[quota:{default}]]")
        assert result.fields["usage"]["fellBack"] is True
        assert fallback in result.fields["model"]
        assert f"Fell back from {default} to {fallback}" in result.text
        assert f"Fell back from {default} to {fallback}" in result.fields["warnings"][0]

        mock.requests.clear()
        exhausted = await server.ask(seat, "[[quota]]")
        assert exhausted.error_kind == "quota"
        assert f"after falling back from {default}" in exhausted.text
        assert len(models_asked(mock)) == 2

        mock.requests.clear()
        pinned = await server.ask(seat, f"[[quota:{default}]]", noFallback=True)
        assert pinned.error_kind == "quota"
        assert len(models_asked(mock)) == 1


@pytest.mark.parametrize("seat", each_wire(["grok@grok-cli", "grok@xai-api", "ollama"]))
async def test_grok_and_ollama_never_substitute(world, mock, seat):
    async with serving(world, seat) as server:
        assert (await server.ask(seat, "[[quota]]")).error_kind == "quota"
        assert (await server.ask(seat, "[[missing]]")).error_kind == "model"
    assert len(models_asked(mock)) == 1


@pytest.mark.parametrize("seat", each_wire(["claude", "gemini"]))
async def test_endless_retries_of_a_429_are_cut_short(world, mock, seat):
    async with serving(world, seat) as server:
        result = await server.ask(seat, "[[rate]]", noFallback=True)
    assert result.error_kind == "quota"
    assert "429" in result.text
    assert len(mock.asked()) <= 5  # of the ten or more that it would make


BAD_KEYS = {
    "codex": ("Incorrect API key", "codex login"),
    "claude": ("401", "claude auth login"),
    "gemini": ("API key not valid", "GEMINI_API_KEY"),
    "grok@grok-cli": ("Unauthorized (401)", "grok login"),
    "grok@xai-api": ("Incorrect API key", "XAI_API_KEY"),
    "ollama": ("unauthorized", "ollama signin"),
}
UNKNOWN_SESSIONS = {
    "codex": "no rollout found",
    "claude": "No conversation found",
    "gemini": "Invalid session identifier",
    "ollama": "history is gone",
}


async def an_answer_cut_by_the_token_cap_is_partial(server, mock, seat):
    script = mock.script
    mock.script = lambda request: "[[say:The first half]][[cap]]"  # however often it is asked
    result = await server.ask(seat, "hello")
    mock.script = script
    assert result.fields["status"] == "partial"
    assert result.fields["response"].startswith("The first half")
    assert "token limit" in result.text


async def an_unknown_session_reaches_no_model(server, mock, seat):
    unknown = await server.ask(seat, "hello", sessionId=UNKNOWN_SESSION)
    flag = await server.ask(seat, "hello", sessionId="--last")
    assert unknown.error_kind == flag.error_kind == "session"
    assert UNKNOWN_SESSIONS[seat] in unknown.text
    assert mock.asked() == []


async def a_bad_key_has_a_remedy(server, mock, seat):
    words, remedy = BAD_KEYS[seat]
    result = await server.ask(seat, "[[auth]]")
    assert result.error_kind == "auth"
    assert words in result.text
    assert remedy in result.text
    assert len(mock.asked()) <= 3


@pytest.mark.parametrize("seat", both_paths(SEATS))
async def test_an_unknown_session_the_token_cap_and_a_bad_key(world, mock, seat):
    """In one test, so that a warm process serves all three."""
    async with serving(world, seat) as server:
        if seat in UNKNOWN_SESSIONS:
            await an_unknown_session_reaches_no_model(server, mock, seat)
        await an_answer_cut_by_the_token_cap_is_partial(server, mock, seat)
        mock.requests.clear()
        await a_bad_key_has_a_remedy(server, mock, seat)


@pytest.mark.parametrize(
    ("seat", "words"),
    [
        ("codex", "401"),
        ("claude", "Not logged in"),
        ("gemini", "API key is missing"),
        ("grok@grok-cli", "Authentication required"),
        ("grok@xai-api", "XAI_API_KEY is not set"),
    ],
)
async def test_a_missing_login(world, mock, seat, words):
    world.install(seat)
    world.env = {name: value for name, value in world.env.items() if name not in KEYS}
    # Codex checks nothing itself, and sends its request without a key.
    mock.script = lambda request: (
        "" if "authorization" in str(request.headers).lower() else "[[auth]]"
    )
    async with world.serve() as server:
        result = await server.ask(seat, "hello")
    assert result.error_kind == "auth"
    assert words in result.text


@pytest.mark.parametrize("seat", both_paths(SEATS, but=["gemini", "grok@grok-cli+warm"]))
async def test_a_named_model_that_is_missing_is_never_replaced(world, mock, seat):
    """Grok refuses it before any request, so no call can warm it: see `test_warm.py`."""
    async with serving(world, seat) as server:
        result = await server.ask(seat, "[[missing:nope]]", model="nope-1")
    assert result.error_kind == "model"
    assert "nope-1" in result.text
    assert set(models_asked(mock)) <= {"nope-1"}


async def test_a_retired_default_gives_way_to_the_clis_own(world):
    world.install("codex")
    async with world.connect() as llm:
        answer = await llm.ask("[[missing:gpt-6-astra]]", provider="codex")
    assert (answer.model, answer.usage.fell_back) == ("codex default", True)
    assert "from gpt-6-astra to codex's own default" in answer.warnings[0]


@pytest.mark.parametrize("seat", CLI_SEATS)
async def test_a_missing_cli_says_how_to_install_it_and_who_is_ready(world, seat):
    async with world.connect() as llm:
        with pytest.raises(
            askllm.NotInstalledError, match=r"npm install .* Ready now: grok, ollama"
        ):
            await llm.ask("hello", provider=seat)


@pytest.mark.parametrize("seat", both_paths(["claude"]))
async def test_claude_goes_on_after_the_token_cap_and_no_part_is_lost(world, seat):
    async with serving(world, seat) as server:
        fields = (await server.ask(seat, "[[say:The first half]][[cap]]")).fields
    assert (fields["status"], fields["response"]) == ("complete", "The first half\n\nok")


@pytest.mark.parametrize("seat", ["grok@xai-api", "ollama"])
async def test_a_broken_stream_is_partial_and_an_empty_one_an_error(world, seat):
    async with world.connect() as llm:
        answer = await llm.ask("[[say:The first half]][[hangup]]", provider=seat)
        assert (answer.status, answer.text) == ("partial", "The first half")
        with pytest.raises(askllm.BadOutputError, match="empty"):
            await llm.ask("[[say:]]", provider=seat)


async def test_commentary_before_a_failed_turn_is_no_answer_and_keys_are_redacted(world):
    world.stand_in(
        "codex",
        """
        print(json.dumps({"type": "thread.started", "thread_id": "429"}))
        item = {"type": "agent_message", "text": "Let me look."}
        print(json.dumps({"type": "item.completed", "item": item}))
        error = {"message": "stream broke for " + os.environ["CODEX_API_KEY"]}
        print(json.dumps({"type": "turn.failed", "error": error}))
        """,
    )
    async with world.connect() as llm:
        with pytest.raises(
            askllm.UnavailableError, match=r"^Codex failed: stream broke for \[REDA"
        ):
            await llm.ask("hello", provider="codex")
