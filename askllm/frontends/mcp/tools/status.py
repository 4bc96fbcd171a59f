"""`ping`, `diagnose` and `get-usage-stats`. None of them calls a model."""

from typing import Any

from attrs import evolve

from askllm.core.requests import DoctorRequest, PingRequest
from askllm.features.doctor import wording as results
from askllm.frontends.mcp.arguments import Arguments
from askllm.frontends.mcp.tool import Hints, Reply, Tool, ToolCall
from askllm.frontends.mcp.tools.ask import GrokHarness
from askllm.frontends.results import usage

_LOCAL = Hints(read_only=True, destructive=False, idempotent=True, open_world=False)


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
    reports_progress=False,
    run=_ping,
)


class GrokPingArguments(PingArguments):
    harness: GrokHarness | None = None


def ping_of(provider: str) -> Tool[Any]:
    """The `ping` of a server that has this one provider."""
    name = provider.capitalize()
    lists_models = provider in ("grok", "ollama")
    tells_version = provider in ("claude", "antigravity")

    async def run(call: ToolCall, arguments: PingArguments) -> Reply:
        pong = arguments.message or f"Pong from {name} MCP Server!"
        if not (tells_version or (lists_models and not arguments.message)):
            return Reply(pong)
        request = PingRequest(provider, getattr(arguments, "harness", None))
        return Reply(
            f"{pong} {await call.service.run(request, call.service.caller(host=call.host))}"
        )

    description = f"Check that this server answers{', and which CLI it would run' * tells_version}."
    if lists_models:
        description = f"List {name}'s models, or echo a message."
    tool: Tool[Any] = evolve(PING, description=description, run=run, reports_progress=True)
    if provider == "grok":
        return evolve(tool, arguments=GrokPingArguments, hints=evolve(_LOCAL, open_world=True))
    return tool


async def _diagnose(call: ToolCall, arguments: Arguments) -> Reply:
    report, _ = await call.service.run(DoctorRequest(), call.service.caller(host=call.host))
    return Reply(results.report_text(report), results.report_fields(report))


DIAGNOSE = Tool(
    name="diagnose",
    title="Diagnose Environment",
    description="Check each provider's install, version and login, with fixes. Calls no model.",
    hints=_LOCAL,
    arguments=Arguments,
    output_schema=results.SCHEMA,
    reports_progress=False,
    run=_diagnose,
)


async def _usage(call: ToolCall, arguments: Arguments) -> Reply:
    totals = call.service.totals
    return Reply(usage.totals_text(totals), usage.totals_fields(totals))


GET_USAGE_STATS = Tool(
    name="get-usage-stats",
    title="Get Usage Stats",
    description="Calls, tokens and time since this server started.",
    hints=_LOCAL,
    arguments=Arguments,
    output_schema=usage.SCHEMA,
    reports_progress=False,
    run=_usage,
)
