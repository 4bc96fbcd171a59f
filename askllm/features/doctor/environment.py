"""The machine that the providers run on."""

import contextlib
import os
import platform
import re
import sys
from collections.abc import Sequence

from askllm.core.errors import AskError, TimedOutError
from askllm.core.settings import TIMEOUT, Settings, positive_number
from askllm.features.doctor import probe
from askllm.features.doctor.result import Check, Environment, ProviderReport
from askllm.providers.base import Provider, Runtime
from askllm.system import broker, daemon
from askllm.system.locks import is_held
from askllm.system.process import Command, capture
from askllm.system.search_path import OVERRIDE

_OLDEST_NODE = 20
_ARCHITECTURES = {"x86_64": "x64", "amd64": "x64", "aarch64": "arm64"}  # as Node names them


async def node_version(runtime: Runtime) -> str:
    if node := await runtime.path.find("node"):
        env = {"PATH": await runtime.path.value(), "HOME": runtime.settings.environ.get("HOME", "")}
        try:
            output = await capture(Command((node, "--version"), env), probe.SECONDS)
        except AskError as error:
            return "unknown" if isinstance(error, TimedOutError) else "none"
        if found := re.match(r"v\d+\.[\w.-]+", output.stdout):
            return found[0]
    return "none"


def node_check(version: str, providers: Sequence[ProviderReport]) -> Check:
    name = "Node.js version"
    if version == "unknown":
        message = f"`node --version` gave no answer within {probe.SECONDS:g} s"
        return Check(name, "warn", message, "Run the doctor again when the machine is less busy.")
    if version != "none" and int(version[1:].partition(".")[0]) >= _OLDEST_NODE:
        return Check(name, "pass", version)
    users = ", ".join(row.name for row in providers if row.cli_path and _runs_on_node(row.cli_path))
    if not users:
        return Check(name, "skip", f"{version}, and no installed CLI needs it")
    message = f"{version}, but version {_OLDEST_NODE} or later is needed to run {users}"
    return Check(name, "fail", message, "Install a current Node.js, and put it first on PATH.")


def _runs_on_node(program: str) -> bool:
    with contextlib.suppress(OSError), open(program, "rb") as file:
        return bool(re.match(rb"#!\S*env\s.*\bnode\b", file.readline(256)))
    return False


def path_check(path: str) -> Check:
    if folders := [folder for folder in path.split(os.pathsep) if folder]:
        return Check("PATH resolution", "pass", f"{len(folders)} folders are searched")
    fix = f"Set PATH, or {OVERRIDE.name}, to the folders that hold the CLIs."
    return Check("PATH resolution", "fail", "no folder is searched", fix)


def settings_checks(settings: Settings) -> list[Check]:
    checks = []
    if settings.given(OVERRIDE):
        message = "it is set, so PATH and the login shell are ignored"
        checks.append(Check(f"{OVERRIDE.name} override", "warn", message, "Unset it to use them."))
    for mistake in settings.mistakes:
        if not mistake.provider:  # an endpoint's own line has the rest
            error = mistake.error
            checks.append(Check("config.toml", "warn", error.cause, error.remedy or None))
    return checks


def broker_check(settings: Settings) -> Check:
    environ = settings.environ
    if (is_wanted := broker.wish(environ)) is False:
        return Check("Broker", "skip", "not used here")
    path = broker.socket_path(environ)
    try:
        is_running = is_held(path.with_suffix(".lock"))
    except OSError:
        is_running = False
    if is_running and daemon.silence_mark(path).exists():
        return Check("Broker", "warn", "it does not answer", "Run `askllm broker stop`.")
    if is_running:
        how = "on" if is_wanted else "started by hand"
        return Check("Broker", "pass", f"{how}, and running as process {daemon.holder(path)[0]}")
    if not is_wanted:
        return Check("Broker", "skip", "off, and not running")
    nearest = next(filter(os.path.exists, path.parents), path.parent)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        fix = "Point ASK_LLM_STATE_DIR at a local folder of your own."
        return Check("Broker", "warn", f"on, but it cannot start: {nearest} is not writable", fix)
    return Check("Broker", "pass", "on, and not running: the next call starts it")


def describe(
    providers: Sequence[Provider], settings: Settings, path: str, node: str, node_ok: bool
) -> Environment:
    limit = {p.spec.name: round(settings.time_limit(p.spec.timeout)[0] * 1000) for p in providers}
    machine = platform.machine().lower()
    return Environment(
        node_version=node,
        node_ok=node_ok,
        python_version=platform.python_version(),
        platform=sys.platform,
        arch=_ARCHITECTURES.get(machine, machine),
        resolved_path=path,
        ask_llm_path=settings.given(OVERRIDE) or None,
        timeout_ms=round(positive_number(settings.given(TIMEOUT)) or 210_000),
        codex_timeout_ms=limit["codex"],
        claude_timeout_ms=limit["claude"],
        gemini_timeout_ms=limit["gemini"],
        grok_timeout_ms=limit["grok"],
        cursor_harness_timeout_ms=limit["cursor"],
        ollama_timeout_ms=limit["ollama"],
        antigravity_timeout_ms=limit["antigravity"],
    )
