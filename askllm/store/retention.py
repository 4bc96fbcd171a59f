"""How long jobs are kept and how large the file may grow, and removing what is past either."""

import logging
import math
import sqlite3
from collections.abc import Callable
from typing import Self

from attrs import frozen

from askllm.core.settings import Settings, Variable, positive_number
from askllm.store import sessions

DAYS = Variable("ASK_LLM_HISTORY_DAYS", "How many days a job is kept.", "90")
MEGABYTES = Variable(
    "ASK_LLM_HISTORY_MEGABYTES", "The size of the history, past which its oldest jobs go.", "500"
)
KEPT_IN_MEMORY = 200

_log = logging.getLogger(__name__)

_PRUNED_AT_ONCE = 1000  # so that a backlog cannot keep other servers waiting


@frozen
class Retention:
    days: float = float(DAYS.default)
    size: float = float(MEGABYTES.default) * 10**6  # in bytes

    @classmethod
    def of_user(cls, settings: Settings) -> Self:
        return cls(_limit(settings, DAYS), _limit(settings, MEGABYTES) * 10**6)

    def expiry(self, now: float) -> float:
        return now - self.days * 24 * 3600

    def prune(self, db: sqlite3.Connection, now: float, is_spared: Callable[..., bool]) -> None:
        """`is_spared` is given a job's id and owner before that job goes for want of room."""
        sessions.prune(db, now)  # or they would stay until a session is next used
        dated = {"jobs": "started_at", "answers": "kept_at", "memories": "kept_at"}
        for table, time in dated.items():
            expired = f"SELECT rowid FROM {table} WHERE {time} <= ? LIMIT ?"
            db.execute(
                f"DELETE FROM {table} WHERE rowid IN ({expired})",
                (self.expiry(now), _PRUNED_AT_ONCE),
            )
        if _sizes(db)[0] <= self.size:
            return
        # Conversations hold attached code, so they take their turn. The latest may be in use.
        oldest = """SELECT 'jobs', rowid, id, owner, started_at FROM jobs
            UNION ALL SELECT 'answers', rowid, NULL, NULL, kept_at FROM answers
            UNION ALL SELECT 'sessions', rowid, NULL, NULL, updated_at FROM sessions
                WHERE messages NOTNULL AND updated_at < (SELECT max(updated_at) FROM sessions)
            ORDER BY 5 LIMIT ?"""
        for table, row, job_id, owner, _ in db.execute(oldest, (_PRUNED_AT_ONCE,)).fetchall():
            if _sizes(db)[0] <= self.size:
                break
            if not is_spared(job_id, owner):
                db.execute(f"DELETE FROM {table} WHERE rowid = ?", (row,))

    def calls_for_compacting(self, db: sqlite3.Connection) -> bool:
        """Freed pages are used again, so the file need only shrink after the limit has."""
        used, whole = _sizes(db)
        return used <= self.size < whole * 0.8


def _sizes(db: sqlite3.Connection) -> tuple[int, int]:
    """The bytes in use, and those of the whole file."""
    pages, free, size = (
        db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size, pages * size


def _limit(settings: Settings, variable: Variable) -> float:
    """A slip means no limit: the default could erase what the user meant to keep."""
    if settings.is_in_doubt(variable):
        return math.inf
    if number := positive_number(settings.text(variable)):
        return number
    _log.warning("%s is no number above 0. Until it is, it removes no job.", variable.name)
    return math.inf
