"""Serving a view on stdin and stdout, until EOF or a signal."""

import logging
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, Self

import trio
from mcp.server.stdio import stdio_server

from askllm.frontends.mcp.cancellation import Departures
from askllm.frontends.mcp.intake import Refusal, request_lines, screened
from askllm.frontends.mcp.server import build_server
from askllm.frontends.mcp.tool import View
from askllm.service.client import Client
from askllm.service.connection import connect
from askllm.store.database import HISTORY
from askllm.system import log
from askllm.system.outbox import Outbox
from askllm.system.signals import run_until_signalled
from askllm.system.stdio import claim_stdio
from askllm.system.tasks import background_tasks

_log = logging.getLogger(__name__)

_IO_ERROR = 74  # as in sysexits.h
# What is taken in while a write to the host is stuck. A request counts for its reply too.
_INTAKE_BYTES = 8 * 2**20
_REPLY_BYTES = 32 * 2**10


def run(
    make_view: Callable[[Client], View],
    open_client: Callable[[], AbstractAsyncContextManager[Client]] = connect,
) -> int:
    async def main() -> int:
        async with claim_stdio() as stream, open_client() as client:
            log.configure(client.settings)
            failure = await serve(stream, make_view(client), client)
        if failure:
            _log.error("stdout cannot be written (%s).", failure.strerror)
        return _IO_ERROR if failure else 0

    if not (sys.stdin and sys.stdout):  # the next file to be opened would take its place
        _log.error("askllm: a server needs both stdin and stdout, and one is closed.")
        return _IO_ERROR
    return max(0, trio.run(run_until_signalled, main))  # a signal is how hosts say goodbye


async def serve(stream: trio.abc.Stream, view: View, client: Client) -> OSError | None:
    """Gives the failure of a write, if that is what ended it."""
    departures = Departures()
    server = build_server(view, client, departures)
    outbox = Outbox(may_use_disk=client.settings.flag(HISTORY))
    async with background_tasks() as tasks, outbox.sending(stream):
        # On a PATH without any CLI, the login shell is asked before the first call has to.
        providers = client.router.directory.providers
        if programs := [each.spec.program for each in providers if each.spec.program]:
            tasks.start_soon(providers[0].runtime.path.find, *programs)
        wire: Any = _Wire(stream, outbox, departures)
        async with stdio_server(wire, wire) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
    return outbox.failure


class _Wire:
    """A stream, as the two text files that the SDK expects."""

    def __init__(self, stream: trio.abc.Stream, outbox: Outbox, departures: Departures) -> None:
        self._lines = request_lines(stream.receive_some)
        self._outbox = outbox
        self._intake = 0
        self._departures = departures

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        while True:
            line = screened(await self._next_line())
            if not isinstance(line, Refusal):
                self._departures.overhear(line)
                return line
            await self.write(line.reply)

    async def _next_line(self) -> bytes:
        """A host that has stopped reading is still heard for a while, as it may cancel or leave."""
        if self._intake > _INTAKE_BYTES:
            await self._outbox.wait_sent()
        try:
            line = await anext(self._lines)
        except trio.BrokenResourceError:
            raise StopAsyncIteration from None
        self._intake = self._intake + len(line) + _REPLY_BYTES if self._outbox.unsent else 0
        return line

    async def write(self, text: str) -> None:
        self._outbox.send_nowait(text.encode())

    async def flush(self) -> None:
        """The outbox sends as fast as the host reads."""
