"""Which callers count as alike, and what their CLIs are given."""

import os

import pytest

from askllm.core.settings import Settings
from askllm.providers.registry import create_providers
from askllm.service.identity import anchored, identity_of


@pytest.fixture
def identity(world):
    del world.env["ASK_LLM_PATH"]
    world.env["PATH"] = f"{world.bin}:/usr/bin:/bin"
    return lambda **env: identity_of(Settings(world.env | env, folder=world.project))


def program(world, path, text=""):
    file = world.write(path, text)
    file.chmod(0o755)
    return file.parent


def test_what_signs_in_or_routes_is_kept_and_parts_callers(identity):
    listed = """
        HOME OPENAI_API_KEY OPENAI_BASE_URL https_proxy NO_PROXY NODE_EXTRA_CA_CERTS NODE_OPTIONS
        REQUESTS_CA_BUNDLE SSL_CERT_DIR AWS_ENDPOINT_URL_BEDROCK AZURE_CLIENT_ID
        VERTEX_REGION_CLAUDE_4 CLAUDE_CODE_USE_A_NEW_CLOUD DBUS_SESSION_BUS_ADDRESS XDG_DATA_HOME
        ASDF_NODEJS_VERSION OLLAMA_HOST ASK_LLM_BROWSE ASK_LLM_HISTORY ASK_LLM_DEPTH
    """
    names = listed.split()
    names += [name for one in create_providers(Settings({})) for name in one.variable_names()]
    for name in set(names) - {"ASK_CLAUDE_ALLOW_NESTED"}:
        other = identity(**{name: "/another"})
        assert (other != identity(), other.settings.environ.get(name)) == (True, "/another"), name


def test_what_only_the_caller_reads_is_dropped_and_parts_nobody(identity):
    listed = """
        ASK_LLM_ROOTS ASK_LLM_PANEL ASK_LLM_PROVIDER ASK_LLM_PAGE_CHARS ASK_LLM_WAIT_MS
        ASK_LLM_BROKER ASK_CODEX_BROKER_IDLE_MS ASK_CLAUDE_ALLOW_NESTED CLAUDECODE
        CLAUDE_CODE_SESSION_ID CLAUDE_PROJECT_DIR CODEX_THREAD_ID ASK_CODEX_PAIR_MODEL GH_TOKEN
        GIT_INDEX_FILE PWD VIRTUAL_ENV NODE_ENV DATABASE_URL TERM_SESSION_ID
    """
    names = listed.split()
    other = identity(**dict.fromkeys(names, "of-one-caller"))
    assert other == identity()
    assert "of-one-caller" not in other.settings.environ.values()


def test_a_variable_that_a_clis_config_names_counts(world, identity):
    names = "IN_CODEX", "IN_GEMINI"
    assert identity(**dict.fromkeys(names, "x")) == identity()
    gateway = 'model_provider = "a"\n[model_providers.a]\nbase_url = "u"\nenv_key = "IN_CODEX"\n'
    world.write(world.home / ".codex/config.toml", gateway)
    world.gemini_settings(proxy="${IN_GEMINI}")
    for name in names:
        assert identity(**{name: "x"}).settings.environ[name] == "x"


@pytest.mark.parametrize(
    ("real", "size", "is_vendors"),
    [
        ("company/claude", 100, False),
        ("node_modules/@company/claude/cli.js", 100, False),
        ("bin/mise", 2**26, False),
        ("node_modules/@anthropic-ai/claude-code/cli.js", 100, True),
        ("share/claude/versions/2.1.0", 2**26, True),
    ],
)
def test_only_the_vendors_own_program_goes_without_variables(
    world, identity, real, size, is_vendors
):
    program(world, world.home / real, "#!/bin/sh\n. /etc/gateway.sh\n")
    os.truncate(world.home / real, size)
    (world.bin / "claude").symlink_to(world.home / real)
    assert ("GATEWAY" in identity(GATEWAY="x").settings.environ) != is_vendors
    assert identity(TERM_SESSION_ID="1", KITTY_WINDOW_ID="1") == identity()
    assert "GATEWAY" in identity(GATEWAY="x", NODE_OPTIONS="--require /hook.js").settings.environ


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".claude/settings.json", '{"apiKeyHelper": "vault read key"}'),
        (".claude/remote-settings.json", '{"apiKeyHelper": "vault read key"}'),
        (".aws/config", "[default]\ncredential_process = vault read key"),
        (".codex/config.toml", 'model_provider = "a"\nmodel_providers.a.auth.command = "vault"'),
    ],
)
def test_a_command_that_signs_in_gets_every_variable(world, identity, file, text):
    world.env["CLAUDE_CODE_USE_BEDROCK"] = "1"
    assert identity(VAULT_ADDR="x") == identity()
    world.write(world.home / file, text)
    kept = identity(VAULT_ADDR="x", PATH="/opt/vault:/bin", GH_TOKEN="t" * 20).settings.environ
    assert (kept["VAULT_ADDR"], kept["PATH"], "GH_TOKEN" in kept) == ("x", "/opt/vault:/bin", False)


def test_a_virtualenv_counts_only_if_a_cli_or_node_comes_from_it(world, identity):
    own = program(world, world.home / "node_modules/@openai/codex/codex") / "codex"
    (world.bin / "codex").symlink_to(own)
    venv = program(world, ".venv/bin/python")
    path = f"{venv}:{world.env['PATH']}"
    assert identity(PATH=path) == identity()
    assert identity(PATH=path).settings.environ["PATH"] == world.env["PATH"]
    for name in ("codex", "node"):
        program(world, venv / name)
        assert identity(PATH=path).settings.environ["PATH"].startswith(str(venv))
        (venv / name).unlink()


async def test_a_copy_of_a_github_token_reaches_no_cli(identity):
    token = "ghp_" + "x" * 30
    shared = identity(GH_TOKEN=token, AWS_NOTE=token).settings
    assert token not in str(await create_providers(shared)[0].environment())


def test_a_relative_path_starts_at_the_callers_folder(tmp_path):
    given = {"CODEX_HOME": "own", "SSL_CERT_FILE": os.devnull, "ASK_LOCAL_MODEL": "org/model"}
    assert anchored(given, tmp_path) == given | {"CODEX_HOME": str(tmp_path / "own")}
