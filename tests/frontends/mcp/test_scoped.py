"""`antigravity-mcp`, against a stand-in for agy."""

import pytest

from askllm.core import errors
from askllm.core.requests import Caller
from askllm.core.settings import Settings
from askllm.providers.antigravity.scoped import resolve_scope
from tests.support.servers import entry_point
from tests.support.stand_ins import install_agy

NATIVE = (
    "\n\n[The model browsed natively: "
    "what it read with its own tools was neither filtered nor listed]"
)


def scope(world, workspace, **env):
    return resolve_scope(Settings(world.env | env), workspace, Caller(folder=world.project))


async def test_it_shows_agy_one_folder_and_denies_it_writes(world):
    agy = install_agy(world)
    world.write("lib/a.py", "")
    async with world.serve(entry_point("antigravity-mcp"), AGY_TIMEOUT_MS="90000") as server:
        assert server.tools.keys() - {"get-result"} == {"ask_antigravity"}
        result = await server.call("ask_antigravity", prompt="/init [[say:Use a lock.]]")
        assert result.text == f"Use a lock.{NATIVE}"
        arguments = {"workspace": "lib/a.py", "thinking_depth": "low"}
        result = await server.call("ask_antigravity", prompt="[[write:x]]", **arguments)
        assert result.text == f"[Warning: agy denied 1 action(s): write_file]\n\nok{NATIVE}"
        escape = await server.call("ask_antigravity", prompt="hello", workspace="..")
        assert escape.error_kind == "invalid-input"
        denied = await server.call("ask_antigravity", prompt="[[denied]] [[say:]]")
        assert "auto-denied" in denied.text
        assert denied.error_kind == "refused"
    high, low, _ = agy.calls
    assert (high["add-dir"], high["model"]) == ([str(world.project)], "gemini-4-hydrogen-high")
    assert (low["add-dir"], low["model"]) == ([str(world.project / "lib")], "gemini-4-hydrogen-low")
    assert low["cwd"] == str(world.project / "lib")
    assert 0 < int(high["print-timeout"].removesuffix("s")) <= 80
    assert not {"effort", "dangerously-skip-permissions"} & high.keys()
    assert not high["prompt"].startswith("/")
    assert not (world.project / "lib/x").exists()


async def test_it_goes_by_the_release_at_agy_bin(world):
    env = {"AGY_BIN": "~/tools/agy", "AGY_MODEL_LOW": "gemini-4-carbon-low"}
    async with world.serve(entry_point("antigravity-mcp"), **env) as server:
        assert "AGY_BIN" in (await server.call("ask_antigravity", prompt="hello")).text
        (world.home / "tools").mkdir()
        (world.home / "tools/agy").symlink_to(world.bin / "agy")
        for version in ("1.5.7", "1.5.8"):
            agy = install_agy(world, version)
            refusal = await server.call("ask_antigravity", prompt="hello")
            assert (refusal.error_kind, "`agy update`" in refusal.text) == ("not-installed", True)
        install_agy(world, "1.5.9")
        for depth in ("high", "low"):
            await server.call("ask_antigravity", prompt="hello", thinking_depth=depth)
    assert [call["model"] for call in agy.calls] == [
        "gemini-4-hydrogen-high",
        "gemini-4-carbon-low",
    ]


def test_a_link_counts_as_where_it_leads(world):
    notes = world.write(world.home / "notes/a.md", "").parent
    (world.project / "notes").symlink_to(notes)
    with pytest.raises(errors.InvalidInputError, match="AGY_EXTRA_ROOTS"):
        scope(world, "notes")
    assert scope(world, "notes/a.md", AGY_EXTRA_ROOTS=f"{world.bin}:~/notes") == notes
    assert scope(world, None, AGY_PROJECT_ROOT=str(world.project / "notes")) == notes


@pytest.mark.parametrize("workspace", ["~/.ssh", "~/.aws/sso", "~/.config", "~", "keys"])
def test_private_folders_are_refused_even_as_extra_roots(world, workspace):
    for name in (".ssh", ".aws/sso", ".config/gcloud"):
        (world.home / name).mkdir(parents=True)
    (world.project / "keys").symlink_to(world.home / ".ssh")
    with pytest.raises(errors.RefusedError, match="would expose"):
        scope(world, workspace, AGY_EXTRA_ROOTS=str(world.home))


@pytest.mark.parametrize("workspace", ["absent", "a\0b", "x" * 5000, "../project-2"])
def test_what_is_no_folder_of_the_project_is_refused(world, workspace):
    (world.project.parent / "project-2").mkdir()
    with pytest.raises(errors.InvalidInputError, match="`workspace`"):
        scope(world, workspace)
