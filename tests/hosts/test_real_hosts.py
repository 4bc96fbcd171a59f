"""Each real host after `setup`, a second `setup`, and `remove`. Only its model is a mock."""

import json
import re
from functools import partial

import pytest

from tests.hosts.machine import (
    BY_ID,
    file_of,
    install_real,
    put_askllm_on_path,
    servers_of,
    set_up,
    snapshot,
    take_out,
)
from tests.mock import say
from tests.support.pi import PI

PROMPT = "Get a second opinion."
ARGUMENTS = json.dumps({"provider": "ollama", "prompt": "hello"})
OFFLINE = {f"OPENCODE_DISABLE_{what}": "1" for what in ("MODELS_FETCH", "DEFAULT_PLUGINS")}
CLAUDE = ["claude", "--print", PROMPT, "--allowedTools"]
# The host, setup's flags, how it lists what it has, one turn, and the tool call for that turn.
CASES = {
    "claude plugin": (
        [],
        "claude mcp list",
        [*CLAUDE, "mcp__plugin_ask-llm_ask-llm"],
        f"mcp__plugin_ask-llm_ask-llm__ask-llm {ARGUMENTS}",
    ),
    "claude entry": (
        ["--no-plugin"],
        "claude mcp list",
        [*CLAUDE, "mcp__ask-llm"],
        f"mcp__ask-llm__ask-llm {ARGUMENTS}",
    ),
    "codex": (
        [],
        "codex mcp list --json",
        [
            *("codex", "exec", "--skip-git-repo-check", PROMPT),
            *("-c", "mcp_servers.ask-llm.required=true"),
            *("-c", "mcp_servers.ask-llm.startup_timeout_sec=120"),
            *("-c", 'mcp_servers.ask-llm.default_tools_approval_mode="approve"'),
        ],
        f"mcp__ask_llm/ask_llm {ARGUMENTS}",
    ),
    "gemini": (
        [],
        "gemini mcp list",
        ["gemini", "--yolo", "--model", "gemini-3-flash", "--prompt", PROMPT],
        f"mcp_ask-llm_ask-llm {ARGUMENTS}",
    ),
    "grok": (
        [],
        "grok mcp list --json",
        ["grok", "--always-approve", "-p", PROMPT],
        f'use_tool {{"tool_name": "ask-llm__ask-llm", "tool_input": {ARGUMENTS}}}',
    ),
    "opencode": (
        [],
        "opencode mcp list",
        ["opencode", "run", "--model", "anthropic/claude-sonnet-4-6", "--title", "x", PROMPT],
        f"ask-llm_ask-llm {ARGUMENTS}",
    ),
    "pi package": ([], "pi list", [*PI, "--print", PROMPT], 'ask-ollama {"prompt": "hello"}'),
    "pi entry": (
        ["--no-plugin"],
        "pi mcp list",
        [*PI, "--print", PROMPT],
        f"mcp__ask_llm__ask_llm {ARGUMENTS}",
    ),
}


