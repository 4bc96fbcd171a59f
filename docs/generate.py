"""Write docs/reference from the code. With --check, fail if it is stale, and write nothing."""

import argparse
import gc
import importlib
import io
import pkgutil
import sys
import tempfile
import tomllib
from collections import defaultdict
from pathlib import Path
from unittest import mock

import trio
from rich.console import Console

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
# Whether the `local` extra is installed must not change the pages.
sys.modules["mistralrs"] = None

from askllm import __main__ as executables  # noqa: E402
from askllm.core.settings import Variable  # noqa: E402
from askllm.frontends.cli.app import build_app  # noqa: E402
from askllm.frontends.mcp.arguments import input_schema  # noqa: E402
from askllm.pair import marker  # noqa: E402
from askllm.pair.settings import OPTIONS, PairSettings  # noqa: E402

SCRIPTS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["scripts"]
NOTICE = "<!-- Written by docs/generate.py. Change the code, then run that. -->"


def code(text):
    return f"`{text}`" if text != "" else ""


def table(headings, rows):
    def line(cells):
        return (
            "| " + " | ".join(" ".join(cell.replace("|", "\\|").split()) for cell in cells) + " |"
        )

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def served_by(target):
    """The view and the connection that a server's entry point would start."""
    with mock.patch.object(executables, "serve", autospec=True) as serve:
        with mock.patch.object(sys, "argv", [""]), mock.patch.object(sys, "exit"):
            pkgutil.resolve_name(target)()
        given = serve.call_args.args
    return map(pkgutil.resolve_name, given + executables.serve.__defaults__[len(given) :])


async def views():
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.toml").touch()
        environ = {"ASK_LLM_CONFIG": f"{folder}/config.toml", "ASK_LLM_HISTORY": "0"}
        environ |= dict.fromkeys(("HOME", "ASK_LLM_PATH", "ASK_LLM_STATE_DIR"), folder)
        for name, target in SCRIPTS.items():
            if name.endswith("-mcp"):
                make_view, connect = served_by(target)
                async with connect(environ=environ) as service:
                    found[name] = make_view(service)
    return found


def kind_of(schema):
    if "enum" in schema:
        return ", ".join(map(code, schema["enum"]))
    kind = schema.get("type", "any")
    if kind == "array":
        kind = f"array of {kind_of(schema.get('items', {}))}"
    for bound, word in (("minimum", "from"), ("maximum", "to"), ("maxItems", "at most")):
        kind += f", {word} {schema[bound]:,}" if bound in schema else ""
    return kind + (f", up to {schema['maxLength']:,} characters" if "maxLength" in schema else "")


def result_rows(schema, prefix=""):
    for name, field in schema.get("properties", {}).items():
        always = "yes" if name in schema.get("required", ()) else ""
        yield code(prefix + name), kind_of(field), always
        if "items" in field:
            yield from result_rows(field["items"], f"{prefix}{name}[].")
        elif isinstance(field.get("additionalProperties"), dict):
            yield from result_rows(field["additionalProperties"], f"{prefix}{name}.*.")
        else:
            yield from result_rows(field, f"{prefix}{name}.")


def tool_text(tool):
    schema = input_schema(tool.arguments, tool.choices)
    required = schema.get("required", ())
    rows = [
        (code(name), kind_of(field), "yes" * (name in required), field.get("description", ""))
        for name, field in schema["properties"].items()
    ]
    arguments = table(("Argument", "Type", "Required", "Meaning"), rows)
    parts = [tool.description, arguments if rows else "It takes no arguments."]
    if tool.output_schema:
        parts.append(table(("Result field", "Type", "Always"), result_rows(tool.output_schema)))
    return "\n\n".join(parts)


def tools_page():
    servers = trio.run(views)
    offered_by = defaultdict(list)
    for server, view in servers.items():
        for tool in view.tools:
            offered_by[tool.name, tool_text(tool)].append(code(server))
    rows = [
        (code(server), *(", ".join(code(t.name) for t in tools) for tools in (v.tools, v.prompts)))
        for server, v in servers.items()
    ]
    yield "# MCP tools"
    yield "`askllm serve` is `ask-llm-mcp`, and `askllm serve --provider NAME` is `ask-NAME-mcp`."
    yield table(("Server", "Tools", "Prompts"), rows)
    yield "Lists of providers also hold `local`, with that extra, and the endpoints of config.toml."
    for (name, text), names in offered_by.items():
        yield f"## `{name}`\n\nServed by {', '.join(names)}.\n\n{text}"


def command_paths(app, path=()):
    yield path
    for name in app:
        if not name.startswith("-") and app[name].show:
            yield from command_paths(app[name], (*path, name))


def commands_page():
    app = build_app()
    yield "# Commands"
    yield "`ask-llm` and `python -m askllm` are `askllm`. So is `ask-llm-mcp`, given arguments."
    for path in command_paths(app):
        screen = io.StringIO()
        plain = {"color_system": None, "force_terminal": False, "legacy_windows": False}
        app.help_print(list(path), console=Console(file=screen, width=100, _environ={}, **plain))
        usage = "\n".join(line.rstrip() for line in screen.getvalue().strip().splitlines())
        yield f"## `{' '.join(('askllm', *path))}`\n\n```text\n{usage}\n```"
    runners = defaultdict(list)
    for name, target in SCRIPTS.items():
        if name.endswith("-run"):
            runners[target.partition(":")[0]].append(code(name))
    for module, names in runners.items():
        yield f"## {', '.join(names)}\n\n{importlib.import_module(module).__doc__.strip()}"


def variables_page():
    for path in sorted((ROOT / "askllm").rglob("*.py")):
        if "variable" in path.read_text("utf-8").lower():
            parts = path.relative_to(ROOT).with_suffix("").parts
            importlib.import_module(".".join(parts).removesuffix(".__init__"))
    # Asking the collector finds them wherever they are kept: in a module, a spec or a table.
    gc.collect()
    found = {(v.name, v.default, v.meaning) for v in gc.get_objects() if type(v) is Variable}
    # A hook cannot afford the import of attrs, so pairing's are no `Variable`s.
    found.add((marker.REGISTRY_VARIABLE, "", marker.REGISTRY_MEANING))
    for option in OPTIONS:
        if option.variable:
            default = getattr(PairSettings(), option.field) or ""
            found.add((option.variable, str(default), option.meaning))
    rows = [(code(name), code(default), meaning) for name, default, meaning in sorted(found)]
    yield "# Environment variables"
    yield "An argument beats a variable, which beats config.toml. A blank value counts as unset."
    yield table(("Variable", "Default", "Meaning"), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--folder", type=Path, default=ROOT / "docs" / "reference")
    options = parser.parse_args()
    stale = []
    for name, page in (
        ("variables.md", variables_page),
        ("tools.md", tools_page),
        ("commands.md", commands_page),
    ):
        path, text = options.folder / name, "\n\n".join([NOTICE, *page()]) + "\n"
        if not options.check:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, "utf-8", newline="\n")
        elif not path.exists() or path.read_text("utf-8") != text:
            stale.append(name)
    if stale:
        sys.exit(f"Stale: {', '.join(stale)}. Run `python docs/generate.py`.")


if __name__ == "__main__":
    main()
