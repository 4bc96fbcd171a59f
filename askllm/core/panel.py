"""Seats, the news of one that is still at work, and how each on a panel fared."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Literal, Self

from attrs import evolve, frozen

from askllm.core.answer import Answer
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.money import Cost
from askllm.core.receipt import Receipt

# A model id may itself hold colons and at-signs, as in `ollama:qwen3.8:27b`.
_SEAT = re.compile(r"(?P<provider>[\w.-]+)(?:@(?P<harness>[\w-]+))?(?::(?P<model>\S.*))?")

Stage = Literal["ask", "check"]  # a review's cross-check is the second


@frozen
class Seat:
    """One place on a panel, written `provider[@harness][:model]`."""

    provider: str
    harness: str | None = None
    model: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _SEAT.fullmatch(text.strip())
        if not found:
            raise InvalidInputError(
                f"{text[:80]!r} names no `provider`: write provider[@harness][:model]."
            )
        harness = found["harness"]
        return cls(found["provider"].lower(), harness and harness.lower(), found["model"])

    def __str__(self) -> str:
        harness = f"@{self.harness}" if self.harness else ""
        return self.provider + harness + (f":{self.model}" if self.model else "")


def parse_seats(text: str) -> list[Seat]:
    """Seats separated by commas."""
    return [Seat.parse(part) for part in text.split(",") if part.strip()]


@frozen
class Outcome:
    """How one seat fared."""

    seat: Seat
    result: Answer | AskError
    duration_ms: int
    failed_with: Receipt | None = None  # what a seat had read by the time that it failed
    excused_ms: int = 0  # of its duration, spent while its server answered our other calls

    @property
    def context(self) -> Receipt | None:
        return self.answer.context if self.answer else self.failed_with

    @property
    def answer(self) -> Answer | None:
        return self.result if isinstance(self.result, Answer) else None

    @property
    def error(self) -> AskError | None:
        return self.result if isinstance(self.result, AskError) else None

    def with_context(self, context: Receipt | None) -> Self:
        if self.answer:
            return evolve(self, result=evolve(self.answer, context=context))
        return evolve(self, failed_with=context)

    def failing(self, error: AskError) -> Self:
        """For an answer that does not count. What the seat read has left all the same."""
        return evolve(self, result=error, failed_with=self.context)

    def unwrap(self) -> Answer:
        """The answer, or the error raised."""
        if isinstance(self.result, AskError):
            raise self.result
        return self.result


@frozen
class Skipped:
    """A provider that a default panel left out, because it is known to fail."""

    provider: str
    reason: AskError


@frozen(kw_only=True)
class Panel:
    """Every seat's outcome, in the order asked."""

    outcomes: tuple[Outcome, ...]
    skipped: tuple[Skipped, ...] = ()
    dispatched_at: datetime
    duration_ms: int
    context: Receipt | None = None  # a seat with a smaller window has its own in its answer
    dry_run: bool = False
    warnings: tuple[str, ...] = ()  # about the whole call; each answer has its own
    job_id: str | None = None

    @property
    def status(self) -> Literal["complete", "partial", "failed"]:
        whole = sum(answer.status == "complete" for answer in self.answers) == len(self.outcomes)
        return "failed" if not self.answers else "complete" if whole else "partial"

    @property
    def estimate(self) -> Cost | None:
        """Of a dry run, for the seats that would be asked."""
        costs = [answer.estimate for answer in self.answers if answer.estimate]
        return sum(costs, Cost()) if costs else None

    @property
    def answers(self) -> list[Answer]:
        return [outcome.answer for outcome in self.outcomes if outcome.answer]


@frozen
class Progress:
    """`text` adds to the seat's answer so far, and `reset` withdraws all of it."""

    seat: Seat
    kind: Literal["started", "reading", "text", "reset", "finished"]
    text: str = ""
    outcome: Outcome | None = None  # with `finished`
    part: int = 0  # of the work, where a seat is asked about several
    parts: int = 1  # of this stage, for this seat
    calls: int = 1  # of this stage, for all seats. Neither counts an answer that is reused.
    stage: Stage = "ask"
    round: int = 0  # counts up when the seat is asked again, which begins with a `reset`
    activity: str = ""  # with `reading`, as in "reading src/pay.py"
    context: Receipt | None = None  # with `started` and `reading`: the seat's receipt so far


Listener = Callable[[Progress], None]
"""Called on the event loop, so it must not block."""
