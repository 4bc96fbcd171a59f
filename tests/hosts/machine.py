"""Hosts in a World: real ones, or stand-ins that only tell their version."""

import json
import os
import tomllib
from functools import partial

from askllm.hosts.installation import Installation, Presence
from askllm.hosts.plan import carry_out
from askllm.hosts.planning import Wishes, plan_removal, plan_setup
from askllm.hosts.table import HOSTS
from tests.mock.catalogue import give_opencode_a_catalogue
from tests.support import programs
from tests.support.pi import install_pi
from tests.support.world import executable

(SERVER,) = executable("ask-llm-mcp")
BY_ID = {host.id: host for host in HOSTS}
FILES = {
    "claude": ".claude.json",
    "codex": ".codex/config.toml",
    "agy": ".gemini/config/mcp_config.json",
    "grok": ".grok/config.toml",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/mcp.json",
    "claude-desktop": ".config/Claude/claude_desktop_config.json",
    "pi": ".pi/agent/mcp.json",
    "opencode": ".config/opencode/opencode.json",
}
_VERSIONS = {"claude": "2.1.0 (Claude Code)", "codex": "codex-cli 0.1.0", "grok": "grok 1.0.0 (a)"}


def file_of(world, host):
    return world.home / FILES[host]


def servers_of(world, host):
    path = file_of(world, host)
    parse = tomllib.loads if path.suffix == ".toml" else json.loads
    return parse(path.read_text("utf-8-sig")).get(BY_ID[host].table, {})


def stand_in(world, *hosts):
    for host in hosts:
        version = _VERSIONS.get(host, "1.2.3")
        world.script(BY_ID[host].programs[0], f"#!/bin/sh\necho '{version}'\n")


def install_real(world, host):
    if host == "pi":
        install_pi(world)
    elif host == "opencode":
        (world.bin / host).symlink_to(programs.need(host))
        give_opencode_a_catalogue(world)
    else:
        world.install(host)


def put_askllm_on_path(world):
    for name in ("askllm", "ask-llm-mcp"):
        (world.bin / name).symlink_to(*executable(name))


def snapshot(home):
    """Every file and folder, less the programs and temporary files."""
    paths = (
        path for path in home.rglob("*") if path.relative_to(home).parts[0] not in ("bin", "tmp")
    )
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


async def planner(world, host, *, removing=False, **wishes):
    """In this process, which saves starting askllm. Returns it with the installation."""
    installation = await Installation.find(world.env)
    presence = Presence(BY_ID[host], os.fspath(world.bin / host), "1.2.3")
    if removing:
        return partial(plan_removal, presence, installation), installation
    return partial(plan_setup, presence, installation, Wishes(**wishes)), installation


async def set_up(world, host, **wishes):
    plan, installation = await planner(world, host, **wishes)
    return await carry_out(plan(), plan, installation)


async def take_out(world, host):
    return await set_up(world, host, removing=True)
