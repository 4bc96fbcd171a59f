"""Showing a stored job as the command that made it would have."""

from askllm.core.answer import Answer
from askllm.core.errors import AskError
from askllm.core.job import Brief, Job
from askllm.frontends.cli import exits, output
from askllm.frontends.cli.asking import print_plain
from askllm.frontends.results.answer import error_fields
from askllm.frontends.results.shapes import shown


def show_job(job: Job, brief: Brief | None, as_json: bool) -> int:
    asked = {"kind": job.kind, "prompt": brief.prompt if brief else job.title}
    if as_json:
        try:
            page = shown(job)
        except AskError as error:
            output.print_json({"jobId": job.id, "status": job.status} | asked | error_fields(error))
            raise
        output.print_json((page.fields or {"status": job.status, "response": page.text}) | asked)
    elif output.on_terminal():
        from askllm.frontends.cli.terminal.history import print_job

        print_job(job, asked["prompt"])
    elif job.status != "running" and isinstance(job.result, Answer):
        print_plain(job.result)
    else:
        output.print_text(shown(job).text)
    return exits.of_result(job.status)
