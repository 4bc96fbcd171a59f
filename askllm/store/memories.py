"""What reviews remember of each branch, and the user's dismissals. Both are opaque here."""

import os
import sqlite3
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from askllm.core.errors import InvalidInputError
from askllm.store.database import Database
from askllm.store.retention import Retention

DETACHED = "@"  # and a commit's id, in place of a branch's name
MOST_BRANCHES, MOST_DISMISSALS = 200, 2000  # of a project


class Memories:
    def __init__(self, database: Database, retention: Retention) -> None:
        self.database = database
        self._retention = retention

    async def branches(self, project: Path) -> list[str]:
        """The latest first."""
        query = """SELECT branch FROM memories WHERE project = ? AND kept_at > ?
            ORDER BY kept_at DESC"""
        values = os.fsencode(project), self._retention.expiry(time.time())
        return await self.database.read(lambda db: [row[0] for row in db.execute(query, values)])

    async def find(self, project: Path, branch: str) -> bytes | None:
        return await self.database.read(lambda db: self._find(db, project, branch))

    async def update(
        self, project: Path, branch: str, change: Callable[[bytes | None], bytes]
    ) -> None:
        """`change` gets what is stored at that moment, so that two reviews lose nothing."""

        def write(db: sqlite3.Connection) -> None:
            name, memory = os.fsencode(project), change(self._find(db, project, branch))
            row = name, branch, time.time(), memory
            db.execute("REPLACE INTO memories VALUES (?, ?, ?, ?)", row)
            # Each detached commit has a row, and they must not crowd the branches out.
            db.execute(
                """DELETE FROM memories WHERE rowid IN (SELECT rowid FROM memories WHERE project = ?
                    ORDER BY branch != ?, branch LIKE ?, kept_at DESC LIMIT -1 OFFSET ?)""",
                (name, branch, f"{DETACHED}%", MOST_BRANCHES),
            )

        await self.database.write(write)

    async def clear(self) -> None:
        def write(db: sqlite3.Connection) -> None:
            db.execute("DELETE FROM memories")
            db.execute("DELETE FROM dismissals")

        await self.database.write(write)

    def _find(self, db: sqlite3.Connection, project: Path, branch: str) -> bytes | None:
        query = """SELECT CAST(memory AS BLOB) FROM memories
            WHERE project = ? AND branch = ? AND kept_at > ?"""
        values = os.fsencode(project), branch, self._retention.expiry(time.time())
        return row[0] if (row := db.execute(query, values).fetchone()) else None


# Dismissals never expire. These are plain functions, since pairing's hooks have no event loop.


def dismissals_in(project: Path, db: sqlite3.Connection) -> list[bytes]:
    query = "SELECT CAST(dismissal AS BLOB) FROM dismissals WHERE project = ? ORDER BY rowid"
    return [row[0] for row in db.execute(query, (os.fsencode(project),))]


def add_dismissals(project: Path, new: Mapping[str, bytes], db: sqlite3.Connection) -> None:
    name = os.fsencode(project)
    db.executemany("REPLACE INTO dismissals VALUES (?, ?, ?)", [(name, *n) for n in new.items()])
    (count,) = db.execute("SELECT count(*) FROM dismissals WHERE project = ?", (name,)).fetchone()
    if count > MOST_DISMISSALS:
        raise InvalidInputError(
            f"You have {MOST_DISMISSALS:,} dismissals in this project, which is the most.",
            "Take one back with `askllm dismiss --undo`.",
        )


def remove_dismissal(project: Path, fingerprint: str, db: sqlite3.Connection) -> None:
    query = "DELETE FROM dismissals WHERE project = ? AND fingerprint = ?"
    db.execute(query, (os.fsencode(project), fingerprint))
