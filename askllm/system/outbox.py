"""Sending to a reader that may stop reading, without holding all that it has missed in memory."""

import contextlib
import math
import os
import tempfile
from collections.abc import AsyncIterator
from typing import IO, NamedTuple

import trio

from askllm.system.tasks import plain_nursery

MEMORY_BYTES = 8 * 2**20
FAREWELL_SECONDS = 5


class _OnDisk(NamedTuple):
    start: int
    size: int


class Outbox:
    """Sends messages in order. Past `MEMORY_BYTES`, they wait in a private file with no name."""

    def __init__(self, *, may_use_disk: bool) -> None:
        self.unsent = 0
        self.failure: OSError | None = None  # of a write, unless the reader just left
        self._may_use_disk = may_use_disk
        self._post, self._queue = trio.open_memory_channel[bytes | _OnDisk | trio.Event](math.inf)
        self._in_memory = 0
        self._file: IO[bytes] | None = None

    def send_nowait(self, message: bytes) -> None:
        self.unsent += 1
        if self._may_use_disk and self._in_memory > MEMORY_BYTES:
            with contextlib.suppress(OSError):  # a full disk costs memory, and never the message
                self._post.send_nowait(self._set_aside(message))
                return
        self._in_memory += len(message)
        self._post.send_nowait(message)

    async def wait_sent(self) -> None:
        sent = trio.Event()
        self._post.send_nowait(sent)
        await sent.wait()

    @contextlib.asynccontextmanager
    async def sending(self, stream: trio.abc.SendStream) -> AsyncIterator[None]:
        """The block's end waits a moment for the reader. If that has gone, it ends at once."""
        with contextlib.closing(self):
            async with plain_nursery() as tasks:
                tasks.start_soon(self._send_all, stream, tasks.cancel_scope)
                yield
                with trio.move_on_after(FAREWELL_SECONDS):
                    await self.wait_sent()
                tasks.cancel_scope.cancel()

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    async def _send_all(self, stream: trio.abc.SendStream, block: trio.CancelScope) -> None:
        async for item in self._queue:
            if isinstance(item, trio.Event):
                item.set()
                continue
            try:
                await stream.send_all(self._taken(item))
            except trio.BrokenResourceError as broken:
                cause = broken.__cause__
                if isinstance(cause, OSError) and not isinstance(cause, ConnectionError):
                    self.failure = cause
                block.cancel()
            self.unsent -= 1
            if not self.unsent:
                self.close()

    def _set_aside(self, message: bytes) -> _OnDisk:
        self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        start = self._file.seek(0, os.SEEK_END)
        if self._file.write(message) != len(message):
            raise OSError("the disk is full")
        return _OnDisk(start, len(message))

    def _taken(self, item: bytes | _OnDisk) -> bytes:
        if isinstance(item, bytes):
            self._in_memory -= len(item)
            return item
        assert self._file
        self._file.seek(item.start)
        return self._file.read(item.size)
