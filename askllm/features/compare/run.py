"""One prompt to several seats at once. A seat's failure costs the others nothing."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import trio
from attrs import Factory, evolve, frozen

from askllm.actors.call import seat_of
from askllm.actors.directory import Directory
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.job import Turn
from askllm.core.panel import Outcome, Panel, Seat, Skipped
from askllm.core.question import Question
from askllm.core.receipt import with_redactions
from askllm.core.requests import CompareRequest, PromptRequest
from askllm.features.ask.follow_up import browsing_on, recall, replayed
from askllm.features.ask.run import dry_answer
from askllm.features.attaching import Prepared, prepare, workspace_of
from askllm.features.seating import choose_seats, question_for
from askllm.features.steps import Steps


@frozen
class Plan:
    prepared: Prepared
    skipped: tuple[Skipped, ...]
    dry_run: bool = False
    routed: tuple[Seat, ...] = ()  # in a brainstorm, those that the caller wrote out in full
    dispatched_at: datetime = Factory(lambda: datetime.now(UTC))
    started: float = Factory(trio.current_time)


async def run(request: CompareRequest, steps: Steps[Plan]) -> Panel:
    require_prompt(request)
    turns = await recall(steps, request.continue_from)
    request = browsing_on(request, turns)
    workspace = await workspace_of(request, steps, turns)
    named = _last_panel(turns) if request.providers is None else request.providers
    before = turns[-1].speakers if turns else ()
    seating = await choose_seats(steps.directory, named, workspace, earlier=before)
    prepared = await prepare_panel(request, steps, workspace, seating.seats, request.no_fallback)
    if turns:  # a panel's seats keep no sessions, so each is told the conversation
        told = [evolve(one, system=turns[-1].brief.system) for one in prepared.questions]
        questions = [await replayed(steps, turns, prepared, one) for one in told]
        receipts = [question.context for question in questions if question.context]
        fullest = max(receipts, key=lambda receipt: len(receipt.sent), default=prepared.context)
        prepared = evolve(prepared, questions=tuple(questions), context=fullest)
    plan = Plan(prepared, seating.skipped, request.dry_run)
    asked = () if plan.dry_run else prepared.questions
    await steps.begin(
        plan, "compare", prepared.prompt, prepared.attachment, asked, request.continue_from
    )
    await steps.ask_all(asked)
    return await result(steps)


def _last_panel(turns: Sequence[Turn]) -> Sequence[Seat] | None:
    """Those who answered, or else those who were asked: a failure must not widen the audience."""
    panels = (turns[-1].speakers, turns[-1].job.seats) if turns else ()
    return next((seats for seats in panels if len(set(seats)) > 1), None)


async def result(steps: Steps[Plan]) -> Panel:
    plan, prepared = steps.plan, steps.plan.prepared
    outcomes = tuple(steps.outcomes(question)[-1] for question in prepared.questions)
    panel = Panel(
        outcomes=outcomes,
        skipped=plan.skipped,
        dispatched_at=plan.dispatched_at,
        duration_ms=round((trio.current_time() - plan.started) * 1000),
        context=with_redactions(prepared.context, (one.context for one in outcomes)),
    )
    if not plan.dry_run:
        return panel
    outcomes = tuple([await _dry_outcome(steps.directory, one) for one in prepared.questions])
    context = prepared.context or prepared.attachment.receipt
    return evolve(panel, outcomes=outcomes, duration_ms=0, context=context, dry_run=True)


async def prepare_panel(
    request: PromptRequest, steps: Steps[Plan], workspace: Path, seats: Sequence[Seat], exact: bool
) -> Prepared:
    """The request's question for each seat. With `exact`, none falls back to another model."""
    template = Question(
        provider="",
        prompt=request.prompt,
        workspace=workspace,
        effort=request.effort,
        no_fallback=exact,
        timeout=request.timeout,
        browse=request.browse,
    )
    questions = [question_for(steps.directory, seat, template) for seat in seats]
    return await prepare(request, steps, workspace, questions)


def require_prompt(request: PromptRequest) -> None:
    """Or each seat would fail by itself, for the same cause."""
    if not (request.prompt.strip() or request.piped.strip()):
        raise InvalidInputError("`prompt` is empty.")


async def _dry_outcome(directory: Directory, question: Question) -> Outcome:
    try:
        return Outcome(seat_of(question), await dry_answer(directory, question), 0)
    except AskError as refusal:
        return Outcome(seat_of(question), refusal, 0)
