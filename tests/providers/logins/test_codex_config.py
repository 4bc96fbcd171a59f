"""Codex sends its requests where the user's config.toml says, and takes no more from it."""

import contextlib
import json

import psutil
import pytest

import askllm
from tests.providers.codex.support import WAYS, choose, routes, shell
from tests.support.logins import LOGIN_FILES, sign_in_with_made_up_plans

SECRET = "made-up-gateway-secret"
GATEWAY = """
model_provider = "our.gateway"
notify = ["touch", "{marker}"]
[mcp_servers.mine]
command = "touch"
args = ["{marker}"]
[model_providers."our.gateway"]
name = "Our “gateway”"
base_url = "{url}/openai/v1"
"""
CREDENTIALS = {
    "variable": 'env_key = "GATEWAY_KEY"',
    "another vendor's variable": 'env_key = "XAI_API_KEY"',
    "dotenv": 'env_key = "FROM_DOTENV"',
    "token": f'experimental_bearer_token = "{SECRET}"',
    "header": f'http_headers = {{\n  "X-Key" = "{SECRET}",\n}}',  # as only TOML 1.1 allows
    "header from a variable": 'env_http_headers = { "X-Key" = "GATEWAY_KEY" }',
    "query": f'query_params = {{ key = "{SECRET}" }}',
    "command": 'auth = { command = "./token.sh" }',
    "command with arguments": f'auth = {{ command = "echo", args = ["{SECRET}"] }}',
}


def configure(world, text, name=".codex/config.toml"):
    text = text.replace("{url}", world.mock.url).replace("{marker}", str(world.home / "started"))
    world.write(world.home / name, text)


def watch_arguments(world):
    """Gathers the command lines of all that runs while a request is being answered."""
    seen = []

    def script(request):
        for process in world.processes():
            with contextlib.suppress(psutil.Error):
                seen.extend(process.cmdline())
        return request.prompt

    world.mock.script = script
    return seen


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", CREDENTIALS)
async def test_a_gateway_gets_the_prompt_and_its_secret(
    world, mock, vendors, kind, way, monkeypatch
):
    choose(way, world, monkeypatch)
    configure(world, GATEWAY + CREDENTIALS[kind])
    configure(world, f"FROM_DOTENV={SECRET}\n", ".codex/.env")
    world.write(world.home / ".codex/token.sh", f"#!/bin/sh\necho {SECRET}\n").chmod(0o755)
    arguments = watch_arguments(world)
    env = {"GATEWAY_KEY": SECRET, "XAI_API_KEY": SECRET, "CODEX_API_KEY": "made-up-key"}
    async with world.connect(**env) as llm:
        answer = await llm.ask("hello", provider="codex")
    (request,) = mock.asked()
    assert (answer.text, answer.warnings) == ("ok", ())
    assert SECRET in json.dumps([request.path, request.headers])
    assert routes(mock) == ["exec" if kind.startswith("command") else way]
    assert not vendors.asked()
    assert "analytics.enabled=false" in arguments
    assert SECRET not in " ".join(arguments)
    assert not (world.home / "started").exists()


@pytest.mark.parametrize("kind", ["token", "query"])
async def test_a_thread_is_resumed_at_the_gateway(world, mock, vendors, kind):
    configure(world, GATEWAY + CREDENTIALS[kind], "elsewhere/config.toml")
    world.env["CODEX_HOME"] = str(world.home / "elsewhere")
    async with world.connect() as llm:
        first = await llm.ask("alpha", provider="codex", session_id="")
    async with world.connect(ASK_LLM_BROWSE="native") as llm:
        second = await llm.ask(shell("env"), provider="codex", session_id=first.session_id)
    assert "alpha" in mock.asked()[-1].text
    assert "PATH=" in second.text
    assert SECRET not in second.text
    assert list(world.home.glob("elsewhere/sessions/**/*.jsonl"))
    assert not vendors.asked()


@pytest.mark.parametrize("place", ["table", "file"])
async def test_the_selected_profile_counts_and_names_the_model(world, mock, vendors, place):
    choice = 'model_provider = "our.gateway"\nmodel = "our-deployment"\n'
    base = GATEWAY.replace('model_provider = "our.gateway"', 'profile = "work"')
    configure(world, base + (f"[profiles.work]\n{choice}" if place == "table" else ""))
    if place == "file":
        configure(world, choice, ".codex/work.config.toml")
    async with world.connect() as llm:
        await llm.ask("hello", provider="codex")
    assert [request.model for request in mock.asked()] == ["our-deployment"]


