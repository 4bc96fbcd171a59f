"""A job in the process that runs it."""

import secrets
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import trio
from attrs import Factory, define, evolve

from askllm.actors.call import seat_of
from askllm.actors.router import Router
from askllm.core.answer import CUT_OFF, Answer, Usage
from askllm.core.errors import AskError, UnavailableError
from askllm.core.job import ID_PREFIX, Job, Status
from askllm.core.panel import Outcome, Seat
from askllm.core.progress import Listener, Progress
from askllm.core.question import Question
from askllm.core.text import well_formed
from askllm.service.jobs.briefs import title_of
from askllm.service.jobs.work import Work
from askllm.system.folders import project_of
from askllm.system.log import report_bug

_ID_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"  # none that looks like another
STOPPED = "askllm stopped while the model was at work"
CANCELLED = "the job was cancelled"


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
