"""A desktop app starts askllm with a bare PATH, and its login shell may be of no help."""

import os

import pytest

from askllm.core.settings import Settings
from askllm.system.search_path import SearchPath


async def folders_in_home(home, *made):
    for folder in made:
        (home / folder).mkdir(parents=True)
    settings = Settings({"HOME": str(home), "PATH": "/bin:.:bin", "SHELL": str(home / "no-shell")})
    first, *rest = (await SearchPath(settings).value()).split(os.pathsep)
    assert first == "/bin"
    assert all(map(os.path.isabs, rest))
    return [os.path.relpath(folder, home) for folder in rest if folder.startswith(str(home))]


async def test_without_a_shell_the_usual_folders_that_exist_are_added(tmp_path):
    assert await folders_in_home(tmp_path, ".local/bin") == [".local/bin"]


@pytest.mark.parametrize(
    ("versions", "chosen"), [(["v9.11.2", "v22.9.0", "v22.10.0"], ["v22.10.0"]), (["v18.20.4"], [])]
)
async def test_the_newest_node_of_nvm_is_added_if_the_clis_run_on_it(tmp_path, versions, chosen):
    place = ".nvm/versions/node/{}/bin".format
    assert await folders_in_home(tmp_path, *map(place, versions)) == list(map(place, chosen))


@pytest.mark.parametrize(
    ("script", "asked"),
    [
        ("#!/bin/sh\n", 0),
        ("#!/usr/bin/env here\n", 0),
        ("#!/usr/bin/env -S node --no-warnings\n", 1),
        ('#!/bin/sh\nexec node "$basedir/cli.js"\n', 1),
        (None, 1),
    ],
)
async def test_the_login_shell_is_asked_only_for_what_is_missing(world, script, asked):
    log, elsewhere = world.write(world.home / "log", ""), world.home / "elsewhere"
    shell = f'#!/bin/sh\necho asked >> {log}\nPATH={elsewhere} exec /bin/sh -c "$4"\n'
    environ = {"HOME": str(world.home), "PATH": str(world.bin)}
    path = SearchPath(Settings(environ | {"SHELL": str(world.script("shell", shell))}))
    world.script("here", "#!/bin/sh\n")
    (theirs := world.write(elsewhere / "cli", "#!/bin/sh\n")).chmod(0o755)
    expected = world.script("cli", script) if script else theirs
    assert [await path.find("cli"), await path.find("cli")] == [str(expected)] * 2
    assert (str(elsewhere) in await path.value()) == bool(asked)
    assert log.read_text() == "asked\n" * asked


def test_a_call_to_a_program_on_path_starts_no_login_shell(world):
    world.install("codex")
    started = world.home / "started"
    shell = world.script("shell", f"#!/bin/sh\ntouch {started}\n")
    done = world.run("ask", "-p", "codex", "hi", ASK_LLM_PATH="", SHELL=str(shell))
    assert (done.returncode, started.exists()) == (0, False), done
