"""Which route a seat takes when keys are set, and who is never billed in another's place."""

import json

import pytest

import askllm
from askllm.core.errors import AuthError
from askllm.core.requests import ModelsRequest, ReviewerRequest
from askllm.providers.codex.provider import Codex
from tests.features.review import scene
from tests.mock import say
from tests.support.in_process import run_here

ROUTES = {
    "ANTHROPIC_API_KEY": ("claude@anthropic-api", "anthropic", "claude-opus-5-6"),
    "OPENAI_API_KEY": ("codex@openai-api", "openai", "gpt-6-astra"),
    "GEMINI_API_KEY": ("gemini@gemini-api", "gemini", "gemini-3.1-pro-preview"),
    "OPENROUTER_API_KEY": ("openrouter", "openrouter", "openai/gpt-6-astra"),
}
VERTEX = '{"security": {"auth": {"selectedType": "vertex-ai"}}}'
SPENT = 'sys.exit("You have hit your usage limit.")'


@pytest.fixture(autouse=True)
def no_embedded_model(monkeypatch):
    monkeypatch.setattr("askllm.providers.local.provider.Local.is_offered", lambda self: False)


@pytest.mark.parametrize("key", ROUTES)
def test_one_key_is_enough_for_every_command(world, mock, key):
    seat, vendor, model = ROUTES[key]
    world.keep_only_keys(key)
    scene.change(world)
    answer = json.loads(run_here(world, "ask", "--json", say("Fine. 你好")).stdout)
    assert (answer["response"], answer["status"]) == ("Fine. 你好", "complete")
    assert (answer["usage"]["billing"], answer["usage"]["outputTokens"]) == ("metered", 7)
    (request,) = mock.asked()
    assert (request.vendor, request.model) == (vendor, model)
    assert world.env[key] in str(request.headers)

    scene.script(world, **{vendor: [scene.finding()]})
    review = json.loads(run_here(world, "review", "--json").stdout)
    assert (review["status"], len(review["findings"])) == ("complete", 1)
    assert seat in json.dumps(review["seats"])

    doctor = json.loads(run_here(world, "doctor", "--json").stdout)
    checks = {check["name"]: check for check in doctor["checks"]}
    assert checks["Usable providers"]["message"].lower() == seat.partition("@")[0]


def test_with_nothing_set_up_a_review_says_that_a_key_will_do(world):
    world.keep_only_keys()
    scene.change(world)
    review = json.loads(run_here(world, "review", "--json").stdout)
    assert review["status"] == "failed"
    assert all(key in review["warnings"][-1] for key in ROUTES)


async def test_mcp_and_pairing_take_the_key_too(world, mock):
    world.keep_only_keys("OPENAI_API_KEY", "OPENROUTER_API_KEY")
    async with world.serve() as server:
        assert (await server.ask("codex", "hi")).fields["harness"] == "openai-api"
        assert (await server.ask("openrouter", "hi")).fields["response"] == "ok"
    async with world.connect() as llm:
        reviewer = await llm.run(ReviewerRequest(seat="codex", probe=True))
    assert (str(reviewer.seat), reviewer.obstacle) == ("codex@openai-api:gpt-6-sol", None)


async def test_each_api_lists_its_models_with_its_own_key_alone(world, mock):
    world.keep_only_keys(*ROUTES)
    async with world.connect() as llm:
        found = {one.seat: one for one in await llm.run(ModelsRequest())}
    assert all(found[name].listed for name in ("claude", "codex", "gemini", "openrouter"))
    assert found["gemini"].ids == ("gemini-3.8-flash",)
    keys = [[key for key in ROUTES if world.env[key] in str(one.headers)] for one in mock.requests]
    assert sorted(filter(None, keys)) == [[key] for key in sorted(ROUTES)]


async def test_a_cli_that_only_the_login_shell_finds_stays_the_default(world, mock):
    world.keep_only_keys("OPENAI_API_KEY")
    world.stand_in("codex", SPENT)
    asked = world.home / "asked"
    shell = world.script(
        "shell", f'#!/bin/sh\necho >> {asked}\nPATH={world.bin}:$PATH sh -c "$4"\n'
    )
    del world.env["ASK_LLM_PATH"]
    world.env |= {"PATH": "/usr/bin:/bin", "SHELL": str(shell)}
    async with world.connect(RUNNER_ENVIRONMENT="github-hosted") as llm:
        assert (await llm.ask("hi")).harness == "openai-api"
    async with world.connect() as llm:
        assert "codex" in llm.service.provider_names()
        assert not asked.exists()
        for _ in range(2):  # and a subscription that is spent, or being upgraded, is not replaced
            with pytest.raises((askllm.QuotaError, askllm.NotInstalledError)):
                await llm.ask("hi", provider="codex")
            (world.bin / "codex").unlink(missing_ok=True)
    assert (len(mock.asked()), asked.read_text()) == (1, "\n")


async def test_a_default_panel_has_clis_then_keys_and_openrouter_only_alone(world, monkeypatch):
    async def panel(size):
        async with world.connect() as llm:
            seats, _ = await llm.service._directory.default_panel(size, world.project)
        return [str(seat) for seat in seats]

    world.keep_only_keys(*ROUTES)
    assert await panel(None) == ["gemini@gemini-api", "codex@openai-api", "claude@anthropic-api"]
    world.stand_in("claude", "")
    assert await panel(2) == ["claude", "codex@openai-api"]

    async def signed_out(self):
        raise AuthError("not signed in")

    world.stand_in("codex", "")
    monkeypatch.setattr(Codex, "probe", signed_out)
    assert await panel(2) == ["claude"]


