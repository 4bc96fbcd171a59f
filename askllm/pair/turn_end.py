"""The end of a turn: catching up on changes made through the shell, and the gate."""

import contextlib
import os
import shlex
from pathlib import Path

from askllm.pair.git import dirty_paths
from askllm.pair.marker import find_root
from askllm.pair.project import is_skipped
from askllm.pair.session import Session, Verdict, sessions_of

CATCH_UP_SECONDS = 120

_MOST_FILES = 10
_NAMED_FILES = 5


def catch_up(session: Session, host: str) -> list[str]:
    """Record an edit for each file changed without an edit tool, and give them, latest first."""
    if not (candidates := _changed_this_turn(session)):
        return []
    # Only now, as most turns end with nothing to catch up on.
    from askllm.context.files import read_piece
    from askllm.context.git import LARGEST_FILE
    from askllm.core.receipt import Omitted
    from askllm.pair.ledger import Ledger
    from askllm.pair.scope import Scope

    project, files = session.project, list[str]()
    ledger, scope = Ledger(project), Scope(project)
    for file in candidates:
        path = project.relative(file)
        if ((entry := ledger.entry(path)) and ledger.is_current(entry)) or scope.exclusion(file):
            continue
        if isinstance(read_piece(scope.exclusions, path, LARGEST_FILE), Omitted):
            continue
        if len(files) == _MOST_FILES:
            notice = (
                f"codex-pair: more than {_MOST_FILES} files changed outside the edit tools, and "
                "only the latest are reviewed. `askllm review` covers the whole change."
            )
            session.post(Verdict(notice))
            break
        session.record_edit(file, "catch-up", host)
        files.append(file)
    return files


def _changed_this_turn(session: Session) -> list[str]:
    """What was dirty before the turn is the user's own work in progress."""
    project, began = session.project, session.turn_began()
    owed = {edit.file for other in sessions_of(project) for edit in other.edits()}
    dated = []
    for path in dirty_paths(project.root, project.environ) or ():
        file = str(path)
        if file in owed or is_skipped(project.relative(file)) or not _is_plain_file(path):
            continue
        with contextlib.suppress(OSError):
            status = path.stat()  # ctime, because `mv` and `cp -p` keep an old mtime
            is_ours = find_root(str(path.parent), str(project.root)) == str(project.root)
            if status.st_size and status.st_ctime_ns >= began and is_ours:
                dated.append((status.st_ctime_ns, file))
    return [file for _, file in sorted(dated, reverse=True)]


def _is_plain_file(path: Path) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)


def objections(session: Session) -> list[str]:
    """The gate: why the host should not end its turn yet."""
    return [text for text in (_unfinished(session), _unsettled(session)) if text]


def _unfinished(session: Session) -> str:
    project = session.project
    if not (paths := [project.relative(edit.file) for edit in session.edits()]):
        return ""
    more = f" and {len(paths) - _NAMED_FILES} more" if len(paths) > _NAMED_FILES else ""
    return (
        f"codex-pair is still reviewing {', '.join(paths[:_NAMED_FILES])}{more}. "
        f"End your turn again to wait for the verdicts, which also go to {project.log}."
    )


def _unsettled(session: Session) -> str:
    from askllm.pair.ledger import Ledger  # only now, as most projects have no gate

    project = session.project
    high = [
        (entry, finding)
        for entry, finding in Ledger(project).open_findings()
        if finding.severity == "high" and not finding.is_unfounded
        if not _is_anothers(entry.sessions, session)
    ]
    if high and (dirty := dirty_paths(project.root, project.environ)) is not None:
        places = {entry.path: project.root / entry.path for entry, _ in high}
        uncommitted = {path for path, at in places.items() if dirty & {at, *at.parents}}
        high = [(entry, finding) for entry, finding in high if entry.path in uncommitted]
    if not high:
        return ""
    listing = "\n\n".join(f"[{one.hash}] {entry.path}\n{one.text}" for entry, one in high)
    return (
        f"codex-pair holds this turn for HIGH findings (blockOn: HIGH).\n\n{listing}\n\n"
        "Check each against the code, and fix it. If one is wrong or is meant to stay, give the "
        f"reason on stdin to: cd {shlex.quote(str(project.root))} && askllm pair ack HASH"
    )


def _is_anothers(owners: tuple[str, ...], session: Session) -> bool:
    """A finding is its own conversation's while that is open, and anyone's afterwards."""
    others = (Session(session.project, name) for name in owners)
    return session.name not in owners and any(other.is_open() for other in others)
