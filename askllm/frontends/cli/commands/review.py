"""`askllm review` and `diff`"""

import contextlib
import math
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from attrs import evolve
from cyclopts import Parameter, Token

from askllm.context.selection import split_range
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.gate import IGNORABLE
from askllm.core.requests import FailOn, ReviewRequest
from askllm.features.review.recall_wording import posting
from askllm.features.review.result import Review
from askllm.features.review.wording import verdict
from askllm.frontends.cli import exits, options, output
from askllm.frontends.cli.blocked import print_blocked
from askllm.frontends.cli.prompt import offered_patch, read_patch
from askllm.frontends.cli.results import print_review_as, with_review_rows
from askllm.frontends.cli.workflow_log import print_annotations, without_commands

if TYPE_CHECKING:
    from askllm.frontends.cli.running import Connection

_FINDING = 1
_NOT_POSTED = 4
_EMPTY_PATCH = "The piped patch is empty. Did the command before the pipe fail?"


def _whole(_: type, tokens: Sequence[Token]) -> int:
    """cyclopts would round 0.8 to 1, where 80 was meant."""
    if not (digits := tokens[0].value.removesuffix("%")).isdecimal():
        raise ValueError("Give a whole number from 0 to 100.")
    return int(digits)


def _count(_: type, tokens: Sequence[Token]) -> int:
    if not ((digits := tokens[0].value).isdecimal() and int(digits)):
        raise ValueError("Give a whole number of 1 or more.")
    return int(digits)


def _seconds(_: type, tokens: Sequence[Token]) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (number := float(tokens[0].value)) < math.inf:
            return number
    raise ValueError("Give a number of seconds above 0, such as 300.")


def review(
    what: Annotated[
        str | None,
        Parameter(
            help="A base branch such as main, a commit's id, A..B, staged, or a path. "
            "Default: a piped patch, or else uncommitted work."
        ),
    ] = None,
    /,
    *,
    providers: options.Seats = None,
    effort: options.Effort = None,
    browse: options.Browse = None,
    diff: options.Diff = None,
    commit: Annotated[str | None, Parameter(help="Review this one commit.")] = None,
    pr: Annotated[
        str | None,
        Parameter(help="Review this GitHub pull request: a number, a URL, or auto in Actions."),
    ] = None,
    post: Annotated[bool, Parameter(help="With --pr, post the review there.")] = False,
    files: options.Files = None,
    workspace: options.Workspace = None,
    paths: Annotated[
        list[str] | None,
        Parameter(
            name="--path",
            consume_multiple=False,
            json_list=False,
            help="Review only the changes in this path, folder or glob. Repeatable.",
        ),
    ] = None,
    focus: Annotated[
        str | None, Parameter(help="What to look at most, such as error handling.")
    ] = None,
    intent: Annotated[
        str | None, Parameter(help="What the change is meant to do. Default: its commit messages.")
    ] = None,
    max_parts: Annotated[
        int | None,
        Parameter(converter=_count, help="The most parts to cut a change into. Default: 20."),
    ] = None,
    no_cross_check: Annotated[
        bool, Parameter(help="Have no seat check what another one alone reported.")
    ] = False,
    fresh: Annotated[bool, Parameter(help="Ask again about code that was just reviewed.")] = False,
    since_last: Annotated[
        bool, Parameter(help="Ask only about files that changed since this branch's last review.")
    ] = False,
    timeout: Annotated[
        float | None, Parameter(converter=_seconds, help="Seconds that each call may take.")
    ] = None,
    min_confidence: Annotated[
        int | None,
        Parameter(converter=_whole, help="Hide findings below this confidence, 0 to 100."),
    ] = None,
    format: options.Format = "text",
    json: Annotated[bool, Parameter(help="The same as --format json.")] = False,
    fail_on: Annotated[
        FailOn | None, Parameter(help="Exit 1 for a finding of this severity or worse.")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Parameter(
            consume_multiple=False,
            json_list=False,
            help=f"Findings that --fail-on passes over, with commas: {', '.join(IGNORABLE)}. "
            "Or none.",
        ),
    ] = None,
    dry_run: options.DryRun = False,
) -> int:
    """Have other models review your uncommitted work, a branch, a commit or files.

    The project's .askllm.toml may hold defaults, under [review].

    Exit status: 0 done, 1 a finding reaches --fail-on, 2 bad usage, 3 failed or incomplete,
    4 done but not posted.
    """
    from askllm.context.revisions import ONE_COMMIT
    from askllm.frontends.cli.running import Connection, files_in, named_folder, with_service

    if sum(one is not None for one in (what, diff, commit, pr)) > 1:
        raise InvalidInputError("Name the change once: as the argument, --diff, --commit or --pr.")
    if pr is not None and not pr.strip():  # an unset variable must not pass as a clean tree
        raise InvalidInputError("--pr is empty.", "Give a number, a URL or auto.")
    if commit is not None:
        diff = commit.removesuffix(ONE_COMMIT) + ONE_COMMIT
    elif what == "-":
        what, diff = None, what
    diff, patch = read_patch(diff) if what or diff or files or pr else (None, offered_patch())
    folder = named_folder(workspace)
    request = ReviewRequest(
        files=files_in(folder, files),
        diff=diff,
        patch=patch,
        pr=pr,
        post=post,
        workspace=folder,
        providers=providers,
        paths=files_in(folder, paths),
        focus=focus,
        intent=intent,
        max_parts=max_parts,
        cross_check=not no_cross_check,
        fresh=fresh,
        since_last=since_last,
        timeout=timeout,
        fail_on=fail_on,
        ignore=None if ignore is None else [] if ignore == ["none"] else ",".join(ignore),
        min_confidence=min_confidence,
        effort=effort,
        browse=browse,
        dry_run=dry_run,
    )

    async def work(connection: Connection) -> int:
        whole = await _with_subject(connection, request, what)
        try:
            done: Review = await with_review_rows(partial(connection.run, whole))
        except InvalidInputError:
            raise
        except AskError as error:  # other commands exit 1 for this, which here means a finding
            output.print_aside(f"askllm: {error}")
            return exits.PARTIAL
        form = "json" if json else format
        with without_commands(is_json=form in ("json", "sarif")):
            _show(done, form, of_patch=patch is not None)
            print_blocked(done)
        print_annotations(done)
        return _exit_status(done)

    return with_service(work)


