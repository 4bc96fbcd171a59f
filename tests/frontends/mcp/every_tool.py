"""One server with the tools of all eight, which spares a host seven starts."""

from attrs import evolve

from askllm.frontends.mcp import scoped, views
from askllm.frontends.mcp import views as split
from tests.support.servers import PROVIDERS


def view(client):
    unified = views.unified(client)
    others = [getattr(split, name)(client) for name in PROVIDERS] + [scoped.view(client)]
    renamed = [
        evolve(tool, name=f"{tool.name}-{number}")
        for number, other in enumerate(others)
        for tool in other.tools
    ]
    return evolve(unified, tools=(*unified.tools, *renamed))
