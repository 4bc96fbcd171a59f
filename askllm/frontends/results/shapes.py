"""How each kind of job is shown."""

from collections.abc import Callable
from typing import Any, Generic

from attrs import evolve, frozen

from askllm.core.job import Job
from askllm.frontends.results import answer, brainstorm, edits, panel, review
from askllm.frontends.results.fields import Json, present
from askllm.frontends.results.paging import Page
from askllm.frontends.results.phrases import warning_notes
from askllm.service.jobs import kinds
from askllm.service.jobs.work import Kind, R
from askllm.workflows.brainstorm.tally import Brainstorm


@frozen
class Shape(Generic[R]):
    kind: Kind[R]
    text: Callable[[R], str]
    fields: Callable[[R], Json] | None
    so_far: Callable[[Job], Page]  # a running job's finished seats, in the same shape


def _answer_so_far(job: Job) -> Page:
    provider = (job.seats or [job.result])[0].provider  # a dry run has no seats
    return Page("", {"provider": provider, "response": "", "model": ""})


def _panel_so_far(job: Job) -> Page:
    """A brainstorm's too: there is nothing to tally until everyone has finished."""
    whole = job.result.panel if isinstance(job.result, Brainstorm) else job.result
    finished = tuple(each for each in whole.outcomes if each.seat not in job.waiting)
    so_far = evolve(whole, outcomes=finished)
    return Page(panel.panel_text(so_far) if finished else "", panel.panel_fields(so_far))


def _review_so_far(job: Job) -> Page:
    seats = tuple(
        evolve(each, status="running", error=None, response=None, warnings=())
        if each.seat in job.waiting
        else each
        for each in job.result.seats
    )
    so_far = evolve(job.result, status="running", seats=seats)
    return Page(review.review_text(so_far), review.review_fields(so_far))


_SHAPES: list[Shape[Any]] = [
    Shape(kinds.ASK, answer.answer_text, answer.answer_fields, _answer_so_far),
    Shape(kinds.PLAIN_ASK, answer.plain_text, None, lambda job: Page("")),
    Shape(kinds.EDIT, edits.proposal_text, edits.proposal_fields, _answer_so_far),
    Shape(kinds.COMPARE, panel.panel_text, panel.panel_fields, _panel_so_far),
    Shape(
        kinds.BRAINSTORM, brainstorm.brainstorm_text, brainstorm.brainstorm_fields, _panel_so_far
    ),
    Shape(kinds.REVIEW, review.review_text, review.review_fields, _review_so_far),
]
SHAPES = {shape.kind.name: shape for shape in _SHAPES}


def shown(job: Job) -> Page:
    """The whole of it. A job that ended in an error raises that."""
    shape = SHAPES[job.kind]
    if job.status == "running":
        return _running(job, shape.so_far(job))
    result = job.unwrap()
    text = shape.text(result)
    if not shape.fields:
        return Page(text)
    if job.id not in text:
        text = f"{text}\n\n{answer.job_line(job.id)}"
    return Page(text, shape.fields(result) | {"jobId": job.id})


def _running(job: Job, so_far: Page) -> Page:
    waiting = [str(seat) for seat in job.waiting]
    lines = [f"Job {job.id} is still running, and waits for {', '.join(waiting) or 'no seat'}."]
    lines += warning_notes(job.warnings)
    fields = so_far.fields or {}
    warnings = [*fields.get("warnings", ()), *job.warnings]
    more = {"status": "running", "jobId": job.id, "waiting": waiting, "warnings": warnings or None}
    return Page("\n".join(filter(None, (*lines, so_far.text))), fields | present(more))
