"""The review, from start to end:

collect → split → add context → ask → check quotations → merge → cross-check → recall → verdict
"""

from functools import partial

import trio
from attrs import evolve

from askllm.core.requests import ReviewRequest
from askllm.features.costs import estimated_cost, load_prices_for
from askllm.features.review.asking import ask_seats, cross_check
from askllm.features.review.plan import Panel, Plan, choose_panel, plan_for
from askllm.features.review.publishing import publish
from askllm.features.review.pull_request import collect_pull_request
from askllm.features.review.recall import Recall
from askllm.features.review.related import related_to
from askllm.features.review.result import Review
from askllm.features.review.split import split
from askllm.features.review.tally import Tally, to_be_asked
from askllm.features.review.verdict import verdict
from askllm.features.steps import Steps
from askllm.system.tasks import gather

_in_thread = trio.to_thread.run_sync


async def run(request: ReviewRequest, steps: Steps[Tally]) -> Review:
    subject, pull = await collect_pull_request(request, steps)
    steps.hold(subject.code)
    branch, memory = (pull.branch, pull.recalled.memory) if pull else (None, None)
    recall = await Recall.open(steps, subject, branch, memory)
    panel = await choose_panel(steps, subject)
    subject = recall.narrowed(subject, panel)
    request, code = subject.request, subject.code
    panel = panel if code.pieces else Panel()
    cut = await _in_thread(split, code.pieces, panel.part_bytes, request.max_parts)
    related = await related_to(
        steps.settings, request, code, cut.parts, subject.lock_files, panel.room, subject.trivial
    )
    plan = await _in_thread(plan_for, steps.directory, subject, panel, cut, related)

    tally, steps.is_fresh = Tally(plan, recall), request.fresh
    await steps.begin(tally, "review", _title(plan), plan.with_rest, plan.questions)
    try:
        prices = partial(load_prices_for, steps.directory, plan.questions)
        await gather([partial(ask_seats, steps, subject, plan), prices])
        if request.cross_check and not request.dry_run:
            await cross_check(steps, tally, await tally.findings(steps))  # checked and merged
    finally:
        if not request.dry_run:
            with trio.CancelScope(shield=True):  # what a cancelled review found is kept too
                heard = await tally.so_far(steps)
                await recall.save(plan, heard.findings, heard.seen)
    review = await result(steps)
    if pull and request.post and not request.dry_run:
        return await publish(pull, review, recall.memory, request, steps.settings)
    return review


async def result(steps: Steps[Tally]) -> Review:
    heard = await steps.plan.so_far(steps)
    review = verdict(
        steps.plan.plan,
        heard.reports,
        heard.findings,
        unread=heard.unread,
        warnings=heard.warnings,
        has_gaps=heard.has_gaps,
        recalled=await steps.plan.recall.judge(steps.plan.plan, heard.findings, heard.seen),
    )
    plan = steps.plan.plan
    if plan.request.dry_run:
        cost = await estimated_cost(steps.directory, to_be_asked(steps, plan))
    else:
        cost = await steps.cost()
    return evolve(review, estimate=heard.estimate, cost=cost, pull_request=plan.pull_request)


def _title(plan: Plan) -> str:
    """Stands for the prompt in the history."""
    selection = plan.attachment.selection
    diff = "uncommitted work" if selection.diff == "working" else f"the diff {selection.diff}"
    diff = f"pull request {plan.pull_request.number}" if plan.pull_request else diff
    names = (selection.diff and diff, selection.patch and "a patch")
    subject = ", ".join(filter(None, (*names, *selection.files))) or "nothing"
    return f"Review {subject}. {plan.request.focus or ''}".strip()
