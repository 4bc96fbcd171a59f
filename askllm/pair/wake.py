"""From a hook to the daemon: waking it, and waiting for its work.

The daemon is the broker, where that is wanted or runs, and else the same program for pairing alone.
Waking both is harmless: `claims` lets only one review an edit.
"""

import contextlib
import select
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from askllm.pair.project import Project
from askllm.pair.records import content_hash
from askllm.pair.session import Session, Verdict
from askllm.system import broker, daemon

LONGEST_WAIT = 840  # seconds: more than a review's default limit, less than the hook's timeout

_POLL_SECONDS = 0.025
_REMIND_SECONDS = 1
_MOST_STARTS = 3
_BROKER_SECONDS, _ALONE_SECONDS = 10, 30  # for an answer; after the second there is no other way


class _Way(NamedTuple):
    path: Path
    is_alone: bool
    may_start: bool


def broker_wish(project: Project) -> bool | None:
    """As `broker.wish`, with the marker's say. A refusal in either place wins."""
    wishes = project.settings.broker, broker.wish(project.environ)
    return False if False in wishes else True if True in wishes else None


def wake(session: Session, *, hurry: bool = False) -> None:
    """Have the session's edits looked at; with `hurry`, at once.

    If no daemon can be reached, each edit gets a verdict that says so.
    """
    # A suspended daemon's socket still takes messages. Only a review that is late shows it.
    is_late = hurry and session.longest_owed() > session.project.settings.debounce_ms / 1000
    with contextlib.closing(_Bell(session, hurry)) as bell:
        while bell.ring() and is_late and not bell.starts:
            if bell.is_answered(within=_REMIND_SECONDS):
                break


def wait_until(
    session: Session, is_done: Callable[[], object], seconds: float, *, hurry: bool
) -> None:
    """A daemon that dies meanwhile is replaced, and the new one takes up the same edits."""
    give_up, remind = time.monotonic() + seconds, 0.0
    with contextlib.closing(_Bell(session, hurry)) as bell:
        while not is_done() and (now := time.monotonic()) < give_up:
            if now >= remind:
                remind = now + _REMIND_SECONDS
                if not bell.ring():
                    return
            time.sleep(_POLL_SECONDS)


def take_leave(session: Session) -> None:
    """Tell each daemon that runs that the session has ended. Either may hold its edits."""
    for way in _ways(session.project):
        with contextlib.suppress(OSError):
            if connection := _tell(way, session, hurry=False):
                connection.close()


class _Bell:
    """One hook's messages, each to the first daemon that can be had."""

    def __init__(self, session: Session, hurry: bool) -> None:
        self.starts = 0
        self._session, self._hurry = session, hurry
        self._ways = _ways(session.project)
        self._connection: socket.socket | None = None
        self._answer_by = 0.0

    def ring(self) -> bool:
        """False if no review is to be expected. The session has then been told why."""
        if not self.is_answered():
            if time.monotonic() < self._answer_by:
                return True
            if (way := self._ways.pop(0)).is_alone:
                _report_silence(self._session, way.path)
                return False
        self.close()
        while True:
            way = self._ways[0]
            try:
                if connection := self._reach(way):
                    seconds = _ALONE_SECONDS if way.is_alone else _BROKER_SECONDS
                    self._connection, self._answer_by = connection, time.monotonic() + seconds
                    return True
                trouble = f"keeps ending; see {way.path.with_suffix('.log')}"
            except OSError as error:
                trouble = f"cannot be reached ({error})"
            if self._ways.pop(0).is_alone:
                _abandon(self._session, f"the daemon {trouble}")
                return False

    def is_answered(self, within: float = 0) -> bool:
        """Whether the last message is out of the queue: it was read, or the daemon has ended."""
        return not self._connection or bool(select.select([self._connection], [], [], within)[0])

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _reach(self, way: _Way) -> socket.socket | None:
        for _ in range(_MOST_STARTS):
            if connection := _tell(way, self._session, hurry=self._hurry):
                return connection
            if not way.may_start or self.starts >= _MOST_STARTS:
                break
            self.starts += broker.start(way.path, self._session.project.environ)
        return None


def _ways(project: Project) -> list[_Way]:
    """The better first. The last is always pairing's own daemon."""
    environ, wish = project.environ, broker_wish(project)
    path = broker.socket_path(environ, pairing_alone=True)
    if broker.is_confined(environ):  # the sandbox of one project must not be that of the others
        path = path.with_stem(f"{path.stem}-{project.name}")
    alone = _Way(path, True, True)
    if wish is False:
        return [alone]
    return [_Way(broker.socket_path(environ), False, bool(wish)), alone]


def _tell(way: _Way, session: Session, *, hurry: bool) -> socket.socket | None:
    """None if nobody listens. The answer is not waited for, as the daemon may be starting."""
    if not (connection := daemon.connect(way.path)):
        return None
    project, environ = session.project, dict(session.project.environ)
    if way.is_alone and environ.get("ASK_LLM_WARM", "").strip().lower() == "all":
        environ["ASK_LLM_WARM"] = "used"  # there, nobody will ask any but the reviewer
    about = {"folder": str(project.root), "session": session.name, "hurry": hurry}
    with contextlib.suppress(ConnectionError), contextlib.ExitStack() as stack:
        stack.enter_context(connection).sendall(broker.hello("pair", environ, **about))
        stack.pop_all()
        return connection
    return None


def _report_silence(session: Session, path: Path) -> None:
    """The edits stay owed: the daemon may be in the middle of their reviews."""
    notice = (
        f"codex-pair: reviews are held up, as the daemon at {path} does not answer. "
        "Resume or end that process."
    )
    if session.is_open() and session.is_news(f"{notice} {session.turn_began()}"):
        session.post(Verdict(notice))


def _abandon(session: Session, reason: str) -> None:
    """Say of each owed review that it will not come."""
    for edit in session.edits():
        digest = content_hash(edit.file)
        facts = {"tool": edit.tool, "file": edit.file, "contentHash": digest, "reason": reason}
        session.project.write_log(verdict="spawn_failed", **facts)
        message = f"codex-pair SPAWN_FAILED: {edit.file} — could not review: {reason}"
        session.post(Verdict(message, False, edit.file, digest))
        session.settle(edit)
