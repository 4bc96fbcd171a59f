"""The tools that ask one provider by name. Each is `ask-llm` with some arguments fixed."""

from functools import partial
from typing import Annotated, Any, Literal

import msgspec

from askllm.core.question import Effort, Sandbox
from askllm.features.ask import wording as results
from askllm.frontends.mcp.arguments import Arguments, IncludeDirs, Model, Prompt, SessionId, about
from askllm.frontends.mcp.job_results import Background
from askllm.frontends.mcp.tool import Hints, Reply, Request, Tool
from askllm.frontends.mcp.tools.ask import AskArguments, ask

GrokHarness = Annotated[Literal["xai-api", "grok-cli"], about("The xAI API, or Grok Build.")]


class OllamaArguments(Arguments):
    prompt: Prompt
    model: Model | None = None
    session_id: SessionId | None = None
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
    background: Background | None = None


class AntigravityArguments(Arguments):
    prompt: Prompt
    include_dirs: IncludeDirs | None = None
    background: Background | None = None


class CursorArguments(Arguments):
    provider: Literal["claude", "codex", "gemini", "grok"]
    model: Annotated[str, msgspec.Meta(min_length=1), about("Exact Cursor id.")]
    prompt: Prompt
    include_dirs: list[str] | None = None
    session_id: str | None = None
    background: Background | None = None


async def ask_one(request: Request, arguments: Arguments, **fixed: Any) -> Reply:
    return await ask(request, AskArguments(**msgspec.structs.asdict(arguments), **fixed))


def _tool(
    provider: str,
    arguments: type[Arguments],
    sight: str,
    *,
    read_only: bool = False,
    open_world: bool = True,
    qualifier: str = "",
) -> Tool[Any]:
    name = provider.capitalize()
    return Tool(
        name=f"ask-{provider}",
        title=f"Ask {name}{qualifier}",
        description=f"Get a second opinion from {name}. It has not seen this conversation. {sight}",
        hints=Hints(
            read_only=read_only, destructive=False, idempotent=False, open_world=open_world
        ),
        arguments=arguments,
        output_schema=results.SCHEMA,
        reports_progress=True,
        run=partial(ask_one, provider=provider),
    )


_BROWSES = "It can read the project's files."
_BLIND = "Write @path to send it a file."

ASK_GEMINI = _tool("gemini", CliArguments, _BROWSES)
ASK_CODEX = _tool("codex", CodexArguments, _BROWSES)  # not read-only: it takes `workspace-write`
ASK_CLAUDE = _tool("claude", CliArguments, _BROWSES, read_only=True)
ASK_GROK = _tool("grok", GrokArguments, _BLIND, read_only=True)
ASK_OLLAMA = _tool("ollama", OllamaArguments, _BLIND, open_world=False)
ASK_ANTIGRAVITY = _tool("antigravity", AntigravityArguments, _BROWSES, qualifier=" (experimental)")
ASK_CURSOR_AGENT: Tool[Any] = Tool(
    name="ask-cursor-agent",
    title="Ask via Cursor Agent",
    description="Ask a model through Cursor, if the user says so.",
    hints=Hints(read_only=True, destructive=False, idempotent=False, open_world=True),
    arguments=CursorArguments,
    output_schema=results.SCHEMA,
    reports_progress=True,
    run=partial(ask_one, harness="cursor-agent"),
)
