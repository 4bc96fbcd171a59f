"""A view's tools, its prompts and the usage resource, as handlers of the SDK's low-level server."""

import json
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import mcp_types as types
import trio
from attrs import evolve
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from askllm import __version__
from askllm.core.errors import AskError
from askllm.core.json_fields import present
from askllm.core.requests import Host
from askllm.core.text import well_formed
from askllm.frontends.mcp.arguments import decode_arguments, input_schema
from askllm.frontends.mcp.cancellation import Cancellations
from askllm.frontends.mcp.host_limits import limits_for
from askllm.frontends.mcp.job_results import fitted
from askllm.frontends.mcp.outline import outline
from askllm.frontends.mcp.progress import Reporter
from askllm.frontends.mcp.roots import question_about_roots
from askllm.frontends.mcp.tool import Reply, Tool, ToolCall, View
from askllm.frontends.mcp.tools.get_result import GET_RESULT
from askllm.frontends.results.usage import totals_fields
from askllm.service.service import Service
from askllm.system.log import report_bug

Context = ServerRequestContext[Any]

_INVALID = f"MCP error {types.INVALID_PARAMS}: "
_USAGE = types.Resource(
    uri="usage://current-session",
    name="session-usage",
    title="Current Session Usage",
    description="Calls, tokens and time since this server started.",
    mime_type="application/json",
)


def build_server(view: View, service: Service, cancellations: Cancellations) -> Server[Any]:
    view = evolve(view, tools=(*view.tools, GET_RESULT))  # every server can hand out a job's id

    async def list_tools(context: Context, params: Any) -> types.ListToolsResult:
        await service.refresh()
        service.meet_host(_host_of(context, service).name)
        offered = {"provider": service.provider_names()}  # which depends on the host
        tools = [evolve(t, choices=offered) if "provider" in t.choices else t for t in view.tools]
        return types.ListToolsResult(tools=[describe(tool) for tool in tools])

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> Any:
        host = _host_of(context, service)
        service.meet_host(host.name)
        # The tools that report progress are those that work in a project.
        needs_roots = any(tool.name == params.name and tool.reports_progress for tool in view.tools)
        if needs_roots and (question := question_about_roots(context)):
            return question
        reporter = Reporter(params.name, context.session.report_progress)
        call = ToolCall(
            service=service,
            host=host,
            deadline=trio.current_time() + host.limits.seconds,
            on_progress=reporter.hear,
            context=context,
            cancellations=cancellations,
        )
        return _result(fitted(call, await _call(view, call, reporter, params)))

    async def list_prompts(context: Context, params: Any) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[describe_prompt(tool) for tool in view.prompts])

    async def get_prompt(context: Context, params: types.GetPromptRequestParams) -> Any:
        return fill_prompt(view.prompts, params.name, params.arguments or {})

    async def list_resources(context: Context, params: Any) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[_USAGE])

    async def read_resource(context: Context, params: types.ReadResourceRequestParams) -> Any:
        if params.uri != _USAGE.uri:
            raise MCPError(types.INVALID_PARAMS, f"The only resource is {_USAGE.uri}.")
        text = json.dumps(totals_fields(service.totals), indent=2)
        contents = types.TextResourceContents(uri=_USAGE.uri, mime_type=_USAGE.mime_type, text=text)
        return types.ReadResourceResult(contents=[contents])

    server: Server[Any] = Server(
        view.name,
        version=__version__,
        instructions=view.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts if view.prompts else None,
        on_get_prompt=get_prompt if view.prompts else None,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
    )
    server.middleware.clear()  # the SDK's tracing: askllm has no telemetry
    return server


def describe(tool: Tool[Any]) -> types.Tool:
    hints = {
        "title": tool.title,
        "readOnlyHint": tool.hints.read_only,
        "destructiveHint": tool.hints.destructive,
        "idempotentHint": tool.hints.idempotent,
        "openWorldHint": tool.hints.open_world,
    }
    description = {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": input_schema(tool.arguments, tool.choices),
        "outputSchema": tool.output_schema and outline(tool.output_schema),
        "annotations": present(hints),
    }
    return types.Tool.model_validate(present(description))


def _host_of(context: Context, service: Service) -> Host:
    params = context.session.client_params
    name, version = (params.client_info.name, params.client_info.version) if params else ("", "")
    return Host(name, limits_for(name, version, service.settings))


async def _call(
    view: View, call: ToolCall, reporter: Reporter, params: types.CallToolRequestParams
) -> Reply:
    tool = next((tool for tool in view.tools if tool.name == params.name), None)
    if not tool:
        known = ", ".join(tool.name for tool in view.tools)
        return Reply(f"{_INVALID}There is no tool {params.name[:80]}, only {known}.", is_error=True)
    try:
        arguments = decode_arguments(tool.name, tool.arguments, params.arguments or {})
    except AskError as refusal:
        return Reply(f"{_INVALID}Input validation error: {refusal}", is_error=True)

    prefix = view.error_prefix.format(tool=tool.name)
    async with reporter.reporting() if tool.reports_progress else nullcontext():
        try:
            reply = await tool.run(call, arguments)
        except Exception as raised:
            error = raised if isinstance(raised, AskError) else report_bug(raised, tool.name)
            reply = Reply(f"{prefix}{error}", is_error=True, error_kind=error.kind)
        reporter.failed = reply.is_error
    return reply


def _result(reply: Reply) -> types.CallToolResult:
    result = {
        "content": [{"type": "text", "text": reply.text}],
        "structuredContent": reply.fields,
        "isError": reply.is_error,
        "_meta": {"askllm/errorKind": reply.error_kind} if reply.error_kind else None,
    }
    return types.CallToolResult.model_validate(_encodable(present(result)))


def _encodable(value: Any) -> Any:
    """One lone surrogate, as from a file's name, would crash the SDK's writer and the server."""
    if isinstance(value, dict):
        return {well_formed(name): _encodable(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    return well_formed(value) if isinstance(value, str) else value


def describe_prompt(tool: Tool[Any]) -> types.Prompt:
    """No argument is required: the host's model can take what is missing from the conversation."""
    arguments = [
        types.PromptArgument(name=name, description=schema.get("description"), required=False)
        for name, schema in input_schema(tool.arguments, tool.choices)["properties"].items()
    ]
    return types.Prompt(name=tool.name, description=tool.description, arguments=arguments)


def fill_prompt(
    tools: Sequence[Tool[Any]], name: str, given: Mapping[str, str]
) -> types.GetPromptResult:
    tool = next((tool for tool in tools if tool.name == name), None)
    if not tool:
        known = ", ".join(tool.name for tool in tools)
        raise MCPError(types.INVALID_PARAMS, f"There is no prompt {name[:80]!r}, only {known}.")
    taken = input_schema(tool.arguments, tool.choices)["properties"]
    for argument in given.keys() - taken.keys():
        words = f"{name} has no argument {argument[:80]!r} (it takes {', '.join(taken)})."
        raise MCPError(types.INVALID_PARAMS, words)
    text = f"Call the {name} tool."
    # Some hosts send "" for each field that the user left blank.
    if filled := {argument: value for argument, value in given.items() if value}:
        text = f"Call the {name} tool with these arguments:\n\n"
        text += json.dumps(filled, indent=2, ensure_ascii=False)
    content = types.TextContent(type="text", text=well_formed(text))
    return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])
