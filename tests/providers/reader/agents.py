"""How a model calls tools in the two CLIs that speak ACP."""

import json
import sys

from tests.support import programs

GEMINI, GROK = "gemini", "grok@grok-cli"


def call(name, **arguments):
    return f"[[tool:{name} {json.dumps(arguments)} ]]"


def ours(seat, tool, **arguments):
    if seat == GEMINI:
        return call(f"mcp_project_{tool}", **arguments)
    return call("use_tool", tool_name=f"project__{tool}", tool_input=arguments)


def own_read(seat, path):
    return call("read_file", **{"file_path" if seat == GEMINI else "target_file": str(path)})


def offered(request):
    tools = request.body.get("tools", [])
    declared = (one for tool in tools for one in tool.get("functionDeclarations", [tool]))
    return sorted(one["name"] for one in declared if one)


def altered(world, seat, before="", line="line"):
    """The real CLI as another release might be: `before` runs first, and `line` edits its input."""
    name = seat.partition("@")[0]
    world.install(seat)
    source = f"""#!{sys.executable} -S
import os, sys
argv = [{programs.need(name)!r}, *sys.argv[1:]]
{before}
reading, writing = os.pipe()
if os.fork():
    os.dup2(reading, 0)
    os.execv(argv[0], argv)
os.close(1), os.close(2)
with open(writing, "w") as pipe:
    for line in sys.stdin:
        print({line}, end="", file=pipe, flush=True)
"""
    world.script(name, source)
