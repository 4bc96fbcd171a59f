"""Reviewers' answers, kept so that the same question need not be paid for twice."""

import sqlite3
import time
from collections.abc import Callable, Sequence

import msgspec
from attrs import frozen

from askllm.core.reader import Look
from askllm.core.receipt import Browse
from askllm.store.database import Database
from askllm.store.retention import Retention

_KEPT_IN_MEMORY = 1000


@frozen
class KeptAnswer:
    text: str
    model: str
    browse: Browse
    warnings: tuple[str, ...] = ()
    looks: tuple[Look, ...] = ()  # all that the model read to give it


class Answers:
    """A key is a digest of the question, so none of the code is stored."""

    def __init__(
        self, database: Database, retention: Retention, now: Callable[[], float] = time.time
    ) -> None:
        self._database = database
        self._retention = retention
        self._now = now

    async def find(self, keys: Sequence[str]) -> dict[str, KeptAnswer]:
        query = "SELECT answer FROM answers WHERE key = ? AND kept_at > ?"

        def read(db: sqlite3.Connection) -> dict[str, KeptAnswer]:
            found, expiry = {}, self._retention.expiry(self._now())
            for key in keys:
                if row := db.execute(query, (key, expiry)).fetchone():
                    try:
                        found[key] = msgspec.json.decode(row[0], type=KeptAnswer)
                    except (msgspec.DecodeError, TypeError, ValueError):
                        continue  # it is damaged, and the next answer replaces it
            return found

        return await self._database.read(read)

    async def keep(self, key: str, answer: KeptAnswer) -> None:
        def write(db: sqlite3.Connection) -> None:
            row = key, self._now(), msgspec.json.encode(answer)
            db.execute("REPLACE INTO answers VALUES (?, ?, ?)", row)
            if not self._database.path:
                newest = "SELECT rowid FROM answers ORDER BY kept_at DESC LIMIT ?"
                db.execute(f"DELETE FROM answers WHERE rowid NOT IN ({newest})", (_KEPT_IN_MEMORY,))

        await self._database.write(write)

    async def clear(self) -> None:
        await self._database.write(lambda db: db.execute("DELETE FROM answers").rowcount)
