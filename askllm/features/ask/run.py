"""A dry run: each question is admitted or refused as it would be, and no model is called."""

from collections.abc import Sequence
from datetime import UTC, datetime

from attrs import evolve

from askllm.actors.call import seat_of
from askllm.actors.router import Router
from askllm.core.answer import Answer, Usage
from askllm.core.errors import AskError
from askllm.core.panel import Outcome, Panel
from askllm.core.question import Question
from askllm.core.receipt import Receipt
from askllm.features.seating import Seating


def rehearse(router: Router, question: Question) -> Answer:
    """An answer with a receipt and no text. The receipt is given even if nothing would be sent."""
    router.check(evolve(question, context=None))
    return Answer(
        provider=question.provider,
        text="",
        model="",
        usage=Usage(provider=question.provider, model="", duration_ms=0),
        warnings=question.warnings,
        context=question.context or Receipt(root=str(question.workspace)),
        dry_run=True,
    )


def rehearse_panel(
    router: Router, seating: Seating, questions: Sequence[Question], context: Receipt
) -> Panel:
    def outcome(question: Question) -> Outcome:
        try:
            return Outcome(seat_of(question), rehearse(router, question), 0)
        except AskError as refusal:
            return Outcome(seat_of(question), refusal, 0)

    return Panel(
        outcomes=tuple(map(outcome, questions)),
        skipped=seating.skipped,
        dispatched_at=datetime.now(UTC),
        duration_ms=0,
        context=context,
        dry_run=True,
    )
