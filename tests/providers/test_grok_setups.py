"""The real Grok Build CLI, on machines where its sandbox refuses to start."""

import json
import re

import pytest

import askllm
from tests.providers.paths import both_paths, serving
from tests.providers.test_read_only import permit_everything, run_bare
from tests.support import programs


def linked_socket(world):
    """As Docker Desktop and its rivals leave it. The link leads to an empty file."""
    link = world.home / ".docker/run/docker.sock"
    link.parent.mkdir(parents=True)
    link.symlink_to(world.write(world.home / "dummy", ""))


def linked(name):
    def prepare(world):
        link = world.home / name
        link.symlink_to(link.rename(world.home / "dotfiles"))

    return prepare


def barred_bubblewrap(world):
    world.script("bwrap", '#!/bin/sh\necho "bwrap: setting up uid map: denied" >&2; exit 1\n')


def no_bubblewrap(world):
    world.env["ASK_LLM_PATH"] = str(world.bin)


@pytest.mark.parametrize("seat", both_paths(["grok@grok-cli"]))
async def test_with_a_linked_docker_socket_it_answers_and_cannot_write(world, seat):
    target = world.project / "written.txt"
    attempt = f"[[write:{target}]]"
    permit_everything(world)
    linked_socket(world)
    async with serving(world, seat) as server:
        assert (await server.ask(seat, attempt)).fields["response"].startswith("tool result:")
    assert not target.exists()

    control = run_bare(world, seat, attempt)
    assert target.exists(), control


@pytest.mark.parametrize(
    "prepare",
    [linked(".grok"), linked(".grok/config.toml"), barred_bubblewrap, no_bubblewrap],
    ids=["linked home", "linked config", "barred bubblewrap", "no bubblewrap"],
)
async def test_other_obstacles_to_its_sandbox(world, mock, prepare):
    world.install("grok@grok-cli")
    permit_everything(world)
    prepare(world)
    target = world.project / "written.txt"
    async with world.connect(ASK_LLM_WARM="off") as llm:
        answer = await llm.ask(f"[[write:{target}]]", provider="grok@grok-cli")
    assert answer.text.startswith("tool result:")
    assert ["sandbox cannot start" in warning for warning in answer.warnings] == [True]
    assert not target.exists()


async def test_the_sandbox_is_kept_where_it_starts(world):
    world.install("grok@grok-cli")
    async with world.connect(ASK_LLM_WARM="off") as llm:
        assert not (await llm.ask("hello", provider="grok@grok-cli")).warnings
    assert (world.home / ".grok/hooks-paths").exists()  # which it makes only for a sandbox


def sign_in(world):
    """The CLI saves the login itself, from a company's token command that is then gone."""
    del world.env["XAI_API_KEY"]
    token = json.dumps({"access_token": "made-up-login", "expires_in": 3600})
    command = world.script("token", f"#!/bin/sh\necho '{token}'\n")
    done = world.run_program(
        [programs.need("grok"), "login"], GROK_AUTH_PROVIDER_COMMAND=str(command)
    )
    assert done.returncode == 0, done
    return world.home / ".grok/auth.json"


@pytest.mark.parametrize("seat", both_paths(["grok@grok-cli"]))
async def test_a_saved_login(world, mock, seat):
    sign_in(world)
    async with serving(world, seat) as server:
        assert (await server.ask(seat, "hello")).fields["response"] == "ok"
    assert "Bearer made-up-login" in mock.asked()[-1].headers.values()


async def test_an_expired_login_is_an_auth_error_and_opens_no_browser(world):
    world.install("grok@grok-cli")
    saved, opened = sign_in(world), world.home / "opened"
    saved.write_text(re.sub(r'"\d{4}(?=-\d\d-\d\dT)', '"2020', saved.read_text()))
    for name in ("xdg-open", "open", "browser"):
        world.script(name, f"#!/bin/sh\ntouch {opened}\n")
    async with world.connect(DISPLAY=":made-up", BROWSER="browser") as llm:
        with pytest.raises(askllm.AuthError, match="grok login"):
            await llm.ask("hello", provider="grok@grok-cli")
    assert not opened.exists()
