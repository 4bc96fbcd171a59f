"""Trying what check.py has installed. Its name keeps it out of the ordinary run."""

import json
import os
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import askllm
from tests.github import shop
from tests.github.runner import run_action
from tests.mock import say
from tests.packaging.check import PROJECT, UV, WAYS

FOLDER = Path(os.environ["TESTS_INSTALLED"])
QUESTION = json.dumps({"provider": "codex", "prompt": "Is this lock needed?"})


@pytest.fixture
def stranger(world):
    """A machine that knows nothing of the checkout."""
    del world.env["PYTHONPATH"]
    trust = {"projects": {str(world.project): {"hasTrustDialogAccepted": True}}}
    world.write(world.home / ".claude.json", json.dumps(trust))  # or `mcp list` starts no server
    world.env["MCP_TIMEOUT"] = "200000"
    return world


@pytest.fixture(params=["-".join(way) for way in WAYS])
def user(request, stranger):
    for name in PROJECT["scripts"]:
        (stranger.bin / name).symlink_to(FOLDER / request.param / "bin" / name)
    stranger.place = FOLDER / request.param
    return stranger


def succeed(world, *argv, **options):
    done = world.run_program(argv, **options)
    assert done.returncode == 0, done
    return done.stdout


async def test_every_executable_starts(user):
    for name in PROJECT["scripts"]:
        program = str(user.bin / name)
        if name.endswith("-mcp"):
            async with user.serve([program]) as server:
                assert server.greeting["serverInfo"]["version"] == askllm.__version__, name
                assert server.tools, name
        elif name.endswith("-run"):
            assert f"usage: {name}" in user.run_program([program]).stderr.lower()
        else:
            assert "Usage: askllm" in succeed(user, program, "--help")


def test_codex_answers_about_a_file(user, mock):
    user.install("codex")
    user.write("lock.py", "guard = object()\n")
    mock.script = lambda request: say("Yes, it is.")
    answer = succeed(user, "askllm", "ask", "--provider", "codex", "Is @lock.py needed?")
    assert answer == "Yes, it is.\n"
    assert "guard = object()" in mock.asked("openai")[-1].prompt


def test_setup_installs_the_plugin_in_claude_code(user):
    user.install("claude")
    succeed(user, "askllm", "setup", "--host", "claude", "--yes")
    plugins = json.loads(succeed(user, "claude", "plugin", "list", "--json"))
    assert "ask-llm@ask-llm-plugins" in [plugin["id"] for plugin in plugins if plugin["enabled"]]
    assert str(user.place) in succeed(user, "claude", "plugin", "marketplace", "list", "--json")
    assert "Connected" in succeed(user, "claude", "mcp", "list")


def test_a_host_runs_it_by_uvx_with_nothing_installed(stranger, mock):
    stranger.install("claude", "codex")
    (stranger.bin / "uvx").symlink_to(Path(UV).with_name("uvx"))
    stranger.env |= {"UV_CACHE_DIR": str(FOLDER / "uv-cache"), "UV_OFFLINE": "1"}
    stranger.env |= {"UV_PYTHON": sys.executable}
    uvx = ["uvx", "--from", f"git+{(FOLDER / 'repository').as_uri()}", "ask-llm-mcp"]
    succeed(stranger, "claude", "mcp", "add", "--scope", "user", "ask-llm", "--", *uvx)
    assert "Connected" in succeed(stranger, "claude", "mcp", "list")

    # Without `alwaysLoad`, --print does not wait for a server.
    servers = {"ask-llm": {"command": uvx[0], "args": uvx[1:], "alwaysLoad": True}}
    flags = ["--strict-mcp-config", "--mcp-config", json.dumps({"mcpServers": servers})]
    call = f"[[tool:mcp__ask-llm__ask-llm {QUESTION}]]"
    mock.script = lambda request: say("Yes, it is.") if request.vendor == "openai" else call
    succeed(stranger, "claude", "--print", *flags, "--allowedTools", "mcp__ask-llm", stdin="Ask.")
    assert "Yes, it is." in mock.asked("anthropic")[-1].tool_results[0]


def test_the_action_reviews_with_what_it_installed(stranger, github, mock):
    pull = shop.opened(github)
    mock.script = shop.reviewer(pull)
    env = stranger.env | github.checkout(pull, stranger.project)
    env["RUNNER_TEMP"] = env["TMPDIR"]
    installed = {"bin": str(next(FOLDER.glob("action/askllm-*/bin")))}
    job = run_action(
        FOLDER / "repository", env, {"providers": "grok"}, python={}, install=installed
    )
    assert (job.status, len(pull.review_comments)) == (0, 3), job.log


def source_files(folder):
    repository = FOLDER / "repository"
    paths = filter(Path.is_file, (repository / folder).rglob("*"))
    return {path.relative_to(repository).as_posix() for path in paths}


def test_the_wheel_holds_the_whole_package_and_nothing_else():
    with zipfile.ZipFile(next(FOLDER.glob("dist/*.whl"))) as wheel:
        about = f"askllm-{askllm.__version__}.dist-info/"
        metadata = wheel.read(f"{about}METADATA").decode()
        names = set(wheel.namelist())
    assert {name for name in names if not name.startswith(about)} == source_files("askllm")
    assert {"askllm/py.typed", f"{about}licenses/LICENSE"} <= names
    assert {"Requires-Python: >=3.11", "License-Expression: MIT"} <= set(metadata.splitlines())


def test_the_sdist_can_run_the_tests_and_holds_no_tooling():
    with tarfile.open(next(FOLDER.glob("dist/*.tar.gz"))) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert source_files("tests") | source_files("docs") | {"Makefile", "constraints.txt"} <= names
    assert not [name for name in names if name.startswith((".ci", ".github", ".venv", ".tools"))]
