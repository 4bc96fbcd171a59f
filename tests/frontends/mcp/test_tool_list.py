"""What the list of tools costs a host's context."""

import json


async def test_the_eight_tools_are_described_in_6640_bytes(world):
    async with world.serve() as server:
        seen = ("name", "description", "inputSchema")
        tools = [{key: tool[key] for key in seen} for tool in server.tools.values()]
    assert len(tools) == 8
    assert "outputSchema" not in server.tools["get-result"]
    assert len(json.dumps(tools, ensure_ascii=False, separators=(",", ":")).encode()) <= 6640
