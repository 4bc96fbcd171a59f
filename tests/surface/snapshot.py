"""All that users' code, scripts and hosts can depend on, one fact to a line.

python -m tests.surface.snapshot [FILE]     # by default, rewrites surface.txt
"""

import inspect
import re
import sys
from pathlib import Path

import attrs
import msgspec
import trio

import askllm
from askllm import machine
from askllm.frontends.cli.app import build_app
from askllm.frontends.mcp.arguments import input_schema
from docs import generate


def signature(function):
    """Without types, whose spelling depends on the version of Python."""
    full = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in full.parameters.values()]
    text = str(full.replace(parameters=bare, return_annotation=full.empty))
    return re.sub(r"<[^<>]* at 0x\w+>", "...", text)


def members(name, kind):
    fields = {field.name for field in attrs.fields(kind)} if attrs.has(kind) else set()
    fields |= set(kind.__struct_fields__) if issubclass(kind, msgspec.Struct) else set()
    ours = [base for base in kind.__mro__ if base.__module__.startswith("askllm")]
    for member in fields.union(*map(vars, ours)):
        if not member.startswith("_"):
            value = getattr(kind, member, None)
            yield f"{name}.{member}{signature(value) if inspect.isfunction(value) else ''}"
    yield from (f"{name} extends {base.__name__}" for base in ours[1:2])


def python():
    for module in (askllm, askllm.sync, askllm.aio, machine):
        for export in module.__all__:
            name, value = f"python {module.__name__}.{export}", getattr(module, export)
            yield name + (signature(value) if inspect.isfunction(value) else "")
            if inspect.isclass(value):
                yield from members(name, value)


def tools():
    for server, view in trio.run(generate.views).items():
        yield from (f"prompt {server} {prompt.name}" for prompt in view.prompts)
        for tool in view.tools:
            name, schema = f"tool {server} {tool.name}", input_schema(tool.arguments, tool.choices)
            yield name
            for verb, fields in (("takes", schema), ("gives", tool.output_schema or {})):
                for field, kind, required in generate.result_rows(fields):
                    yield f"{name} {verb} {field}: {kind}{' (required)' if required else ''}"


def commands():
    app = build_app()
    for path in generate.command_paths(app):
        name, command = " ".join(("command askllm", *path)), app
        for word in path:
            command = command[word]
        yield name
        if command.default_command:
            defaults = app.default_parameter
            for argument in command.assemble_argument_collection(default_parameter=defaults):
                yield from (f"{name} {flag}" for flag in argument.names)


def variables():
    rows = "\n".join(generate.variables_page())
    return (f"variable {name}" for name in re.findall(r"^\| `(\S+)` \|", rows, re.MULTILINE))


def main():
    executables = (f"executable {name}" for name in generate.SCRIPTS)
    facts = {*executables, *python(), *tools(), *commands(), *variables()}
    path = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("surface.txt")
    lines = sorted(fact.replace("`", "") + "\n" for fact in facts)
    path.write_text("".join(lines), "utf-8", newline="\n")


if __name__ == "__main__":
    main()
