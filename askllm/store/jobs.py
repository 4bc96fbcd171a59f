"""Stored jobs.

A row always holds the result that its job would leave if it were cut off now, and the job counts
as running only while its owner lives. So a crash needs no repair, and can leave nothing running.
"""

import contextlib
import json
import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from attrs import asdict, evolve

from askllm.core.answer import Answer
from askllm.core.errors import AskError
from askllm.core.job import Brief, Job, Origin, Outline
from askllm.core.panel import Seat
from askllm.core.text import inert
from askllm.store import codec, outlines
from askllm.store.database import DamagedError, Database, StoreError
from askllm.store.owners import Owners
from askllm.store.retention import KEPT_IN_MEMORY, Retention

T = TypeVar("T")

_log = logging.getLogger(__name__)

_SUMMARY = """id, kind, project, started_at, title, seats, owner, waiting, status,
    CAST(follows AS BLOB)"""
_MOST_TURNS = 500
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_Ending = Literal["complete", "partial", "failed"]
_Summary = tuple[str, str, bytes, float, str, str, Any, str, _Ending, bytes | None]
_Seats = list[tuple[str, str | None, str | None]]


class JobStore:
    """`shapes` gives the type of each kind's result, and `outline` a result's, if it has one."""

    def __init__(
        self,
        database: Database,
        shapes: Mapping[str, type[Any]],
        now: Callable[[], float] = time.time,
        retention: Retention | None = None,
        outline: Callable[[Any], Outline | None] = lambda result: None,
    ) -> None:
        self.database = database
        self.retention = retention or Retention()
        self._shapes = shapes
        self._now = now
        self._outline = outline
        self._owners = Owners(database.path and database.path.with_name("owners"))

    def close(self) -> None:
        self._owners.close()

    async def save(self, job: Job, brief: Brief | None, *, running: bool, origin: Origin) -> None:
        """`job.status` is that of its result. A brief need only be given when it is new."""

        def write(db: sqlite3.Connection) -> bool:
            if running:
                self._owners.enrol()
            row = {
                "id": job.id,
                "kind": job.kind,
                "project": os.fsencode(job.project),
                "started_at": job.started_at.timestamp(),
                "title": job.title,
                "seats": _seats_json(job.seats),
                "follows": brief and brief.follows,
                "owner": self._owners.us if running else None,
                "waiting": _seats_json(job.waiting),
                "status": job.status,
                "result": codec.encode(job.result),
            }
            db.execute(
                f"""INSERT INTO jobs ({", ".join(row)}) VALUES (:{", :".join(row)})
                ON CONFLICT (id) DO UPDATE
                SET owner = :owner, waiting = :waiting, status = :status, result = :result,
                    follows = coalesce(:follows, follows)""",
                row,
            )
            if job.kind == "review":
                outlines.save(db, job.id, self._outline(job.result))
            if isinstance(job.result, Answer) and job.result.session_id:
                db.execute("REPLACE INTO turns VALUES (?, ?)", (job.id, job.result.session_id))
            if brief:
                db.execute("REPLACE INTO briefs VALUES (?, ?)", (job.id, codec.encode(brief)))
                asker = job.id, origin.asker, origin.session
                db.execute("REPLACE INTO origins VALUES (?, ?, ?)", asker)
            if brief or not running:
                self._prune(db, job.id)
            return not running and self.retention.calls_for_compacting(db)

        if await self.database.write(write):
            with contextlib.suppress(StoreError):  # the job is saved all the same
                await self.database.compact()

    async def find(self, job_id: str, *, with_result: bool = True) -> Job | None:
        def read(db: sqlite3.Connection) -> Job | None:
            row = db.execute(
                f"SELECT {_SUMMARY} FROM jobs WHERE id = ? AND started_at > ?",
                (job_id, self._expiry()),
            ).fetchone()
            return row and self._summary(row)

        job = await self.database.read(read)
        if not (job and with_result):
            return job
        # A second look, since the owner may have finished and left just before it was probed.
        return await self.database.read(lambda db: self._with_result(db, job))

    async def brief(self, job_id: str) -> Brief | None:
        return await self.database.read(lambda db: self._brief(db, job_id))

    async def is_followed(self, job_id: str) -> bool:
        """Whether another job has carried this one's conversation on."""
        query = "SELECT 1 FROM jobs WHERE follows = ? AND (status != 'failed' OR owner NOTNULL)"
        return await self.database.read(lambda db: bool(db.execute(query, (job_id,)).fetchone()))

    async def latest_turn(self, session_id: str, before: datetime) -> str | None:
        """The newest job that was answered in this session."""
        query = """SELECT id FROM turns JOIN jobs ON id = job WHERE session = ? AND started_at < ?
            ORDER BY started_at DESC LIMIT 1"""
        values = session_id, before.timestamp()
        row = await self.database.read(lambda db: db.execute(query, values).fetchone())
        return str(row[0]) if row else None

    async def recent(
        self,
        project: Path | None,
        limit: int,
        keep: Callable[[Job, Brief], bool] | None = None,
        *,
        branch: str | None = None,
        asked: Callable[[Brief], bool] | None = None,
        trace: str = "",
    ) -> list[Job]:
        """The newest first, without results. The tests run in a thread: `keep` sees each job whole,
        and `asked` only those briefs that hold the text `trace`, which is far quicker."""

        def is_kept(db: sqlite3.Connection, job: Job) -> bool:
            with contextlib.suppress(StoreError):  # one unreadable job must not end a search
                if (brief := self._brief(db, job.id)) and (not asked or asked(brief)):
                    whole = self._with_result(db, job) if keep else job
                    return bool(whole and (not keep or keep(whole, brief)))
            return False

        where = ["started_at > :expiry", *["project = :project"] * bool(project)]
        where += [outlines.ON_BRANCH] * bool(branch)
        where += ["(SELECT instr(brief, :trace) FROM briefs WHERE job = id)"] * bool(trace)
        query = f"SELECT {_SUMMARY} FROM jobs WHERE {' AND '.join(where)} ORDER BY started_at DESC"
        values = {"project": project and os.fsencode(project), "expiry": self._expiry()}
        values["branch"] = outlines.as_cell(branch or "")
        values["trace"] = codec.encode(trace)[1:-1] if trace else b""

        def read(db: sqlite3.Connection) -> list[Job]:
            jobs = self._undamaged(db.execute(query, values))
            kept = (job for job in jobs if not (keep or asked) or is_kept(db, job))
            return [self._outlined(db, job) for job in islice(kept, limit)]

        return await self.database.read(read)

    async def conversation(self, job_id: str) -> list[Job]:
        """It and the jobs that it follows or that follow any of those, as `recent` gives them, but
        the oldest first. Of a very long one, the nearest."""
        query = f"""WITH RECURSIVE kin(job) AS (
                SELECT :id
                UNION SELECT up.id FROM kin JOIN jobs down ON down.id = job
                    JOIN jobs up ON up.id = down.follows
                UNION SELECT id FROM kin JOIN jobs ON follows = job
                LIMIT {_MOST_TURNS}
            ) SELECT {_SUMMARY} FROM kin CROSS JOIN jobs ON id = job
            WHERE started_at > :expiry ORDER BY started_at"""
        values = {"id": job_id, "expiry": self._expiry()}
        return await self.database.read(
            lambda db: [self._outlined(db, j) for j in self._undamaged(db.execute(query, values))]
        )

    async def latest_from(
        self, project: Path, origin: Origin | None, keep: Callable[[Job], bool], *, alike: bool
    ) -> Job | None:
        """The newest that `keep` accepts, whole. With `alike`, any session of the asker will do.

        No origin means the jobs of a release that recorded none.
        """
        whose = "asker = :asker AND (:alike OR session = :session)" if origin else "asker ISNULL"
        query = f"""SELECT {_SUMMARY} FROM jobs LEFT JOIN origins ON job = id
            WHERE project = :project AND started_at > :expiry AND {whose}
            ORDER BY started_at DESC"""
        values = {"project": os.fsencode(project), "expiry": self._expiry(), "alike": alike}

        def read(db: sqlite3.Connection) -> Job | None:
            for job in self._undamaged(db.execute(query, values | asdict(origin or Origin()))):
                try:
                    whole = self._with_result(db, job)
                except StoreError as error:
                    _log.warning("%s", inert(error.cause))
                    continue
                if whole and keep(whole):
                    return whole
            return None

        return await self.database.read(read)

    async def request_cancel(self, job_id: str) -> None:
        query = "UPDATE jobs SET cancel = 1 WHERE id = ?"
        await self.database.write(lambda db: db.execute(query, (job_id,)).rowcount)

    def beat(self) -> None:
        """Shows those who wait for our jobs that we are not suspended."""
        self._owners.beat()

    async def last_beat(self, job_id: str) -> int | None:
        query = "SELECT owner FROM jobs WHERE id = ?"
        row = await self.database.read(lambda db: db.execute(query, (job_id,)).fetchone())
        return self._owners.last_beat(row and row[0])

    async def cancel_requested(self, job_id: str) -> bool:
        query = "SELECT 1 FROM jobs WHERE id = ? AND cancel"
        return await self.database.read(lambda db: bool(db.execute(query, (job_id,)).fetchone()))

    async def clear(self) -> tuple[int, int]:
        """How many jobs were removed, and how many stay because they are running."""

        def write(db: sqlite3.Connection) -> tuple[int, int]:
            owned = db.execute("SELECT rowid, owner FROM jobs WHERE owner NOTNULL").fetchall()
            for row, owner in owned:
                if not self._owners.is_alive(owner):
                    db.execute("UPDATE jobs SET owner = NULL WHERE rowid = ?", (row,))
            removed = db.execute("DELETE FROM jobs WHERE owner IS NULL").rowcount
            return removed, db.execute("SELECT count(*) FROM jobs").fetchone()[0]

        return await self.database.write(write)

    def _undamaged(self, rows: Iterable[tuple[Any, ...]]) -> Iterator[Job]:
        for row in rows:
            try:
                yield self._summary(row)
            except DamagedError as error:
                _log.warning("%s It is left out.", inert(error.cause))

    def _summary(self, row: tuple[Any, ...]) -> Job:
        with _reading(row[0]):
            cells = msgspec.convert(row, _Summary, builtin_types=[bytes])
            job_id, kind, project, started_at, title, seats, owner, waiting, status, follows = cells
            running = owner and self._owners.is_alive(owner)
            return Job(
                id=job_id,
                kind=kind,
                status="running" if running else status,
                project=Path(os.fsdecode(project)),
                started_at=_EPOCH + timedelta(seconds=started_at),
                title=title,
                seats=_seats(seats),
                waiting=_seats(waiting) if running else (),
                follows=follows.decode(errors="replace") if follows else None,
            )

    def _outlined(self, db: sqlite3.Connection, job: Job) -> Job:
        if job.kind != "review":
            return job
        if not (outline := outlines.find(db, job.id)):
            with contextlib.suppress(StoreError):
                whole = self._with_result(db, job)
                outline = self._outline(whole.result) if whole else None
        return evolve(job, outline=outline)

    def _with_result(self, db: sqlite3.Connection, job: Job) -> Job | None:
        query = "SELECT owner, waiting, status, result FROM jobs WHERE id = ?"
        if not (row := db.execute(query, (job.id,)).fetchone()):
            return None
        owner, waiting, status, data = row
        if job.kind not in self._shapes:
            raise StoreError(f"Job {job.id} is from a newer release of askllm.", "Update askllm.")
        job = evolve(job, result=_decode(job.id, data, self._shapes[job.kind]))
        if owner and job.status == "running":
            with _reading(job.id):
                return evolve(job, waiting=_seats(waiting))
        return evolve(job, status=status, waiting=())

    def _brief(self, db: sqlite3.Connection, job_id: str) -> Brief | None:
        row = db.execute("SELECT brief FROM briefs WHERE job = ?", (job_id,)).fetchone()
        brief = row and _decode(job_id, row[0], Brief)
        return brief if isinstance(brief, Brief) else None

    def _expiry(self) -> float:
        return self.retention.expiry(self._now())

    def _prune(self, db: sqlite3.Connection, saved: str) -> None:
        self.retention.prune(
            db, self._now(), lambda job_id, owner: job_id == saved or self._owners.is_alive(owner)
        )
        if not self.database.path:
            db.execute(
                """DELETE FROM jobs WHERE owner IS NULL AND id IN (
                    SELECT id FROM jobs ORDER BY started_at DESC LIMIT -1 OFFSET ?
                )""",
                (KEPT_IN_MEMORY,),
            )


@contextlib.contextmanager
def _reading(job_id: object) -> Iterator[None]:
    """SQLite lets any cell hold anything, and notices no damage inside one."""
    try:
        yield
    except (ValueError, TypeError, OverflowError, msgspec.DecodeError) as error:
        cause = f"What is stored of job {str(job_id)[:80]} is damaged."
        raise DamagedError(cause, "Ask again.") from error


def _decode(job_id: str, data: bytes, shape: type[T]) -> T | AskError:
    with _reading(job_id):
        return codec.decode(data, shape)


def _seats_json(seats: Iterable[Seat]) -> str:
    return json.dumps([[seat.provider, seat.harness, seat.model] for seat in seats])


def _seats(text: str) -> tuple[Seat, ...]:
    return tuple(Seat(*parts) for parts in msgspec.json.decode(text, type=_Seats))
