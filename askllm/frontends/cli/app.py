"""The list of commands: finding one, running it, and `askllm --help`."""

import pkgutil
import shlex
import shutil
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from askllm import __version__
from askllm.core.errors import InvalidInputError
from askllm.frontends.cli.exits import exit_status
from askllm.frontends.cli.remedies import NAMES, named_as

if TYPE_CHECKING:
    from cyclopts import App

PURPOSE = "Code reviews and second opinions from other models, by your CLIs or an API key."

# Each command's place under `commands`, and the first line of its help.
COMMANDS = {
    "ask": ("ask:ask", "Ask one provider."),
    "brainstorm": (
        "ask:brainstorm",
        "Ask several models for ideas, without showing them each other's answers.",
    ),
    "broker": (
        "broker:command",
        "Share warm providers and jobs between all of your windows and terminals.",
    ),
    "compare": ("ask:compare", "Ask several providers at once; by default, all that are ready."),
    "completion": (
        "completion:completion",
        "Print a script that makes your shell complete askllm's commands.",
    ),
    "diff": (
        "review:diff",
        "Print your changes as a reviewer gets them: with new files, and without secrets.",
    ),
    "dismiss": (
        "dismiss:dismiss",
        "Accept a finding, so that reviews and pairing no longer count it.",
    ),
    "doctor": (
        "providers:doctor",
        "Check which providers are ready, and say how to fix the others.",
    ),
    "history": ("history:history", "List and search past calls, or erase them."),
    "hook": ("serve:hook", "Used by pairing's hooks: handle one hook event."),
    "machine": (
        "machine:machine",
        "For programs: answer one JSON request from stdin with one line of JSON.",
    ),
    "machine-schema": (
        "machine:machine_schema",
        "Print the JSON Schemas of `machine`, on one line.",
    ),
    "models": ("providers:models", "List each provider's model ids, and mark the default."),
    "pair": ("pair:command", "Have a second model review each file that your assistant edits."),
    "remove": (
        "setup:remove",
        "Remove askllm from your coding assistants, asking before each change.",
    ),
    "repl": ("ask:repl", "Chat with the providers, and switch between them."),
    "review": (
        "review:review",
        "Have other models review your uncommitted work, a branch, a commit or files.",
    ),
    "serve": ("serve:serve", "Run the MCP server on stdin and stdout. Your assistant starts this."),
    "setup": (
        "setup:setup",
        "Add askllm to your coding assistants, asking before each change.",
    ),
    "show": ("history:show", "Show an earlier answer or review again."),
    "usage": (
        "history:usage",
        "Show calls, failures, tokens, cost, time and fallbacks, by provider and model.",
    ),
}
_FLAGS = {
    "--help (-h)": "Display this message and exit.",
    "--version (-V)": "Display application version.",
}
_NARROWEST = 40


def run(arguments: Sequence[str]) -> int:
    match arguments:
        case [] | ["--help" | "-h" | "help"]:
            return exit_status(lambda: _say(overview(shutil.get_terminal_size().columns)))
        case ["--version" | "-V"]:
            return exit_status(lambda: _say(__version__))
        case ["help", *command]:
            return run([*command, "--help"])
    with named_as(NAMES.get(arguments[0])):
        return exit_status(lambda: _run_command(arguments))


def build_app(only: str | None = None) -> "App":
    """The command line; with `only` naming a command, the others are not loaded."""
    from cyclopts import App, Parameter

    app = App(
        name="askllm",
        help=PURPOSE,
        version=__version__,
        version_flags=["--version", "-V"],
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        help_format="plaintext",
    )
    for name in [only] if only in COMMANDS else COMMANDS:
        app.command(pkgutil.resolve_name(f"{__package__}.commands.{COMMANDS[name][0]}"), name=name)
    return app


def overview(width: int) -> str:
    """Drawn here, since loading cyclopts and rich takes several times as long as Python's start."""
    summaries = {name: summary for name, (_, summary) in COMMANDS.items()} | _FLAGS
    inside, indent = max(width, _NARROWEST) - len("│  │"), max(map(len, summaries)) + 2
    rows = (
        f"{'' if number else name:{indent}}{line}"
        for name, summary in summaries.items()
        for number, line in enumerate(textwrap.wrap(summary, inside - indent))
    )
    box = [f"╭─{' Commands ':─<{inside}}─╮", *(f"│ {row:{inside}} │" for row in rows)]
    return "\n".join(["Usage: askllm COMMAND", "", PURPOSE, "", *box, f"╰─{'─' * inside}─╯"])


def _run_command(arguments: Sequence[str]) -> int:
    from cyclopts import CycloptsError, UnusedCliTokensError

    from askllm.frontends.cli.argv import untangled

    app = build_app(arguments[0])
    try:
        return int(app(untangled(arguments), exit_on_error=False, print_error=False) or 0)
    except CycloptsError as error:
        name = " ".join(["askllm", *(error.command_chain or ())])
        cause = str(error)
        if isinstance(error, UnusedCliTokensError):
            cause = f"`{name}` has no use for {shlex.join(error.unused_tokens or ())}"
        raise InvalidInputError(cause, f"See `{name} --help`.") from error


def _say(text: str) -> int:
    print(text)
    return 0
