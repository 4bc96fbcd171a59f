"""What can be typed after each command, as the command line's own definitions have it."""

from collections.abc import Iterator, Sequence
from typing import Literal

from attrs import evolve, frozen
from cyclopts import App, Argument

from askllm.core.gate import IGNORABLE
from askllm.hosts.table import HOSTS

_INTERNAL = {"hook"}


@frozen
class Values:
    words: tuple[str, ...] = ()
    is_list: bool = False  # of words, with commas
    paths: Literal["", "files", "folders"] = ""
    branches: bool = False


@frozen
class Option:
    names: tuple[str, ...]
    about: str
    values: Values | None = None  # None for a flag


@frozen
class Command:
    path: str  # such as "pair log"; "" for askllm itself
    commands: dict[str, str]  # those under it, and what each does
    options: tuple[Option, ...]
    operands: Values


_HELP = Option(("--help", "-h"), "Show the help")
_CHANGES = Values(("working", "staged"), branches=True)
_FILES, _FOLDERS = Values(paths="files"), Values(paths="folders")
_OPERANDS = {"review": evolve(_CHANGES, paths="files"), "diff": _CHANGES, "show": Values(("last",))}
# These are read without cyclopts, to start sooner.
_OWN_OPTIONS = {
    "": (Option(("--version", "-V"), "Show the version"),),
    "doctor": (
        Option(("--format",), "How to print the report", Values(("text", "json", "toon"))),
        Option(("--json",), "The same as --format json"),
        Option(("--full",), "With toon: every check and path, uncut"),
        Option(("--live",), "Ask each ready provider for a word"),
    ),
}


def commands_of(app: App, seats: Sequence[str]) -> list[Command]:
    panel = Values(tuple(seats), is_list=True)
    by_option = {
        "--provider": Values(tuple(seats)),
        "--providers": panel,
        "--participants": panel,
        "--host": Values(tuple(host.id for host in HOSTS), is_list=True),
        "--ignore": Values((*IGNORABLE, "none"), is_list=True),
        "--browse": Values(("filtered", "none")),
        "--session": Values(("new",)),
        "--diff": _CHANGES,
        **dict.fromkeys(("--branch", "--commit"), Values(branches=True)),
        **dict.fromkeys(("--file", "--path", "--schema"), _FILES),
        **dict.fromkeys(("--workspace", "--root"), _FOLDERS),
    }
    return list(_walk(app, "", by_option))


def _walk(app: App, path: str, by_option: dict[str, Values]) -> Iterator[Command]:
    below = {name: app[name] for name in app if name[0] != "-" and name not in _INTERNAL}
    options, operands = [*_OWN_OPTIONS.get(path, ())], _OPERANDS.get(path, Values())
    arguments = (
        app.assemble_argument_collection(parse_docstring=True) if app.default_command else ()
    )
    for argument in (each for each in arguments if each.show):
        choices = tuple(argument.get_choices() or ())
        if names := tuple(name for name in argument.names if name.startswith("-")):
            values = Values(choices) if choices else by_option.get(names[0], Values())
            about = _first_sentence(argument.parameter.help)
            options.append(Option(names, about, None if _is_flag(argument) else values))
        elif choices:
            operands = Values(choices)
    summaries = {name: _first_sentence(each.help) for name, each in below.items()}
    yield Command(path, summaries, (*options, _HELP), operands)
    for name, each in below.items():
        yield from _walk(each, f"{path} {name}".strip(), by_option)


def _is_flag(argument: Argument) -> bool:
    return not argument.token_count()[0]


def _first_sentence(words: str | None) -> str:
    return " ".join((words or "").split()).partition(". ")[0].removesuffix(".")
