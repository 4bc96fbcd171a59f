"""What the real CLIs make of a service's refusals, and of which kind askllm finds each."""

import pytest

import askllm
from tests.providers.codex.support import WAYS, choose
from tests.support.logins import sign_in_with_made_up_plans

CLAUDE = [
    (401, "OAuth token has expired.", "auth"),
    (403, "OAuth token has been revoked.", "auth"),
    (400, "This organization has been disabled.", "auth"),
    (400, "Invalid model name: opus", "model"),  # which it rewords for the Pro plan
    (403, "Your plan does not have access to model opus.", "model"),
    (400, "You're out of extra usage.", "quota"),
]


async def kind_of_failure(world, **question):
    async with world.connect() as llm:
        with pytest.raises(askllm.AskError) as raised:
            await llm.ask("hello", **question)
    return raised.value.kind


@pytest.mark.parametrize(("status", "message", "kind"), CLAUDE)
async def test_claude_with_a_subscription(world, vendors, status, message, kind):
    sign_in_with_made_up_plans(world)
    vendors.refuse = lambda request: (status, {"type": "error", "error": {"message": message}})
    assert await kind_of_failure(world, provider="claude", model="opus") == kind


async def test_claude_with_a_key_of_a_disabled_organisation(world, vendors):
    world.env["ANTHROPIC_API_KEY"] = "made-up-key"
    error = {"type": "invalid_request_error", "message": "This organization has been disabled."}
    vendors.refuse = lambda request: (400, {"type": "error", "error": error})
    assert await kind_of_failure(world, provider="claude") == "auth"


async def test_claude_with_a_login_that_cannot_be_renewed(world, vendors):
    sign_in_with_made_up_plans(world, seconds=-60)
    vendors.refreshes = 1
    assert await kind_of_failure(world, provider="claude") == "auth"


async def test_codex_with_a_login_that_cannot_be_renewed(world, vendors):
    sign_in_with_made_up_plans(world, seconds=-60)
    vendors.refreshes = 1
    vendors.refuse = lambda request: (401, {"error": {"code": "token_expired"}})
    assert await kind_of_failure(world, provider="codex") == "auth"


@pytest.mark.parametrize("way", WAYS)
async def test_codex_falls_back_at_once_when_asked_to_pay(world, vendors, way, monkeypatch):
    choose(way, world, monkeypatch)
    sign_in_with_made_up_plans(world)
    refusals = iter([(402, {"detail": "No."})])
    vendors.refuse = lambda request: next(refusals, None)
    async with world.connect() as llm:
        answer = await llm.ask("hello", provider="codex")
    assert answer.usage.fell_back
    assert "402" in answer.warnings[0]


@pytest.mark.parametrize("harness", ["grok-cli", "xai-api"])
@pytest.mark.parametrize("status", [402, 403])
async def test_grok_with_its_balance_spent(world, mock, harness, status):
    world.install(f"grok@{harness}")
    mock.refuse = lambda request: (status, {"error": "Grok Build usage balance exhausted"})
    assert await kind_of_failure(world, provider="grok", harness=harness) == "quota"
