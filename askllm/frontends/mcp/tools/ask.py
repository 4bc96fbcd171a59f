"""`ask-llm`: one question to one provider."""

from typing import Annotated, Literal

from askllm.core.question import Effort, Sandbox
from askllm.features.ask import wording as results
from askllm.frontends.mcp.arguments import Arguments, IncludeDirs, Model, Prompt, SessionId, about
from askllm.frontends.mcp.attaching import Diff, DryRun, Files, Workspace, attached
from askllm.frontends.mcp.job_results import Background, run_job
from askllm.frontends.mcp.tool import Hints, Reply, Request, Tool


class AskArguments(Arguments):
    provider: str
    prompt: Prompt
    files: Files | None = None
    diff: Diff | None = None
    workspace: Workspace | None = None
    dry_run: DryRun | None = None
    model: Model | None = None
    session_id: SessionId | None = None
    continue_from: Annotated[str, about("A jobId to go on from, with any provider.")] | None = None
    background: Background | None = None
    harness: (
        Annotated[Literal["provider-default", "xai-api", "grok-cli"], about("Grok's route.")] | None
    ) = None
    include_dirs: IncludeDirs | None = None
    reasoning_effort: (
        Annotated[Effort, about("Codex; Grok and Antigravity up to xhigh.")] | None
    ) = None
    preferred: Annotated[bool, about("Codex: try the preferred model first.")] | None = None
    sandbox: Annotated[Sandbox, about("Codex. Read-only unless the user wants edits.")] | None = (
        None
    )
    no_fallback: Annotated[bool, about("Fail rather than switch model.")] | None = None


async def ask(request: Request, arguments: AskArguments) -> Reply:
    work = await request.client.plan_ask(
        arguments.prompt,
        provider=arguments.provider,
        model=arguments.model,
        harness=arguments.harness,
        session_id=arguments.session_id,
        continue_from=arguments.continue_from,
        effort=arguments.reasoning_effort,
        include_dirs=arguments.include_dirs,
        preferred=arguments.preferred,
        sandbox=arguments.sandbox,
        no_fallback=bool(arguments.no_fallback),
        **await attached(request, arguments),
    )
    return await run_job(request, work, arguments.background)


def ask_llm(providers: list[str]) -> Tool[AskArguments]:
    return Tool(
        name="ask-llm",
        title="Ask LLM",
        description="Get a second opinion from another model. It has not seen this conversation.",
        hints=Hints(read_only=False, destructive=False, open_world=True),
        arguments=AskArguments,
        choices={"provider": providers},
        output_schema=results.SCHEMA,
        reports_progress=True,
        run=ask,
    )