def prepare(world, host):
    """The host, pointed at the mock, with a server of the user's own."""
    install_real(world, host)
    put_askllm_on_path(world)
    world.env |= OFFLINE | {"MCP_TIMEOUT": "120000", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    world.env["GEMINI_CLI_NO_RELAUNCH"] = "true"  # which halves its start
    theirs = {"mcpServers": {"theirs": {"command": "true", "args": ["a b"]}}}
    if host == "gemini":
        world.gemini_settings(**theirs)
    elif host == "opencode":
        options = {"baseURL": f"{world.mock.url}/v1"}
        settings = {"provider": {"anthropic": {"options": options}}, "autoupdate": False}
        settings["mcp"] = {"theirs": {"type": "local", "command": ["true", "a b"]}}
        world.write(file_of(world, host), json.dumps(settings))
    elif BY_ID[host].syntax == "toml":
        world.write(file_of(world, host), '[mcp_servers.theirs]\ncommand = "true"\n')
    else:
        world.write(file_of(world, host), json.dumps(theirs))


def script(call, request):
    if request.vendor == "ollama":
        return say("Use a lock.")
    # Grok and Pi begin the turn while a slow server is still starting, so their model tries again.
    results = request.tool_results
    again = bool(results) and "not found" in results[-1] and len(results) < 30
    return f"[[tool:{call}]]" * (len(results) + 1) + "[[delay:2]]" if again else f"[[tool:{call}]]"


def listing(world, command):
    done = world.run_program(command.split())
    return done.stdout + done.stderr


def every_page_of_a_long_answer_reaches_the_model(world, mock, turn, call):
    # Many short lines, and then long ones with characters that JSON or UTF-8 makes longer.
    lines = [f"<{n}>" + ' "漢字" and more' * 8 * (n >= 2500) for n in range(2900)]
    fetch = re.sub(r"ask(.)llm(?=[ \"])", r"get\1result", call)

    def read_on(request):
        if request.vendor == "ollama":
            return say("\n".join(["Use a lock.", *lines]))
        early = [result for result in request.tool_results if "not found" in result][:30]
        calls = [call] * (len(early) + 1)
        for result in request.tool_results:
            if found := re.search(r"get-result with {.+?(job-\w+).+?page\W+(\d+)}", result):
                page = json.dumps({"jobId": found[1], "page": int(found[2])})
                calls.append(fetch.replace(ARGUMENTS, page))
        waits = early and len(early) == len(request.tool_results)
        return (
            "".join(f"[[tool:{each}]]" for each in calls) + f"[[say:ok]][[delay:{2 * bool(waits)}]]"
        )

    mock.script = read_on
    done = world.run_program(turn)
    results = max((request.tool_results for request in mock.asked()), key=len)
    assert len(results) >= 3, (done, [result[:300] + result[-300:] for result in results])
    assert not [result[-300:] for result in results if "truncated" in result]
    seen = set(re.findall(r"<(\d+)>", "".join(results)))
    assert seen == set(map(str, range(len(lines))))
    return done


@pytest.mark.parametrize("case", CASES)
def test_setup_then_a_tool_call_then_remove(world, mock, case):
    host, (flags, lister, turn, call) = case.split()[0], CASES[case]
    prepare(world, host)
    theirs = servers_of(world, host)
    ours = "hosts/plugin" if case == "pi package" else "ask-llm"

    done = world.run("setup", "--yes", "--host", host, *flags)
    assert (done.returncode, f"{BY_ID[host].name}: registered" in done.stdout) == (0, True), done
    assert ("ask-llm" in servers_of(world, host)) == (case not in ("claude plugin", "pi package"))
    assert ours in listing(world, lister)
    if host == "codex":  # which would withhold it, and so run another checkout
        turn = [*turn, "-c", f'mcp_servers.ask-llm.env.PYTHONPATH="{world.env["PYTHONPATH"]}"']

    if case in ("grok", "opencode", "pi entry"):  # the others: test_pages_on_real_hosts.py
        done = every_page_of_a_long_answer_reaches_the_model(world, mock, turn, call)
    else:
        mock.script = partial(script, call)
        done = world.run_program(turn)
    results = [text for request in mock.asked() for text in request.tool_results]
    assert any("Use a lock." in text for text in results), (results, done)

    assert world.end_leftovers() == []
    before = snapshot(world.home)
    done = world.run("setup", "--yes", "--host", host, *flags)
    assert (done.returncode, done.stdout.endswith("No changes.\n")) == (0, True), done
    assert snapshot(world.home) == before

    done = world.run("remove", "--yes", "--host", host)
    assert (done.returncode, f"{BY_ID[host].name}: removed" in done.stdout) == (0, True), done
    assert servers_of(world, host) == theirs
    assert ours not in (listed := listing(world, lister))
    assert "theirs" in listed or case == "pi package"


@pytest.mark.parametrize("host", ["claude", "pi"])
async def test_a_host_never_has_both_the_bundle_and_an_entry(world, host):
    prepare(world, host)
    assert (await set_up(world, host, bundles=False)).status == "registered"
    swapped = await set_up(world, host)
    assert swapped.status == "replaced", swapped
    assert list(servers_of(world, host)) == ["theirs"]
    assert (await set_up(world, host, bundles=False)).status == "up-to-date"
    assert list(servers_of(world, host)) == ["theirs"]


async def test_the_node_references_plugin_gives_way_and_other_settings_stay(world):
    prepare(world, "claude")
    old = world.home / "old"
    market = {"name": "ask-llm-plugins", "owner": {"name": "x"}}
    market["plugins"] = [{"name": "ask-llm", "source": "./p"}]
    world.write(old / ".claude-plugin/marketplace.json", json.dumps(market))
    world.write(old / "p/.claude-plugin/plugin.json", '{"name": "ask-llm", "version": "0.1.0"}')
    world.write(old / "p/.mcp.json", '{"mcpServers": {"codex": {"command": "true"}}}')
    real = world.write(world.home / "dotfiles/claude.json", '\ufeff{\r\n\t"model": "opus"\r\n}')
    (world.home / ".claude").mkdir()
    (link := world.home / ".claude/settings.json").symlink_to(real)
    world.run_program(["claude", "plugin", "marketplace", "add", old])
    world.run_program(["claude", "plugin", "install", "ask-llm@ask-llm-plugins"])

    assert (await take_out(world, "claude")).status == "not-ours"
    outcome = await set_up(world, "claude")
    assert outcome.status == "replaced", outcome
    assert re.findall(r"plugin:ask-llm:([\w-]+)", listing(world, "claude mcp list")) == ["ask-llm"]
    assert link.is_symlink()
    assert json.loads(real.read_text())["model"] == "opus"


async def test_grok_which_also_reads_claudes_plugins_gets_one_server(world):
    for host in ("claude", "grok"):
        install_real(world, host)
    put_askllm_on_path(world)
    for host in ("claude", "grok"):
        assert (await set_up(world, host)).status == "registered"
    assert listing(world, "grok inspect").count("ask-llm (stdio)") == 1


@pytest.mark.parametrize("host", ["codex", "gemini", "grok", "opencode", "pi entry"])
def test_after_setup_the_server_gets_the_variables_that_it_needs(world, mock, host):
    flags, lister, turn, _ = CASES[host]
    host = host.split()[0]
    prepare(world, host)
    config = (
        '[providers.team]\nbase_url = "https://a.example/v1"\nmodel = "m"\napi_key_env = "TEAM"'
    )
    world.env["ASK_LLM_CONFIG"] = str(world.write(world.home / "askllm.toml", config))
    if host == "codex":
        world.write(world.home / ".grok/config.toml", '[model.work]\nenv_key = ["WORK"]\n')
    needed = {
        "TEAM": "eyJmade.up.token",
        "WORK": "made-up-gateway",
        "XAI_API_KEY": "made-up-xai",
        "GOOGLE_CLOUD_PROJECT": "made-up-project",
        "AWS_SESSION_TOKEN": "made-up-session",
        "NODE_EXTRA_CA_CERTS": str(world.write(world.home / "none.pem", "")),
        "all_proxy": f"http://user:made-up@127.0.0.1:{mock.server_port}",
        "ASK_CODEX_MODEL": "made-up-model",
    }
    world.env |= needed | {"no_proxy": "127.0.0.1"}
    assert world.run("setup", "--yes", "--host", host, *flags).returncode == 0
    written = file_of(world, host).read_text()
    assert not [value for value in needed.values() if value in written]

    spy = world.script("spy", '#!/bin/sh\nenv > "$HOME/seen"\n')
    entry = servers_of(world, host)["ask-llm"]
    server = entry["command"][0] if host == "opencode" else entry["command"]
    world.write(file_of(world, host), written.replace(server, str(spy)))
    world.run_program(turn if host in ("codex", "grok") else lister.split())
    seen = (world.home / "seen").read_text().splitlines()
    assert [name for name, value in needed.items() if f"{name}={value}" not in seen] == []
