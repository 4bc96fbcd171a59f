"""`multi-llm`: one question to several providers at once."""

from typing import Annotated

import msgspec

from askllm.core.question import Effort
from askllm.features.compare import wording as results
from askllm.frontends.mcp.arguments import Arguments, Prompt, about
from askllm.frontends.mcp.attaching import Diff, DryRun, Files, Workspace, attached
from askllm.frontends.mcp.job_results import Background, run_job
from askllm.frontends.mcp.tool import Hints, Reply, Request, Tool

Seats = Annotated[
    list[str],
    msgspec.Meta(min_length=1),
    about("Each provider[@harness][:model]. Default: those that are ready."),
]


class MultiArguments(Arguments):
    prompt: Prompt
    files: Files | None = None
    diff: Diff | None = None
    workspace: Workspace | None = None
    dry_run: DryRun | None = None
    providers: Seats | None = None
    reasoning_effort: Effort | None = None
    no_fallback: bool | None = None
    background: Background | None = None


async def _ask_many(request: Request, arguments: MultiArguments) -> Reply:
    work = await request.client.plan_ask_many(
        arguments.prompt,
        providers=arguments.providers,
        effort=arguments.reasoning_effort,
        no_fallback=bool(arguments.no_fallback),
        **await attached(request, arguments),
    )
    return await run_job(request, work, arguments.background)


MULTI_LLM = Tool(
    name="multi-llm",
    title="Multi-LLM Parallel Dispatch",
    description="Ask several models the same thing at once, to compare their answers.",
    hints=Hints(read_only=False, destructive=False, idempotent=False, open_world=True),
    arguments=MultiArguments,
    output_schema=results.SCHEMA,
    reports_progress=True,
    run=_ask_many,
)
