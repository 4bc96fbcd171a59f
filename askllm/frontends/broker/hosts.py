"""A host's MCP connection, which its relay passes on line by line."""

import contextlib
import logging
import os
from collections.abc import Callable
from typing import Self

import trio

from askllm.core.settings import Settings
from askllm.core.text import well_formed
from askllm.frontends.broker.callers import Visit
from askllm.frontends.broker.conversation import HEARTBEAT, NOTICE
from askllm.frontends.mcp import scoped, stdio, views
from askllm.frontends.mcp.intake import request_lines
from askllm.system import log
from askllm.system.stdio import Outbox

_UNSENT_NOTICES = 256


async def serve(visit: Visit) -> None:
    name = visit.more["view"]
    make_view, only = (scoped.view, scoped.ONLY) if name == "scoped" else (getattr(views, name), ())
    outbox = Outbox()
    with log.passed_to(_log_to(outbox), Settings(visit.environ)):
        async with visit.open_service(only) as service, outbox.sending(visit.stream):
            lines = _RelayedLines(visit.stream, outbox)
            await stdio.serve(lines, outbox, make_view(service), service)


def _log_to(outbox: Outbox) -> Callable[[logging.LogRecord], None]:
    """What an ordinary server would write to the host's stderr. Any thread may call it."""
    token = trio.lowlevel.current_trio_token()

    def send(text: str) -> None:
        if outbox.unsent < _UNSENT_NOTICES:  # the host may be deaf, or have left a job behind
            lines = well_formed(text).encode().splitlines()
            outbox.send_nowait(b"".join(NOTICE + line + b"\n" for line in lines))

    def hear(record: logging.LogRecord) -> None:
        with contextlib.suppress(trio.RunFinishedError):
            token.run_sync_soon(send, record.getMessage())

    return hear


class _RelayedLines:
    """The host's own, for as long as the relay is there."""

    def __init__(self, stream: trio.SocketStream, outbox: Outbox) -> None:
        self._lines = request_lines(stream.receive_some)
        self._stream = stream
        self._outbox = outbox

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        while True:
            await trio.lowlevel.checkpoint()  # one read can hold thousands, and others wait
            if line := await anext(self._lines):
                break
            if not self._outbox.unsent:  # any line shows life
                self._outbox.send_nowait(HEARTBEAT)
        # A relay that gave up while we were suspended has told its host to call again, and its
        # lines are still here to be read. An empty write fails only if it has closed the socket.
        try:
            os.write(self._stream.socket.fileno(), b"")
        except BlockingIOError:
            pass
        except OSError:
            raise StopAsyncIteration from None
        return line
