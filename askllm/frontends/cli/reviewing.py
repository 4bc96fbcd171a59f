"""Showing a review's progress and its result, and turning that into an exit status."""

import sys
from pathlib import Path

from askllm.context.git import Repository
from askllm.context.workspace import is_too_wide
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.findings import Severity
from askllm.core.review import Review
from askllm.core.settings import Settings
from askllm.frontends.cli import exits, output
from askllm.frontends.cli.asking import Call
from askllm.frontends.results.review import review_fields, review_text
from askllm.frontends.results.review_words import verdict
from askllm.frontends.results.sarif import review_sarif
from askllm.system.folders import working_folder

_FINDING = 1
_OTHER_CHANGES = "For a branch's commits, give --diff BASE..BRANCH; for a piped patch, --diff -."
_EMPTY_PATCH = "The piped patch is empty. Did the command before the pipe fail?"


async def project_folder(settings: Settings) -> Path | None:
    """The top of the repository that we are in, unless that is one of dotfiles."""
    try:
        top = (await Repository.around(working_folder(), settings)).top
    except AskError:
        return None  # the review itself says so, if it needs one
    return None if is_too_wide(settings, top) else top


async def show_review(
    run: Call[Review], form: str, fail_on: Severity | None, *, of_patch: bool
) -> int:
    try:
        review = await _with_progress(run)
    except InvalidInputError:
        raise
    except AskError as error:  # other commands exit 1 for this, which here means a finding
        output.print_aside(f"askllm: {error}")
        return exits.PARTIAL
    print_review_as(review, form)
    if form != "text" and not output.on_terminal():  # for whoever reads the job's log
        output.print_aside(f"askllm: {verdict(review)}")
    if review.status == "empty" and not review.context.omitted:
        output.print_aside(f"askllm: {_EMPTY_PATCH if of_patch else _OTHER_CHANGES}")
    if fail_on and any(finding.is_at_least(fail_on) for finding in review.findings):
        return _FINDING
    return exits.PARTIAL if review.status in ("partial", "failed") else 0


def print_review_as(review: Review, form: str) -> None:
    if form == "text":
        from askllm.frontends.cli.terminal.review import print_review

        print_review(review)
    elif form == "markdown":
        output.print_text(review_text(review))
    else:
        output.print_json((review_fields if form == "json" else review_sarif)(review))


async def _with_progress(run: Call[Review]) -> Review:
    """On the error stream, so that it also shows while the review goes to a file."""
    if not sys.stderr.isatty():
        return await run(None)
    from rich.console import Console

    from askllm.frontends.cli.terminal.review_rows import review_rows

    async with review_rows(Console(stderr=True)) as listener:
        return await run(listener)
