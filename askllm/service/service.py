"""The one way in: `submit` runs a request as a job, and `follow` waits for any job."""

import contextlib
import math
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import trio
from attrs import evolve

from askllm.actors.directory import Directory, Readiness
from askllm.actors.router import Account
from askllm.core.errors import AskError, UnavailableError
from askllm.core.job import Job
from askllm.core.panel import Listener, Seat
from askllm.core.requests import Caller, Request
from askllm.core.settings import Settings
from askllm.core.totals import Totals
from askllm.features.steps import Steps
from askllm.providers.base import Provider
from askllm.service.backend import Backend, open_backend
from askllm.service.config.file import load_settings
from askllm.service.running_job import RunningJob

JOINABLE_FOR = 120.0
_POLL_EVERY = 0.2  # for a job that another process runs
_ANNOUNCE_WITHIN = 0.25  # a store that is locked must not make us miss the host's deadline


class Service:
    """One caller's: its settings, folder, host, usage and jobs. The backend may serve others too.

    `current` gives the backend and the settings that hold now, where those can change.
    """

    def __init__(
        self,
        backend: Backend,
        settings: Settings,
        folder: Callable[[], Path | None] = lambda: Caller.here().folder,
        current: Callable[[], Awaitable[tuple[Backend, Settings]]] | None = None,
    ) -> None:
        self.settings = settings
        self.history = backend.history
        self._backend = backend
        self._folder = folder
        self._current = current
        self._account = Account(Directory(backend.router.directory.providers, settings))
        self._running: dict[str, RunningJob] = {}
        self._unclaimed: dict[str, tuple[str | None, float]] = {}

    def caller(self, **fields: Any) -> Caller:
        return Caller(folder=self._folder(), **fields)

    async def refresh(self) -> None:
        """Take up a changed config. Jobs that run keep the old one."""
        if self._current:
            backend, self.settings = await self._current()
            self._backend, self.history = backend, backend.history
            host = self._account.directory.host
            providers = backend.router.directory.providers
            self._account.directory = Directory(providers, self.settings, host)

    def close(self) -> None:
        """The caller has left, and takes its jobs with it, but for those in the background."""
        for running in self._running.values():
            if not running.detached:
                running.scope.cancel()

    async def submit(self, request: Request, caller: Caller) -> Job:
        """The job, once its code is collected. What is refused before that is raised.

        A host that gives up on a call tends to make it again, so its repeat gets the first job.
        A feature that stores nothing, such as the doctor, gives a job that has ended.
        """
        await self.refresh()
        if caller.host:
            self.meet_host(caller.host.name)
        backend = self._backend
        steps = Steps[Any](backend.router, self._account, self.settings, self.history, caller)
        running = RunningJob(request, steps, self.history)
        try:
            backend.tasks.start_soon(self._see_through, running, backend)
        except RuntimeError:  # the nursery is closed
            raise UnavailableError("askllm has shut down.", "Connect again.") from None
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
            return await self._follow_stored(job_id, deadline)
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

    def stop(self, job_id: str) -> bool:
        """End a job of this process, with what has arrived. False if there is none."""
        if running := self._running.get(job_id):
            running.scope.cancel()
        return bool(running)

    async def cancel(self, job_id: str) -> None:
        """Ask a job to end, in whichever process it runs. One that has ended stays as it is."""
        if self.stop(job_id):
            return
        if (await self.history.find(job_id, with_result=False)).status == "running":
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
        return self._account.directory.host

    def meet_host(self, name: str) -> None:
        self._account.directory.host = name

    def provider_names(self) -> list[str]:
        return self._account.directory.names()

    def parse_seat(self, text: str) -> Seat:
        """Raises for a provider or a harness that does not exist."""
        seat = Seat.parse(text)
        self._account.directory.find(seat.provider, seat.harness)
        return seat

    async def readiness(self, workspace: Path | None = None) -> list[Readiness]:
        await self.refresh()
        return await self._account.directory.readiness(workspace or self.caller().place)

    async def obstacle(self, seat: Seat, workspace: Path | None = None) -> AskError | None:
        place = workspace or self.caller().place
        return (await self._account.directory.probe(seat.provider, seat.harness, place)).obstacle

    async def find_programs(self) -> None:
        """On a PATH without any CLI, this asks the login shell before the first call has to."""
        providers = self._account.directory.providers
        if programs := [each.spec.program for each in providers if each.spec.program]:
            await providers[0].runtime.path.find(*programs)

    async def _see_through(self, running: RunningJob, backend: Backend) -> None:
        try:
            with backend.held():
                await running.run()
        finally:
            if running.steps.admitted.is_set():
                if running.job.status != "failed" and not running.scope.cancel_called:
                    self.mark_unclaimed(running.job)
                del self._running[running.job.id], backend.jobs[running.job.id]
                running.ended.set()
                running.announced.set()
        if running.steps.admitted.is_set():
            await running.retry_saving()

    async def _follow_stored(self, job_id: str, deadline: float) -> Job:
        try:
            job = await self.history.find(job_id)
        except AskError:  # it was erased, so a repeat must run afresh
            self._unclaimed.pop(job_id, None)
            raise
        if job.status != "running":
            self._unclaimed.pop(job_id, None)
            return job
        with trio.move_on_at(deadline):
            while job.status == "running":
                await trio.sleep(_POLL_EVERY)
                job = await self.history.find(job_id, with_result=False)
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
    settings = load_settings(os.environ if environ is None else environ)
    async with open_backend(settings, only) as backend:
        yield Service(backend, settings)
