"""What setup makes of the entries that a host already has, and where it looks for them."""

import json
import re

import pytest

from askllm.core.settings import Settings
from askllm.hosts.installation import MARKETPLACE_FOLDER, is_throw_away
from askllm.hosts.plan import carry_out
from askllm.hosts.planning import Variables
from askllm.hosts.table import Places
from askllm.service.forwarding import needed_variables
from tests.hosts.machine import (
    SERVER,
    file_of,
    planner,
    put_askllm_on_path,
    servers_of,
    set_up,
    take_out,
)
from tests.support import programs

NPX = {"command": "npx", "args": ["-y", "@ask-llm/mcp@latest"]}
OURS = {"command": SERVER, "args": []}


def give(world, host, **servers):
    named = {name.replace("_", "-"): entry for name, entry in servers.items()}
    return world.write(file_of(world, host), json.dumps({"mcpServers": named}))


@pytest.mark.parametrize(
    ("entry", "action", "removal"),
    [
        (OURS, "up-to-date", "remove"),
        ({"command": "askllm", "args": ["serve"]}, "up-to-date", "remove"),
        (NPX, "replace", "not-ours"),
        ({"command": "cmd", "args": ["/c", "npx", "-y", "ask-llm-mcp"]}, "replace", "not-ours"),
        (
            {"command": "node", "args": ["/x/node_modules/@ask-llm/mcp/cli.js"]},
            "replace",
            "not-ours",
        ),
        ({"command": "ask-llm-mcp"}, "replace", "not-ours"),
        ({"command": "uvx", "args": ["--from", "git+x", "ask-llm-mcp"]}, "replace", "not-ours"),
        ({"command": "uvx", "args": ["another-mcp"]}, "conflict", "not-ours"),
        ({"command": "/gone/bin/ask-llm-mcp"}, "replace", "not-ours"),
        ({"command": "npx", "args": ["@ask-llm/mcp-fork"]}, "conflict", "not-ours"),
        ({"command": SERVER, "args": ["doctor"]}, "conflict", "not-ours"),
        ({"command": "/a\0b"}, "conflict", "not-ours"),
        ({"command": "/a\ud800"}, "conflict", "not-ours"),
        (OURS | {"disabled": True}, "conflict", "not-ours"),
        ({"url": "http://localhost"}, "conflict", "not-ours"),
        (None, "conflict", "not-ours"),
    ],
)
async def test_an_existing_entry(world, entry, action, removal):
    give(world, "cursor", ask_llm=entry)
    for removing, expected in ((False, action), (True, removal)):
        plan = (await planner(world, "cursor", removing=removing))[0]()
        assert (plan.action, plan.changes) == (expected, expected in ("replace", "remove"))


async def test_an_entry_made_by_hand_can_be_completed_or_removed(world):
    put_askllm_on_path(world)
    give(world, "gemini", ask_llm={"command": "ask-llm-mcp"})
    assert (await take_out(world, "gemini")).status == "removed"
    assert servers_of(world, "gemini") == {}

    give(world, "gemini", ask_llm={"command": "ask-llm-mcp"})
    outcome = await set_up(world, "gemini")
    reason = "ask-llm relied on the host's PATH; pairing's hooks are set"
    assert (outcome.status, outcome.detail) == ("replaced", reason)
    entry = servers_of(world, "gemini")["ask-llm"]
    assert (entry["command"], entry["timeout"]) == (str(world.bin / "ask-llm-mcp"), 1_800_000)


async def test_replacing_keeps_the_users_settings_and_never_shows_them(world):
    give(world, "gemini", ask_llm=NPX | {"env": {"XAI_API_KEY": "hunter2"}, "trust": True})
    outcome = await set_up(world, "gemini")
    env = {"XAI_API_KEY": "hunter2", "ASK_LLM_WAIT_MS": "1740000"}
    expected = OURS | {"env": env, "trust": True, "timeout": 1_800_000}
    assert servers_of(world, "gemini") == {"ask-llm": expected}
    assert "hunter2" not in repr(outcome)


@pytest.mark.parametrize("limit", ["", "tool_timeout_sec = 90\n"])
async def test_codexs_time_limit_is_raised_unless_the_user_chose_one(world, limit):
    entry = f'[mcp_servers.ask-llm]\ncommand = "npx"\nargs = ["@ask-llm/mcp"]\n{limit}'
    world.write(file_of(world, "codex"), entry + "[mcp_servers.ask-llm.env]\nA = 'b'\n")
    assert (await set_up(world, "codex")).status == "replaced"
    found = servers_of(world, "codex")["ask-llm"]
    expected = (90, {}) if limit else (1800, {"ASK_LLM_WAIT_MS": "1740000"})
    assert (found["tool_timeout_sec"], found["env"]) == (expected[0], {"A": "b"} | expected[1])


