"""A user's machine in miniature: an empty home, a project, made-up keys and the mock."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import trio

from askllm.system.broker import socket_path
from tests.mock.catalogue import give_opencode_a_catalogue
from tests.support import programs, quick
from tests.support.broker import Broker
from tests.support.client import connect
from tests.support.mcp_client import open_server

ASKLLM = [sys.executable, "-P", "-m", "askllm"]
KEYS = {
    name: f"made-up-{name.lower()}"
    for name in ("CODEX_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "XAI_API_KEY")
}
CLI_SEATS = ["codex", "claude", "gemini", "grok@grok-cli"]
SEATS = [*CLI_SEATS, "grok@xai-api", "ollama"]
# How a stand-in for Codex answers when askllm asks which of its own tools are left.
NO_TOOLS_LEFT = """if "prompt-input" in sys.argv:
    sys.exit(print('[{"text": "<environment_context>"}]'))
"""
NO_APP_SERVER = """if "app-server" in sys.argv:
    sys.exit(2)
"""


class World:
    """No provider's CLI is on its PATH until `install` or `stand_in` puts it there."""

    def __init__(self, folder, mock, forks=None):
        self.mock = mock
        self.forks = forks  # with None, every command starts a fresh Python
        self.serves_through_broker = False  # `pytest --broker`
        self.must_keep_broker = False
        self._brokers = {}
        self._older = set(psutil.pids())
        self.home = folder / "home"
        self.project = folder / "project"
        self.bin = self.home / "bin"
        for path in (self.bin, self.project, self.home / "tmp"):
            path.mkdir(parents=True)
        path = f"{self.bin}{os.pathsep}{os.environ['PATH']}"
        self.env = KEYS | {
            "HOME": str(self.home),
            "TMPDIR": str(self.home / "tmp"),
            "LANG": "C.UTF-8",
            "PATH": path,
            "ASK_LLM_PATH": path,
            "ASK_LLM_STATE_DIR": str(self.home / "state"),
            "ASK_LOCAL_MODEL": str(programs.MODEL),
            "ASK_LOCAL_MAX_OUTPUT_TOKENS": "24",
            "PYTHONPATH": str(programs.ROOT),
            "ANTHROPIC_BASE_URL": mock.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "GOOGLE_GEMINI_BASE_URL": mock.url,
            "METADATA_SERVER_DETECTION": "none",  # or Gemini may look for a cloud's
            "GROK_XAI_API_BASE_URL": f"{mock.url}/v1",
            "GROK_CLI_CHAT_PROXY_BASE_URL": f"{mock.url}/v1",
            "ASK_GROK_BASE_URL": f"{mock.url}/v1",
            "OLLAMA_HOST": mock.url,
            # Or their keys alone would make these two ready.
            "ASK_CLAUDE_HARNESS": "claude-cli",
            "ASK_GEMINI_HARNESS": "gemini-cli",
        }
        self.env |= {name: os.environ[name] for name in os.environ if name.startswith("COVERAGE")}

    def install(self, *seats):
        """Put the real CLI of each seat on PATH, pointed at the mock."""
        for seat in seats:
            name = seat.partition("@")[0]
            if seat in ("ollama", "local", "grok@xai-api"):
                continue
            program = programs.need(name)
            if name == "codex":
                # A wrapper, because --ignore-user-config skips config.toml. Offline, analytics
                # and the plugin sync each hold up its exit for 5 s.
                argv = [program, "-c", f'openai_base_url="{self.mock.url}/openai/v1"']
                argv += ["-c", "analytics.enabled=false", "-c", "features.plugins=false"]
                self.script(name, f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
                continue
            (self.bin / name).symlink_to(program)
            if name == "gemini":
                self.gemini_settings()
            if name == "copilot":
                self.env |= self._copilot_variables()
            if name == "opencode":
                self.env["OPENCODE_DISABLE_MODELS_FETCH"] = "1"
                self.opencode_settings()
                give_opencode_a_catalogue(self)
            if name == "grok" and sys.platform == "linux":
                programs.need("bwrap")

    def keep_only_keys(self, *names):
        """As a machine with these keys and nothing else, whose APIs are the mock."""
        for name in (*KEYS, "ASK_CLAUDE_HARNESS", "ASK_GEMINI_HARNESS"):
            self.env.pop(name, None)
        self.env |= {name: f"made-up-{name.lower()}" for name in names}
        self.env["OLLAMA_HOST"] = f"{self.mock.url}/nowhere"
        self.env["OPENAI_BASE_URL"] = f"{self.mock.url}/openai/v1"
        self.env["OPENROUTER_BASE_URL"] = f"{self.mock.url}/openrouter/v1"

    def gemini_settings(self, **more):
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        settings["privacy"] = {"usageStatisticsEnabled": False}
        self.write(self.home / ".gemini/settings.json", json.dumps(settings | more))

    def _copilot_variables(self):
        return {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": self.mock.url,
            "COPILOT_PROVIDER_API_KEY": "made-up-key-for-copilot",
            "COPILOT_MODEL": "claude-sonnet-4.6",
            # Or it unpacks 200 MB into each home.
            "COPILOT_PKG_CACHE_HOME": str(programs.TOOLS / "copilot" / "unpacked"),
        }

    def opencode_settings(self, **more):
        provider = {"anthropic": {"options": {"baseURL": f"{self.mock.url}/v1"}}}
        settings = {"model": "anthropic/claude-sonnet-4-6", "provider": provider} | more
        self.write(self.home / ".config/opencode/opencode.json", json.dumps(settings))

    def stand_in(self, name, source):
        """A Python program in place of a CLI, for behaviour that no real one shows on demand."""
        header = f"#!{sys.executable} -S\nimport json, os, signal, subprocess, sys, time\n"
        if name == "codex":
            header += NO_TOOLS_LEFT + ("" if "turn/start" in source else NO_APP_SERVER)
        return self.script(name, header + textwrap.dedent(source))

    def script(self, name, text):
        quick.leave(quick.PROCESSES)
        (self.bin / name).unlink(missing_ok=True)  # it may be a link to the real program
        path = self.write(self.bin / name, text)
        path.chmod(0o755)
        return path

    def write(self, path, content):
        """Relative paths are in the project."""
        path = self.project / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def broker(self, *, pairing_alone=False, **env):
        """A block in which a broker runs, which this world's servers and commands then use."""
        quick.leave(quick.PROCESSES)
        env = self.env | env
        path = socket_path(env, pairing_alone=pairing_alone)
        return self._brokers.setdefault(path, Broker(path, env, self.forks)).running()

    @contextlib.asynccontextmanager
    async def serve(self, argv=None, *, host="tests", capabilities=None, **env):
        quick.leave(quick.PROCESSES)
        argv = argv or [*ASKLLM, "serve"]
        with self.broker(**env) if self.serves_through_broker else contextlib.nullcontext():
            details = self.env | env, self.project, host, capabilities, self.forks
            async with open_server(argv, *details) as server:
                yield server
                assert not (self.must_keep_broker and "server of its own" in server.stderr)

    @contextlib.asynccontextmanager
    async def connect(self, **env):
        """The Python API in this process, which saves a server's start."""
        with contextlib.chdir(self.project):
            async with connect(environ=self.env | env) as client:
                yield client

    def run(self, *arguments, stdin=b"", **env):
        """Run `askllm` to its end."""
        return self.run_program([*ASKLLM, *arguments], stdin=stdin, **env)

    def run_program(self, argv, *, stdin=b"", **env):
        quick.leave(quick.PROCESSES)
        stdin = stdin if isinstance(stdin, bytes) else stdin.encode()
        options = {"env": self.env | env, "cwd": self.project, "timeout": 240}
        if self.forks and self.forks.can_start(argv, options["env"]):
            done = self.forks.run(argv, stdin, **options)
        else:
            done = subprocess.run(argv, input=stdin, capture_output=True, **options)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        return done

    def running(self, argv, streams, **env):
        """A block in which a command runs on three descriptors, which are closed here."""
        quick.leave(quick.PROCESSES)
        return self.forks.running(argv, self.env | env, self.project, streams)

    def processes(self):
        """Whatever runs with this home, however far it has strayed from its parent."""
        found = []
        for pid in sorted(set(psutil.pids()) - self._older):
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                if process.environ().get("HOME") == str(self.home):
                    found.append(process)
        return found

    def end_leftovers(self):
        """Kill what still runs after a moment's grace, and give its command lines."""
        give_up = time.monotonic() + 10
        while (left := self.processes()) and time.monotonic() < give_up:
            time.sleep(0.05)
        commands = []
        for process in left:
            with contextlib.suppress(psutil.Error):
                commands.append(process.cmdline())
                process.kill()
        return commands


async def eventually(condition):
    """Wait for something that another process does. The limit only stops a test from hanging."""
    with trio.fail_after(120):
        while not (value := condition()):  # noqa: ASYNC110
            await trio.sleep(0.02)
    return value


def executable(name):
    """One of askllm's installed executables."""
    return [str(Path(sys.executable).with_name(name))]
