"""Arguments that several commands take."""

import re
from typing import Annotated, Literal

from cyclopts import Parameter

from askllm.core.errors import InvalidInputError

Words = Annotated[
    str,
    Parameter(
        name="prompt", allow_leading_hyphen=True, help="The question. Piped input is added to it."
    ),
]
Seats = Annotated[
    str | None,
    Parameter(
        name=["--providers", "-p"],
        help="Who to ask, with commas: codex,gemini. Each may name a model: claude:sonnet.",
    ),
]
Effort = Annotated[
    Literal["low", "medium", "high", "xhigh", "max", "ultra"] | None,
    Parameter(name="--effort", help="How hard the model thinks. Not every provider takes this."),
]
Json = Annotated[bool, Parameter(name="--json", help="Print the result as JSON.")]
Files = Annotated[
    list[str] | None,
    Parameter(
        name=["--file", "-f"],
        consume_multiple=False,
        json_list=False,
        help="Attach a file, image, folder, glob or path:10-40. Repeatable.",
    ),
]
Diff = Annotated[
    str | None,
    Parameter(
        name="--diff",
        allow_leading_hyphen=True,
        help="Send changes: working (all that is uncommitted), staged, a base branch such as main, "
        "A..B, or - for a piped patch.",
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
Browse = Annotated[
    str | None,
    Parameter(
        name="--browse",
        help="filtered lets the model read the project, without its secrets; none does not.",
    ),
]
DAY = 24 * 3600

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}


def span_seconds(text: str) -> float:
    if not (found := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)\s*([smhdw])", text.strip().lower())):
        raise InvalidInputError(f"--since is {text[:80]!r}: write a span such as 12h, 7d or 4w.")
    return float(found[1]) * _SECONDS[found[2]]
