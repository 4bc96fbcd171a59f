"""Sessions: the model of each, and the conversation where the provider keeps none itself."""

import sqlite3
import time
from collections.abc import Callable, Sequence

import msgspec
from attrs import frozen

from askllm.core.question import Message
from askllm.store.database import Database

MESSAGES_KEPT = 40
_DAY = 24 * 3600


@frozen
class _Retention:
    seconds: float
    sessions: int


_CONVERSATIONS = _Retention(_DAY, 200)
_MODELS = _Retention(30 * _DAY, 2000)


@frozen
class Session:
    model: str
    messages: tuple[Message, ...]


class Sessions:
    """`scrub` takes the secrets out of a prompt before it is stored."""

    def __init__(
        self,
        database: Database,
        now: Callable[[], float] = time.time,
        scrub: Callable[[str], str] = str,
    ) -> None:
        self._database = database
        self._now = now
        self._scrub = scrub

    async def find(self, provider: str, session_id: str) -> Session | None:
        return await self._database.read(lambda db: self._find(db, provider, session_id))

    async def record(
        self, provider: str, session_id: str, model: str, turn: Sequence[Message] = ()
    ) -> None:
        """Note the session's model, and add `turn` to whatever is stored by now."""

        def write(db: sqlite3.Connection) -> None:
            messages = None
            if turn:
                earlier = self._find(db, provider, session_id)
                added = (
                    Message("user", self._scrub(said.content)) if said.role == "user" else said
                    for said in turn
                )
                kept = [*(earlier.messages if earlier else ()), *added][-MESSAGES_KEPT:]
                messages = msgspec.json.encode(kept).decode()
            row = (provider, session_id, model, messages, self._now())
            db.execute("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?)", row)
            prune(db, self._now())

        await self._database.write(write)

    async def clear(self) -> None:
        await self._database.write(lambda db: db.execute("DELETE FROM sessions").rowcount)

    def _find(self, db: sqlite3.Connection, provider: str, session_id: str) -> Session | None:
        row = db.execute(
            "SELECT model, messages, updated_at FROM sessions WHERE provider = ? AND id = ?",
            (provider, session_id),
        ).fetchone()
        if not row:
            return None
        try:
            model, messages, updated_at = msgspec.convert(row, tuple[str, str | None, float])
            if self._now() - updated_at > (_CONVERSATIONS if messages else _MODELS).seconds:
                return None
            return Session(model, msgspec.json.decode(messages or "[]", type=tuple[Message, ...]))
        except msgspec.DecodeError:
            return None


def prune(db: sqlite3.Connection, now: float) -> None:
    for model_only, kept in ((False, _CONVERSATIONS), (True, _MODELS)):
        db.execute(
            """DELETE FROM sessions WHERE (messages IS NULL) = :kind AND updated_at <= max(
                :expiry, coalesce((
                    SELECT updated_at FROM sessions WHERE (messages IS NULL) = :kind
                        AND updated_at < 1e12  -- a damaged time would sort after all the others
                    ORDER BY updated_at DESC LIMIT 1 OFFSET :count
                ), 0)
            )""",
            {"kind": model_only, "expiry": now - kept.seconds, "count": kept.sessions},
        )
