"""`askllm review`"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, Token

from askllm.frontends.cli import options

if TYPE_CHECKING:
    from askllm.service.client import Client

Format = Literal["text", "json", "markdown", "sarif"]


def _whole(_: type, tokens: Sequence[Token]) -> int:
    """cyclopts would round 0.8 to 1, where 80 was meant."""
    if not (digits := tokens[0].value.removesuffix("%")).isdecimal():
        raise ValueError("Give a whole number from 0 to 100.")
    return int(digits)


def command(
    *,
    providers: options.Seats = None,
    effort: options.Effort = None,
    diff: options.Diff = None,
    files: options.Files = None,
    focus: Annotated[str | None, Parameter(help="What to look at above all.")] = None,
    min_confidence: Annotated[
        int,
        Parameter(converter=_whole, help="Hide findings whose confidence, 0 to 100, is lower."),
    ] = 0,
    format: Annotated[Format, Parameter(help="How to print the review.")] = "text",
    json: Annotated[bool, Parameter(help="The same as --format json.")] = False,
    fail_on: Annotated[
        Literal["critical", "high", "medium", "low"] | None,
        Parameter(help="Exit 1 for a finding of this severity or worse."),
    ] = None,
    dry_run: options.DryRun = False,
) -> int:
    """Have two providers review your uncommitted work, or the code that you name.

    Exit status: 0 done, 1 a finding reaches --fail-on, 2 bad usage, 3 failed or incomplete.
    """
    from askllm.frontends.cli.prompt import read_patch
    from askllm.frontends.cli.reviewing import project_folder, show_review
    from askllm.frontends.cli.running import with_client

    diff, patch = read_patch(diff)

    async def work(client: "Client") -> int:
        # As with git, the changes are the whole repository's, but paths are from here.
        workspace = None if files else await project_folder(client.settings)
        return await show_review(
            lambda listener: client.review(
                providers=providers,
                diff=diff,
                patch=patch,
                files=files,
                focus=focus,
                workspace=workspace,
                min_confidence=min_confidence,
                effort=effort,
                dry_run=dry_run,
                on_progress=listener,
            ),
            "json" if json else format,
            fail_on,
            of_patch=patch is not None,
        )

    return with_client(work)
