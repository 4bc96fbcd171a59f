"""Progress notifications for one call."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import trio

from askllm.core.panel import Progress, Seat
from askllm.core.text import inert
from askllm.frontends.results.progress import SeatProgress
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
        self._seats: dict[Seat, SeatProgress] = {}
        self._newest: tuple[Seat, str] | None = None  # who wrote last, and what

    def hear(self, progress: Progress) -> None:
        seat = self._seats.setdefault(progress.seat, SeatProgress(_PREVIEW_CHARS))
        seat.hear(progress)
        if progress.kind == "text":
            self._newest = progress.seat, seat.text
        elif progress.kind == "reset" and self._newest and self._newest[0] == progress.seat:
            self._newest = None
        is_awaited = any(each.is_busy for each in self._seats.values())
        if is_awaited and (progress.kind not in ("started", "reset") or seat.position):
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
        waiting = ", ".join(str(name) for name, seat in self._seats.items() if seat.is_busy)
        status = f"Waiting for {waiting or self._tool} ({elapsed:.0f}s)"
        for name, seat in self._seats.items():
            activity = " ".join(inert(seat.activity[:_PREVIEW_CHARS]).split())
            if news := ", ".join(filter(None, (seat.position * seat.is_busy, activity))):
                status += f"\n{name}: {news}"
        if not (self._newest and self._newest[1]):
            return status
        speaker = f"[{self._newest[0]}] " if len(self._seats) > 1 else ""
        return f"{status}\nOutput: ...{speaker}{self._newest[1]}"
