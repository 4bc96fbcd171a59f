"""`setup`, `remove` and the hosts section of `doctor`, as a user meets them."""

import json
import os
import pty
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from askllm.core.settings import Settings
from askllm.service.config.file import config_path
from tests.hosts.machine import (
    BY_ID,
    FILES,
    SERVER,
    file_of,
    put_askllm_on_path,
    servers_of,
    snapshot,
    stand_in,
)
from tests.support.world import ASKLLM, KEYS, executable


@contextmanager
def typing(world, text, *arguments):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, text.encode())
    streams = {"stdin": terminal, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [*ASKLLM, *arguments], env=world.env, cwd=world.project, text=True, **streams
    ) as process:
        yield process
    os.close(keyboard)
    os.close(terminal)


def test_every_host_is_set_up_and_no_key_is_written_or_shown(world):
    stand_in(world, *FILES)
    done = world.run("setup", "-y")
    assert done.returncode == 0, done
    assert done.stdout.count(": registered") == len(FILES)
    for host in FILES:
        entry = servers_of(world, host)["ask-llm"]
        assert entry["command"] == ([SERVER] if host == "opencode" else SERVER)
    written = done.stdout + "".join(file_of(world, host).read_text() for host in FILES)
    assert not [key for key in KEYS.values() if key in written]
    warned = [
        host for host in FILES if f"{BY_ID[host].name} does not pass ANTHROPIC_" in done.stdout
    ]
    assert warned == ["claude-desktop"]
    assert "only in folders that you have trusted" in done.stdout

    assert world.run("remove", "-y").returncode == 0
    assert [servers_of(world, host) for host in FILES] == [{}] * len(FILES)


def test_a_dry_run_prints_the_plan_and_changes_nothing(world):
    stand_in(world, "claude", "cursor")
    world.script("grok", "#!/bin/sh\necho some other grok\n")
    put_askllm_on_path(world)
    before = snapshot(world.home)
    done = world.run("setup", "--dry-run", "--json")
    assert (done.returncode, snapshot(world.home)) == (0, before)
    plan, server = json.loads(done.stdout), str(world.bin / "ask-llm-mcp")
    assert (plan["schema"], plan["schemaVersion"], plan["dryRun"]) == (
        "ask-llm.setup-plan",
        1,
        True,
    )
    assert plan["server"] == {"path": server, "source": "global-bin"}
    hosts = {host["id"]: host for host in plan["hosts"]}
    actions = {"claude": "register", "cursor": "register", "grok": "manual"}
    assert {name: hosts[name]["action"] for name in hosts} == dict.fromkeys(FILES, "skip") | actions
    assert hosts["claude"]["version"] == "2.1.0"
    install = ["claude", "plugin", "install", "ask-llm@ask-llm-plugins"]
    assert hosts["claude"]["registration"]["argv"] == install
    assert hosts["cursor"]["registration"] == {
        "kind": "json",
        "file": str(file_of(world, "cursor")),
        "keyPath": ["mcpServers", "ask-llm"],
        "entry": {"command": server, "args": []},
    }
    assert plan["otherClients"]["snippet"]["mcpServers"]["ask-llm"]["command"] == server


def test_one_question_for_each_host_and_roots_for_claude_desktop(world):
    stand_in(world, "codex", "cursor", "claude-desktop")
    with typing(world, f"\nYES\ny\n/no/such\n{world.project}\ny\n", "setup") as process:
        stdout, stderr = process.communicate()
    assert (process.returncode, stderr.count("[y/N]")) == (0, 4)
    assert config_path(Settings(world.env)).read_text() == "broker = true\n"
    assert "'/no/such' is not a folder" in stderr
    assert "Codex CLI: declined" in stdout
    assert not file_of(world, "codex").exists()
    assert "ask-llm" in servers_of(world, "cursor")
    entry = servers_of(world, "claude-desktop")["ask-llm"]
    assert entry["env"] == {"ASK_LLM_ROOTS": str(world.project)}


