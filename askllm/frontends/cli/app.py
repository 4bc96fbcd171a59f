"""Finding the command, and running it."""

import importlib
import shlex
import shutil
from collections.abc import Sequence
from typing import TYPE_CHECKING

from askllm import __version__
from askllm.core.errors import InvalidInputError
from askllm.frontends.cli import commands
from askllm.frontends.cli.exits import exit_status
from askllm.frontends.cli.overview import PURPOSE, command_files, overview
from askllm.frontends.cli.remedies import NAMES, named_as

if TYPE_CHECKING:
    from cyclopts import App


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
    files = command_files()
    for name in [only] if only in files else files:
        module = importlib.import_module(f"{commands.__name__}.{files[name].stem}")
        app.command(module.command, name=name)
    return app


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
