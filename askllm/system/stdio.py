"""Stdin and stdout as one cancellable stream, and sending to a reader that may stop reading.

The SDK's own reader blocks a thread that keeps the process alive after a signal.
"""

import contextlib
import math
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from askllm.system.tasks import plain_nursery

_CHUNK = 65_536


FAREWELL_SECONDS = 5


class ThreadedStream(trio.abc.Stream):
    """For descriptors that the event loop cannot watch. A cancel abandons the blocked thread."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming = incoming
        self._outgoing = outgoing

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        try:
            return await trio.to_thread.run_sync(
                os.read, self._incoming, max_bytes or _CHUNK, abandon_on_cancel=True
            )
        except OSError as error:
            raise trio.BrokenResourceError from error

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        def write() -> None:
            rest = memoryview(data)
            while rest:
                rest = rest[os.write(self._outgoing, rest) :]

        try:
            await trio.to_thread.run_sync(write, abandon_on_cancel=True)
        except OSError as error:
            raise trio.BrokenResourceError from error

    async def wait_send_all_might_not_block(self) -> None:
        await trio.lowlevel.checkpoint()

    async def aclose(self) -> None:
        """The descriptors stay open: on Windows, closing one waits for its abandoned read."""


@asynccontextmanager
async def claim_stdio() -> AsyncIterator[trio.abc.Stream]:
    """Take both for a protocol. Stray prints then go to stderr, and stray reads find nothing."""
    incoming, outgoing = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    async with _stream(incoming, outgoing) as stream:
        yield stream


def terminal_session() -> str:
    """The same for all commands of one terminal, however their streams are redirected."""
    if sys.platform == "win32":
        return os.environ.get("WT_SESSION", "")
    return str(os.getsid(0))


def _stream(incoming: int, outgoing: int) -> trio.abc.Stream:
    if sys.platform == "win32":
        import msvcrt

        for descriptor in (incoming, outgoing):
            msvcrt.setmode(descriptor, os.O_BINARY)
    elif not (os.isatty(incoming) or os.isatty(outgoing)):  # the shell shares a terminal's mode
        return trio.StapledStream(
            trio.lowlevel.FdStream(outgoing), trio.lowlevel.FdStream(incoming)
        )
    return ThreadedStream(incoming, outgoing)


class Outbox:
    """Sends messages in order. They wait in memory, which the sender bounds by `unsent`."""

    def __init__(self) -> None:
        self.unsent = 0
        self.failure: OSError | None = None  # of a write, unless the reader just left
        self._post, self._queue = trio.open_memory_channel[bytes | trio.Event](math.inf)

    def send_nowait(self, message: bytes) -> None:
        self.unsent += 1
        self._post.send_nowait(message)

    async def wait_sent(self) -> None:
        sent = trio.Event()
        self._post.send_nowait(sent)
        await sent.wait()

    @contextlib.asynccontextmanager
    async def sending(self, stream: trio.abc.SendStream) -> AsyncIterator[None]:
        """The block's end waits a moment for the reader. If that has gone, it ends at once."""
        async with plain_nursery() as tasks:
            tasks.start_soon(self._send_all, stream, tasks.cancel_scope)
            yield
            with trio.move_on_after(FAREWELL_SECONDS):
                await self.wait_sent()
            tasks.cancel_scope.cancel()

    async def _send_all(self, stream: trio.abc.SendStream, block: trio.CancelScope) -> None:
        async for item in self._queue:
            if isinstance(item, trio.Event):
                item.set()
                continue
            try:
                await stream.send_all(item)
            except trio.BrokenResourceError as broken:
                cause = broken.__cause__
                if isinstance(cause, OSError) and not isinstance(cause, ConnectionError):
                    self.failure = cause
                block.cancel()
            self.unsent -= 1