def diff(
    changes: Annotated[
        str, Parameter(help="working, staged, a base such as main, A..B, or a commit's id.")
    ] = "working",
    /,
    *,
    workspace: options.Workspace = None,
) -> int:
    """Print your changes as a reviewer gets them: with new files, and without secrets.

    Calls no model. Exit status: 0 printed, 1 refused, 2 bad usage.
    """
    from askllm.features.review.subject import subject_in
    from askllm.features.review.wording import needing_no_reading
    from askllm.frontends.cli.running import Connection, named_folder, with_service

    async def work(connection: Connection) -> int:
        named = await _with_subject(
            connection, ReviewRequest(workspace=named_folder(workspace)), changes
        )
        found = await subject_in(connection.settings(), Path(str(named.workspace)), named)
        code = evolve(found.code, pieces=(*found.code.pieces, *found.lock_files))
        output.print_warnings(code.warnings)
        output.print_text(code.render() or "There are no changes to show.")
        for line in needing_no_reading(found.trivial):
            output.print_text(f"\n{line}")
        if code.omitted:
            output.print_text(f"\nLeft out: {code.receipt.name_omitted()}.")
        return 0

    return with_service(work)


async def _with_subject(
    connection: "Connection", request: ReviewRequest, named: str | None
) -> ReviewRequest:
    """`named` is a bare argument: a commit's id, a path, or a `diff`."""
    from askllm.context.git import Repository
    from askllm.context.revisions import ONE_COMMIT
    from askllm.context.workspace import is_too_wide

    settings, here = connection.settings(), Path(request.workspace or connection.caller.place)
    repository = None
    with contextlib.suppress(AskError):  # the call itself says so, if it needs one
        repository = await Repository.around(here, settings)
    word = named or request.diff or ""
    is_keyword = word in ("", "working", "staged")
    commit = await repository.commit(word) if repository and not is_keyword else None
    is_id = bool(commit and commit.startswith(word.lower()) and len(word) > 3)
    if named and not is_keyword and os.path.exists(here / split_range(named)[0]):
        if commit:
            raise InvalidInputError(
                f"{named!r} is both a revision and a path.",
                f"Give --diff {named} or --file {named}.",
            )
        request = evolve(request, files=(named, *request.files))
    elif named:
        request = evolve(request, diff=named + ONE_COMMIT * is_id)
    elif is_id:
        output.print_aside(f"askllm: {word} is the base. For that one commit, give --commit.")
    # As with git, the changes are the whole repository's, but paths are from here.
    if repository and not request.files and not is_too_wide(settings, repository.top):
        below = os.path.relpath(os.path.realpath(here), repository.top)
        paths = (Path(os.path.normpath(Path(below, path))).as_posix() for path in request.paths)
        here, request = repository.top, evolve(request, paths=paths)
    return evolve(request, workspace=here)


def _show(done: Review, form: str, *, of_patch: bool) -> None:
    print_review_as(done, form)
    if form != "text" and not output.on_terminal():  # for whoever reads the job's log
        output.print_aside(f"askllm: {verdict(done)}")
    is_seen = form == "text" and output.on_terminal()
    if done.pull_request and done.pull_request.error and not is_seen:
        output.print_aside(f"askllm: {posting(done)}")
    if of_patch and done.status == "empty" and not done.context.omitted:
        output.print_aside(f"askllm: {_EMPTY_PATCH}")


def _exit_status(done: Review) -> int:
    if done.blocking:
        return _FINDING
    if done.status in ("partial", "failed"):
        return exits.PARTIAL
    pull = done.pull_request  # a fork's run is never allowed to post, which is nobody's fault
    return _NOT_POSTED if pull and pull.error and not pull.read_only else 0