async def test_split_servers_go_only_if_the_user_never_added_to_them(world):
    gemini = {"command": "npx", "args": ["-y", "@ask-llm/gemini-mcp"], "env": {"A": "b"}}
    give(world, "cursor", codex={"command": "npx", "args": ["ask-codex-mcp"]}, gemini=gemini)
    outcome = await set_up(world, "cursor")
    assert servers_of(world, "cursor") == {"gemini": gemini, "ask-llm": OURS}
    assert outcome.plan.notes[0].startswith("Kept for your settings: gemini.")


async def test_askllm_under_another_name_is_not_added_again(world):
    give(world, "cursor", second_opinion=NPX | {"env": {"A": "b"}})
    assert (await set_up(world, "cursor")).status == "replaced"
    assert servers_of(world, "cursor") == {"second-opinion": OURS | {"env": {"A": "b"}}}
    assert (await set_up(world, "cursor")).status == "up-to-date"


async def test_the_plugin_is_left_out_where_it_would_fail_or_lose_settings(world):
    assert "askllm is not on PATH" in (await set_up(world, "claude")).plan.notes[0]
    put_askllm_on_path(world)
    give(world, "claude", ask_llm=OURS | {"env": {"A": "b"}})
    outcome = await set_up(world, "claude")
    assert outcome.status == "up-to-date"
    assert "settings of yours" in outcome.plan.notes[0]


@pytest.mark.parametrize(
    ("script", "detail"),
    [("echo no room >&2; exit 3", "exited with status 3: no room"), ("exit 0", "do not show")],
)
async def test_a_command_that_fails_or_does_nothing_costs_no_entry(world, script, detail):
    put_askllm_on_path(world)
    world.script("claude", f"#!/bin/sh\n{script}\n")
    give(world, "claude", ask_llm=NPX)
    outcome = await set_up(world, "claude")
    assert (outcome.status, detail in outcome.detail) == ("failed", True), outcome
    assert servers_of(world, "claude") == {"ask-llm": NPX}


async def test_pis_earlier_package_is_replaced_but_never_removed(world):
    put_askllm_on_path(world)
    packages = ["npm:other", {"source": "npm:@ask-llm/plugin@0.11.0"}]
    world.write(world.home / ".pi/agent/settings.json", json.dumps({"packages": packages}))
    plan = (await planner(world, "pi"))[0]()
    assert [command[0] for command in plan.commands] == ["remove", "install"]
    assert plan.commands[0][1] == "npm:@ask-llm/plugin@0.11.0"
    assert (await take_out(world, "pi")).status == "not-ours"


async def test_a_disabled_plugin_is_not_enabled_behind_the_users_back(world):
    put_askllm_on_path(world)
    plugins = world.home / ".claude/plugins"
    market = {"ask-llm-plugins": {"installLocation": str(MARKETPLACE_FOLDER)}}
    world.write(plugins / "known_marketplaces.json", json.dumps(market))
    installed = {"plugins": {"ask-llm@ask-llm-plugins": [{"scope": "user"}]}}
    world.write(plugins / "installed_plugins.json", json.dumps(installed))
    outcome = await set_up(world, "claude")
    assert (outcome.status, outcome.detail) == ("conflict", "the plugin is disabled")


async def test_settings_that_cannot_be_understood_leave_a_step_by_hand(world):
    world.write(world.home / ".pi/agent/settings.json", '{"packages": "npm:other"}')
    for name in ("opencode.json", "opencode.jsonc"):
        world.write(world.home / ".config/opencode" / name, json.dumps({"mcp": {"ask-llm": OURS}}))
    for host, cause in (("pi", '"packages" is not a list'), ("opencode", "have an entry ask-llm")):
        for outcome in (await set_up(world, host), await take_out(world, host)):
            assert (outcome.status, outcome.detail.endswith(cause)) == ("manual", True), outcome
            assert "ask-llm" in outcome.plan.manual


async def test_a_plan_that_differs_from_its_preview_is_not_carried_out(world):
    plan, installation = await planner(world, "cursor")
    agreed = plan()
    give(world, "cursor", ask_llm=NPX)
    assert (await carry_out(agreed, plan, installation)).status == "conflict"
    assert servers_of(world, "cursor") == {"ask-llm": NPX}


async def test_roots_can_be_given_later(world):
    await set_up(world, "claude-desktop")
    for roots, status in (("/a", "replaced"), ("/a", "up-to-date"), ("", "up-to-date")):
        assert (await set_up(world, "claude-desktop", roots=roots)).status == status
        assert servers_of(world, "claude-desktop")["ask-llm"]["env"] == {"ASK_LLM_ROOTS": "/a"}


@pytest.mark.parametrize("env", [None, [], "A=b"])
async def test_roots_for_an_entry_whose_env_is_no_table(world, env):
    give(world, "claude-desktop", ask_llm=OURS | {"env": env})
    outcome = await set_up(world, "claude-desktop", roots="/a")
    expected = ("manual", env) if env else ("replaced", {"ASK_LLM_ROOTS": "/a"})
    assert (outcome.status, servers_of(world, "claude-desktop")["ask-llm"]["env"]) == expected


