"""Arguments that several commands take."""

from typing import Annotated, Literal

from cyclopts import Parameter

Words = Annotated[
    str,
    Parameter(
        name="prompt", allow_leading_hyphen=True, help="The question. Piped input is added to it."
    ),
]
Seats = Annotated[
    str | None,
    Parameter(
        name=["--providers", "-p"], help="Seats, each provider[@harness][:model], with commas."
    ),
]
Effort = Annotated[
    Literal["low", "medium", "high", "xhigh", "max", "ultra"] | None,
    Parameter(name="--effort", help="Reasoning effort, for providers that have one."),
]
Json = Annotated[bool, Parameter(name="--json", help="Print the result as JSON.")]
Files = Annotated[
    list[str] | None,
    Parameter(
        name=["--file", "-f"],
        consume_multiple=False,
        json_list=False,
        help="Attach a path, folder, glob or path:10-40. Repeatable.",
    ),
]
Diff = Annotated[
    str | None,
    Parameter(
        name="--diff",
        allow_leading_hyphen=True,
        help="Attach changes: working, staged, a base such as main, A..B, or - for a piped patch.",
    ),
]
Workspace = Annotated[
    str | None,
    Parameter(name="--workspace", help="The project's folder. Default: the working folder."),
]
Format = Annotated[
    Literal["text", "json", "markdown", "sarif"],
    Parameter(name="--format", help="How to print the review."),
]
DryRun = Annotated[
    bool, Parameter(name="--dry-run", help="List what would be sent, and call no model.")
]
