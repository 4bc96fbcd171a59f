"""Looking at a world's brokers from outside."""

import contextlib
import json
import signal

import psutil
import trio

import askllm
from askllm.system import broker
from tests.support import quick


class Brokers:
    def __init__(self, world):
        self.world = world
        self.folder = world.home / "state/broker"

    def start(self, **env):
        """The broker's process, once it answers."""
        quick.leave(quick.PROCESSES)
        environ = self.world.env | {"ASK_LLM_BROKER": "1"} | env
        with broker.reach("status", environ) as connection, connection.makefile() as reply:
            return psutil.Process(json.loads(reply.readline())["pid"])

    def status(self):
        """Of the only broker, as `askllm broker status --json` has it."""
        (status,) = json.loads(self.world.run("broker", "status", "--json").stdout)
        return status

    def processes(self):
        on_demand, by_hand = ["-m", "askllm.frontends.broker"], ["askllm", "broker"]
        return self.running(lambda argv: argv[-2:] in (on_demand, by_hand))

    def app_servers(self):
        """The native programs, without their Node launchers."""
        return self.running(lambda argv: "app-server" in argv and argv[0].endswith("codex"))

    def sleepers(self):
        return self.running(lambda argv: argv == ["sleep", "600"])

    def running(self, fits):
        found = {}
        for process in self.world.processes():
            with contextlib.suppress(psutil.Error):
                if (argv := process.cmdline()) and fits(argv):
                    found[process] = process.ppid()
        pids = {process.pid for process in found}  # a fork looks like its parent until it execs
        return [process for process, parent in found.items() if parent not in pids]

    def terminate(self):
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.terminate()
                process.send_signal(signal.SIGCONT)


def shell(command, **more):
    """A prompt that makes the model run `command`, and wait for it."""
    arguments = {"cmd": command, "yield_time_ms": 30_000, **more}
    return f"[[tool:exec_command {json.dumps(arguments)}]]"


def routes(mock):
    """Which way each model request came, as Codex itself tells its service."""
    names = {"askllm": "broker", "codex_exec": "exec"}
    return [names[request.headers["originator"]] for request in mock.asked()]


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
