"""Finding the files that the host changed without an edit tool, as through the shell."""

import contextlib
import os
from pathlib import Path

from askllm.pair.git import dirty_paths
from askllm.pair.marker import find_root
from askllm.pair.session import Session, Verdict, sessions_of
from askllm.pair.skips import is_skipped

TOOL = "catch-up"
SECONDS = 120
MOST_FILES = 10


def catch_up(session: Session, host: str) -> list[str]:
    """Record an edit for each, the latest first, and return them."""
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
        if len(files) == MOST_FILES:
            notice = (
                f"codex-pair: more than {MOST_FILES} files changed outside the edit tools, and "
                "only the latest are reviewed. `askllm review` covers the whole change."
            )
            session.post(Verdict(notice))
            break
        session.record_edit(file, TOOL, host)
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
