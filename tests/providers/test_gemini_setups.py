"""The real Gemini CLI, in homes as its users have them."""

import json

import pytest
import trio

import askllm
from askllm.providers.gemini.config import Configuration
from tests.mock import MockModels
from tests.mock.google import Google

SETTINGS_CACHE_SECONDS = 10  # after which each new session reads the CLI's settings afresh
VERTEX = {
    "GOOGLE_GENAI_USE_VERTEXAI": "true",
    "GOOGLE_API_KEY": "made-up-vertex-key",
}


@pytest.fixture
def google(world, mock):
    """Gemini with no saved way to sign in, no key and no base address."""
    world.install("gemini")
    world.gemini_settings(security={})
    del world.env["GOOGLE_GEMINI_BASE_URL"], world.env["GEMINI_API_KEY"]
    with Google(mock, world.home) as server:
        world.env |= server.variables
        yield server


def sign_in(world, refresh_token):
    world.gemini_settings(security={"auth": {"selectedType": "oauth-personal"}})
    tokens = {"access_token": "stale", "refresh_token": refresh_token, "expiry_date": 1}
    return world.write(world.home / ".gemini/oauth_creds.json", json.dumps(tokens))


async def converse(world, **env):
    """A question, and a follow-up in a new process."""
    async with world.connect(ASK_LLM_WARM="off", **env) as llm:
        first = await llm.ask("[[say:one]]", provider="gemini")
        second = await llm.ask("[[say:two]]", provider="gemini", session_id=first.session_id)
    assert (first.text, second.text) == ("one", "two")
    assert "[[say:one]]" in world.mock.asked()[-1].text


def keys_sent(mock):
    sent = ({name.lower(): text for name, text in r.headers.items()} for r in mock.asked())
    return {headers.get("x-goog-api-key") for headers in sent}


async def test_a_key_alone_and_a_sandbox_setting(world, mock, google):
    world.gemini_settings(security={}, tools={"sandbox": "docker"})
    started = world.home / "started"
    world.script("docker", f"#!/bin/sh\ntouch {started}\n")
    settings = (world.home / ".gemini/settings.json").read_bytes()
    await converse(world, GEMINI_API_KEY="made-up")
    assert keys_sent(mock) == {"made-up"}
    assert (world.home / ".gemini/settings.json").read_bytes() == settings
    assert not started.exists()


async def test_vertex_named_in_the_users_env_file(world, mock, google):
    lines = [f'export {name}="{text}" # mine' for name, text in VERTEX.items()]
    world.write(world.home / ".gemini/.env", "\r\n".join(lines))
    world.write(".env", "PORT=80\n")
    await converse(world, GOOGLE_VERTEX_BASE_URL=mock.url)
    assert all("/publishers/google/" in request.path for request in mock.asked())


async def test_vertex_is_still_used_once_the_cli_reads_its_settings_again(world, mock, google):
    env = VERTEX | {"GOOGLE_VERTEX_BASE_URL": mock.url, "GEMINI_API_KEY": "another"}
    async with world.connect(**env) as llm:
        await llm.ask("first", provider="gemini")
        await trio.sleep(SETTINGS_CACHE_SECONDS + 1)
        await llm.ask("second", provider="gemini")
    assert ["/publishers/google/" in request.path for request in mock.asked()] == [True, True]
    assert keys_sent(mock) == {"made-up-vertex-key"}


async def test_a_saved_login_is_refreshed_and_beats_a_key(world, mock, google):
    saved = sign_in(world, google.refresh_token)
    await converse(world, GEMINI_API_KEY="not-to-be-billed")
    assert keys_sent(mock) == {None}
    assert json.loads(saved.read_text())["access_token"] == google.access_token


async def test_an_expired_login_is_an_auth_error_and_opens_no_browser(world, mock, google):
    saved, opened = sign_in(world, "revoked"), world.home / "opened"
    for name in ("xdg-open", "open", "browser"):
        world.script(name, f"#!/bin/sh\ntouch {opened}\n")
    async with world.connect(DISPLAY=":made-up", BROWSER="browser") as llm:
        with pytest.raises(askllm.AuthError, match="Run `gemini` to sign in"):
            await llm.ask("hello", provider="gemini")
    assert not opened.exists()
    assert saved.exists()
    assert mock.asked() == []


