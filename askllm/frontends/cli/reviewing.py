"""Showing a review's progress and its result, and turning that into an exit status."""

import contextlib
import os
import sys
from pathlib import Path
from typing import TypedDict

from askllm.context.git import Repository
from askllm.context.revisions import ONE_COMMIT
from askllm.context.selection import split_range
from askllm.context.workspace import is_too_wide
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.settings import Settings
from askllm.features.review.report import review_fields, review_markdown
from askllm.features.review.result import Review, Severity
from askllm.features.review.sarif import review_sarif
from askllm.features.review.wording import verdict
from askllm.frontends.cli import exits, output
from askllm.frontends.cli.asking import Call
from askllm.frontends.cli.running import files_in, place_of
from askllm.system.folders import working_folder

_FINDING = 1
_EMPTY_PATCH = "The piped patch is empty. Did the command before the pipe fail?"


class Subject(TypedDict):
    """The code that a command names, as the arguments of a call."""

    diff: str | None
    files: list[str] | None
    roots: list[Path]  # the first is the workspace


async def subject_of(
    settings: Settings,
    named: str | None,
    *,
    diff: str | None = None,
    files: list[str] | None = None,
    workspace: str | None = None,
) -> Subject:
    """`named` is a bare argument: a commit's id, else a `diff`, else a path."""
    place = place_of(workspace)
    here, files = place["workspace"] or working_folder(), files_in(place, files)
    repository = None
    with contextlib.suppress(AskError):  # the call itself says so, if it needs one
        repository = await Repository.around(here, settings)
    word = named or diff or ""
    is_keyword = word in ("", "working", "staged")
    commit = await repository.commit(word) if repository and not is_keyword else None
    is_id = bool(commit and commit.startswith(word.lower()) and len(word) > 3)
    if named and is_id:
        diff = named + ONE_COMMIT
    elif named and not (commit or is_keyword) and os.path.exists(here / split_range(named)[0]):
        files = [named, *(files or ())]
    elif named:
        diff = named
    elif is_id:
        output.print_aside(f"askllm: {word} is the base. For that one commit, give --commit.")
    # As with git, the changes are the whole repository's, but paths are from here.
    if repository and not files and not is_too_wide(settings, repository.top):
        here = repository.top
    return Subject(diff=diff, files=files, roots=[here])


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
    if of_patch and review.status == "empty" and not review.context.omitted:
        output.print_aside(f"askllm: {_EMPTY_PATCH}")
    if fail_on and any(finding.is_at_least(fail_on) for finding in review.findings):
        return _FINDING
    return exits.PARTIAL if review.status in ("partial", "failed") else 0


def print_review_as(review: Review, form: str) -> None:
    if form == "text":
        from askllm.frontends.cli.terminal.review import print_review

        print_review(review)
    elif form == "markdown":
        output.print_text(review_markdown(review))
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
