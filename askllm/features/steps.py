"""What a feature runs with: the way to a model, and a record of every step that it has taken.

A feature's `run` collects and checks, calls `begin`, and then asks. Whatever it raises before
`begin` is a refusal, and no job is made. Its `result` reads the steps so far and calls no model,
so the service can store it at any moment. A feature that never begins is simply not stored.
"""

import hashlib
import sys
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import trio
from attrs import Factory, define, evolve, frozen

from askllm.actors.call import seat_of
from askllm.actors.directory import Directory
from askllm.actors.router import Account, Router
from askllm.context.attachment import Attachment, Inventory
from askllm.core import limits
from askllm.core.answer import CUT_OFF, Answer, Usage
from askllm.core.errors import UnavailableError
from askllm.core.job import Job, Turn
from askllm.core.money import Bill, Cost
from askllm.core.panel import Listener, Outcome, Progress, Seat, Stage
from askllm.core.question import Question
from askllm.core.reader import Look
from askllm.core.receipt import Browse, Receipt
from askllm.core.requests import Caller
from askllm.core.text import well_formed
from askllm.store.answers import Answers
from askllm.store.memories import Memories
from askllm.system import prices
from askllm.system.tasks import gather

P = TypeVar("P")


class Conversations(Protocol):
    """The history, as far as a follow-up or a repeated review needs it."""

    answers: Answers
    memories: Memories

    async def find(self, job_id: str) -> Job: ...

    async def recent(self, folder: Path | None, limit: int) -> list[Job]: ...

    async def recall(self, job_id: str) -> list[Turn]: ...

    async def system_in(self, session_id: str) -> str: ...

    async def latest_in(self, session_id: str) -> str | None: ...

    async def is_followed(self, job_id: str) -> bool: ...


@frozen(kw_only=True)
class Summary:
    """What the service knows of a job. It holds none of the code."""

    kind: str
    prompt: str  # the caller's own words
    workspace: Path
    seats: tuple[Seat, ...]
    code: Inventory
    digest: str | None  # of the code; None where each caller is owed a run of its own
    follows: str | None  # the job whose conversation this carries on
    session_id: str | None
    browse: Browse | None
    system: str = ""


@define
class _Round:
    question: Question
    started: float = Factory(trio.current_time)
    ended: float | None = None
    pieces: list[str] = Factory(list)
    context: Receipt | None = None  # so far
    activity: str = ""  # what the model is doing, until it writes again
    outcome: Outcome | None = None
    looks: list[Look] = Factory(list)
    is_call: bool = True  # False where the outcome was known without one