async def test_a_raised_time_limit_is_announced_though_env_was_null(world):
    give(world, "gemini", ask_llm=NPX | {"env": None})
    await set_up(world, "gemini")
    assert servers_of(world, "gemini")["ask-llm"]["env"] == {"ASK_LLM_WAIT_MS": "1740000"}


async def test_codex_passes_on_the_depth_beside_the_users_variables(world):
    entry = '[mcp_servers.mine]\ncommand = "npx"\nargs = ["@ask-llm/mcp"]\nenv_vars = ["A"]\n'
    world.write(file_of(world, "codex"), entry)
    await set_up(world, "codex")
    assert servers_of(world, "codex")["mine"]["env_vars"] == ["A", "ASK_LLM_DEPTH"]
    more = Variables(("A", "B"))
    assert (await set_up(world, "codex", variables=more)).status == "replaced"
    assert servers_of(world, "codex")["mine"]["env_vars"] == ["A", "ASK_LLM_DEPTH", "B"]
    assert (await set_up(world, "codex", variables=more)).status == "up-to-date"


MAC = Places("darwin", {"HOME": "/Users/u"})
WINDOWS = Places("win32", {"USERPROFILE": r"C:\U", "APPDATA": r"D:\Roam", "HOME": "/c/U"})
MOVED = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GROK_HOME", "GEMINI_CLI_HOME"), "/m")
LINUX = Places("linux", MOVED | {"XDG_CONFIG_HOME": "/x", "PI_CODING_AGENT_DIR": "~/p"}, "/h")


@pytest.mark.parametrize(
    ("places", "host", "expected"),
    [
        (
            MAC,
            "claude-desktop",
            "/Users/u/Library/Application Support/Claude/claude_desktop_config.json",
        ),
        (MAC, "opencode", "/Users/u/.config/opencode/opencode.json"),
        (WINDOWS, "claude-desktop", r"D:\Roam\Claude\claude_desktop_config.json"),
        (WINDOWS, "claude", r"C:\U\.claude.json"),
        (WINDOWS, "codex", r"C:\U\.codex\config.toml"),
        (WINDOWS, "cursor", r"C:\U\.cursor\mcp.json"),
        (WINDOWS, "pi", r"C:\U\.pi\agent\mcp.json"),
        (LINUX, "claude", "/m/.claude.json"),
        (LINUX, "codex", "/m/config.toml"),
        (LINUX, "grok", "/m/config.toml"),
        (LINUX, "gemini", "/m/.gemini/settings.json"),
        (LINUX, "claude-desktop", "/x/Claude/claude_desktop_config.json"),
        (LINUX, "pi", "/h/p/mcp.json"),
    ],
)
def test_where_a_host_keeps_its_servers(places, host, expected):
    assert str(places.server_files(host)[-1]) == expected


def test_where_applications_are_installed():
    found = [
        str(path) for places in (MAC, WINDOWS, LINUX) for path in places.applications("cursor")
    ]
    mac = ["/Applications/Cursor.app", "/Users/u/Applications/Cursor.app"]
    assert found == [*mac, r"C:\U\AppData\Local\Programs\cursor"]
    assert MAC.applications("codex") == WINDOWS.applications("codex") == ()


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("/h/.cache/uv/archive-v0/abc/bin", True),
        (r"C:\U\AppData\Local\uv\cache\archive-v0\abc\Scripts", True),
        ("/h/.cache/pipx/abc/bin", True),
        ("/h/.local/share/uv/tools/askllm/bin", False),
        ("/h/.local/share/pipx/venvs/askllm/bin", False),
        ("/h/.cache/pypoetry/virtualenvs/x/bin", False),
    ],
)
def test_a_cache_is_no_home_for_the_server(folder, expected):
    assert is_throw_away(f"{folder}/ask-llm-mcp") is expected


async def test_a_disabled_entry_under_another_name_does_not_count(world):
    give(world, "cursor", old=OURS | {"disabled": True})
    assert (await set_up(world, "cursor")).status == "registered"
    assert servers_of(world, "cursor") == {"old": OURS | {"disabled": True}, "ask-llm": OURS}


def test_codex_is_told_of_every_variable_that_a_server_obeys(world):
    gateway = 'model_provider = "work"\n[model_providers.work]\nname = "w"\nenv_key = "WORK"\n'
    world.write(file_of(world, "codex"), gateway)
    page = (programs.ROOT / "docs/reference/variables.md").read_text()
    documented = set(re.findall(r"^\| `((?:ASK|GMCPT)_\w+)`", page, re.MULTILINE))
    written_apart = {"ASK_LLM_DEPTH", "ASK_LLM_WAIT_MS"}
    of_hooks = {name for name in documented if "DEBOUNCE" in name}
    names = needed_variables(Settings({"HOME": str(world.home)})).names
    assert (documented | {"WORK"}).difference(names, written_apart, of_hooks) == set()