@pytest.mark.parametrize(("spent", "stand_ins"), [("ollama", 0), ("openai", 1)])
async def test_a_key_stands_in_only_for_another_key(world, mock, monkeypatch, spent, stand_ins):
    monkeypatch.setattr("askllm.features.review.plan._DEFAULT_SEATS", 1)
    world.keep_only_keys("ANTHROPIC_API_KEY", *["OPENAI_API_KEY"] * (spent == "openai"))
    world.env |= {"OLLAMA_HOST": mock.url} if spent == "ollama" else {}
    scene.change(world)
    scene.script(world, **{spent: "[[quota]]"})
    async with world.connect() as llm:
        review = await llm.review()
    assert mock.asked()[0].vendor == spent
    assert (len(mock.asked("anthropic")), review.status == "complete") == (
        stand_ins,
        bool(stand_ins),
    )


async def test_a_follow_up_stays_on_its_harness(world, mock):
    world.keep_only_keys("ANTHROPIC_API_KEY")
    async with world.connect() as llm:
        first = await llm.ask("apple [[say:pear]]", provider="claude", session_id="")
        world.stand_in("claude", SPENT)
        for how in ({"session_id": first.session_id}, {"continue_from": first.job_id}):
            later = await llm.ask("[[say:plum]]", provider="claude", **how)
            assert (later.harness, "apple" in mock.asked()[-1].text) == ("anthropic-api", True)


async def test_a_conversation_that_began_on_the_cli_does_not_move_to_the_key(world, mock):
    world.keep_only_keys("OPENAI_API_KEY")
    said = {"type": "item.completed", "item": {"id": "1", "type": "agent_message", "text": "ok"}}
    ended = {"type": "turn.completed", "usage": {}}
    world.stand_in(
        "codex", f"sys.stdin.read(); print({json.dumps(said)!r}); print({json.dumps(ended)!r})"
    )
    async with world.connect() as llm:
        first = await llm.ask("hi", provider="codex")
    (world.bin / "codex").unlink()
    async with world.connect() as llm:
        with pytest.raises(askllm.NotInstalledError):
            await llm.ask("more", continue_from=first.job_id)
    assert mock.asked() == []


async def test_the_user_and_the_project_can_rule_a_route_out(world, mock):
    world.keep_only_keys(*ROUTES)
    config = world.write(world.home / "config.toml", '[providers.gemini]\nharness = "gemini-cli"\n')
    world.write(".askllm.toml", 'providers = ["claude@claude-cli", "codex", "gemini"]\n')
    async with world.connect(ASK_LLM_CONFIG=str(config)) as llm:
        assert (await llm.ask("hi", provider="codex")).harness == "openai-api"
        for name, kind in {
            "claude": "refused",
            "openrouter": "refused",
            "gemini": "not-installed",
        }.items():
            with pytest.raises(askllm.AskError) as raised:
                await llm.ask("hi", provider=name)
            assert raised.value.kind == kind
        with pytest.raises(askllm.InvalidInputError, match="cannot change files"):
            await llm.ask("hi", provider="codex", sandbox="workspace-write")
    assert len(mock.asked()) == 1


async def test_claude_is_not_offered_by_key_inside_claude_code(world):
    world.keep_only_keys("ANTHROPIC_API_KEY")
    async with world.connect(CLAUDECODE="1", CLAUDE_CODE_SESSION_ID="1") as llm:
        assert "claude" not in llm.service.provider_names()


@pytest.mark.parametrize(
    ("name", "env", "file", "text"),
    [
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1"}, "unused", ""),
        ("claude", {}, ".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "http://x"}}'),
        ("codex", {"OPENAI_API_BASE": "http://x"}, "unused", ""),
        ("codex", {}, ".codex/config.toml", 'model_provider = "company"'),
        ("gemini", {}, ".gemini/.env", "GOOGLE_GENAI_USE_VERTEXAI=true"),
        ("gemini", {}, ".gemini/settings.json", VERTEX),
        ("claude", {}, "./.claude/settings.json", '{"env": {"CLAUDE_CODE_USE_VERTEX": 1}}'),
        ("gemini", {}, "./.env", "GOOGLE_GEMINI_BASE_URL=http://x"),
    ],
)
async def test_a_gateway_that_only_the_cli_knows_is_not_bypassed(
    world, mock, name, env, file, text
):
    world.keep_only_keys(*ROUTES)
    world.write(file if file.startswith("./") else world.home / file, text)
    unset = dict.fromkeys(("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), "")
    async with world.connect(**env, **unset, HTTPS_PROXY=mock.url) as llm:
        with pytest.raises(askllm.RefusedError, match=r"would bypass.*_BASE_URL"):
            await llm.ask("hi", provider=name)


@pytest.mark.parametrize(
    ("table", "model"),
    [
        ('base_url = "URL/v1"\nmodel = "own"\napi = "responses"', "own"),
        ('model = "vendor/other"', "vendor/other"),
        ('base_ur = "URL/v1"\nmodel = "own"', None),
        ('base_url = "URL/v1\nmodel = "own"', None),
    ],
)
async def test_an_endpoint_named_openrouter_keeps_its_place(world, mock, table, model):
    world.keep_only_keys("OPENROUTER_API_KEY")
    text = f"[providers.openrouter]\n{table.replace('URL', mock.url)}\n"
    async with world.connect(ASK_LLM_CONFIG=str(world.write(world.home / "c.toml", text))) as llm:
        if model:
            assert (await llm.ask("hi", provider="openrouter")).model == model
        else:
            with pytest.raises(askllm.InvalidInputError, match=r"c\.toml"):
                await llm.ask("hi", provider="openrouter")
    assert len(mock.asked("openrouter")) == (model == "vendor/other")