def test_an_interrupt_at_a_question_still_reports_what_was_changed(world):
    stand_in(world, "codex", "cursor")
    with typing(world, "y\n", "setup") as process:
        asked = ""
        while "Cursor?" not in asked:
            asked += process.stderr.read(1) or pytest.fail(asked)
        process.send_signal(signal.SIGINT)
        stdout, _ = process.communicate()
    assert (process.returncode, "Codex CLI: registered" in stdout) == (130, True)
    assert not file_of(world, "cursor").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("setup", "no terminal"),
        ("remove", "no terminal"),
        ("setup -y --json", "Add --dry-run"),
        ("setup -y --host=codex,vim", "'vim' is no host. Choose from claude,"),
        ("setup -y --root nowhere", "'nowhere' is not a folder"),
    ],
)
def test_bad_usage(world, arguments, words):
    done = world.run(*arguments.split())
    assert (done.returncode, words in done.stderr, done.stdout) == (2, True, ""), done


def test_one_hosts_trouble_does_not_stop_the_next(world):
    stand_in(world, "codex", "cursor")
    world.write(file_of(world, "codex"), "broken")
    done = world.run("setup", "-y", "--host", "codex,pi", "--host=cursor")
    assert done.returncode == 1
    for words in (
        "Codex CLI: manual",
        "[mcp_servers.ask-llm]",
        "Pi: skipped",
        "Cursor: registered",
    ):
        assert words in done.stdout


def test_a_server_in_a_cache_is_refused(world):
    cache = world.home / ".cache/uv/archive-v0/x/bin"
    cache.mkdir(parents=True)
    for name in ("askllm", "ask-llm-mcp"):
        shutil.copy(*executable(name), cache)
    done = world.run_program([cache / "askllm", "setup", "-y"])
    assert (done.returncode, "in a cache that may be emptied" in done.stderr) == (1, True), done


def test_doctor_lists_the_hosts(world):
    stand_in(world, "codex", "cursor", "opencode", "claude-desktop", "pi")
    world.run("setup", "-y", "--host", "codex")
    key = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
    foreign = {"mcpServers": {"ask-llm": {"command": "other", "args": [key]}}}
    world.write(file_of(world, "cursor"), json.dumps(foreign))
    world.write(file_of(world, "opencode"), "{")
    world.write(file_of(world, "pi"), '{"mcpServers": {"ask-llm": {}}}')
    world.write(file_of(world, "grok"), "")
    hosts = {host["id"]: host for host in json.loads(world.run("doctor", "--json").stdout)["hosts"]}
    registered = {"codex": True, "cursor": True, "opencode": None}
    assert {n: hosts[n]["registered"] for n in hosts} == dict.fromkeys(FILES, False) | registered
    assert hosts["codex"] == {
        "id": "codex",
        "name": "Codex CLI",
        "binary": str(world.bin / "codex"),
        "installed": True,
        "supported": True,
        "leftoverConfig": False,
        "registered": True,
        "restart": "new-session",
        "version": "0.1.0",
        "command": [SERVER],
        "ownServer": True,
    }
    assert hosts["cursor"]["command"] == ["other", "[REDACTED]"]
    assert (hosts["grok"]["leftoverConfig"], hosts["pi"]["present"]) == (True, True)
    assert SERVER in hosts["opencode"]["manual"]

    text = world.run("doctor").stdout.partition("\nHosts:\n")[2]
    assert "- Codex CLI: installed (0.1.0), registered\n" in text
    assert "not registered\n      → askllm setup --host claude-desktop\n" in text
    providers_only = world.run_program([SERVER, "doctor", "--json"])
    assert "hosts" not in json.loads(providers_only.stdout)


def test_doctor_inside_claude_code_and_in_a_project_that_bars_codex(world):
    stand_in(world, "claude", "codex")
    world.write(".askllm.toml", 'providers = ["ollama", "claude"]')
    claude, codex, *_ = json.loads(
        world.run("doctor", "--json", CLAUDECODE="1", CLAUDE_CODE_SESSION_ID="made-up").stdout
    )["hosts"]
    assert (claude["version"], claude["supported"]) == ("2.1.0", True)
    assert (codex["installed"], {"version", "manual"} & codex.keys()) == (True, set())
