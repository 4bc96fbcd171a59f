"""A command's connection: its requests, one at a time, as `wire.py` has them."""

import logging
from collections import deque
from collections.abc import Callable
from typing import Any

import trio
from attrs import evolve

from askllm.core.errors import AskError
from askllm.core.job import Job
from askllm.core.panel import Progress
from askllm.core.requests import Caller, Request
from askllm.core.settings import Settings
from askllm.frontends.broker import wire
from askllm.frontends.broker.callers import Visit
from askllm.service.service import Service
from askllm.system import log, pipelines
from askllm.system.tasks import background_tasks, plain_nursery
from askllm.system.websocket import Link, LinkClosedError, open_link

_RECORDS_KEPT = 1000


async def serve(visit: Visit) -> None:
    # The backend's tasks may keep this after the caller has left, so it holds nothing else.
    logged = deque[wire.Logged](maxlen=_RECORDS_KEPT)

    def hear(record: logging.LogRecord) -> None:
        logged.append(wire.Logged(record.name, record.levelno, record.getMessage()))

    try:
        with log.passed_to(hear, Settings(visit.environ)):
            async with open_link(visit.stream, accept=True) as link, visit.open_service() as ours:
                await _converse(link, ours, logged)
    except* LinkClosedError:
        pass


async def _converse(link: Link, service: Service, logged: deque[wire.Logged]) -> None:
    while True:
        match wire.unpack(await link.receive()):
            case [wire.Offer() as offer, wanted]:  # anything else is a STOP that came too late
                await link.send(wire.pack(wire.READY))
                await link.receive()
                # GO may be long past, if we were suspended. This fails if its sender has left.
                await link.send(wire.pack())
                pipelines.callers_outputs.set(offer.outputs)
                job, result = await _attend(link, service, offer.caller, wanted, Outbox(logged))
                ending = wire.Ending(job, bool(service.history.store.database.path), service.totals)
                await link.send(wire.pack(ending, result))


async def _attend(
    link: Link, service: Service, caller: Caller, wanted: Request | wire.Fetch, outbox: "Outbox"
) -> tuple[Job | None, Any]:
    """The job and its result, or None and a refusal."""
    job_id = ""

    def begun(job: Job) -> None:
        nonlocal job_id
        job_id = job.id
        outbox.put(job)

    async def obey() -> None:  # and notice at once when the command leaves
        while True:
            await link.receive()
            service.stop(job_id)

    async with background_tasks() as listening, plain_nursery() as speaking:
        listening.start_soon(obey)
        speaking.start_soon(outbox.deliver, link)
        try:
            job = await _run(service, caller, wanted, begun, outbox)
        except AskError as error:
            return None, error
        finally:
            outbox.close()
    return evolve(job, result=None), job.result


async def _run(
    service: Service,
    caller: Caller,
    wanted: Request | wire.Fetch,
    begun: Callable[[Job], None],
    outbox: "Outbox",
) -> Job:
    if isinstance(wanted, wire.Fetch):
        if wanted.cancel:
            await service.cancel(wanted.job_id)
        return await service.follow(wanted.job_id, deadline=trio.current_time() + wanted.seconds)
    job = await service.submit(wanted, caller)
    if not job.id:
        return job
    begun(job)
    return await service.follow(job.id, listener=outbox.hear)


class Outbox:
    """News that waits for the command to read it. Each step's text is joined meanwhile, so a
    command that has stopped reading costs no more than its answers do."""

    def __init__(self, logged: deque[wire.Logged]) -> None:
        self._logged = logged
        self._waiting: list[tuple[Any, list[str]]] = []  # with the pieces of its text, if any
        self._growing: dict[object, list[str]] = {}
        self._has_news = trio.Event()
        self._is_closed = False

    def put(self, value: object, pieces: list[str] | None = None) -> None:
        self._waiting.append((value, pieces or []))
        self._has_news.set()

    def hear(self, progress: Progress) -> None:
        step = progress.seat, progress.part, progress.stage
        if progress.kind != "text":
            self._growing.pop(step, None)
            self.put(progress)
        elif pieces := self._growing.get(step):
            pieces.append(progress.text)
        else:
            self.put(progress, self._growing.setdefault(step, [progress.text]))

    def close(self) -> None:
        self._is_closed = True
        self._has_news.set()

    async def deliver(self, link: Link) -> None:
        """Until it is closed and empty."""
        is_last = False
        while not is_last:
            with trio.move_on_after(wire.BEAT_SECONDS):
                await self._has_news.wait()
            self._has_news, is_last = trio.Event(), self._is_closed
            await link.send(wire.pack(*self._take()))

    def _take(self) -> list[object]:
        records = [self._logged.popleft() for _ in range(len(self._logged))]
        waiting, self._waiting, self._growing = self._waiting, [], {}
        return [
            *records,
            *(evolve(one, text="".join(pieces)) if pieces else one for one, pieces in waiting),
        ]
