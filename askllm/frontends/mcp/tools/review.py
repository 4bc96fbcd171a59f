"""`review`: a checked review of a change or of files."""

from typing import Annotated

import msgspec

from askllm.core.question import Effort
from askllm.core.requests import ReviewRequest
from askllm.features.review import report as results
from askllm.frontends.mcp.arguments import (
    Arguments,
    Background,
    Browse,
    Diff,
    DryRun,
    Files,
    Workspace,
    about,
)
from askllm.frontends.mcp.job_results import as_job
from askllm.frontends.mcp.tool import Hints, Tool

Seats = Annotated[
    list[str],
    msgspec.Meta(min_length=1),
    about("Each provider[@harness][:model]. Default: two."),
]
Focus = Annotated[str, msgspec.Meta(max_length=10_000), about("What to look at most.")]
Intent = Annotated[str, msgspec.Meta(max_length=10_000), about("What the change is meant to do.")]
Parts = Annotated[int, msgspec.Meta(ge=1), about("Of 60 KB. Default: 20.")]
Percent = Annotated[int, msgspec.Meta(ge=0, le=100), about("Hide findings below this.")]


class ReviewArguments(Arguments):
    providers: Seats | None = None
    diff: Diff | None = None
    files: Files | None = None
    paths: Annotated[list[str], about("Narrow the diff to these.")] | None = None
    focus: Focus | None = None
    intent: Intent | None = None
    max_parts: Parts | None = None
    cross_check: Annotated[bool, about("false: nobody checks a lone finding.")] | None = None
    fresh: Annotated[bool, about("Reuse no earlier answer.")] | None = None
    since_last: Annotated[bool, about("Only files changed since the last review.")] | None = None
    workspace: Workspace | None = None
    min_confidence: Percent | None = None
    reasoning_effort: Effort | None = None
    dry_run: DryRun | None = None
    browse: Browse | None = None
    background: Background | None = None


REVIEW = Tool(
    name="review",
    title="Code Review",
    description=(
        "Have other models review a diff (default: uncommitted work) or files. "
        "Findings are merged and cross-checked."
    ),
    hints=Hints(read_only=True, idempotent=False, open_world=True),
    arguments=ReviewArguments,
    output_schema=results.SCHEMA,
    run=as_job(ReviewRequest),
)
