"""Progress notifications for one call."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import trio

from askllm.core.panel import Progress, Seat
from askllm.core.text import inert
from askllm.system.tasks import background_tasks

GAP = 0.25
HEARTBEAT = 10.0
_PREVIEW_CHARS = 150

Send = Callable[[float, float | None, str], Awaitable[None]]


class Reporter:
    """Hears every piece of text, and tells the host of the newest at a pace that it can bear."""

    def __init__(self, tool: str, send: Send) -> None:
        self.failed = False
        self._tool = tool
        self._send = send
        self._sent = 0
        self._news = trio.Event()
        self._previews: dict[Seat, str] = {}
        self._activities: dict[Seat, str] = {}  # each shown until its seat writes again
        self._finished: set[Seat] = set()
        self._newest: Seat | None = None

    def hear(self, progress: Progress) -> None:
        seat = progress.seat
        earlier = "" if progress.kind == "reset" else self._previews.get(seat, "")
        self._previews[seat] = (earlier + progress.text[-_PREVIEW_CHARS:])[-_PREVIEW_CHARS:]
        self._activities[seat] = " ".join(inert(progress.activity[:_PREVIEW_CHARS]).split())
        if progress.kind == "reading":
            self._news.set()
        elif progress.kind == "text":
            self._newest = seat
            self._news.set()
        elif progress.kind == "started":  # it may be asked again
            self._finished.discard(seat)
        elif progress.kind == "finished":
            self._finished.add(seat)
            if len(self._finished) < len(self._previews):
                self._news.set()

    @asynccontextmanager
    async def reporting(self) -> AsyncIterator[None]:
        await self._send(0, None, f"Starting {self._tool}")
        async with background_tasks() as tasks:
            tasks.start_soon(self._report)
            yield
        last = max(100, self._sent + 1)  # the protocol wants every value above the one before
        await self._send(last, last, f"{self._tool} {'failed' if self.failed else 'completed'}")

    async def _report(self) -> None:
        started = trio.current_time()
        while True:
            with trio.move_on_after(HEARTBEAT):
                await trio.sleep(GAP)
                await self._news.wait()
            self._news = trio.Event()
            self._sent += 1
            await self._send(self._sent, None, self._message(trio.current_time() - started))

    def _message(self, elapsed: float) -> str:
        waiting = ", ".join(str(seat) for seat in self._previews if seat not in self._finished)
        status = f"Waiting for {waiting or self._tool} ({elapsed:.0f}s)"
        for seat, activity in self._activities.items():
            status += f"\n{seat}: {activity}" if activity else ""
        if not (self._newest and self._previews[self._newest]):
            return status
        speaker = f"[{self._newest}] " if len(self._previews) > 1 else ""
        return f"{status}\nOutput: ...{speaker}{self._previews[self._newest]}"
