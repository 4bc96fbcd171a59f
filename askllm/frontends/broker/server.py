"""The broker's life: serve each connection by its role, until idle or told to stop."""

import json
import logging
import math
import os
import pkgutil
from functools import partial
from pathlib import Path

import trio

from askllm.core.settings import Settings, Variable, positive_number
from askllm.frontends.broker.callers import Visit
from askllm.service.sharing import Backends
from askllm.system import log
from askllm.system.broker import WELCOME
from askllm.system.daemon import Claim
from askllm.system.lines import Lines
from askllm.system.tasks import background_tasks, run_until_signalled

IDLE = Variable("ASK_CODEX_BROKER_IDLE_MS", "The broker ends this long after a call.", "600000")

_log = logging.getLogger(__name__)

# Each is `async def serve(visit)`.
_ROLES = {
    "mcp": "askllm.frontends.broker.hosts:serve",
    "command": "askllm.frontends.broker.commands:serve",
    "status": "askllm.frontends.broker.status:serve",
}


def run(claim: Claim) -> int:
    settings = Settings(os.environ)
    log.configure(settings)
    return max(0, trio.run(run_until_signalled, partial(_serve, claim, settings)))


async def _serve(claim: Claim, settings: Settings) -> int:
    idle = (positive_number(settings.given(IDLE)) or float(IDLE.default)) / 1000
    listener = trio.SocketListener(trio.socket.from_stdlib_socket(claim.listener))
    async with background_tasks() as tasks:
        broker = Broker(tasks, idle)
        try:
            with broker.life:
                await trio.serve_listeners(broker.attend, [listener], handler_nursery=tasks)
        finally:
            claim.give_up()
    return 0


class Broker:
    def __init__(self, tasks: trio.Nursery, idle_seconds: float) -> None:
        self.life = trio.CancelScope(relative_deadline=idle_seconds)
        self.backends = Backends(tasks)
        self.visits: set[Visit] = set()
        self._idle_seconds = idle_seconds

    async def attend(self, stream: trio.SocketStream) -> None:
        try:
            async for line in Lines(stream.receive_some):
                await self._serve(self._visit(line, stream))
                break
        except Exception as bug:  # one connection's bug must not cost the others their answers
            _log.error("a connection failed: %s", log.describe_bug(bug))

    def _visit(self, line: bytes, stream: trio.SocketStream) -> Visit:
        # msgspec's own decoder refuses the lone surrogates of a variable that is not UTF-8.
        fields = json.loads(line)
        folder = fields.pop("folder")
        return Visit(
            role=fields.pop("role"),
            pid=fields.pop("pid"),
            folder=folder and Path(folder),
            environ=fields.pop("environ"),
            more=fields,
            stream=stream,
            backends=self.backends,
        )

    async def _serve(self, visit: Visit) -> None:
        self.visits.add(visit)
        self.life.deadline = math.inf
        try:
            serve = pkgutil.resolve_name(_ROLES[visit.role])
            await visit.stream.send_all(WELCOME)
            await serve(visit)
        finally:
            self.visits.remove(visit)
            if not self.visits:
                self.life.deadline = trio.current_time() + self._idle_seconds