class Steps(Generic[P]):
    """A step is one question: to a seat, about a part, in a round. Asking again is a new round."""

    plan: P  # the feature's own, from `begin` on

    def __init__(
        self,
        route: Callable[[Question], Awaitable[tuple[Router, Directory]]],
        account: Account,
        directory: Directory,
        earlier: Conversations,
        caller: Caller,
    ) -> None:
        self.directory = directory
        self.settings = directory.settings
        self.earlier = earlier
        self.caller = caller
        self.is_fresh = False  # the caller wants no earlier answer, nor another caller's job
        # For the service.
        self.summary: Summary | None = None
        self.planned = trio.Event()
        self.admitted = trio.Event()
        self.listeners: list[Listener] = []
        self.stop_cause = "askllm stopped while the model was at work"
        self.stop_remedy = "Ask again."
        self._route = route
        self._account = account
        self._bills: list[Bill] = []
        self._under_way = 0
        self._rounds: defaultdict[tuple[Seat, int, Stage], list[_Round]] = defaultdict(list)
        self._expected: defaultdict[Stage, Counter[Seat]] = defaultdict(Counter)

    def hold(self, code: Attachment) -> None:
        """A worker counts only the parts that it was sent, but a review keeps all until it ends."""
        others = self._account.reviews.values()
        size = sum(sys.getsizeof(piece.body) for piece in code.pieces)
        if len(others) >= limits.REVIEWS_OF_ANY_SIZE and sum(others) + size > limits.HELD_BYTES:
            raise UnavailableError(
                f"{len(others)} reviews are under way, and with this one they would hold over "
                f"{limits.HELD_BYTES // 10**6} MB of code.",
                "Ask again when some have finished.",
            )
        self._account.reviews[self] = size

    def release(self) -> None:
        """For the service, once the feature has ended."""
        self._account.reviews.pop(self, None)

    async def begin(
        self,
        plan: P,
        kind: str,
        prompt: str,
        code: Attachment,
        questions: Sequence[Question],
        follows: str | None = None,
        replay: Question | None = None,
    ) -> None:
        """From here on the call is a job. If it repeats another, it is cancelled here.

        `replay` is the one question in full, where that leaves its past to a session.
        """
        # Writes and a new session belong to one caller.
        is_own = any(q.sandbox == "workspace-write" or q.session_id == "" for q in questions)
        # A follow-up's earlier code is in its prompt alone.
        asked = [
            (one.prompt, one.system, one.warnings) for one in ([replay] if replay else questions)
        ]
        facts = code.digest, code.receipt, code.hazards, code.warnings, asked
        digest = hashlib.sha256(ascii(facts).encode()).hexdigest()
        self.plan = plan
        self.summary = Summary(
            kind=kind,
            prompt=prompt,
            workspace=code.root,
            seats=tuple(dict.fromkeys(map(seat_of, questions))),
            code=code.inventory,
            digest=None if is_own or self.is_fresh or not questions else digest,
            follows=follows if questions else None,  # a dry run is no turn
            session_id=next((question.session_id for question in questions), None),
            browse=next((question.browse for question in questions), None),
            system=next((question.system for question in questions), ""),
        )
        self.planned.set()
        await self.admitted.wait()

    def expect(self, parts: Mapping[Seat, int], stage: Stage) -> None:
        """About how many more parts each seat is going to be asked. Listeners are told."""
        self._expected[stage].update(parts)

    def settle(self, question: Question, outcome: Outcome, part: int, stage: Stage) -> None:
        """A step that takes no call."""
        this = _Round(question, outcome=outcome, is_call=False)
        self._rounds[seat_of(question), part, stage].append(this)

    async def ask(self, question: Question, part: int = 0, stage: Stage = "ask") -> Outcome:
        """A failure is an outcome like any other."""
        rounds = self._rounds[seat_of(question), part, stage]
        rounds.append(this := _Round(question))
        hear = partial(self._hear, this, part, stage, len(rounds) - 1)
        if rounds[1:]:
            hear(Progress(seat_of(question), "reset"))
        router, directory = await self._route(question)
        self._under_way += 1
        try:
            return await router.consult(
                question, hear, this.looks, self._account, directory, self._bills
            )
        finally:
            self._under_way -= 1

    async def cost(self) -> Cost:
        """Of every call so far, answered or not. Those under way count as unknown."""
        return Cost(unknown=self._under_way) + await prices.cost_of(tuple(self._bills))

    async def ask_all(self, questions: Sequence[Question]) -> list[Outcome]:
        return await gather(partial(self.ask, question) for question in questions)

    def outcomes(self, question: Question, part: int = 0, stage: Stage = "ask") -> list[Outcome]:
        """Of each round with this question's seat. One that is unfinished counts as cut off.

        Each one's receipt has what the seat read in the rounds before it too.
        """
        rounds = self._of(question, part, stage) or [_Round(question)]
        return list(accumulate((one.outcome or self._cut_off(one) for one in rounds), _reading_on))

    def looks(self, question: Question, part: int, stage: Stage) -> list[Look]:
        """What the model read, in all rounds."""
        return [look for one in self._of(question, part, stage) for look in one.looks]

    def rounds_ended(self, question: Question, part: int = 0, stage: Stage = "ask") -> int:
        """0 while one is under way. As long as it is any other number, the outcomes stand."""
        rounds = self._of(question, part, stage)
        return len(rounds) if rounds and rounds[-1].outcome else 0

    def time_with(self, seat: Seat) -> int:
        """In milliseconds, from its first call to the end of its last."""
        steps = (rounds for (whose, *_), rounds in self._rounds.items() if whose == seat)
        calls = [one for rounds in steps for one in rounds if one.is_call]
        end = max((one.ended or trio.current_time() for one in calls), default=0)
        return round((end - min((one.started for one in calls), default=0)) * 1000)

    def is_reused(self, question: Question, part: int = 0, stage: Stage = "ask") -> bool:
        return any(map(_is_reused, self._of(question, part, stage)))

    def waiting_for(self, seats: Sequence[Seat]) -> tuple[Seat, ...]:
        """Of these and of any that have joined them, the seats that are not done."""
        left = Counter[Seat]()
        for parts in self._expected.values():
            left.update(parts)
        asked, busy = set(), set()
        for (seat, *_), rounds in self._rounds.items():
            asked.add(seat)
            left[seat] -= not _is_reused(rounds[0])
            if not rounds[-1].outcome:
                busy.add(seat)
        everyone = dict.fromkeys((*seats, *left))
        return tuple(one for one in everyone if one in busy or one not in asked or left[one] > 0)

    def progress_so_far(self) -> Iterator[Progress]:
        """For a listener that comes late."""
        for (seat, part, stage), rounds in self._rounds.items():
            if _is_reused(last := rounds[-1]):
                continue
            place = self._place(seat, part, stage, len(rounds) - 1)
            news = partial(evolve, Progress(seat, "started", **place))
            yield news()
            if last.pieces:
                yield news(kind="text", text="".join(last.pieces))
            if last.activity:
                yield news(kind="reading", activity=last.activity, context=last.context)
            if last.outcome:
                yield news(kind="finished", outcome=last.outcome)

    def tell(self, progress: Progress, part: int, stage: Stage, number: int = 0) -> None:
        if part or number or stage != "ask" or self._expected:
            progress = evolve(progress, **self._place(progress.seat, part, stage, number))
        for listener in self.listeners:
            listener(progress)

    def _place(self, seat: Seat, part: int, stage: Stage, number: int) -> dict[str, Any]:
        parts = self._expected[stage]
        counts = {"parts": parts[seat], "calls": parts.total()} if parts[seat] else {}
        return {"part": part, "stage": stage, "round": number} | counts

    def _of(self, question: Question, part: int, stage: Stage) -> list[_Round]:
        return self._rounds.get((seat_of(question), part, stage), [])

    def _hear(self, this: _Round, part: int, stage: Stage, number: int, progress: Progress) -> None:
        this.context, this.activity = progress.context or this.context, progress.activity
        if progress.kind == "text":
            this.pieces.append(progress.text)
        elif progress.kind != "reading":
            this.pieces, this.outcome = [], progress.outcome
            this.ended = trio.current_time() if progress.outcome else None
        self.tell(progress, part, stage, number)

    def _cut_off(self, this: _Round) -> Outcome:
        question, seat = this.question, seat_of(this.question)
        text = well_formed("".join(this.pieces))
        took = round((trio.current_time() - this.started) * 1000)
        if not text.strip():
            cause = f"No answer came from {seat}: {self.stop_cause}."
            return Outcome(seat, UnavailableError(cause, self.stop_remedy), took, this.context)
        model = seat.model or "unknown"  # a provider names it only at the end
        answer = Answer(
            provider=seat.provider,
            text=text,
            model=model,
            usage=Usage(provider=seat.provider, model=model, duration_ms=took),
            status="partial",
            warnings=(f"{CUT_OFF}{self.stop_cause}.", *question.warnings),
            context=this.context or question.context,
        )
        return Outcome(seat, answer, took)


def _is_reused(this: _Round) -> bool:
    return bool(not this.is_call and this.outcome and this.outcome.answer)


def _reading_on(earlier: Outcome, later: Outcome) -> Outcome:
    before, now = earlier.context, later.context
    return later.with_context(now.after(before) if now and before else now or before)
