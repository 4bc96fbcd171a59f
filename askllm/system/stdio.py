"""Stdin and stdout as one cancellable stream.

The SDK's own reader blocks a thread that keeps the process alive after a signal.
"""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

_CHUNK = 65_536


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
