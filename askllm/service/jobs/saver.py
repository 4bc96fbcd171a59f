"""Keeping a job of this process stored."""

import contextlib
import logging

import trio
from attrs import evolve

from askllm.core.job import Brief, Job
from askllm.service.jobs.briefs import brief_of
from askllm.service.jobs.history import History
from askllm.service.jobs.run import STOPPED, Run
from askllm.store.database import StoreError
from askllm.system.log import describe_bug

_log = logging.getLogger(__name__)

SAVE_EVERY = 1.0
_FIRST_SAVE_AFTER = 0.1  # the question goes out first, and a quick job is written only once
_RETRY_PAUSES = tuple(2**doubling for doubling in range(10))


class Saver:
    """Whatever goes wrong with the store costs the caller a warning, and never the answer."""

    def __init__(self, run: Run, history: History) -> None:
        self._run = run
        self._history = history
        self._stored_brief: Brief | None = None

    async def keep_saving(self) -> None:
        """Also obeys a cancel that another process has left in the store."""
        run = self._run
        with trio.move_on_after(_FIRST_SAVE_AFTER):
            await run.handed_out.wait()
        while True:
            if run.has_news or run.job.warnings:
                run.has_news = False
                await self.save(await run.cut_off(STOPPED), running=True)
            run.announced.set()
            await trio.sleep(SAVE_EVERY)
            with contextlib.suppress(StoreError):
                if await self._history.store.cancel_requested(run.job.id):
                    run.scope.cancel()

    async def save(self, job: Job, *, running: bool) -> None:
        run, warnings = self._run, []
        try:
            brief = await self._brief()
            is_new = brief != self._stored_brief
            await self._history.store.save(job, brief if is_new else None, running=running)
            self._stored_brief = brief
        except Exception as error:
            cause = str(error) if isinstance(error, StoreError) else f"{describe_bug(error)}."
            _log.info("a job was not saved: %s", cause)
            warnings.append(f"This job was not saved, and is lost when askllm exits: {cause}")
        run.job = evolve(run.job if running else job, warnings=tuple(warnings))
        self._history.keep_if_unsaved(run.job)

    async def retry(self) -> None:
        """For a job that has ended. Until its end is stored, other processes see it as running."""
        for pause in _RETRY_PAUSES:
            if not self._run.job.warnings:
                return
            await trio.sleep(pause)
            await self.save(self._run.job, running=False)

    async def _brief(self) -> Brief:
        """A turn of a session follows the one before it, which may end while this one waits."""
        work = self._run.work
        brief = self._stored_brief or await brief_of(work)
        session_id = next((question.session_id for question in work.questions), None)
        if work.follows or not session_id:
            return brief
        earlier = await self._history.store.latest_turn(session_id, self._run.job.started_at)
        # With no such job, any other id still tells a replay that earlier turns are missing.
        return evolve(brief, follows=earlier or "?")
