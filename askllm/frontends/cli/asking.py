"""Showing a question's progress and its result, on a terminal or in a pipe."""

import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from askllm.core.answer import Answer
from askllm.core.errors import AskError
from askllm.core.panel import Panel
from askllm.core.progress import Listener
from askllm.features.ask.wording import answer_fields, answer_text, error_fields
from askllm.features.brainstorm.result import Brainstorm
from askllm.features.brainstorm.wording import brainstorm_fields, brainstorm_text
from askllm.features.compare.wording import panel_fields, panel_text
from askllm.features.receipts import receipt_text
from askllm.frontends.cli import exits, output
from askllm.frontends.cli.remedies import reworded
from askllm.frontends.cli.running import Place
from askllm.frontends.results.jobs import who
from askllm.service.client import Client
from askllm.system.folders import project_of, working_folder

R = TypeVar("R")
Call = Callable[[Listener | None], Awaitable[R]]


async def job_to_continue(
    client: Client, named: str | None, place: Place, *, names_code: bool
) -> tuple[str, Place]:
    """The job that `--continue` means, and the place to go on in. One that we chose is named."""
    history, here = client.jobs.history, place["workspace"] or working_folder()
    job = await (history.find(named, with_result=False) if named else history.latest_answer(here))
    brief, elsewhere = await history.store.brief(job.id), ""
    if brief and not place["workspace"] and not here.is_relative_to(brief.workspace):
        if names_code and project_of(here) == job.project:  # this worktree's code, not that one's
            place = Place(workspace=here, roots=())
        elif os.path.isdir(brief.workspace):
            place, elsewhere = Place(workspace=None, roots=(brief.workspace,)), str(brief.workspace)
    if not named:
        facts = f"{job.kind} {who(job)}" + (f", in {elsewhere}" if elsewhere else "")
        output.print_aside(f"askllm: continuing {job.id} ({facts}): {job.title}")
    return job.id, place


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


def print_plain(answer: Answer) -> None:
    """For a pipe: the answer alone on stdout, and what is known about it on stderr."""
    output.print_text(answer_text(answer) if answer.dry_run else answer.text)
    output.print_warnings(answer.warnings)
    if answer.context and not answer.dry_run:
        output.print_aside(receipt_text(answer.context))


async def show_panel(ask: Call[Panel], as_json: bool) -> int:
    panel = await _with_rows(ask, as_json)
    if as_json:
        output.print_json(panel_fields(panel))
    elif output.on_terminal():
        from askllm.frontends.cli.terminal.panel import print_panel

        print_panel(panel)
    else:
        output.print_text(panel_text(panel))
    if panel.dry_run:
        return 0 if panel.answers else exits.FAILED
    return exits.of_result(panel.status)


async def show_brainstorm(hold: Call[Brainstorm], as_json: bool) -> int:
    held = await _with_rows(hold, as_json)
    if as_json:
        output.print_json(brainstorm_fields(held))
    elif output.on_terminal():
        from askllm.frontends.cli.terminal.panel import print_brainstorm

        print_brainstorm(held)
    else:
        output.print_text(brainstorm_text(held))
    return exits.of_result(held.status)


async def _with_rows(call: Call[R], as_json: bool) -> R:
    """A person who waits for several seats sees a live row for each."""
    if as_json or not output.on_terminal():
        return await call(None)
    from rich.console import Console

    from askllm.frontends.cli.terminal.panel import answer_rows

    async with answer_rows(Console()) as listener:
        return await call(listener)
