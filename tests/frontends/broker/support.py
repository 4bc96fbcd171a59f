"""Looking at a world's brokers from outside."""

import contextlib
import json
import signal

import psutil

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
