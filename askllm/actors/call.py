"""One question on its way from the router to a worker and back."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import trio
from attrs import astuple, define, evolve

from askllm.actors.admission import listed_as
from askllm.actors.billing import WORKED_IN_VAIN, payment_for, with_attempt
from askllm.actors.looks import RecordingReader
from askllm.core import limits
from askllm.core.answer import CUT_OFF, Answer, Usage
from askllm.core.errors import (
    AskError,
    BadOutputError,
    RefusedError,
    TimedOutError,
    UnavailableError,
)
from askllm.core.money import Bill, Payment
from askllm.core.panel import Listener, Progress, Seat
from askllm.core.question import Question
from askllm.core.reader import Look
from askllm.core.receipt import Browse, Receipt
from askllm.core.settings import Settings
from askllm.core.text import shortened
from askllm.providers import events
from askllm.providers.base import Provider
from askllm.providers.transcript import Transcript
from askllm.system import log

_GENERAL_REMEDIES = {
    "auth": "Sign in to the provider again, or check its key.",
    "quota": "Wait for the limit to reset, or ask another provider.",
    "model": "Name a model that your account has, or leave the model out.",
    "session": "Leave out `sessionId` to start afresh.",
    "refused": "Reword the prompt, or ask another provider.",
    "invalid-input": "Send less, or change the option that it names.",
    "bad-output": "Try again; if it recurs, update the provider and askllm.",
    "unavailable": "Try again, or ask another provider.",
}


class Call:
    """Holds all that is known so far, so that whoever ends it can keep a cut-off answer.

    The first of `finish` and `fail` settles it; later ones change nothing.
    """

    def __init__(
        self,
        question: Question,
        provider: Provider,
        browse: Browse,
        settings: Settings,
        listener: Listener | None,
    ) -> None:
        """`settings` are the caller's, for git and for scrubbing. A shared provider has fewer."""
        self.owner: object = None  # whose limits it counts against
        self._runtime = evolve(provider.runtime, settings=settings)
        self.question = question
        self.size = sys.getsizeof(question.prompt) + sum(len(i.data) for i in question.images)
        self.provider = provider
        self.scope = trio.CancelScope()
        self.log_listener = log.listener.get()
        self.result: Answer | AskError | None = None
        self.warnings = list(question.warnings)
        self.first_choice: str | None = None
        self.model: str | None = None
        self.fell_back = False
        self.was_attempted = False
        self.excused_seconds = 0.0
        self.on_traffic: Callable[[bool], None] | None = None  # for its transcripts
        self.transcript = Transcript()
        self._reporter = _Reporter(seat_of(question), listener)
        self.browse = browse
        self.reader: RecordingReader | None = None
        if browse == "filtered":
            seat = listed_as(question.provider, provider.spec)
            on_use, own_rules = self._reporter.reading, partial(provider.withheld, question)
            self.reader = RecordingReader(settings, question, seat, on_use, own_rules)
        self._reporter.receipt = self.receipt
        self._settled = trio.Event()
        self._attempt_start = trio.current_time()
        seconds, self._limit_variable = provider.settings.time_limit(provider.spec.timeout)
        self._limit = question.timeout or seconds
        self._started = trio.current_time()
        self.clock = trio.CancelScope(deadline=self._started + self._limit)
        self._earlier_tokens = events.Tokens()  # of the attempts that failed
        self._bill = Bill(at=time.time())  # likewise

    @property
    def elapsed_ms(self) -> int:
        return round((trio.current_time() - self._started) * 1000)

    def stop_clock(self) -> None:
        """While it waits for other calls, each of which has a deadline of its own."""
        self.clock.deadline = math.inf

    def start_clock(self) -> None:
        self._started = trio.current_time()
        self.clock.deadline = self._started + self._limit

    def postpone(self, seconds: float) -> None:
        self.excused_seconds += seconds
        self.clock.deadline += seconds

    async def wait_settled(self) -> Answer | AskError:
        await self._settled.wait()
        assert self.result
        return self.result

    async def guide(self) -> str:
        """A review's prompt has it, and a session that the provider keeps had it at first."""
        spec = self.provider.spec
        is_kept = self.question.session_id and not (spec.replays_sessions or spec.forgets_guide)
        if not self.reader or self.question.is_review or is_kept:
            return ""
        return await self.reader.guide() if self.provider.takes_guide(self.question) else ""

    def begin_attempt(self, model: str | None) -> Transcript:
        if self.transcript.text:
            self._reporter.report("reset", "")
        if self.was_attempted:
            self._bill = self._bill_so_far(was_turned_down=True)
        self._bill = evolve(self._bill, payment=payment_for(self.provider, self.question, model))
        self.model, self.was_attempted = model, True
        self._earlier_tokens = self._tokens()
        self.transcript = Transcript(self._reporter.report)
        self.transcript.sums_requests = bool(self.provider.spec.program)
        self.transcript.on_traffic = self.on_traffic or self.transcript.on_traffic
        self._attempt_start = trio.current_time()
        return self.transcript

    def finish(self) -> None:
        ending = self.transcript.ending
        if not isinstance(ending, events.Finished):
            self.fail(BadOutputError("the reply ended before the answer did"))
        elif self.transcript.text.strip():
            cut_off = ending.cut_off and self._safe(ending.cut_off)
            self._settle(self._answer(cut_off, timed_out=ending.timed_out))
        else:
            reason = f": {ending.cut_off}" if ending.cut_off else ""
            remedy = self.provider.spec.remedies.get("token-cap", "") if ending.capped else ""
            self._settle(self.explained(BadOutputError(f"the answer is empty{reason}", remedy)))

    def fail(self, error: AskError) -> None:
        """An interruption keeps the text so far. A turn that the provider failed does not."""
        if self.transcript.calls:  # then its text is only commentary
            self._settle(self.explained(error))
        elif isinstance(self.transcript.ending, events.Finished):
            self.finish()
        elif self.transcript.text.strip() and not self.transcript.ending:
            cause = f"{self.quote(error)} {error.remedy}".strip()
            self._settle(self._answer(cause, timed_out=isinstance(error, TimedOutError)))
        else:
            self._settle(self.explained(error))

    def time_out(self) -> None:
        remedy = "" if self.question.timeout else f", or raise {self._limit_variable.name}"
        cause = f"the call reached its time limit of {self._limit:g} s"
        self.fail(TimedOutError(cause, f"Ask for less{remedy}."))

    def abandon(self) -> None:
        """Stop the work, if any is left."""
        self._settle(UnavailableError("The call was cancelled."))
        self.scope.cancel()

    def quote(self, error: AskError) -> str:
        """The error's cause as a sentence that is safe to pass on."""
        cause = self._safe(error.cause)
        return cause if cause.endswith((".", "!", "?")) else f"{cause}."

    def explained(self, error: AskError) -> AskError:
        spec = self.provider.spec
        remedy = error.remedy or self.provider.explain(error, self.model)
        general = _GENERAL_REMEDIES.get(error.kind, spec.install_hint)
        retried = f" after falling back from {self.first_choice}" if self.fell_back else ""
        told = type(error)(f"{spec.title} failed{retried}: {self.quote(error)}", remedy or general)
        told.fell_back = self.fell_back
        return told

    def usage(self) -> Usage:
        """So far: the latest attempt's model and time, and the tokens of all."""
        model, tokens = self._model_at_work(), self._tokens()
        return Usage(
            provider=self.question.provider,
            model=model or f"{self.provider.spec.program} default",
            duration_ms=round((trio.current_time() - self._attempt_start) * 1000),
            fell_back=self.fell_back,
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cached_tokens=tokens.cached,
            thinking_tokens=tokens.thinking,
            billing=self._payment().billing,
        )

    def bill(self) -> Bill | None:
        """So far. None for a call that was turned down before it cost anything."""
        error = self.result if isinstance(self.result, AskError) else None
        is_models_refusal = isinstance(error, RefusedError) and self.transcript.ending
        was_turned_down = bool(error) and not (
            isinstance(error, WORKED_IN_VAIN) or is_models_refusal
        )
        bill = evolve(self._bill_so_far(was_turned_down=was_turned_down), payment=self._payment())
        return bill if self.was_attempted and (bill.charges or not bill.is_whole) else None

    def receipt(self) -> Receipt | None:
        """So far. None where the model has only the prompt, and nobody meant it to have more."""
        question = self.question
        if self.browse == "none" and not (question.context or question.browse or self._reads):
            return None
        receipt = question.context or Receipt(root=str(question.workspace))
        receipt = self.reader.listed_in(receipt) if self.reader else receipt
        return evolve(receipt, browse="none" if self.transcript.lacks_reader else self.browse)

    @property
    def _reads(self) -> bool:
        return self.provider.spec.browses[0] != "none"

    def _payment(self) -> Payment:
        """As the attempt began. But only a call shows that a local server passes a model on."""
        if self._bill.payment.billing == "local":
            return payment_for(self.provider, self.question, self.model)
        return self._bill.payment

    def _model_at_work(self) -> str | None:
        reported = self.transcript.model
        return reported.name if reported and reported.is_id else self.model

    def _bill_so_far(self, *, was_turned_down: bool) -> Bill:
        if was_turned_down and not self.transcript.requests and (receipt := self.receipt()):
            was_turned_down = not receipt.read  # a CLI counts only at the end of a turn
        spec, model = self.provider.spec, self._model_at_work() or ""
        return with_attempt(
            self._bill, spec, model, self.transcript, was_turned_down=was_turned_down
        )

    def _tokens(self) -> events.Tokens:
        """An attempt that was turned down reports none, and cost none."""
        pairs = zip(astuple(self._earlier_tokens), astuple(self.transcript.tokens), strict=True)
        return events.Tokens(*(None if new is None else (old or 0) + new for old, new in pairs))

    def _safe(self, words: str) -> str:
        return shortened(self._runtime.scrubbed(words).strip(), limits.ERROR_CHARS)

    def _answer(self, cut_off: str | None, *, timed_out: bool) -> Answer:
        transcript, reported, usage = self.transcript, self.transcript.model, self.usage()
        warnings = [*self.warnings, *map(self._safe, transcript.notices)]
        if cut_off:
            warnings.insert(0, f"{CUT_OFF}{cut_off.removesuffix('.')}.")
        return Answer(
            provider=usage.provider,
            text=transcript.text,
            model=usage.model,
            status="partial" if cut_off else "complete",
            session_id=transcript.session_id,
            harness=self.provider.spec.harness,
            requested_model=self.first_choice,
            reported_model=reported.name if reported else None,
            warnings=tuple(warnings),
            context=self.receipt(),
            usage=usage,
            timed_out=timed_out,
        )

    def _settle(self, result: Answer | AskError) -> None:
        if self.result is None:
            self.result = result
            self._reporter.listener = self._reporter.receipt = None
            if self.reader:
                self.reader.close()
            self._settled.set()


