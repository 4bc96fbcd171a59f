"""What the list of tools costs a host's context."""

import json

REFERENCE_BYTES = 14_038  # the whole list of @ask-llm/mcp 0.11.0


def size(tools):
    return len(json.dumps(tools, ensure_ascii=False, separators=(",", ":")).encode())


async def test_the_list_of_the_eight_tools_is_shorter_than_the_references(world):
    async with world.serve() as server:
        seen = ("name", "description", "inputSchema")
        tools = [{key: tool[key] for key in seen} for tool in server.tools.values()]
    assert len(tools) == 8
    assert "outputSchema" not in server.tools["get-result"]
    assert size(tools) <= 6640
    assert size(list(server.tools.values())) < REFERENCE_BYTES
