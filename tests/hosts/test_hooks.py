"""Pairing's hooks in the files of Codex and Gemini CLI."""

import json

import pytest

from askllm.system import json_text
from tests.hosts.machine import SERVER, put_askllm_on_path, servers_of, set_up, take_out

FILES = {"codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}
STOPS = {"codex": "Stop", "gemini": "AfterAgent"}
MINE = {"hooks": [{"type": "command", "command": "notify-send done"}]}
COMMENTED = """\
{
  "hooks": {
    "AfterAgent": [
      // Tells me.
      {"hooks": [{"type": "command", "command": "notify-send done"}]} // at once
    ],
    "BeforeModel": []
  },
  "mcpServers": {}
}
"""


@pytest.fixture(autouse=True)
def on_path(world):
    put_askllm_on_path(world)


def hooks_of(world, host):
    path = world.home / FILES[host]
    return json_text.parse(path.read_text() if path.exists() else "", comments=True).get("hooks")


def write(world, host, hooks):
    return world.write(world.home / FILES[host], json.dumps({"hooks": hooks}, indent=2))


@pytest.mark.parametrize(("host", "timeout"), [("codex", 900), ("gemini", 900_000)])
async def test_they_come_and_go_with_the_entry(world, host, timeout):
    await set_up(world, host, bundles=False)
    assert hooks_of(world, host) is None
    assert (await set_up(world, host)).status == "replaced"
    command = f"{world.bin}/ask-llm-mcp hook {STOPS[host]} --host {host}"
    handler = {"type": "command", "command": command, "timeout": timeout}
    assert hooks_of(world, host)[STOPS[host]] == [{"hooks": [handler]}]
    assert len(hooks_of(world, host)) == 5
    assert (await set_up(world, host)).status == "up-to-date"
    assert (await take_out(world, host)).status == "removed"
    assert (hooks_of(world, host), servers_of(world, host)) == (None, {})


async def test_the_users_own_stay_with_their_comments(world):
    file = world.write(world.home / FILES["gemini"], COMMENTED)
    await set_up(world, "gemini")
    assert hooks_of(world, "gemini")["AfterAgent"][0] == MINE
    assert len(hooks_of(world, "gemini")["AfterAgent"]) == 2
    await take_out(world, "gemini")
    assert file.read_text() == COMMENTED


async def test_no_hook_of_the_users_moves_since_codex_trusts_it_by_position(world):
    write(world, "codex", {"Stop": [MINE]})
    outcome = await set_up(world, "codex")
    assert "/hooks" in outcome.plan.notes[0]
    assert [path.name.split(".ask")[0] for path in outcome.backups] == ["hooks.json"]
    hooks = hooks_of(world, "codex")
    write(world, "codex", hooks | {"Stop": [*hooks["Stop"], MINE]})
    await take_out(world, "codex")
    assert hooks_of(world, "codex") == {"Stop": [MINE, {"hooks": []}, MINE]}


async def test_another_installations_hook_is_taken_over_but_never_removed(world):
    theirs = {"type": "command", "command": "/opt/old/askllm hook Stop", "timeout": 1200}
    before = {"Stop": [{"hooks": [*MINE["hooks"], theirs]}]}
    write(world, "codex", before)
    assert (await take_out(world, "codex")).status == "absent"
    await set_up(world, "codex")
    ((mine, ours),) = (group["hooks"] for group in hooks_of(world, "codex")["Stop"])
    assert (mine, ours["timeout"]) == (MINE["hooks"][0], 1200)
    assert ours["command"].endswith("ask-llm-mcp hook Stop --host codex")
    await take_out(world, "codex")
    assert hooks_of(world, "codex") == {"Stop": [MINE]}


@pytest.mark.parametrize("text", ["{oops", '{"hooks": []}', '{"hooks": {"Stop": {}}}'])
async def test_a_damaged_file_is_left_and_costs_only_the_hooks(world, text):
    file = world.write(world.home / FILES["codex"], text)
    outcome = await set_up(world, "codex")
    assert outcome.status == "registered"
    assert f"{file}" in outcome.plan.notes[0]
    assert servers_of(world, "codex")["ask-llm"]["command"].endswith(SERVER.rpartition("/")[2])
    assert (await take_out(world, "codex")).status == "removed"
    assert file.read_text() == text
