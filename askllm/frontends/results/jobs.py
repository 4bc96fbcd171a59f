"""How each kind of job is shown, and a list of jobs."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from attrs import evolve, frozen

from askllm.core.job import ID_PREFIX, Job, Outline
from askllm.core.json_fields import Json, as_json, present, timestamp
from askllm.core.text import warning_notes
from askllm.features.ask.wording import answer_fields, answer_text, job_line, plain_text
from askllm.features.brainstorm.result import Brainstorm
from askllm.features.brainstorm.wording import brainstorm_fields, brainstorm_text
from askllm.features.compare.wording import panel_fields, panel_text
from askllm.features.edits.wording import proposal_fields, proposal_text
from askllm.features.review import report
from askllm.frontends.results.paging import Page

R = TypeVar("R")


@frozen
class Shape(Generic[R]):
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
    return Page(panel_text(so_far) if finished else "", panel_fields(so_far))


def _review_so_far(job: Job) -> Page:
    seats = tuple(
        evolve(each, status="running", error=None, response=None, warnings=())
        if each.seat in job.waiting
        else each
        for each in job.result.seats
    )
    so_far = evolve(job.result, status="running", seats=seats)
    return Page(report.review_text(so_far), report.review_fields(so_far))


SHAPES: dict[str, Shape[Any]] = {  # by the job's kind
    "ask": Shape(answer_text, answer_fields, _answer_so_far),
    "ask-plain": Shape(plain_text, None, lambda job: Page("")),
    "edit": Shape(proposal_text, proposal_fields, _answer_so_far),
    "compare": Shape(panel_text, panel_fields, _panel_so_far),
    "brainstorm": Shape(brainstorm_text, brainstorm_fields, _panel_so_far),
    "review": Shape(report.review_text, report.review_fields, _review_so_far),
}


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
        text = f"{text}\n\n{job_line(job.id)}"
    return Page(text, shape.fields(result) | {"jobId": job.id})


def _running(job: Job, so_far: Page) -> Page:
    waiting = [str(seat) for seat in job.waiting]
    lines = [f"Job {job.id} is still running, and waits for {', '.join(waiting) or 'no seat'}."]
    lines += warning_notes(job.warnings)
    fields = so_far.fields or {}
    warnings = [*fields.get("warnings", ()), *job.warnings]
    more = {"status": "running", "jobId": job.id, "waiting": waiting, "warnings": warnings or None}
    return Page("\n".join(filter(None, (*lines, so_far.text))), fields | present(more))


def listing_fields(jobs: Sequence[Job]) -> Json:
    return {
        "jobs": [
            {
                "jobId": job.id,
                "kind": job.kind,
                "status": job.status,
                "startedAt": timestamp(job.started_at),
                "project": str(job.project),
                "seats": [str(seat) for seat in job.seats],
                "prompt": job.title,
            }
            | present({"follows": earlier_of(job), "review": _outline_fields(job)})
            for job in jobs
        ]
    }


def _outline_fields(job: Job) -> Json | None:
    fields: Json | None = as_json(job.outline)
    if fields and job.status == "running":  # what is stored is what it would leave if cut off
        return fields | {"outcome": "running", "verdict": "Review still running."}
    return fields


def earlier_of(job: Job) -> str | None:
    """The job that this one follows, if that is known."""
    return job.follows if (job.follows or "").startswith(ID_PREFIX) else None


def further_cells(job: Job) -> tuple[str, ...]:
    """A review's branch, commit, verdict and counts, then the job that it follows."""
    cells = ("", "", "", "")
    if one := job.outline:
        cells = one.branch or "", version_text(one), state_of(job), counts_text(one)
    return *cells, earlier_of(job) or ""


def state_of(job: Job) -> str:
    return job.outline.outcome if job.outline and job.status != "running" else job.status


def version_text(outline: Outline) -> str:
    return (outline.commit or "")[:8] + "+" * bool(outline.commit and outline.uncommitted)


def counts_text(outline: Outline) -> str:
    names = {"notRepeated": "not repeated"}
    counts = [f"{n} {names.get(name, name)}" for name, n in outline.counts.items() if n]
    return ", ".join(counts) or ("no findings" if outline.outcome == "passed" else "")


def listing_text(jobs: Sequence[Job]) -> str:
    if not jobs:
        return "This project has no jobs."
    lines = (
        f"- {job.id} ({job.status}, {timestamp(job.started_at)}) {job.kind} {who(job)}: {job.title}"
        + (f" [{facts}]" if (facts := ", ".join(filter(None, further_cells(job)))) else "")
        for job in jobs
    )
    return "\n".join(("This project's recent jobs, the newest first:", *lines))


def who(job: Job) -> str:
    return ",".join(map(str, job.seats)) or "(no model)"
