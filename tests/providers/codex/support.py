"""Telling Codex's two routes apart from outside, and choosing one."""

import contextlib
import json

import psutil
import trio

import askllm

WAYS = ["exec", "warm"]


def choose(way, world, monkeypatch):
    """For `world.connect`. Codex alone acts as with ASK_LLM_WARM=all, so its first call is warm."""
    world.env["ASK_LLM_WARM"] = "used" if way == "warm" else "off"
    monkeypatch.setattr("askllm.providers.codex.warm.warmth", lambda settings: "all")
    return way


def routes(mock):
    """Which way each model request came, as Codex itself tells its service."""
    names = {"askllm": "warm", "codex_exec": "exec"}
    return [names[request.headers["originator"]] for request in mock.asked()]


def app_servers(world):
    """The native programs, without their Node launchers."""
    return _running(world, lambda argv: "app-server" in argv and argv[0].endswith("codex"))


def sleepers(world):
    return _running(world, lambda argv: argv == ["sleep", "600"])


def _running(world, fits):
    found = {}
    for process in world.processes():
        with contextlib.suppress(psutil.Error):
            if (argv := process.cmdline()) and fits(argv):
                found[process] = process.ppid()
    pids = {process.pid for process in found}  # a fork looks like its parent until it execs
    return [process for process, parent in found.items() if parent not in pids]


def shell(command, **more):
    """A prompt that makes the model run `command`, and wait for it."""
    arguments = {"cmd": command, "yield_time_ms": 30_000, **more}
    return f"[[tool:exec_command {json.dumps(arguments)}]]"


class Pending:
    """A call in the background. `result` gives its answer or its error."""

    def __init__(self, nursery, llm, prompt, **options):
        self.progress = []
        self.scope = trio.CancelScope()
        self._done = trio.Event()
        self._result = None
        nursery.start_soon(self._ask, llm, prompt, options)

    async def result(self):
        await self._done.wait()
        return self._result

    def streamed(self):
        return "".join(progress.text for progress in self.progress)

    async def _ask(self, llm, prompt, options):
        with self.scope:
            try:
                self._result = await llm.ask(
                    prompt, provider="codex", on_progress=self.progress.append, **options
                )
            except askllm.AskError as error:
                self._result = error
        self._done.set()
