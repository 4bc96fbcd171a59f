"""Sending to a reader that may stop reading, without ever blocking the sender."""

import contextlib
import math
from collections.abc import AsyncIterator

import trio

from askllm.system.tasks import plain_nursery

FAREWELL_SECONDS = 5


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
