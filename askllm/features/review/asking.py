"""The two steps that call a model: every seat reviews every part, and checks the others' claims.

A default seat that runs out of quota gives way to another.
"""

from functools import partial

import trio
from attrs import evolve

from askllm.core.errors import AskError, QuotaError
from askllm.core.panel import Seat
from askllm.features.review.calls import SURE_TO_RECUR, PartCall, ask_all, without_reused
from askllm.features.review.cross_check import Seen, count_verdicts, inquiries
from askllm.features.review.opinion import count_findings, read_opinion
from askllm.features.review.plan import Assignment, Plan, assign, reviewer_for
from askllm.features.review.result import ReviewFinding
from askllm.features.review.subject import Subject
from askllm.features.review.tally import Tally
from askllm.features.seating import hosts_vendors
from askllm.features.steps import Steps


async def ask_seats(steps: Steps[Tally], subject: Subject, plan: Plan) -> None:
    if plan.request.dry_run:  # which still has to know how many calls it would make
        await without_reused(steps, _calls(plan.assignments), "ask")
        return
    choosing = trio.Lock()  # two seats must not get the same stand-in

    async def ask(assignments: list[Assignment]) -> None:
        await ask_all(steps, _calls(assignments), count_findings, "ask", give_way, _has_no_gaps)

    async def give_way(seat: Seat) -> None:
        failed = _failures(steps, plan, seat)
        # A stand-in that cannot work at all passes the place on too.
        stands_in = any(one.replaces for one in plan.reviewers if one.seat == seat)
        causes = SURE_TO_RECUR if stands_in else QuotaError
        if plan.request.providers is None and any(isinstance(e, causes) for e in failed.values()):
            async with choosing:
                assignments = await _stand_in(steps, subject, plan, seat, list(failed))
            await ask(assignments)

    await ask(list(plan.assignments))


async def cross_check(steps: Steps[Tally], tally: Tally, findings: list[ReviewFinding]) -> None:
    """What one seat alone reported goes to another that has reviewed."""
    plan, able = tally.plan, tally.seats_heard
    seats = {one.seat: one.template for one in plan.reviewers if one.seat in able}
    failures = ((seat, error) for seat in seats for error in _failures(steps, plan, seat).values())
    spent = {seat: error for seat, error in failures if isinstance(error, SURE_TO_RECUR)}
    parts = [part.code + part.related for part in plan.parts]
    seen = {(one.seat, one.part): _seen(steps, one) for one in plan.assignments}
    asked, tally.warnings = await inquiries(
        steps, findings, seats, parts, plan.attachment, seen, spent.keys()
    )
    tally.inquiries = asked
    await ask_all(
        steps, [PartCall(one.part, one.question) for one in asked], count_verdicts, "check"
    )


def _seen(steps: Steps[Tally], assignment: Assignment) -> Seen:
    receipts = (one.context for one in steps.outcomes(assignment.question, assignment.part))
    read = {entry.path for receipt in receipts if receipt for entry in receipt.read}
    return Seen(assignment.attachment.pieces, read)


def _calls(assignments: list[Assignment]) -> list[PartCall]:
    return [PartCall(each.part, each.question, each.gist, each.told) for each in assignments]


def _has_no_gaps(text: str) -> bool:
    return not read_opinion(text).gaps


def _failures(steps: Steps[Tally], plan: Plan, seat: Seat) -> dict[int, AskError]:
    """By part."""
    firsts = ((a.part, steps.outcomes(a.question, a.part)[0]) for a in plan.assignments_of(seat))
    return {part: outcome.error for part, outcome in firsts if outcome.error}


async def _stand_in(
    steps: Steps[Tally], subject: Subject, plan: Plan, seat: Seat, parts: list[int]
) -> list[Assignment]:
    """Adds the next seat that is ready to the plan, and gives its work. There may be none."""
    directory, taken = steps.directory, {one.seat for one in plan.reviewers}
    last = hosts_vendors(steps.caller)
    for candidate in await directory.stand_ins(subject.code.root, last, seat):
        if candidate in taken:
            continue
        try:
            reviewer = await reviewer_for(steps, subject, candidate)
            directory.check(reviewer.template)
        except AskError:
            continue
        work = await trio.to_thread.run_sync(partial(assign, directory, plan, reviewer, parts))
        plan.reviewers.append(evolve(reviewer, replaces=seat))
        plan.assignments.extend(work)
        return work
    return []
