"""Showing a stored job as the command that made it would have."""

from askllm.core.answer import Answer
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.job import Brief, Job
from askllm.features.ask.wording import error_fields
from askllm.features.review.result import Review
from askllm.frontends.cli import exits, output
from askllm.frontends.cli.asking import print_plain
from askllm.frontends.cli.reviewing import print_review_as
from askllm.frontends.results.jobs import shown


def show_job(job: Job, brief: Brief | None, form: str) -> int:
    asked = {"kind": job.kind, "prompt": brief.prompt if brief else job.title}
    if form == "sarif" and not isinstance(job.result, Review | AskError):
        raise InvalidInputError(
            f"Only a review can be shown as SARIF, and {job.id} is of the kind {job.kind}.",
            "Give --format text, json or markdown.",
        )
    if form == "sarif" and job.status == "running":
        output.print_aside(f"askllm: job {job.id} is still running: --wait waits for it.")
    elif form == "json":
        try:
            page = shown(job)
        except AskError as error:
            output.print_json({"jobId": job.id, "status": job.status} | asked | error_fields(error))
            raise
        output.print_json((page.fields or {"status": job.status, "response": page.text}) | asked)
    elif job.status != "running" and isinstance(job.result, Review) and not _is_framed(form):
        print_review_as(job.unwrap(), form)
    elif _is_framed(form):
        from askllm.frontends.cli.terminal.history import print_job

        print_job(job, asked["prompt"])
    elif job.status != "running" and isinstance(job.result, Answer) and form == "text":
        print_plain(job.result)
    else:
        output.print_text(shown(job).text)
    return exits.of_result(job.status)


def _is_framed(form: str) -> bool:
    """Whether the result comes under its id and its prompt."""
    return form == "text" and output.on_terminal()
