"""Serving a view on stdin and stdout, until EOF or a signal."""

import logging
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from typing import Any, Self

import trio
from mcp.server.stdio import stdio_server

from askllm.frontends.mcp.cancellation import Cancellations
from askllm.frontends.mcp.intake import Refusal, request_lines, screened
from askllm.frontends.mcp.server import build_server
from askllm.frontends.mcp.tool import View
from askllm.service.service import Service, open_service
from askllm.system import log
from askllm.system.stdio import Outbox, claim_stdio
from askllm.system.tasks import background_tasks, run_until_signalled

_log = logging.getLogger(__name__)

_IO_ERROR = 74  # as in sysexits.h
# What is taken in while a write to the host is stuck. A request counts for its reply too.
_INTAKE_BYTES = 8 * 2**20
_REPLY_BYTES = 128 * 2**10


def run(
    make_view: Callable[[Service], View],
    connect: Callable[[], AbstractAsyncContextManager[Service]] = open_service,
) -> int:
    async def main() -> int:
        outbox = Outbox()
        async with claim_stdio() as stream, connect() as service, outbox.sending(stream):
            log.configure(service.settings)
            await serve(request_lines(stream.receive_some), outbox, make_view(service), service)
        if failure := outbox.failure:
            _log.error("stdout cannot be written (%s).", failure.strerror)
        return _IO_ERROR if failure else 0

    if not (sys.stdin and sys.stdout):  # the next file to be opened would take its place
        _log.error("askllm: a server needs both stdin and stdout, and one is closed.")
        return _IO_ERROR
    return max(0, trio.run(run_until_signalled, main))  # a signal is how hosts say goodbye


async def serve(lines: AsyncIterator[bytes], outbox: Outbox, view: View, service: Service) -> None:
    """One host, until its lines end."""
    cancellations = Cancellations()
    server = build_server(view, service, cancellations)
    async with background_tasks() as tasks:
        tasks.start_soon(service.find_programs)
        wire: Any = _Wire(lines, outbox, cancellations)
        async with stdio_server(wire, wire) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())


class _Wire:
    """A host's lines and its outbox, as the two text files that the SDK expects."""

    def __init__(
        self, lines: AsyncIterator[bytes], outbox: Outbox, cancellations: Cancellations
    ) -> None:
        self._lines = lines
        self._outbox = outbox
        self._intake = 0
        self._cancellations = cancellations

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> str:
        while True:
            line = screened(await self._next_line())
            if not isinstance(line, Refusal):
                self._cancellations.overhear(line)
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
