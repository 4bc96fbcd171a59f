"""Running jobs, keeping them stored, and waiting for them wherever they run."""

import contextlib
import math
from collections.abc import AsyncIterator, Callable
from typing import Any, cast

import trio
from attrs import evolve

from askllm.actors.router import Router
from askllm.core.errors import AskError, UnavailableError
from askllm.core.job import Job
from askllm.core.progress import Listener
from askllm.service.history import History
from askllm.service.running_job import CANCELLED, STOPPED, Run, Saver
from askllm.service.work import R, Work
from askllm.system.tasks import background_tasks

JOINABLE_FOR = 120.0
_POLL_EVERY = 0.2  # for a job that another process runs
_ANNOUNCE_WITHIN = 0.25  # a store that is locked must not make us miss the host's deadline


class Runner:
    def __init__(self, router: Router, history: History, tasks: trio.Nursery) -> None:
        self._router = router
        self.history = history
        self._tasks = tasks
        self._runs: dict[str, Run] = {}
        self._unclaimed: dict[str, tuple[bytes | None, float]] = {}
        self._awaited: set[str] = set()
        self.last_stored: str | None = None  # the job of `run`'s latest result, if it is on disk
        self.is_stopping = False  # for a front end that would go on to a next question

    async def run(self, work: Work[R]) -> R:
        """The result, or the job's error raised. Cancelling this ends the job."""
        self._awaited.add(job_id := self.start(work))
        try:
            job = await self.follow(job_id, listener=work.on_progress)
        finally:
            self._awaited.remove(job_id)
        is_stored = self.history.store.database.path and not job.warnings
        self.last_stored = job.id if is_stored and not isinstance(job.result, AskError) else None
        return cast(R, job.unwrap())

    def interrupt(self) -> bool:
        """Make every `run` end now with what has arrived. False if there is none."""
        for job_id in self._awaited & self._runs.keys():
            self._runs[job_id].scope.cancel()
        return bool(self._awaited)

    def start(self, work: Work[Any]) -> str:
        run = Run(work)
        try:
            self._tasks.start_soon(self._see_through, run)
        except RuntimeError:  # the nursery is closed
            raise UnavailableError("askllm has shut down.", "Connect again.") from None
        self._runs[run.job.id] = run
        return run.job.id

    def detach(self, job_id: str) -> None:
        """Let a job of this process go on, whoever stops waiting for it."""
        if run := self._runs.get(job_id):
            run.detached = True

    def find_repeated(self, work: Work[Any]) -> str | None:
        """A job of this process that `work` would only do again."""
        self._forget_expired()
        going = (run for run in self._runs.values() if not run.scope.cancel_called)
        known = {run.job.id: run.work.fingerprint for run in going}
        known |= {name: fingerprint for name, (fingerprint, _) in self._unclaimed.items()}
        return next((name for name, its in known.items() if its and its == work.fingerprint), None)

    def mark_unclaimed(self, job_id: str, work: Work[Any]) -> None:
        """This job's answer has reached nobody, so for a while a repeat of the call gets it."""
        self._forget_expired()
        self._unclaimed[job_id] = work.fingerprint, trio.current_time() + JOINABLE_FOR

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
        if not (run := self._runs.get(job_id)):
            return await self._follow_stored(job_id, deadline)
        try:
            with run.attended(listener):
                with trio.move_on_at(deadline):
                    await run.ended.wait()
                if not run.ended.is_set():
                    run.handed_out.set()
                    with trio.move_on_after(_ANNOUNCE_WITHIN):
                        await run.announced.wait()
                    so_far = await run.cut_off(STOPPED)
                    if not run.ended.is_set():
                        return evolve(so_far, status="running")
        except BaseException:
            if not (run.callers or run.detached) and leaving_ends_it():
                run.scope.cancel()
            raise
        self._unclaimed.pop(job_id, None)
        return run.job

    async def cancel(self, job_id: str) -> None:
        """Ask a job to end, in whichever process it runs. One that has ended stays as it is."""
        if run := self._runs.get(job_id):
            run.scope.cancel()
        elif (await self.history.find(job_id, with_result=False)).status == "running":
            await self.history.store.request_cancel(job_id)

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

    async def _see_through(self, run: Run) -> None:
        job, saver = None, Saver(run, self.history)
        try:
            async with background_tasks() as tasks:
                tasks.start_soon(saver.keep_saving)
                with run.scope:
                    job = await run.perform(self._router)
        finally:
            with trio.CancelScope(shield=True):
                job = job or await run.cut_off(CANCELLED if run.scope.cancel_called else STOPPED)
                await saver.save(evolve(job, waiting=()), running=False)
                if job.status != "failed" and not run.scope.cancel_called:
                    self.mark_unclaimed(job.id, run.work)
                del self._runs[job.id]
                run.ended.set()
                run.announced.set()
        await saver.retry()

    def _forget_expired(self) -> None:
        now = trio.current_time()
        self._unclaimed = {name: entry for name, entry in self._unclaimed.items() if entry[1] > now}


@contextlib.asynccontextmanager
async def open_runner(router: Router, history: History) -> AsyncIterator[Runner]:
    """Leaving the block ends every job, and stores what it has so far."""
    router.on_usage = history.ledger.note
    with contextlib.closing(history.store):
        try:
            async with background_tasks() as tasks:
                tasks.start_soon(history.ledger.run)
                yield Runner(router, history, tasks)
        finally:
            await history.ledger.flush()
