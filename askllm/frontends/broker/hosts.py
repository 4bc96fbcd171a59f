"""A host's MCP connection, which its relay passes on line by line."""

from askllm.frontends.broker.callers import Visit
from askllm.frontends.mcp import stdio, views


async def serve(visit: Visit) -> None:
    async with visit.open_service() as service:
        await stdio.serve(visit.stream, getattr(views, visit.more["view"])(service), service)
