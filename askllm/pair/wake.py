"""From a hook to the supervisor: waking it, and waiting for its work."""

import json
import time
from collections.abc import Callable
from pathlib import Path

from askllm import __version__
from askllm.pair.project import Project
from askllm.pair.records import content_hash
from askllm.pair.session import Session, Verdict
from askllm.system import activation

LONGEST_WAIT = 840  # seconds: more than a review's default limit, less than the hook's timeout

_POLL_SECONDS = 0.025
_REMIND_SECONDS = 1
_MOST_STARTS = 3


def socket_of(project: Project) -> Path:
    return project.user_folder / f"{project.name}-{__version__}.sock"


def wake(session: Session, *, hurry: bool = False, start: bool = True) -> bool:
    """Have the session's edits looked at; with `hurry`, at once. True if it started a supervisor.

    The environment goes along and never to disk, so each review has its own host's keys. If no
    supervisor can be reached, each edit gets a verdict that says so.
    """
    project = session.project
    message = {"session": session.name, "hurry": hurry, "environ": dict(project.environ)}
    arguments = ["-m", "askllm.pair.supervisor", str(project.root)] if start else None
    try:
        return activation.deliver(socket_of(project), json.dumps(message).encode(), arguments)
    except OSError as error:
        _abandon(session, f"the supervisor cannot be reached ({error})")
        return False


def wait_until(
    session: Session, is_done: Callable[[], object], seconds: float, *, hurry: bool
) -> None:
    """A supervisor that dies meanwhile is replaced, and the new one takes up the same edits."""
    give_up, remind, starts = time.monotonic() + seconds, 0.0, 0
    while not is_done() and (now := time.monotonic()) < give_up:
        if now >= remind:
            remind = now + _REMIND_SECONDS
            may_start = starts < _MOST_STARTS
            starts += wake(session, hurry=hurry, start=may_start)
            if not may_start and not activation.is_served(socket_of(session.project)):
                log = socket_of(session.project).with_suffix(".log")
                _abandon(session, f"the supervisor keeps ending; see {log}")
                return
        time.sleep(_POLL_SECONDS)


def _abandon(session: Session, reason: str) -> None:
    """Say of each owed review that it will not come."""
    for edit in session.edits():
        digest = content_hash(edit.file)
        facts = {"tool": edit.tool, "file": edit.file, "contentHash": digest, "reason": reason}
        session.project.write_log(verdict="spawn_failed", **facts)
        message = f"codex-pair SPAWN_FAILED: {edit.file} — could not review: {reason}"
        session.post(Verdict(message, False, edit.file, digest))
        session.settle(edit)
