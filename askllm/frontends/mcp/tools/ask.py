"""`ask-llm`, `multi-llm`, and the tools that are `ask-llm` with its provider fixed."""

from typing import Annotated, Any, Literal

import msgspec
from attrs import evolve

from askllm.core.question import Effort, Sandbox
from askllm.core.requests import AskRequest, CompareRequest
from askllm.features.ask import wording as results
from askllm.features.compare import wording as panels
from askllm.frontends.mcp.arguments import (
    Arguments,
    Background,
    Browse,
    Diff,
    DryRun,
    Files,
    IncludeDirs,
    Model,
    Prompt,
    SessionId,
    Workspace,
    about,
)
from askllm.frontends.mcp.job_results import as_job
from askllm.frontends.mcp.tool import ASKS, ASKS_READ_ONLY, Hints, Tool

Seats = Annotated[
    list[str],
    msgspec.Meta(min_length=1),
    about("Each provider[@harness][:model]. Default: those that are ready."),
]
Harness = Literal[
    "provider-default",
    "xai-api",
    "grok-cli",
    "anthropic-api",
    "claude-cli",
    "openai-api",
    "codex-cli",
    "gemini-api",
    "gemini-cli",
]
GrokHarness = Annotated[Literal["xai-api", "grok-cli"], about("The xAI API, or Grok Build.")]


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
    browse: Browse | None = None
    background: Background | None = None
    harness: Annotated[Harness, about("An API bills a key.")] | None = None
    include_dirs: IncludeDirs | None = None
    reasoning_effort: (
        Annotated[Effort, about("Codex; Claude up to max; Grok and Antigravity up to xhigh.")]
        | None
    ) = None
    preferred: Annotated[bool, about("Codex: try the preferred model first.")] | None = None
    sandbox: Annotated[Sandbox, about("Codex. Read-only unless the user wants edits.")] | None = (
        None
    )
    no_fallback: Annotated[bool, about("Fail rather than switch model.")] | None = None


def ask_llm(providers: list[str]) -> Tool[AskArguments]:
    return Tool(
        name="ask-llm",
        title="Ask LLM",
        description="Get a second opinion from another model. It has not seen this conversation.",
        hints=Hints(read_only=False, destructive=False, open_world=True),
        arguments=AskArguments,
        choices={"provider": providers},
        output_schema=results.SCHEMA,
        run=as_job(AskRequest),
    )


class MultiArguments(Arguments):
    prompt: Prompt
    files: Files | None = None
    diff: Diff | None = None
    workspace: Workspace | None = None
    dry_run: DryRun | None = None
    providers: Seats | None = None
    reasoning_effort: Effort | None = None
    no_fallback: bool | None = None
    browse: Browse | None = None
    background: Background | None = None


MULTI_LLM = Tool(
    name="multi-llm",
    title="Multi-LLM Parallel Dispatch",
    description="Ask several models the same thing at once, to compare their answers.",
    hints=ASKS,
    arguments=MultiArguments,
    output_schema=panels.SCHEMA,
    run=as_job(CompareRequest),
)


class OllamaArguments(Arguments):
    prompt: Prompt
    model: Model | None = None
    session_id: SessionId | None = None
    browse: Browse | None = None
    background: Background | None = None


class CliArguments(OllamaArguments):
    include_dirs: IncludeDirs | None = None


class CodexArguments(CliArguments):
    reasoning_effort: Effort | None = None
    preferred: Annotated[bool, about("Try the preferred model first.")] | None = None
    sandbox: Annotated[Sandbox, about("Read-only unless the user wants edits.")] | None = None


class GrokArguments(Arguments):
    prompt: Prompt
    model: Model | None = None
    harness: GrokHarness | None = None
    reasoning_effort: Literal["low", "medium", "high", "xhigh"] | None = None
    browse: Browse | None = None
    background: Background | None = None


class AntigravityArguments(Arguments):
    prompt: Prompt
    include_dirs: IncludeDirs | None = None
    browse: Browse | None = None
    background: Background | None = None


class CursorArguments(Arguments):
    provider: Literal["claude", "codex", "gemini", "grok"]
    model: Annotated[str, msgspec.Meta(min_length=1), about("Exact Cursor id.")]
    prompt: Prompt
    include_dirs: list[str] | None = None
    session_id: str | None = None
    browse: Browse | None = None
    background: Background | None = None


def _tool(
    provider: str, arguments: type[Arguments], sight: str, hints: Hints = ASKS, qualifier: str = ""
) -> Tool[Any]:
    name = provider.capitalize()
    return Tool(
        name=f"ask-{provider}",
        title=f"Ask {name}{qualifier}",
        description=f"Get a second opinion from {name}. It has not seen this conversation. {sight}",
        hints=hints,
        arguments=arguments,
        output_schema=results.SCHEMA,
        run=as_job(AskRequest, provider=provider),
    )


_BROWSES = "It can read the project's files."
_BLIND = "Write @path to send it a file, or set browse."

ASK_GEMINI = _tool("gemini", CliArguments, _BROWSES)
ASK_CODEX = _tool("codex", CodexArguments, _BROWSES)  # not read-only: it takes `workspace-write`
ASK_CLAUDE = _tool("claude", CliArguments, _BROWSES, ASKS_READ_ONLY)
ASK_GROK = _tool("grok", GrokArguments, _BLIND, ASKS_READ_ONLY)
ASK_OLLAMA = _tool("ollama", OllamaArguments, _BLIND, evolve(ASKS, open_world=False))
ASK_ANTIGRAVITY = _tool("antigravity", AntigravityArguments, _BROWSES, qualifier=" (experimental)")
ASK_CURSOR_AGENT: Tool[Any] = Tool(
    name="ask-cursor-agent",
    title="Ask via Cursor Agent",
    description="Ask a model through Cursor, if the user says so.",
    hints=ASKS_READ_ONLY,
    arguments=CursorArguments,
    output_schema=results.SCHEMA,
    run=as_job(AskRequest, harness="cursor-agent"),
)
