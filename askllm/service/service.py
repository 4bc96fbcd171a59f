"""The one way in: `submit` runs a request as a job, and `follow` waits for any job."""

import contextlib
import math
import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import trio
from attrs import evolve

from askllm.actors.directory import Directory, Readiness
from askllm.actors.router import Account, Router
from askllm.core.errors import AskError, InvalidInputError, UnavailableError
from askllm.core.job import Job
from askllm.core.panel import Listener, Seat
from askllm.core.question import Question
from askllm.core.requests import Caller, Request
from askllm.core.settings import Settings
from askllm.core.totals import Totals
from askllm.features.steps import Steps
from askllm.providers.base import Provider
from askllm.service.backend import Backend, open_backend
from askllm.service.config.file import load_settings, log_mistakes
from askllm.service.identity import needs_whole
from askllm.service.running_job import RunningJob

JOINABLE_FOR = 120.0
_ANNOUNCE_WITHIN = 0.25  # a store that is locked must not make us miss the host's deadline


class Sharing(Protocol):
    """What the broker adds: a backend that follows the config, and other callers' backends."""

    async def current(self) -> tuple[Backend, Settings]: ...

    async def whole(self, settings: Settings) -> Backend:
        """One whose CLIs have all of the caller's environment."""

    def backends(self) -> Iterable[Backend]: ...


