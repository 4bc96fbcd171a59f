"""The work of each kind of job."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import trio

from askllm.actors.router import Router
from askllm.core.answer import Answer
from askllm.core.errors import AskError
from askllm.core.panel import Outcome, Panel
from askllm.core.progress import Listener
from askllm.core.question import Question
from askllm.features.attaching import Prepared
from askllm.features.edits.result import Proposal
from askllm.features.edits.run import asking_for_edits, edits_in, proposal_in
from askllm.features.review import verdict
from askllm.features.review.result import Review
from askllm.features.review.run import Plan
from askllm.features.seating import Seating
from askllm.features.second_ask import deadline_of, in_form
from askllm.service.kinds import ASK, COMPARE, EDIT, REVIEW
from askllm.service.work import Kind, R, Work


def asking(router: Router, question: Question, prompt: str) -> Work[Answer]:
    return Work(
        kind=ASK,
        prompt=prompt,
        workspace=question.workspace,
        questions=(question,),
        conclude=_sole_answer,
        perform=partial(router.ask, question),
    )


async def _sole_answer(outcomes: Sequence[Outcome]) -> Answer:
    result = outcomes[0].result
    if isinstance(result, AskError):
        raise result
    return result


def editing(router: Router, prepared: Prepared) -> Work[Proposal]:
    question = asking_for_edits(prepared.questions[0])
    router.check(question)

    async def read(answer: Answer) -> Proposal:
        return await trio.to_thread.run_sync(proposal_in, answer, question.workspace)

    async def conclude(outcomes: Sequence[Outcome]) -> Proposal:
        return await read(await _sole_answer(outcomes))

    async def perform(listener: Listener) -> Proposal:
        deadline = deadline_of(router, question)
        first = await router.ask(question, listener)
        return await read(
            await in_form(
                router, question, first, lambda a: len(edits_in(a).edits), deadline, listener
            )
        )

    return Work(
        kind=EDIT,
        prompt=prepared.prompt,
        workspace=question.workspace,
        questions=(question,),
        code=prepared.attachment.inventory,
        conclude=conclude,
        perform=perform,
    )


def comparing(seating: Seating, prepared: Prepared) -> Work[Panel]:
    dispatched_at, started = datetime.now(UTC), trio.current_time()
    context = prepared.context  # `conclude` must not keep the code alive

    async def conclude(outcomes: Sequence[Outcome]) -> Panel:
        return Panel(
            outcomes=tuple(outcomes),
            skipped=seating.skipped,
            dispatched_at=dispatched_at,
            duration_ms=round((trio.current_time() - started) * 1000),
            context=context,
        )

    return Work(
        kind=COMPARE,
        prompt=prepared.prompt,
        workspace=prepared.attachment.root,
        questions=prepared.questions,
        code=prepared.attachment.inventory,
        conclude=conclude,
    )


def reviewing(plan: Plan) -> Work[Review]:
    code = plan.attachment
    selection = code.selection
    names = (selection.diff and f"the diff {selection.diff}", selection.patch and "a patch")
    subject = ", ".join(filter(None, (*names, *selection.files))) or "nothing"
    return Work(
        kind=REVIEW,
        prompt=f"Review {subject}. {plan.focus}".strip(),
        workspace=plan.attachment.root,
        questions=plan.questions,
        identity=(plan.questions, plan.min_confidence, code.hazards, code.warnings),
        code=plan.attachment.inventory,
        conclude=partial(verdict.conclude, plan),
        perform=partial(verdict.perform, plan),
        keeps_cut_off_text=False,
    )


def already_done(kind: Kind[R], result: R, prompt: str, workspace: Path) -> Work[R]:
    """Such as a dry run. It is still a job, since its result may need pages."""

    async def conclude(outcomes: Sequence[Outcome]) -> R:
        return result

    return Work(kind=kind, prompt=prompt, workspace=workspace, questions=(), conclude=conclude)