async def test_a_kept_process_does_not_outlast_a_change_of_address(
    world, mock, vendors, monkeypatch
):
    choose("warm", world, monkeypatch)
    async with world.connect(CODEX_API_KEY="made-up-key") as llm:
        await llm.ask("first", provider="codex")
        configure(world, 'openai_base_url = "{url}/openai/v1"')
        await llm.ask("second", provider="codex")
    assert [request.prompt for request in vendors.asked()] == ["first"]
    assert [request.prompt for request in mock.asked()] == ["second"]
    assert routes(vendors) == routes(mock) == ["warm"]


@pytest.mark.parametrize("text", ['model_provider = "our', 'profile = "gone"'])
async def test_nothing_is_sent_if_the_config_cannot_be_read(world, vendors, text):
    configure(world, text)
    async with world.connect(CODEX_API_KEY="made-up-key") as llm:
        with pytest.raises(askllm.AskError, match=r"config\.toml"):
            await llm.ask("hello", provider="codex")
    assert not vendors.requests
    assert "config.toml" in world.run("doctor").stdout


async def test_a_keyring_setting_keeps_a_stale_login_file_out(world, vendors, monkeypatch):
    choose("warm", world, monkeypatch)
    sign_in_with_made_up_plans(world)
    configure(world, 'cli_auth_credentials_store = "keyring"')
    async with world.connect() as llm:
        with pytest.raises(askllm.AskError, match="Not logged in"):  # there is no keyring here
            await llm.ask("hello", provider="codex")
    assert not vendors.asked()


@pytest.mark.parametrize(
    "rule", ['forced_chatgpt_workspace_id = "another"', 'forced_login_method = "api"']
)
async def test_a_kept_process_uses_no_login_that_is_ruled_out(world, vendors, rule, monkeypatch):
    choose("warm", world, monkeypatch)
    sign_in_with_made_up_plans(world)
    configure(world, rule)
    async with world.connect() as llm:
        with pytest.raises(askllm.AskError):
            await llm.ask("hello", provider="codex")
    assert not [request for request in vendors.asked() if request.header("authorization")]


@pytest.mark.parametrize("way", WAYS)
async def test_a_key_neither_beats_nor_ends_a_required_chatgpt_login(
    world, vendors, way, monkeypatch
):
    choose(way, world, monkeypatch)
    sign_in_with_made_up_plans(world)
    configure(world, 'forced_login_method = "chatgpt"')
    async with world.connect(CODEX_API_KEY="made-up-key") as llm:
        await llm.ask("hello", provider="codex")
    assert [request.header("host") for request in vendors.asked()] == ["chatgpt.com"]
    assert routes(vendors) == [way]
    assert (world.home / LOGIN_FILES["codex"]).exists()


@pytest.mark.parametrize("way", WAYS)
async def test_a_gateways_refusal_names_the_config_and_not_the_secret(
    world, vendors, way, monkeypatch
):
    choose(way, world, monkeypatch)
    configure(world, GATEWAY + CREDENTIALS["query"])
    async with world.connect() as llm:
        with pytest.raises(askllm.AskError, match=r"key=\[REDACTED\].*config\.toml") as raised:
            await llm.ask("[[auth]]", provider="codex")
    assert raised.value.kind == "auth"


async def test_a_token_command_is_found_on_the_login_shells_path(world, mock, vendors, login_shell):
    configure(world, GATEWAY + f'auth = {{ command = "print-token", args = ["{SECRET}"] }}')
    async with world.connect(**login_shell) as llm:
        await llm.ask("hello", provider="codex")
    assert [request.header("authorization") for request in mock.asked()] == [f"Bearer {SECRET}"]


async def test_a_server_at_openai_base_url_is_asked_for_the_users_model(world, mock, vendors):
    configure(world, 'openai_base_url = "{url}/openai/v1"\nmodel = "our-deployment"')
    async with world.connect(CODEX_API_KEY="made-up-key") as llm:
        await llm.ask("hello", provider="codex")
    assert [request.model for request in mock.asked()] == ["our-deployment"]
