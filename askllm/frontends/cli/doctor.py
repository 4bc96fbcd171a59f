"""Running `doctor`. It needs no cyclopts, whose import would hold up every probe.

Its arguments are read by hand: scripts get a coded error, in the format that they asked for.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from askllm.core.requests import DoctorRequest
from askllm.features.doctor.hosts_wording import hosts_fields, hosts_text
from askllm.features.doctor.wording import report_fields, report_text
from askllm.frontends.cli import output
from askllm.frontends.cli.exits import BAD_USAGE, exit_status
from askllm.frontends.cli.running import Connection, with_service

_FORMATS = ("text", "json", "toon")


def run(arguments: Sequence[str]) -> int:
    return exit_status(lambda: _run(arguments))


def _run(arguments: Sequence[str]) -> int:
    providers_only = Path(sys.argv[0]).stem == "ask-llm-mcp"
    program = "ask-llm-mcp" if providers_only else "askllm"
    try:
        chosen = parse_options(arguments, providers_only=providers_only)
    except UsageError as error:
        print(error_text(error, arguments, program), file=sys.stderr)
        return BAD_USAGE

    async def show(connection: Connection) -> int:
        request = DoctorRequest(
            live=chosen.live, hosts=not providers_only and chosen.format != "toon"
        )
        report, hosts = await connection.run(request)
        if chosen.format == "json":
            output.print_json(report_fields(report) | (hosts_fields(hosts) if hosts else {}))
        elif chosen.format == "toon":
            from askllm.features.doctor.toon import report_toon

            output.print_text(report_toon(report, program, full=chosen.full))
        else:
            output.print_text(report_text(report) + (f"\n\n{hosts_text(hosts)}" if hosts else ""))
        return int(report.status == "error")

    return with_service(show)


@frozen
class Options:
    format: str
    full: bool
    live: bool


class UsageError(Exception):
    def __init__(self, code: str, message: str, hint: str) -> None:
        super().__init__(message)
        self.fields = {"code": code, "message": message, "hint": hint}


def parse_options(arguments: Sequence[str], *, providers_only: bool) -> Options:
    formats, flags = set(), set()
    words = iter(_split(arguments))
    for word in words:
        if word == "--json":
            formats.add("json")
        elif word == "--format":
            formats.add(_format(next(words, "")))
        elif word == "--live" and providers_only:
            hint = "Run `askllm doctor --live`."
            raise UsageError("unknown_argument", "--live is no option of this program.", hint)
        elif word in flags:
            raise UsageError("duplicate_flag", f"{word} is given twice.", "Give it once.")
        elif word in ("--full", "--live"):
            flags.add(word)
        else:
            hint = "Leave it out; --help lists the options."
            raise UsageError("unknown_argument", f"{word[:80]!r} is no option of doctor.", hint)
    if len(formats) > 1:
        message = f"The formats {' and '.join(sorted(formats))} exclude each other."
        raise UsageError("conflicting_formats", message, "Choose one.")
    if "--live" in flags and "toon" in formats:
        raise UsageError("conflicting_formats", "--live has no TOON form.", "Use text or JSON.")
    return Options(formats.pop() if formats else "text", "--full" in flags, "--live" in flags)


def error_text(error: UsageError, arguments: Sequence[str], program: str) -> str:
    import toon_format

    from askllm.features.doctor.toon import HEADER

    words = _split(arguments)
    asked = [words[place + 1 : place + 2] for place, word in enumerate(words) if word == "--format"]
    is_toon = asked[-1:] == [["toon"]]
    document = HEADER | {
        "format": "toon" if is_toon else "json",
        "status": "error",
        "error": error.fields,
        "help": {"command": f"{program} doctor --help"},
    }
    return toon_format.encode(document) if is_toon else json.dumps(document, separators=(",", ":"))


def _split(arguments: Sequence[str]) -> list[str]:
    parts = (word.split("=", 1) if word.startswith("--format=") else [word] for word in arguments)
    return [word for part in parts for word in part]


def _format(word: str) -> str:
    hint = "Give --format one of text, json and toon."
    if not word or word.startswith("-"):
        raise UsageError("missing_format", "--format has no value.", hint)
    if word not in _FORMATS:
        raise UsageError("unsupported_format", f"{word[:80]!r} is no format.", hint)
    return word
