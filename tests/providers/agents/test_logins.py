"""Whose login and keys Copilot CLI and opencode get, and when they are asked unbidden."""

import json

import pytest

from askllm.core import errors
from askllm.core.question import Question
from askllm.core.settings import Settings
from askllm.providers.opencode.provider import Opencode
from askllm.providers.registry import create_providers
from askllm.service.forwarding import needed_variables
from tests.providers.agents.test_both import PIXEL
from tests.support.world import KEYS

GITHUBS = {"GH_TOKEN": "made-up-token-of-the-cli", "GITHUB_TOKEN": "made-up-token-of-a-workflow"}
AUTH = ".local/share/opencode/auth.json"
NAMES_ITS_VARIABLES = (
    'sys.exit("has " + " ".join(n for n in os.environ if n.endswith(("KEY", "TOKEN"))))'
)


async def keys_given(world, seat, **env):
    world.stand_in(seat.partition(":")[0], NAMES_ITS_VARIABLES)
    async with world.connect(**env) as llm:
        with pytest.raises(errors.AskError, match="has") as raised:
            await llm.ask("hello", provider=seat)
    return set(raised.value.cause.rstrip(".").partition(": has")[2].split())


async def test_copilot_gets_its_own_token_even_if_it_is_githubs_too(world):
    env = GITHUBS | {"COPILOT_GITHUB_TOKEN": GITHUBS["GH_TOKEN"]}
    given = await keys_given(world, "copilot", **env)
    assert given == {"COPILOT_GITHUB_TOKEN"}


async def test_opencode_gets_only_the_key_of_the_models_vendor(world):
    env = GITHUBS | {"COPILOT_GITHUB_TOKEN": "made-up-for-copilot"}
    assert await keys_given(world, "opencode:google/any", **env) == {"GEMINI_API_KEY"}
    options = {"apiKey": "{env:XAI_API_KEY}", "headers": {"x": "{env:GH_TOKEN}"}}
    world.opencode_settings(provider={"gateway": {"options": options}}, model="gateway/any")
    assert await keys_given(world, "opencode", **env) == {"XAI_API_KEY"}
    world.write(world.home / AUTH, '{"google": {"type": "oauth"}}')  # which a key must not replace
    assert await keys_given(world, "opencode:google/any", **env) == set()


async def test_copilot_signs_in_as_the_user_did_and_follows_a_change(world, mock):
    world.install("copilot")
    kept = {name: text for name, text in world.env.items() if not name.startswith("COPILOT_")}
    world.env = kept | {"COPILOT_PKG_CACHE_HOME": world.env["COPILOT_PKG_CACHE_HOME"]}
    user = {"host": "https://github.com", "login": "made-up"}
    async with world.connect(COPILOT_DEBUG_GITHUB_API_URL=mock.url, **GITHUBS) as llm:
        for token in (None, "gho_" + "a" * 36, "gho_" + "b" * 36):
            if token:
                login = {"lastLoggedInUser": user, "loggedInUsers": [user]}
                login["copilotTokens"] = {"https://github.com:made-up": token}
                world.write(world.home / ".copilot/config.json", f"// Managed\n{json.dumps(login)}")
            mock.requests.clear()
            with pytest.raises(errors.AuthError, match="copilot login"):  # the mock is no GitHub
                await llm.ask("hello", provider="copilot")
            shown = {request.header("authorization") for request in mock.requests}
            assert shown == ({f"Bearer {token}"} if token else set())


