"""A job in the process that runs it: hearing its steps, and keeping it stored."""

import contextlib
import logging
import secrets
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import trio
from attrs import Factory, define, evolve

from askllm.actors.call import seat_of
from askllm.actors.router import Router
from askllm.context.secrets import redact
from askllm.core.answer import CUT_OFF, Answer, Usage
from askllm.core.errors import AskError, UnavailableError
from askllm.core.job import ID_PREFIX, Brief, Job, Status
from askllm.core.panel import Outcome, Seat
from askllm.core.progress import Listener, Progress
from askllm.core.question import Question
from askllm.core.text import well_formed
from askllm.service.history import History
from askllm.service.work import Work
from askllm.store.database import StoreError
from askllm.system.folders import project_of
from askllm.system.log import describe_bug, report_bug

_ID_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"  # none that looks like another
STOPPED = "askllm stopped while the model was at work"
CANCELLED = "the job was cancelled"
_log = logging.getLogger(__name__)

SAVE_EVERY = 1.0
_FIRST_SAVE_AFTER = 0.1  # the question goes out first, and a quick job is written only once
_RETRY_PAUSES = tuple(2**doubling for doubling in range(10))
_TITLE_CHARS = 100
_QUICK_CHARS = 16_000  # holds the longest private key, and is filtered faster than a thread starts


@define
class _Heard:
    pieces: list[str] = Factory(list)
    outcome: Outcome | None = None


class Run:
    """Hears all that the seats say, so that it has a result to give at any moment."""

    def __init__(self, work: Work[Any]) -> None:
        self.work = work
        self.job = Job(
            id=ID_PREFIX + "".join(secrets.choice(_ID_LETTERS) for _ in range(8)),
            kind=work.kind.name,
            status="running",
            project=project_of(work.workspace),
            started_at=datetime.now(UTC),
            title=title_of(work.prompt),
            seats=tuple(map(seat_of, work.questions)),
        )
        self.scope = trio.CancelScope()
        self.handed_out = trio.Event()  # a caller is about to be given its id
        self.announced = trio.Event()  # other processes can find it, or never will
        self.ended = trio.Event()
        self.detached = False  # begun in the background, so no caller's leaving ends it
        self.has_news = True
        self.callers = 0
        self._started = trio.current_time()
        self._heard: dict[Seat, _Heard] = {}
        self._listeners: list[Listener] = []

    @contextmanager
    def attended(self, listener: Listener | None) -> Iterator[None]:
        """A caller that comes late is first told what it missed."""
        if listener:
            for seat, heard in self._heard.items():
                listener(Progress(seat, "started"))
                if heard.pieces:
                    listener(Progress(seat, "text", "".join(heard.pieces)))
                if heard.outcome:
                    listener(Progress(seat, "finished", outcome=heard.outcome))
            self._listeners.append(listener)
        self.callers += 1
        try:
            yield
        finally:
            self.callers -= 1
            if listener:
                self._listeners.remove(listener)

    async def perform(self, router: Router) -> Job:
        async def fan_out() -> Any:
            return await self.work.conclude(await router.fan_out(self.work.questions, self._hear))

        return await self._job(self.work.perform(self._hear) if self.work.perform else fan_out())

    async def cut_off(self, cause: str) -> Job:
        """The job as it would stand if it ended now."""
        outcomes = [self._outcome(question, cause) for question in self.work.questions]
        waiting = tuple(seat for seat in self.job.seats if not self._of(seat).outcome)
        return evolve(await self._job(self.work.conclude(outcomes)), waiting=waiting)

    async def _job(self, concluding: Awaitable[Any]) -> Job:
        try:
            result = await concluding
        except AskError as error:
            return evolve(self.job, status="failed", result=error)
        except Exception as bug:  # one job's bug must not end the service
            failure = report_bug(bug, f"a job of kind {self.job.kind}")
            return evolve(self.job, status="failed", result=failure)
        status: Status = result.status if result.status in ("partial", "failed") else "complete"
        return evolve(self.job, status=status, result=result)

    def _of(self, seat: Seat) -> _Heard:
        return self._heard.get(seat) or _Heard()

    def _hear(self, progress: Progress) -> None:
        if progress.kind == "text":
            self._heard.setdefault(progress.seat, _Heard()).pieces.append(progress.text)
            self.has_news |= self.work.keeps_cut_off_text
        else:
            self.has_news |= progress.kind != "started"
            self._heard[progress.seat] = _Heard(outcome=progress.outcome)
        for listener in self._listeners:
            listener(progress)

    def _outcome(self, question: Question, cause: str) -> Outcome:
        seat = seat_of(question)
        heard = self._of(seat)
        if heard.outcome:
            return heard.outcome
        text = well_formed("".join(heard.pieces))
        took = round((trio.current_time() - self._started) * 1000)
        if not text.strip():
            remedy = "" if cause == CANCELLED else "Ask again."
            error = UnavailableError(f"No answer came from {seat}: {cause}.", remedy)
            return Outcome(seat, error, took)
        model = seat.model or "unknown"  # a provider names it only at the end
        answer = Answer(
            provider=seat.provider,
            text=text,
            model=model,
            usage=Usage(provider=seat.provider, model=model, duration_ms=took),
            status="partial",
            warnings=(f"{CUT_OFF}{cause}.", *question.warnings),
            context=question.context,
        )
        return Outcome(seat, answer, took)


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


def scrub(text: str) -> str:
    return redact(well_formed(text)).text


def title_of(prompt: str) -> str:
    words = " ".join(scrub(prompt[:_QUICK_CHARS]).split())
    return words if len(words) <= _TITLE_CHARS else f"{words[: _TITLE_CHARS - 1]}…"


async def brief_of(work: Work[Any]) -> Brief:
    text, is_quick = work.prompt, len(work.prompt) <= _QUICK_CHARS
    return Brief(
        prompt=scrub(text) if is_quick else await trio.to_thread.run_sync(scrub, text),
        workspace=work.workspace,
        files=work.code.files,
        diff=work.code.diff,
        digests=work.code.digests,
        pin=work.code.pin,
        follows=work.follows,
    )
