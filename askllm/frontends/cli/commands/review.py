"""`askllm review`"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, Token

from askllm.frontends.cli import options

if TYPE_CHECKING:
    from askllm.service.client import Client


def _whole(_: type, tokens: Sequence[Token]) -> int:
    """cyclopts would round 0.8 to 1, where 80 was meant."""
    if not (digits := tokens[0].value.removesuffix("%")).isdecimal():
        raise ValueError("Give a whole number from 0 to 100.")
    return int(digits)


def command(
    what: Annotated[
        str | None, Parameter(help="A commit's id, a path, or what --diff takes, such as main.")
    ] = None,
    /,
    *,
    providers: options.Seats = None,
    effort: options.Effort = None,
    diff: options.Diff = None,
    commit: Annotated[str | None, Parameter(help="Review this one commit.")] = None,
    files: options.Files = None,
    workspace: options.Workspace = None,
    focus: Annotated[str | None, Parameter(help="What to look at above all.")] = None,
    min_confidence: Annotated[
        int,
        Parameter(converter=_whole, help="Hide findings whose confidence, 0 to 100, is lower."),
    ] = 0,
    format: options.Format = "text",
    json: Annotated[bool, Parameter(help="The same as --format json.")] = False,
    fail_on: Annotated[
        Literal["critical", "high", "medium", "low"] | None,
        Parameter(help="Exit 1 for a finding of this severity or worse."),
    ] = None,
    dry_run: options.DryRun = False,
) -> int:
    """Have two providers review your uncommitted work, a piped patch, or what you name.

    Exit status: 0 done, 1 a finding reaches --fail-on, 2 bad usage, 3 failed or incomplete.
    """
    from askllm.context.revisions import ONE_COMMIT
    from askllm.core.errors import InvalidInputError
    from askllm.frontends.cli.prompt import offered_patch, read_patch
    from askllm.frontends.cli.reviewing import show_review, subject_of
    from askllm.frontends.cli.running import with_client

    if sum(one is not None for one in (what, diff, commit)) > 1:
        raise InvalidInputError("Name the change once: as the argument, --diff or --commit.")
    if commit is not None:
        diff = commit.removesuffix(ONE_COMMIT) + ONE_COMMIT
    elif what == "-":
        what, diff = None, what
    diff, patch = read_patch(diff) if what or diff or files else (None, offered_patch())

    async def work(client: "Client") -> int:
        subject = await subject_of(
            client.settings, what, diff=diff, files=files, workspace=workspace
        )
        return await show_review(
            lambda listener: client.review(
                providers=providers,
                patch=patch,
                focus=focus,
                min_confidence=min_confidence,
                effort=effort,
                dry_run=dry_run,
                on_progress=listener,
                **subject,
            ),
            "json" if json else format,
            fail_on,
            of_patch=patch is not None,
        )

    return with_client(work)
