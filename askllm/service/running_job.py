"""A job in the process that runs it: its feature at work, and its result kept stored."""

import contextlib
import hashlib
import logging
import secrets
from collections.abc import Awaitable, Iterator
from datetime import UTC, datetime
from typing import Any

import trio
from attrs import evolve

from askllm.context.secrets import redact
from askllm.core.errors import AskError, UnavailableError
from askllm.core.job import ID_PREFIX, Brief, Job, Status
from askllm.core.panel import Listener, Progress
from askllm.core.requests import Request
from askllm.core.text import well_formed
from askllm.features.steps import Steps, Summary
from askllm.service.history import History
from askllm.service.registry import KINDS, feature_for
from askllm.store.database import StoreError
from askllm.system.folders import project_of
from askllm.system.log import describe_bug, report_bug
from askllm.system.tasks import background_tasks

_log = logging.getLogger(__name__)

SAVE_EVERY = 1.0
_FIRST_SAVE_AFTER = 0.1  # the question goes out first, and a quick job is written only once
_RETRY_PAUSES = tuple(2**doubling for doubling in range(10))
_ID_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"  # none that looks like another
_TITLE_CHARS = 100
_QUICK_CHARS = 16_000  # holds the longest private key, and is filtered faster than a thread starts


class RunningJob:
    """Whatever goes wrong with the store costs the caller a warning, and never the answer."""

    job: Job  # from `describe` on
    _summary: Summary

    def __init__(self, request: Request, steps: Steps[Any], history: History) -> None:
        self.steps = steps
        # What the feature gave or raised, if it ended without beginning a job.
        self.unstored: Any = UnavailableError("askllm has shut down.", "Connect again.")
        self.scope = trio.CancelScope()
        self.handed_out = trio.Event()  # a caller is about to be given its id
        self.announced = trio.Event()  # other processes can find it, or never will
        self.ended = trio.Event()
        self.detached = False  # begun in the background, so no caller's leaving ends it
        self.callers = 0
        self._request = request
        self._history = history
        self._has_news = True
        self._stored_brief: Brief | None = None

    def describe(self, summary: Summary) -> Job:
        self._summary = summary
        same = self._request, summary.workspace, summary.seats, summary.digest
        words = " ".join(scrub(summary.prompt[:_QUICK_CHARS]).split())
        self.job = Job(
            id=ID_PREFIX + "".join(secrets.choice(_ID_LETTERS) for _ in range(8)),
            kind=summary.kind,
            status="running",
            project=project_of(summary.workspace),
            started_at=datetime.now(UTC),
            title=words if len(words) <= _TITLE_CHARS else f"{words[: _TITLE_CHARS - 1]}…",
            seats=summary.seats,
            fingerprint=summary.digest and hashlib.sha256(ascii(same).encode()).hexdigest(),
        )
        return self.job

    @contextlib.contextmanager
    def attended(self, listener: Listener | None) -> Iterator[None]:
        """A caller that comes late is first told what it missed."""
        if listener:
            for progress in self.steps.progress_so_far():
                listener(progress)
            self.steps.listeners.append(listener)
        self.callers += 1
        try:
            yield
        finally:
            self.callers -= 1
            if listener:
                self.steps.listeners.remove(listener)

    async def run(self) -> None:
        """To its end, which is stored even if this is cancelled."""
        result, steps = None, self.steps
        steps.listeners.append(self._hear)
        try:
            async with background_tasks() as tasks:
                tasks.start_soon(self._keep_saving)
                with self.scope:
                    result = await self._caught(feature_for(self._request)(self._request, steps))
        finally:
            steps.listeners.remove(self._hear)
            steps.release()
            if steps.admitted.is_set():
                if self.scope.cancel_called:
                    steps.stop_cause, steps.stop_remedy = "the job was cancelled", ""
                with trio.CancelScope(shield=True):
                    job = await self.so_far() if result is None else self._ended_with(result)
                    await self._save(evolve(job, waiting=()), running=False)
            else:
                self.unstored = self.unstored if result is None else result
                steps.summary = None
                steps.planned.set()

    async def so_far(self) -> Job:
        """The job as it would stand if it ended now."""
        waiting = self.steps.waiting_for(self.job.seats)
        result = await self._caught(KINDS[self.job.kind].result(self.steps))
        return evolve(self._ended_with(result), waiting=waiting)

    async def retry_saving(self) -> None:
        """For a job that has ended. Until its end is stored, other processes see it as running."""
        for pause in _RETRY_PAUSES:
            if not self.job.warnings:
                return
            await trio.sleep(pause)
            await self._save(self.job, running=False)

    async def _caught(self, working: Awaitable[Any]) -> Any:
        try:
            return await working
        except AskError as error:
            return error.with_traceback(None)  # its frames would keep the code, in a cycle
        except Exception as bug:  # one job's bug must not end the service
            return report_bug(bug, f"running a {type(self._request).__name__}")

    def _ended_with(self, result: Any) -> Job:
        own = "failed" if isinstance(result, AskError) else result.status
        status: Status = (
            "failed" if own == "failed" else "partial" if own == "partial" else "complete"
        )
        return evolve(self.job, status=status, result=result)

    def _hear(self, progress: Progress) -> None:
        if self.steps.admitted.is_set() and progress.kind != "started":
            self._has_news |= progress.kind != "text" or KINDS[self.job.kind].keeps_cut_off_text

    async def _keep_saving(self) -> None:
        """Also obeys a cancel that another process has left in the store."""
        await self.steps.admitted.wait()
        with trio.move_on_after(_FIRST_SAVE_AFTER):
            await self.handed_out.wait()
        while True:
            if self._has_news or self.job.warnings:
                self._has_news = False
                await self._save(await self.so_far(), running=True)
            self.announced.set()
            await trio.sleep(SAVE_EVERY)
            self._history.store.beat()
            with contextlib.suppress(StoreError):
                if await self._history.store.cancel_requested(self.job.id):
                    self.scope.cancel()

    async def _save(self, job: Job, *, running: bool) -> None:
        warnings, store = [], self._history.store
        try:
            brief = await self._brief()
            news = brief if brief != self._stored_brief else None
            await store.save(job, news, running=running, origin=self.steps.caller.origin)
            self._stored_brief = brief
        except Exception as error:
            cause = str(error) if isinstance(error, StoreError) else f"{describe_bug(error)}."
            _log.info("a job was not saved: %s", cause)
            warnings.append(f"This job was not saved, and is lost when askllm exits: {cause}")
        self.job = evolve(self.job if running else job, warnings=tuple(warnings))
        self._history.keep_if_unsaved(self.job)

    async def _brief(self) -> Brief:
        """A turn of a session follows the one before it, which may end while this one waits."""
        summary = self._summary
        brief = self._stored_brief or await _brief_of(summary)
        if summary.follows or not summary.session_id:
            return brief
        earlier = await self._history.store.latest_turn(summary.session_id, self.job.started_at)
        # With no such job, any other id still tells a replay that earlier turns are missing.
        return evolve(brief, follows=earlier or "?")


def scrub(text: str) -> str:
    return redact(well_formed(text)).text


async def _brief_of(summary: Summary) -> Brief:
    """What is stored of a call: its words without their secrets, and no attached code."""
    text, code = summary.prompt, summary.code
    is_quick = len(text) <= _QUICK_CHARS
    return Brief(
        prompt=scrub(text) if is_quick else await trio.to_thread.run_sync(scrub, text),
        workspace=summary.workspace,
        files=code.files,
        diff=code.diff,
        digests=code.digests,
        pin=code.pin,
        follows=summary.follows,
        browse=summary.browse,
        system=summary.system and await trio.to_thread.run_sync(scrub, summary.system),
    )
