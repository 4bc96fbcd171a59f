"""Cursor Agent, against a stand-in for its CLI."""

import pytest

from askllm.core import errors
from askllm.core.models import provider_of
from tests.support.stand_ins import install_cursor

SEAT = "grok@cursor-agent:grok-4.7-high"


async def ask(world, prompt, seat=SEAT, **options):
    async with world.connect(CURSOR_API_KEY="made-up-cursor-key") as llm:
        return await llm.ask(prompt, provider=seat, **options)


@pytest.mark.parametrize("name", ["agent", "cursor-agent"])
async def test_it_answers_in_ask_mode_and_resumes(world, name):
    agent = install_cursor(world, name)
    heard = []
    prompt = "--force [[say:Use a lock.]]"
    answer = await ask(world, prompt, on_progress=heard.append)
    assert (answer.text, answer.provider, answer.harness) == ("Use a lock.", "grok", "cursor-agent")
    assert (answer.model, answer.reported_model) == ("grok-4.7-high", "Grok 4.7 High")
    assert (answer.usage.input_tokens, answer.usage.cached_tokens) == (1200, 20)
    assert [news.text for news in heard if news.text] == ["Use", " a lock."]
    await ask(world, "And then?", session_id=answer.session_id)
    first, second = agent.calls
    assert (first["prompt"], first["mode"]) == (prompt, "ask")
    assert not {"force", "trust"} & first.keys()
    assert second["resume"] == answer.session_id


@pytest.mark.parametrize(
    ("seat", "words"),
    [
        ("grok@cursor-agent:gpt-6-sol-high", "belongs to codex"),
        ("grok@cursor-agent:auto", "names no vendor's model"),
        ("grok@cursor-agent", "no default `model`"),
        ("cursor", r"is a harness: name a seat like \w+@cursor-agent:MODEL"),
    ],
)
async def test_a_model_of_another_family_is_refused_before_it_runs(world, seat, words):
    agent = install_cursor(world)
    with pytest.raises(errors.InvalidInputError, match=words):
        await ask(world, "hello", seat)
    assert agent.calls == []


async def test_an_answer_from_another_family_is_not_passed_off(world):
    install_cursor(world)
    with pytest.raises(errors.ModelError, match="Claude Opus"):
        await ask(world, "[[label:Claude Opus 5.5]]")


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("Error: model not found", "model"),
        ("Cannot use this model: x. Available models: auto", "model"),
        ("You've hit your usage limit", "quota"),
        ("Error: Authentication required. Please run 'agent login' first", "auth"),
        ("Error: Not authenticated", "auth"),
        ("ActionRequiredError: Named models unavailable Free plans can only use Auto.", "quota"),
        ("Workspace Trust Required", "refused"),
        ("Failed to reach the Cursor API. Check your authentication proxy", "unavailable"),
        ("open .git/index: Permission denied", "unavailable"),
    ],
)
async def test_a_failure_keeps_its_words_and_nothing_falls_back(world, words, kind):
    agent = install_cursor(world)
    with pytest.raises(errors.AskError) as raised:
        await ask(world, f"[[fail:{words} (made-up-cursor-key)]]")
    assert raised.value.kind == kind
    assert f"{words} ([REDACTED])" in str(raised.value)
    assert len(agent.calls) == 1


async def test_messages_around_a_tool_call_stay_apart(world):
    install_cursor(world)
    answer = await ask(world, "[[aside:Let me look.]] [[say:Use a lock.]]")
    assert answer.text == "Let me look.\n\nUse a lock."


async def test_a_broken_stream_is_partial_and_never_doubled(world):
    install_cursor(world)
    answer = await ask(world, "[[hangup]] [[say:Use a lock.]]")
    assert (answer.text, answer.status) == ("Use a lock.", "partial")


async def test_models_are_listed_by_id(world):
    install_cursor(world)
    async with world.connect() as llm:
        listed = await llm.router.directory.find("grok", "cursor-agent").list_models()
    assert listed == ["auto", "grok-4.7-high", "gpt-6-sol-high", "claude-opus-5-5"]


@pytest.mark.parametrize(
    ("model", "family"),
    [
        ("Sonnet4.5 (Thinking)", "claude"),
        ("o3-pro", "codex"),
        ("gpt5", "codex"),
        ("cursor-grok-4.7", "grok"),
        ("gemini-4-neon", "gemini"),
        ("us.anthropic.claude-opus-5", "claude"),
        ("gptq-llama", None),
        ("octopus-v2", None),
        ("composer-2.5", None),
    ],
)
def test_a_family_is_told_by_whole_words(model, family):
    assert provider_of(model) == family