async def test_opencode_uses_a_free_model_only_when_it_is_named(world, mock):
    world.install("opencode")
    options = {"baseURL": f"{mock.url}/v1"}
    free = {"provider": {"npm": "@ai-sdk/anthropic"}, "cost": {"input": 0, "output": 0}}
    hosted = {"opencode": {"options": options, "models": {"gratis": free}}}
    world.opencode_settings(model=None, provider=hosted)
    async with world.connect() as llm:
        with pytest.raises(errors.AuthError, match="no login"):
            await llm.ask("hello", provider="opencode")
        assert "opencode" not in await llm.router.directory.ready(world.project)
        assert mock.asked() == []

        key = {"apiKey": "{file:key.txt}"}
        world.write(world.home / ".config/opencode/key.txt", "made-up-in-a-file")
        world.opencode_settings(
            model=None, provider=hosted | {"anthropic": {"options": options | key}}
        )
        assert (await llm.ask("hello", provider="opencode")).model.startswith("anthropic/")
        assert mock.asked()[-1].header("x-api-key") == "made-up-in-a-file"
        with pytest.raises(errors.ModelError, match="no-such"):
            await llm.ask("hello", provider="opencode:anthropic/no-such")

        world.write("shot.png", PIXEL)
        world.write("notes.txt", "the kettle is on")
        answer = await llm.ask(
            "hi", provider="opencode:opencode/gratis", files=["shot.png", "notes.txt"]
        )
        assert mock.asked()[-1].model == "gratis"
        assert [item.path for item in answer.context.omitted] == ["shot.png"]
        with pytest.raises(errors.AuthError, match="no login for groq"):
            await llm.ask("hello", provider="opencode:groq/any")


async def test_a_broken_config_is_named_and_never_passed_over(world):
    world.stand_in("opencode", "sys.exit(1)")
    world.write(world.home / ".config/opencode/opencode.jsonc", '{"provider": ')
    async with world.connect() as llm:
        with pytest.raises(errors.InvalidInputError, match=r"opencode\.jsonc cannot be read"):
            await llm.ask("hello", provider="opencode:anthropic/any")


async def test_they_sit_on_a_default_panel_only_alone_and_the_hosts_own_last(world):
    for name in ("copilot", "opencode"):
        world.stand_in(name, "sys.exit(1)")
    world.write(world.home / AUTH, '{"openai": {"type": "oauth"}}')
    world.env = {name: text for name, text in world.env.items() if name not in KEYS}
    env = {"COPILOT_GITHUB_TOKEN": "made-up", "OLLAMA_HOST": "http://127.0.0.1:9"}
    world.write(".askllm.toml", 'providers = ["copilot", "opencode", "gemini"]\n')
    async with world.connect(**env) as llm:

        async def panel(size=None, last=()):
            seats, _ = await llm.router.directory.default_panel(size, world.project, last)
            return [seat.provider for seat in seats]

        assert await panel() == ["copilot", "opencode"]
        assert await panel(1, last=["copilot"]) == ["opencode"]
        world.stand_in("gemini", "sys.exit(1)")
        assert await panel() == ["gemini"]


def test_what_opencodes_files_say(tmp_path):
    def write(name, value):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"// mine\n{json.dumps(value)[:-1]},}}", encoding="utf-8-sig")

    gateway = {"options": {"apiKey": "{env:GATEWAY_KEY}"}}
    read = {"*": "allow", "*.pem": "deny"}
    write(
        ".config/opencode/opencode.jsonc",
        {"provider": {"own": gateway}, "permission": {"read": read}},
    )
    write("project/opencode.json", {"permission": {"read": {"hr/*": "deny"}}})
    write(AUTH, {"openai": {"type": "oauth"}, "anthropic": {"type": "api"}})
    settings = Settings({"HOME": str(tmp_path)})
    [opencode] = create_providers(settings, [Opencode])
    question = Question(provider="opencode", prompt="x", workspace=tmp_path / "project")

    assert {"**/*.pem", "/hr/*"} <= set(opencode.withheld(question))
    paid = [
        opencode.payment(question, f"{one}/x").billing for one in ("openai", "anthropic", "own")
    ]
    assert paid == ["subscription", "metered", None]
    write(AUTH, {"anthropic": {"type": "api"}})
    write(".config/opencode/opencode.jsonc", {"model": ""})
    assert opencode.payment(question, None).billing == "metered"
    write(".config/opencode/opencode.jsonc", {"provider": {"own": gateway}})
    forwarded = set(needed_variables(settings).names)
    assert forwarded >= {
        "GATEWAY_KEY",
        "COPILOT_GITHUB_TOKEN",
        "ASK_OPENCODE_MODEL",
        "XDG_DATA_HOME",
    }
