"""Having the broker run a command's request, and what is left of one if the broker is lost."""

import contextlib
import logging
import socket
from collections.abc import Awaitable, Callable
from typing import Any

import trio
from attrs import evolve

from askllm.core.answer import CUT_OFF, Answer, Usage
from askllm.core.errors import AskError, UnavailableError
from askllm.core.job import Job
from askllm.core.panel import Listener, Outcome, Panel, Progress, Seat
from askllm.core.requests import Caller, Request
from askllm.core.text import well_formed
from askllm.core.totals import Totals
from askllm.frontends.broker import wire
from askllm.system.pipelines import output_files
from askllm.system.websocket import Link, LinkClosedError, open_link

# In beats and not by the clock, which also runs while we are suspended or our own output blocks.
PATIENCE_BEATS = 15
_HURRIED_BEATS = 3  # after Ctrl-C

_ENDED, _SILENT = "the broker ended", "the broker stopped answering"
_REMEDY = (
    "A model may have had the request, so it was not repeated. Run it again; "
    "with ASK_LLM_BROKER=0 it does not use the broker."
)


class Remote:
    """One connection to the broker. Closing it ends its job."""

    def __init__(self, link: Link, scope: trio.CancelScope) -> None:
        self.totals = Totals()
        self.is_open = True
        self._link = link
        self._scope = scope
        self._begun: Job | None = None
        self._beat = trio.CancelScope()
        self._wants_stop = False

    def close(self) -> None:
        self.is_open = False
        self._scope.cancel()

    def interrupt(self) -> bool:
        """False if there is no job yet."""
        if self._begun:
            self._wants_stop = True
            self._beat.cancel()
        return bool(self._begun)

    async def offer(self, wanted: Request | wire.Fetch, caller: Caller) -> bool:
        """Whether the broker is ready for it. If not, nothing has begun, and nothing will."""
        is_ready = False
        try:
            patience = PATIENCE_BEATS * wire.BEAT_SECONDS
            with contextlib.suppress(LinkClosedError), trio.move_on_after(patience):
                await self._link.send(wire.pack(wire.Offer(caller, tuple(output_files())), wanted))
                is_ready = wire.unpack(await self._link.receive()) == [wire.READY]
        finally:
            if not is_ready:
                self.close()
        return is_ready

    async def go(
        self, listener: Listener | None, stored: Callable[[str], Awaitable[Job | None]]
    ) -> tuple[Job, bool]:
        """The job that was offered, once it has ended, and whether the disk has it."""
        heard: list[Progress] = []
        ending: str | tuple[wire.Ending, Any] = _ENDED
        try:
            with contextlib.suppress(LinkClosedError):
                await self._link.send(wire.pack(wire.GO))
                ending = await self._listen(heard, listener)
        finally:
            begun, self._begun, self._wants_stop = self._begun, None, False
            if isinstance(ending, str):
                self.close()
        if isinstance(ending, str):
            if not begun:
                raise _lost(ending)
            kept = await stored(begun.id)
            return evolve(begun, result=_salvaged(begun, heard, kept, ending)), bool(kept)
        end, result = ending
        self.totals = end.totals
        if not end.job:
            raise result
        return evolve(end.job, result=result), end.is_on_disk

    async def _listen(
        self, heard: list[Progress], listener: Listener | None
    ) -> str | tuple[wire.Ending, Any]:
        missed, patience = 0, PATIENCE_BEATS
        while missed < patience:
            if self._wants_stop:
                self._wants_stop, missed, patience = False, 0, _HURRIED_BEATS
                await self._link.send(wire.pack(wire.STOP))
            missed += 1
            with trio.move_on_after(wire.BEAT_SECONDS) as self._beat:
                values, missed = wire.unpack(await self._link.receive()), 0
                for value in values:
                    match value:
                        case wire.Ending():
                            return value, values[-1]
                        case wire.Logged():
                            logging.getLogger(value.logger).log(value.level, "%s", value.text)
                        case Job():
                            self._begun = value
                        case Progress():
                            heard.append(value)
                            if listener:
                                listener(value)
        return _SILENT


async def open_remote(tasks: trio.Nursery, welcomed: socket.socket) -> Remote | None:
    """None if the broker does not shake hands."""

    async def hold(task_status: trio.TaskStatus[Remote | None]) -> None:
        stream = trio.SocketStream(trio.socket.from_stdlib_socket(welcomed))
        try:
            with trio.CancelScope() as scope:
                async with open_link(stream) as link:
                    task_status.started(Remote(link, scope))
                    await trio.sleep_forever()
        except LinkClosedError:
            task_status.started(None)

    remote: Remote | None = await tasks.start(hold)
    return remote


def _lost(cause: str, whose: str = "No result came") -> AskError:
    return UnavailableError(f"{whose}: {cause}.", _REMEDY)


def _salvaged(job: Job, heard: list[Progress], stored: Job | None, cause: str) -> Any:
    """Answers are taken from the stream, since the store is up to a second behind."""
    result = stored and stored.result
    outcomes = tuple(_outcome(seat, heard, cause) for seat in job.seats)
    warning = f"This call was cut off, since {cause}. Run it again for the rest."
    if job.kind == "ask":
        return outcomes[0].result
    if job.kind == "compare":
        bare = Panel(outcomes=(), dispatched_at=job.started_at, duration_ms=0)
        result = evolve(result if isinstance(result, Panel) else bare, outcomes=outcomes)
    if result is None or isinstance(result, AskError):
        return _lost(cause)
    if job.kind == "review" and result.status != "failed":  # it may not be checked, or posted
        result = evolve(result, status="partial")
    return evolve(result, warnings=(warning, *result.warnings))


def _outcome(seat: Seat, heard: list[Progress], cause: str) -> Outcome:
    pieces, outcome, context = list[str](), None, None
    for progress in (one for one in heard if one.seat == seat):
        context = progress.context or context
        if progress.kind == "text":
            pieces.append(progress.text)
        elif progress.kind != "reading":
            pieces, outcome = [], progress.outcome
    if outcome:
        return outcome
    if not (text := well_formed("".join(pieces))).strip():
        return Outcome(seat, _lost(cause, f"No answer came from {seat}"), 0, context)
    model = seat.model or "unknown"  # a provider names it only at the end
    answer = Answer(
        provider=seat.provider,
        text=text,
        model=model,
        usage=Usage(provider=seat.provider, model=model, duration_ms=0),
        status="partial",
        warnings=(f"{CUT_OFF}{cause}.",),
        context=context,
    )
    return Outcome(seat, answer, 0)
