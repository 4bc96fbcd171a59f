"""`askllm pair`, and `codex-pair-log`, which is its `log`."""

import contextlib
import os
import re
import sys
import time
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from askllm.core.errors import InvalidInputError, RefusedError, UnavailableError
from askllm.core.text import decode, inert, well_formed
from askllm.frontends.cli import piping
from askllm.frontends.cli.options import span_seconds
from askllm.frontends.cli.output import print_json, print_warnings
from askllm.pair import consent
from askllm.pair import pause as pauses
from askllm.pair.history import line_of, records_of, summary_lines
from askllm.pair.ledger import Ledger
from askllm.pair.marker import MARKER, find_root
from askllm.pair.project import Project
from askllm.system.folders import working_folder

command = App(help="Have a second model review each file that your assistant edits.")

_LATEST = 10


@command.command
def init(*, stdin: bool = False) -> int:
    """Turn pairing on in this folder, by writing .codex-pair/context.md.

    Parameters
    ----------
    stdin
        Take the file's text from stdin, in place of the template.
    """
    _require_support()
    project = Project(os.path.realpath(working_folder()), os.environ)
    if os.path.lexists(marker := project.root / MARKER):
        raise InvalidInputError(f"{marker} exists already", "Edit it, or delete it first.")
    if project.folder.is_symlink():
        raise InvalidInputError(f"{project.folder} is a link", "Delete it first.")
    template = resources.files("askllm.pair") / "template.md"
    text = decode(piping.read_all() if stdin else template.read_bytes())
    if not text.strip():
        raise InvalidInputError("stdin is empty", "Pipe the text in, or leave out --stdin.")
    with _writing():
        project.folder.mkdir(exist_ok=True)
        if not os.path.lexists(ignore := project.folder / ".gitignore"):
            ignore.write_text("*\n")
        marker.write_bytes(text.encode())
    print_warnings(project.settings.warnings)
    _say(
        f"Wrote {project.marker}; git ignores its folder.",
        *(() if stdin else ["Describe the project and its rules in that file."]),
    )
    _consented()
    _say(
        f"Each file that your assistant edits here now goes to {consent.recipient(project)}. "
        "`askllm pair status` shows whether the hooks fire.",
    )
    return 0


@command.default
@command.command
def status(*, json: bool = False, host: Literal["codex", "gemini", "pi"] | None = None) -> int:
    """Show the settings in force, any pause, recent reviews, open findings and tokens spent.

    Parameters
    ----------
    json
        Print a JSON object.
    host
        Show the status as that host sees it. Pi needs `allow` in every project.
    """
    import msgspec
    import trio

    from askllm.frontends.cli.terminal.pair import show_status
    from askllm.pair.status import status_of

    _require_support()
    project = _project()
    found = trio.run(lambda: status_of(project, host or ""))
    if json:
        print_json(msgspec.to_builtins(found))
    else:
        show_status(found)
    return 0


@command.command
def log(
    *,
    latest: Annotated[list[int] | None, Parameter(consume_multiple=True)] = None,
    file: Path | None = None,
    summary: bool = False,
    since: str | None = None,
) -> int:
    """Print the log of reviews.

    Parameters
    ----------
    latest
        Only the last N records. Default: 10, or all with --file or --summary.
    file
        Only this file's records.
    summary
        Print counts, the mean duration, cache hits and fallbacks.
    since
        Only records younger than this, as in 30s, 15m, 2h or 7d.
    """
    if latest and (len(latest) > 1 or latest[0] < 1):
        raise InvalidInputError("`--latest` takes one whole number, 1 or more.")
    oldest = time.time() - span_seconds(since) if since is not None else 0
    project = _project()
    records = [record for record in records_of(project) if record.seconds >= oldest]
    if file:
        names = {os.path.realpath(file), os.path.realpath(project.root / file)}
        records = [record for record in records if record.file in names]
    if latest is not None or not (file or summary):
        records = records[-(latest[0] if latest else _LATEST) :]
    lines = list(summary_lines(records) if summary else map(line_of, records))
    _say(*lines or ["No records."])
    return 0


@command.command
def pause() -> int:
    """Stop reviewing edits here, until `resume`."""
    project = _consented()
    with _writing():
        pauses.pause_by_hand(project)
    _say(f"Pairing is paused in {project.root}. `askllm pair resume` ends the pause.")
    return 0


@command.command
def resume() -> int:
    """End a pause, manual or automatic."""
    project = _consented()
    with _writing():
        was_paused = pauses.resume(project)
    _say(f"Pairing {'is resumed' if was_paused else 'was not paused'} in {project.root}.")
    return 0


@command.command
def ack(hash: str, /, *reason: Annotated[str, Parameter(allow_leading_hyphen=True)]) -> int:
    """Accept a finding, so that it is no longer shown and no longer blocks your assistant.

    Parameters
    ----------
    hash
        The finding's 16 hexadecimal digits, from a verdict or from `status`.
    reason
        Why it stays. Default: the text on stdin.
    """
    name = hash.strip("[]() ").lower()
    if not re.fullmatch("[0-9a-f]{16}", name):
        raise InvalidInputError(
            f"{hash[:40]!r} is not a finding's hash", "`askllm pair status` lists the open ones."
        )
    ledger = Ledger(_consented())
    piped = not reason and piping.is_piped()
    if not (why := (decode(piping.read_all()) if piped else " ".join(reason)).strip()):
        raise InvalidInputError("The reason is empty", "Give it after the hash, or on stdin.")
    with _writing():
        settled = ledger.acknowledge(name, why)
    if not settled:
        print_warnings([f"no open finding has the hash {name}; see `askllm pair status`."])
    _say(f"Acknowledged {name}.", *(finding.text for finding in settled))
    return 0


@command.command
def allow() -> int:
    """Let pairing send this project's edited files to the reviewer, on your account."""
    project = _project()
    with _writing():
        consent.decide(project, allowed=True)
    _consented()
    _say(f"Files edited in {project.root} may now be sent to {consent.recipient(project)}.")
    return 0


@command.command
def revoke() -> int:
    """Send nothing from this project, until `allow`."""
    project = _project()
    with _writing():
        consent.decide(project, allowed=False)
    _say(f"Nothing is sent from {project.root}, until `askllm pair allow`.")
    return 0


def _require_support() -> None:
    from askllm.core.errors import UnavailableError
    from askllm.system.daemon import NOT_ON_WINDOWS

    if sys.platform == "win32":
        remedy = "Use `askllm review`, or run the host and askllm in WSL."
        raise UnavailableError(f"Pairing does not run here: {NOT_ON_WINDOWS}.", remedy)


def _project() -> Project:
    folder = working_folder()
    if not (root := find_root(str(folder), os.path.expanduser("~"))):
        raise RefusedError(
            f"Pairing is off: there is no {MARKER} in {folder} or above it",
            "`askllm pair init` writes one.",
        )
    project = Project(root, os.environ)
    if not os.access(project.marker, os.R_OK):
        raise UnavailableError(f"{project.marker} cannot be read", "Check its permissions.")
    return project


def _consented() -> Project:
    if reason := consent.objection(project := _project()):
        raise RefusedError(f"Pairing is off in {project.root}: {reason}", consent.remedy(project))
    return project


@contextlib.contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"A file cannot be written: {error}") from error


def _say(*lines: str) -> None:
    print(inert(well_formed("\n".join(lines))))
