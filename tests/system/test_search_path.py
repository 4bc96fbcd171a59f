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
