"""What an MCP server loads."""

import sys
import textwrap

import jsonschema

from askllm.features.compare import wording as panels
from askllm.frontends.results import usage

UNNEEDED = ("mcp.client", "mcp.server.mcpserver", "cryptography", "httpx2", "askllm.hosts")


def python(code):
    return [sys.executable, "-c", textwrap.dedent(code)]  # without -P it is no fork


async def test_a_server_gives_more_than_it_lists_and_loads_no_more_than_it_needs(world):
    code = """
        import pathlib, sys
        from askllm.__main__ import serve
        serve()
        pathlib.Path("loaded").write_text(" ".join(sys.modules))
    """
    async with world.serve(python(code)) as server:
        panel = await server.call("multi-llm", prompt="[[say:Yes.]]", providers=["ollama"])
        totals = await server.call("get-usage-stats")
    listed = server.tools["multi-llm"]["outputSchema"]["properties"]["results"]["items"]
    assert "seat" in panel.fields["results"][0].keys() - listed["properties"].keys()
    jsonschema.validate(panel.fields, panels.SCHEMA)
    jsonschema.validate(totals.fields, usage.SCHEMA)
    loaded = set((world.project / "loaded").read_text().split())
    assert "mcp.server.lowlevel" in loaded
    assert not loaded.intersection(UNNEEDED)


def test_the_sdk_is_whole_for_whoever_wants_more_and_if_it_cannot_load_in_part(world):
    world.write("mcp/__init__.py", "from .server import Server\nNAME = 'whole'\n")
    world.write("mcp/server/__init__.py", "from .lowlevel import Server\n")
    world.write("mcp/server/stdio.py", "")
    code = """
        import sys, askllm.frontends.mcp
        print("NAME" in vars(sys.modules["mcp"]) if "mcp" in sys.modules else "unloaded")
        from mcp import NAME, Server
        print(NAME, Server)
    """
    needs_its_init = "import mcp\nif '__getattr__' in vars(mcp): raise ImportError\n"
    for opening, state in (("", "False"), (needs_its_init, "unloaded")):
        world.write("mcp/server/lowlevel.py", f"{opening}Server = 'server'\n")
        done = world.run_program(python(code))
        assert done.stdout.split() == [state, "whole", "server"], done.stderr