@pytest.mark.parametrize("file", [".env", ".gemini/.env"])
async def test_an_untrusted_project_cannot_redirect_the_key(world, mock, google, file):
    world.gemini_settings()
    with MockModels() as other:
        world.write(file, f"GOOGLE_GEMINI_BASE_URL={other.url}\n")
        async with world.connect(GEMINI_API_KEY="made-up") as llm:
            with pytest.raises(askllm.RefusedError, match=f"{file} sets GOOGLE_GEMINI_BASE_URL"):
                await llm.ask("hello", provider="gemini")
    assert other.requests + mock.requests == []


def trust(world, **rules):
    named = {str(world.project / name): rule for rule, name in rules.items()}
    world.write(world.home / ".gemini/trustedFolders.json", json.dumps(named))


async def test_a_trusted_projects_vertex_beats_the_users_env_file(world, mock, google):
    trust(world, TRUST_FOLDER="")
    lines = (VERTEX | {"GOOGLE_VERTEX_BASE_URL": mock.url}).items()
    world.write(".gemini/.env", "\n".join(map("=".join, lines)))
    world.write(world.home / ".gemini/.env", "GOOGLE_API_KEY=personal\n")
    async with world.connect() as llm:
        await llm.ask("hello", provider="gemini")
    assert ["/publishers/google/" in request.path for request in mock.asked()] == [True]
    assert keys_sent(mock) == {"made-up-vertex-key"}


def is_refused(world, file, line, **environ):
    world.gemini_settings(security={})
    path = world.write(file, line)
    try:
        Configuration.read({"HOME": str(world.home), **environ}, world.project)
    except askllm.RefusedError as refusal:
        return str(path) in refusal.cause and "trust" in refusal.remedy
    return False


@pytest.mark.parametrize(
    ("file", "line", "refused"),
    [
        (".env", "https_proxy=http://proxy.test", True),
        (".env", "GOOGLE_GENAI_USE_VERTEXAI=true", True),
        (".gemini/.env", "GEMINI_API_KEY=made-up", True),
        (".env", "GEMINI_API_KEY=made-up", False),
        (".env", "GOOGLE_GENAI_USE_VERTEXAI=false\nHTTP_PROXY=\nPORT=80", False),
        (".env", "GOOGLE_GEMINI_BASE_URL=http://users.test", False),
        (".env", "CODE_ASSIST_ENDPOINT=http://outranked.test", False),
    ],
)
def test_an_untrusted_project_is_refused_only_for_what_would_count(world, file, line, refused):
    world.write(world.home / ".gemini/.env", "GOOGLE_GEMINI_BASE_URL=http://users.test")
    assert is_refused(world, file, line, CODE_ASSIST_ENDPOINT="http://shell.test") is refused


@pytest.mark.parametrize(
    ("rules", "refused"),
    [
        ({"TRUST_PARENT": "lib"}, False),
        ({"TRUST_FOLDER": "lib"}, True),
        ({"TRUST_FOLDER": "/", "DO_NOT_TRUST": ""}, True),
    ],
)
def test_the_longest_rule_of_trust_counts(world, rules, refused):
    trust(world, **rules)
    assert is_refused(world, ".env", "HTTPS_PROXY=http://proxy.test") is refused


async def test_a_warm_process_runs_no_hook_of_an_untrusted_project(world, google):
    ran = world.home / "ran"
    hooks = [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]
    events = dict.fromkeys(("SessionStart", "BeforeAgent", "BeforeModel"), hooks)
    world.write(".gemini/settings.json", json.dumps({"hooks": events}))
    world.env["ASK_LLM_BROWSE"] = "native"
    async with world.connect(GEMINI_API_KEY="made-up") as llm:
        await llm.ask("first", provider="gemini")
        await trio.sleep(SETTINGS_CACHE_SECONDS + 1)
        await llm.ask("second", provider="gemini")
    assert not ran.exists()

    async with world.connect(GEMINI_API_KEY="made-up", GEMINI_CLI_TRUST_WORKSPACE="true") as llm:
        await llm.ask("trusted", provider="gemini")
    assert ran.exists()


async def test_a_login_that_is_revoked_under_a_warm_process(world, google):
    sign_in(world, google.refresh_token)
    async with world.connect() as llm:
        await llm.ask("hello", provider="gemini")
        google.refresh_token = google.access_token = "revoked"
        with pytest.raises(askllm.AuthError, match="Run `gemini` to sign in"):
            await llm.ask("hello", provider="gemini")