class Service:
    """One caller's: its settings, folder, host, usage and jobs. Its backend may serve others."""

    def __init__(
        self,
        backend: Backend,
        settings: Settings,
        folder: Callable[[], Path | None],
        sharing: Sharing | None = None,
    ) -> None:
        self._folder = folder
        self._sharing = sharing
        self._account = Account()
        self._collecting: set[RunningJob] = set()
        self._running: dict[str, RunningJob] = {}
        self._unclaimed: dict[str, tuple[str | None, float]] = {}
        self._is_closed = False
        self._holds: dict[Backend, contextlib.ExitStack] = {}
        self._adopt(backend, settings, host="")

    def caller(self, **fields: Any) -> Caller:
        return Caller(folder=self._folder(), **fields)

    async def refresh(self) -> None:
        """Take up a changed config. Jobs that run keep the old one."""
        if self._sharing:
            backend, settings = await self._sharing.current()
            if backend is not self._backend and not self._is_closed:
                log_mistakes(settings)
                self._adopt(backend, settings, self._directory.host)

    def close(self) -> None:
        """The caller has left, and takes its jobs with it, but for those in the background."""
        self._is_closed = True
        for running in (*self._collecting, *self._running.values()):
            if not running.detached:
                running.scope.cancel()
        while self._holds:
            self._holds.popitem()[1].close()

    async def submit(self, request: Request, caller: Caller) -> Job:
        """The job, once its code is collected. What is refused before that is raised.

        A host that gives up on a call tends to make it again, so its repeat gets the first job.
        A feature that stores nothing, such as the doctor, gives a job that has ended.
        """
        await self.refresh()
        if caller.host:
            self.meet_host(caller.host.name)
        backend, running = await self._start(request, caller)
        steps = running.steps
        self._collecting.add(running)
        try:
            await steps.planned.wait()
            if not steps.summary:
                return _unstored(running.unstored)
            job = running.describe(steps.summary)
            if caller.host and (earlier := self._repeated_by(job)):
                return evolve(job, id=earlier, is_repeat=True)
            self._running[job.id] = backend.jobs[job.id] = running
            steps.admitted.set()
            return job
        finally:
            self._collecting.remove(running)
            if not steps.admitted.is_set():
                running.scope.cancel()

    async def run(self, request: Request, caller: Caller, listener: Listener | None = None) -> Any:
        """Submits, and gives the result or raises the error. Cancelling this ends the job."""
        job = await self.submit(request, caller)
        return (await self.follow(job.id, listener=listener)).unwrap() if job.id else job.result

    async def follow(
        self,
        job_id: str,
        *,
        deadline: float = math.inf,
        listener: Listener | None = None,
        leaving_ends_it: Callable[[], bool] = lambda: True,
    ) -> Job:
        """The job once it has ended, or as it stands at the deadline.

        If this is cancelled, a job of this process ends too, unless another caller waits for it,
        it is detached, or `leaving_ends_it` says no.
        """
        if not (running := self._running.get(job_id)):
            return await self._follow_anothers(job_id, deadline)
        try:
            with running.attended(listener):
                with trio.move_on_at(deadline):
                    await running.ended.wait()
                if not running.ended.is_set():
                    running.handed_out.set()
                    with trio.move_on_after(_ANNOUNCE_WITHIN):
                        await running.announced.wait()
                    so_far = await running.so_far()
                    if not running.ended.is_set():
                        return evolve(so_far, status="running")
        except BaseException:
            if not (running.callers or running.detached) and leaving_ends_it():
                running.scope.cancel()
            raise
        self._unclaimed.pop(job_id, None)
        return running.job

    def detach(self, job_id: str) -> None:
        """Let a job of this process go on, whoever stops waiting for it."""
        if running := self._running.get(job_id):
            running.detached = True
            for backend in self._holds:
                backend.has_only_copies |= job_id in backend.jobs and not backend.history.path

    def stop(self, job_id: str) -> bool:
        """End a job of this process, with what has arrived. False if there is none."""
        if running := self._running.get(job_id):
            running.scope.cancel()
        return bool(running)

    async def cancel(self, job_id: str) -> None:
        """Ask a job to end, in whichever process it runs. One that has ended stays as it is."""
        if running := self._running.get(job_id) or self._anothers(job_id):
            running.scope.cancel()
        elif (await self.history.find(job_id, with_result=False)).status == "running":
            await self.history.store.request_cancel(job_id)

    def mark_unclaimed(self, job: Job) -> None:
        """This job's answer has reached nobody, so for a while a repeat of the call gets it."""
        self._forget_expired()
        self._unclaimed[job.id] = job.fingerprint, trio.current_time() + JOINABLE_FOR

    @property
    def totals(self) -> Totals:
        """Since this caller came."""
        return self._account.totals

    @property
    def host(self) -> str | None:
        return self._directory.host

    def meet_host(self, name: str) -> None:
        self._directory.host = name

    def provider_names(self) -> list[str]:
        return self._directory.names()

    def parse_seat(self, text: str) -> Seat:
        """Raises for a provider or a harness that does not exist."""
        seat = Seat.parse(text)
        self._directory.find(seat.provider, seat.harness)
        return seat

    async def readiness(self, workspace: Path | None = None) -> list[Readiness]:
        await self.refresh()
        return await self._directory.readiness(workspace or self.caller().place)

    async def obstacle(self, seat: Seat, workspace: Path | None = None) -> AskError | None:
        place = workspace or self.caller().place
        return (await self._directory.probe(seat.provider, seat.harness, place)).obstacle

    async def find_programs(self) -> None:
        """On a PATH without any CLI, this asks the login shell before the first call has to."""
        providers = self._directory.providers
        if programs := [each.spec.program for each in providers if each.spec.program]:
            await providers[0].runtime.path.find(*programs)

    def _adopt(self, backend: Backend, settings: Settings, host: str) -> None:
        # A history in memory lasts as long as its backend, so the caller keeps hold of that.
        for earlier in [one for one in self._holds if one.history.path]:
            earlier.is_superseded = True
            self._holds.pop(earlier).close()
        if backend not in self._holds:
            self._holds[backend] = contextlib.ExitStack()
            self._holds[backend].enter_context(backend.held())
        histories = [one.history for one in self._holds if one is not backend]
        self.history = backend.history.seen_from(self._folder, histories)
        self.settings, self._backend = settings, backend
        self._directory = Directory(backend.router.directory.providers, settings, host)
        if folder := self._folder():
            backend.router.warm_up(self._directory, folder)

    async def _start(self, request: Request, caller: Caller) -> tuple[Backend, RunningJob]:
        backend, history, directory = self._backend, self.history, self._directory
        with contextlib.ExitStack() as holds:
            holds.enter_context(backend.held(by_job=True))
            theirs = contextlib.ExitStack()
            route = partial(self._route, backend, directory, theirs)
            steps = Steps[Any](route, self._account, directory, history, caller)
            running = RunningJob(request, steps, history)
            if not self._is_closed:
                with contextlib.suppress(RuntimeError):  # the nursery is closed
                    backend.tasks.start_soon(self._see_through, running, backend, theirs)
                    theirs.push(holds.pop_all())
                    return backend, running
        raise UnavailableError("askllm has shut down.", "Connect again.")

    async def _route(
        self, backend: Backend, ours: Directory, holds: contextlib.ExitStack, question: Question
    ) -> tuple[Router, Directory]:
        if self._sharing and not backend.is_whole:
            with contextlib.suppress(InvalidInputError):  # the router refuses an unknown seat
                if await needs_whole(question, ours.find(question.provider, question.harness)):
                    own = await self._sharing.whole(ours.settings)
                    holds.enter_context(own.held())
                    providers = own.router.directory.providers
                    return own.router, Directory(providers, ours.settings, ours.host)
        return backend.router, ours

    async def _see_through(
        self, running: RunningJob, backend: Backend, holds: contextlib.ExitStack
    ) -> None:
        with backend.held():  # a store that stays unwritable is no reason for a broker to stay
            with holds:
                await self._run_to_its_end(running, backend)
            if running.steps.admitted.is_set():
                await running.retry_saving()

    async def _run_to_its_end(self, running: RunningJob, backend: Backend) -> None:
        try:
            await running.run()
        finally:
            if running.steps.admitted.is_set():
                if running.job.status != "failed" and not running.scope.cancel_called:
                    self.mark_unclaimed(running.job)
                del self._running[running.job.id], backend.jobs[running.job.id]
                running.ended.set()
                running.announced.set()

    def _anothers(self, job_id: str) -> RunningJob | None:
        """A job of another caller of the broker, if the two have one history."""
        ours = self.history.path
        for backend in self._sharing.backends() if self._sharing else ():
            if job_id in backend.jobs:
                is_shared = backend in self._holds or (ours and backend.history.path == ours)
                return backend.jobs[job_id] if is_shared else None
        return None

    async def _follow_anothers(self, job_id: str, deadline: float) -> Job:
        """To wait for it neither keeps it going nor ends it."""
        if not (running := self._anothers(job_id)):
            return await self._follow_stored(job_id, deadline)
        with trio.move_on_at(deadline):
            await running.ended.wait()
        if not running.ended.is_set():
            so_far = await running.so_far()
            if not running.ended.is_set():
                return evolve(so_far, status="running")
        return running.job

    async def _follow_stored(self, job_id: str, deadline: float) -> Job:
        try:
            job = await self.history.find(job_id)
        except AskError:  # it was erased, so a repeat must run afresh
            self._unclaimed.pop(job_id, None)
            raise
        if job.status != "running":
            self._unclaimed.pop(job_id, None)
            return job
        await self.history.wait_for(job_id, deadline)
        return await self.history.find(job_id)

    def _repeated_by(self, job: Job) -> str | None:
        """A job of this process that `job` would only do again."""
        self._forget_expired()
        going = (one.job for one in self._running.values() if not one.scope.cancel_called)
        known = {other.id: other.fingerprint for other in going}
        known |= {name: fingerprint for name, (fingerprint, _) in self._unclaimed.items()}
        return next((name for name, its in known.items() if its and its == job.fingerprint), None)

    def _forget_expired(self) -> None:
        now = trio.current_time()
        self._unclaimed = {name: entry for name, entry in self._unclaimed.items() if entry[1] > now}


def _unstored(result: Any) -> Job:
    if isinstance(result, AskError):
        raise result
    now = datetime.now(UTC)
    return Job(id="", kind="", status="complete", project=Path(), started_at=now, result=result)


@contextlib.asynccontextmanager
async def open_service(
    *, environ: Mapping[str, str] | None = None, only: Sequence[type[Provider]] = ()
) -> AsyncIterator[Service]:
    """Leaving the block ends every job and every process, and stores what each job has so far.

    `environ` stands in for `os.environ`, and `only` for the usual providers.
    """
    settings = load_settings(os.environ if environ is None else environ)  # noqa: TID251
    with contextlib.ExitStack() as afterwards:  # so that its jobs do not count as cancelled
        async with open_backend(settings, only) as backend:
            service = Service(backend, settings, lambda: Caller.here().folder)
            afterwards.callback(service.close)
            yield service