@define
class _Reporter:
    """Apart from the call, since a cycle with its transcript would keep the answer in memory."""

    seat: Seat
    listener: Listener | None
    receipt: Callable[[], Receipt | None] | None = None

    def reading(self, activity: str) -> None:
        if self.listener and self.receipt:
            self.listener(Progress(self.seat, "reading", activity=activity, context=self.receipt()))

    def report(self, kind: Literal["text", "reset"], text: str) -> None:
        if self.listener:
            self.listener(Progress(self.seat, kind, text))


async def receipt_ahead(
    question: Question, provider: Provider, browse: Browse, settings: Settings
) -> Receipt:
    """What a call would have handed over by the time that its model begins."""
    call = Call(question, provider, browse, settings, None)
    try:
        await call.guide()
        return call.receipt() or Receipt(root=str(question.workspace), browse=browse)
    finally:
        call.abandon()


async def receipt_if_unchanged(
    question: Question,
    provider: Provider,
    browse: Browse,
    settings: Settings,
    looks: Sequence[Look],
) -> Receipt | None:
    """The receipt of a call that made these looks, or None if any would show something else."""
    call = Call(question, provider, browse, settings, None)
    try:
        if looks and not (call.reader and await call.reader.shows_the_same(looks)):
            return None
        return call.receipt() or Receipt(root=str(question.workspace), browse=browse)
    finally:
        call.abandon()


def seat_of(question: Question) -> Seat:
    return Seat(question.provider, question.harness, question.model)
