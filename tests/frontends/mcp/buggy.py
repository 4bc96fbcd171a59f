"""The unified server, with a bug in `ping`."""

from attrs import evolve

from askllm.frontends.mcp.views import unified


async def run(request, arguments):
    raise KeyError(arguments.message)


def view(client):
    whole = unified(client)
    tools = (evolve(tool, run=run) if tool.name == "ping" else tool for tool in whole.tools)
    return evolve(whole, tools=tuple(tools))
