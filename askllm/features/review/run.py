"""The review, from start to end:

collect → assign → ask → read → check quotations → merge → verdict
"""

from functools import partial

import trio

from askllm.context.selection import Selection
from askllm.core.errors import InvalidInputError
from askllm.core.requests import ReviewRequest
from askllm.features.attaching import code_of, selection_of, workspace_of
from askllm.features.review.citations import check_quotations
from askllm.features.review.merging import merge
from askllm.features.review.opinion import count_findings
from askllm.features.review.plan import Plan, assign
from askllm.features.review.result import Review
from askllm.features.review.verdict import read_answer, unasked, verdict
from askllm.features.second_ask import ask_for_form, in_form
from askllm.features.steps import Steps
from askllm.system.tasks import gather


async def run(request: ReviewRequest, steps: Steps[Plan]) -> Review:
    if (request.min_confidence or 0) not in range(101):  # 0.8 would be taken for less than 1 in 100
        raise InvalidInputError("The least confidence must be a whole number from 0 to 100.")
    workspace = await workspace_of(request, steps)
    code = await code_of(steps, workspace, selection_of(request) or Selection(diff="working"))
    plan = await assign(request, steps, code)
    await steps.begin(plan, "review", _title(plan), plan.attachment, plan.questions)
    await gather(
        partial(ask_for_form, steps, question, count_findings) for question in plan.questions
    )
    return await result(steps)


async def result(steps: Steps[Plan]) -> Review:
    plan = steps.plan
    if plan.request.dry_run:
        return verdict(plan, [unasked(plan, each) for each in plan.assignments], [])
    read = [
        read_answer(plan, each, in_form(steps, each.question, count_findings))
        for each in plan.assignments
    ]
    findings = []
    if wordings := [wording for _, said in read for wording in said]:
        checked = await check_quotations(steps.settings, plan.attachment, wordings)
        findings = await trio.to_thread.run_sync(merge, checked)
    return verdict(plan, [report for report, _ in read], findings)


def _title(plan: Plan) -> str:
    """Stands for the prompt in the history."""
    selection = plan.attachment.selection
    diff = "uncommitted work" if selection.diff == "working" else f"the diff {selection.diff}"
    names = (selection.diff and diff, selection.patch and "a patch")
    subject = ", ".join(filter(None, (*names, *selection.files))) or "nothing"
    return f"Review {subject}. {plan.request.focus or ''}".strip()
