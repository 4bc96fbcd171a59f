"""Showing a call's progress and its result, on a terminal or in a pipe."""

import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from askllm.core.answer import Answer
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.job import Brief, Job, Turn
from askllm.core.json_fields import present
from askllm.core.panel import Listener, Panel, Progress
from askllm.features.ask.wording import (
    METERED,
    answer_fields,
    answer_text,
    error_fields,
    require_value,
)
from askllm.features.receipts import receipt_text
from askllm.frontends.cli import exits, output
from askllm.frontends.cli.remedies import reworded

if TYPE_CHECKING:  # a question must not wait for what only panels and reviews need
    from askllm.features.brainstorm.result import Brainstorm
    from askllm.features.review.result import Review
    from askllm.frontends.cli.terminal.rows import Rows

R = TypeVar("R")
Call = Callable[[Listener | None], Awaitable[R]]


@contextmanager
def errors_as_json(as_json: bool) -> Iterator[None]:
    try:
        yield
    except AskError as error:
        if as_json:
            output.print_json(error_fields(error) | {"error": reworded(str(error))})
        raise


async def show_answer(ask: Call[Answer], as_json: bool) -> int:
    if as_json:
        with errors_as_json(as_json):
            answer = await ask(None)
        output.print_json(answer_fields(answer))
    elif output.on_terminal():
        from rich.console import Console

        from askllm.frontends.cli.terminal.streaming import streaming

        async with streaming(Console()) as stream:
            answer = await ask(stream.hear)
        stream.finish(answer)
    else:  # not streamed: a fallback may withdraw text, and a pipe cannot take it back
        answer = await ask(None)
        print_plain(answer)
    return exits.of_result(answer.status)


async def show_value(ask: Call[Answer], as_json: bool) -> int:
    """For a call with a schema. Nothing is streamed, as nothing is known to fit until the end."""
    with errors_as_json(as_json):
        answer = require_value(await ask(None))
    if as_json:
        output.print_json(answer_fields(answer) | {"value": answer.value})
    elif output.on_terminal() and not answer.dry_run:
        output.print_json(answer.value)
        _print_notes(answer)
    else:
        print_plain(answer)
    return exits.of_result(answer.status)


def print_plain(answer: Answer) -> None:
    """For a pipe: the answer alone on stdout, and what is known about it on stderr."""
    output.print_text(answer_text(answer) if answer.dry_run else answer.text)
    _print_notes(answer)


def _print_notes(answer: Answer) -> None:
    output.print_warnings(answer.warnings)
    if answer.context and not answer.dry_run and (receipt := receipt_text(answer.context)):
        output.print_aside(receipt)
    if answer.usage.billing == "metered":
        output.print_aside(METERED)


async def show_panel(ask: "Call[Panel] | Call[Brainstorm]", as_json: bool) -> int:
    """A person who waits for several seats sees a live row for each."""
    from askllm.frontends.results.jobs import SHAPES

    if as_json or not output.on_terminal():
        done = await ask(None)
        shape = SHAPES["compare" if isinstance(done, Panel) else "brainstorm"]
        if as_json and shape.fields:
            output.print_json(shape.fields(done))
        else:
            output.print_text(shape.text(done))
    else:
        from rich.console import Console

        from askllm.frontends.cli.terminal.panel import print_panel
        from askllm.frontends.cli.terminal.rows import answer_rows

        async with answer_rows(Console()) as listener:
            done = await ask(listener)
        print_panel(done)
    if isinstance(done, Panel) and done.dry_run:
        return 0 if done.answers else exits.FAILED
    return exits.of_result(done.status)


def print_review_as(review: "Review", form: str) -> None:
    from askllm.features.review.report import review_fields, review_markdown
    from askllm.features.review.sarif import review_sarif

    if form == "text":
        from askllm.frontends.cli.terminal.review import print_review

        print_review(review)
    elif form == "markdown":
        output.print_text(review_markdown(review))
    elif form == "json":
        output.print_json(review_fields(review, in_brief=False))
    else:
        output.print_json(review_sarif(review))


async def with_review_rows(run: "Call[Review]") -> "Review":
    """On the error stream, so that it also shows while the review goes to a file."""
    if not sys.stderr.isatty():
        return await run(_announcing(None))
    from rich.console import Console

    from askllm.frontends.cli.terminal.rows import review_rows

    async with review_rows(Console(stderr=True)) as rows:
        return await run(_announcing(rows))


def _announcing(rows: "Rows | None") -> Listener:
    """Says what a review in parts will cost, as soon as its first call starts."""
    is_first = True

    def hear(progress: Progress) -> None:
        nonlocal is_first
        if is_first and progress.stage == "ask" and progress.parts > 1:
            is_first = False
            if rows:
                rows.clear()
            cost = f"{progress.parts} parts take {progress.calls} calls"
            output.print_aside(f"askllm: a large review: {cost}, before any cross-check.")
        if rows:
            rows(progress)

    return hear


def show_job(
    job: Job, brief: Brief | None, form: str, before: Sequence[Turn], after: Sequence[Job]
) -> int:
    """`before` is the conversation that led to it, and `after` the jobs that follow it."""
    from askllm.features.review.result import Review
    from askllm.frontends.results.jobs import shown

    prompt = brief.prompt if brief else job.title
    turns = [{"jobId": t.job.id, "prompt": t.brief.prompt, "response": t.answer} for t in before]
    asked = {"kind": job.kind, "prompt": prompt}
    asked |= present({"earlierTurns": turns or None, "followedBy": [j.id for j in after] or None})
    if isinstance(job.result, Answer):
        asked |= present({"value": job.result.value})
    if before and form != "json" and not _is_framed(form):
        output.print_aside(f"askllm: this follows {before[-1].job.id}.")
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

        print_job(job, prompt, before, after)
    elif job.status != "running" and isinstance(job.result, Answer) and form == "text":
        print_plain(job.result)
    else:
        output.print_text(shown(job).text)
    return exits.of_result(job.status)


def _is_framed(form: str) -> bool:
    """Whether the result comes under its id and its prompt."""
    return form == "text" and output.on_terminal()
