"""`ping`, `diagnose` and `get-usage-stats`. None of them calls a model."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from askllm.core.requests import Caller, DoctorRequest, PingRequest
from askllm.features.doctor import wording as results
from askllm.frontends.mcp.arguments import Arguments
from askllm.frontends.mcp.tool import Hints, Reply, Tool, ToolCall
from askllm.frontends.mcp.tools.ask import GrokHarness
from askllm.frontends.results import usage

_LOCAL = Hints(read_only=True, idempotent=True, open_world=False)


class PingArguments(Arguments):
    message: str | None = None


async def _ping(call: ToolCall, arguments: PingArguments) -> Reply:
    found = await call.service.readiness()
    ready = ", ".join(entry.provider for entry in found if not entry.obstacle) or "none"
    lines = [f"{arguments.message or 'Pong from askllm!'} Available providers: {ready}."]
    lines += (
        f"{entry.provider} is not ready: {entry.obstacle}" for entry in found if entry.obstacle
    )
    mistakes = call.service.settings.mistakes
    lines += (f"Warning: {mistake.error}" for mistake in mistakes if not mistake.provider)
    return Reply("\n".join(lines))


PING = Tool(
    name="ping",
    title="Ping",
    description="List the providers that are ready. Calls no model.",
    hints=Hints(read_only=True, idempotent=True, open_world=False),
    arguments=PingArguments,
    run=_ping,
)


class GrokPingArguments(PingArguments):
    harness: GrokHarness | None = None


async def _echo(provider: str, call: ToolCall, arguments: PingArguments) -> Reply:
    return Reply(arguments.message or _pong(provider))


async def _with_version(provider: str, call: ToolCall, arguments: PingArguments) -> Reply:
    news = await call.service.run(PingRequest(provider), Caller.here(host=call.host))
    return Reply(f"{arguments.message or _pong(provider)} {news}")


async def _with_models(provider: str, call: ToolCall, arguments: PingArguments) -> Reply:
    if arguments.message:
        return Reply(arguments.message)
    request = PingRequest(provider, getattr(arguments, "harness", None))
    return Reply(
        f"{_pong(provider)} {await call.service.run(request, Caller.here(host=call.host))}"
    )


def plain_ping(provider: str) -> Tool[Any]:
    return _tool("Check that this server answers.", partial(_echo, provider))


def version_ping(provider: str) -> Tool[Any]:
    description = "Check that this server answers, and which CLI it would run."
    return _tool(description, partial(_with_version, provider))


def _pong(provider: str) -> str:
    return f"Pong from {provider.capitalize()} MCP Server!"


def _tool(
    description: str,
    run: Callable[[ToolCall, Any], Awaitable[Reply]],
    arguments: type[Arguments] = PingArguments,
    hints: Hints = _LOCAL,
) -> Tool[Any]:
    return Tool(
        name="ping",
        title="Ping",
        description=description,
        hints=hints,
        arguments=arguments,
        reports_progress=True,
        run=run,
    )


PING_OLLAMA = _tool("List Ollama's models, or echo a message.", partial(_with_models, "ollama"))
PING_GROK = _tool(
    "List Grok's models, or echo a message.",
    partial(_with_models, "grok"),
    GrokPingArguments,
    Hints(read_only=True, destructive=False, idempotent=True, open_world=True),
)


async def _diagnose(call: ToolCall, arguments: Arguments) -> Reply:
    report, _ = await call.service.run(DoctorRequest(), Caller.here(host=call.host))
    return Reply(results.report_text(report), results.report_fields(report))


DIAGNOSE = Tool(
    name="diagnose",
    title="Diagnose Environment",
    description="Check each provider's install, version and login, with fixes. Calls no model.",
    hints=Hints(read_only=True, destructive=False, idempotent=True, open_world=False),
    arguments=Arguments,
    output_schema=results.SCHEMA,
    run=_diagnose,
)


async def _usage(call: ToolCall, arguments: Arguments) -> Reply:
    totals = call.service.totals
    return Reply(usage.totals_text(totals), usage.totals_fields(totals))


GET_USAGE_STATS = Tool(
    name="get-usage-stats",
    title="Get Usage Stats",
    description="Calls, tokens and time since this server started.",
    hints=Hints(read_only=True, destructive=False, idempotent=True, open_world=False),
    arguments=Arguments,
    output_schema=usage.SCHEMA,
    run=_usage,
)
