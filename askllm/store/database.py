"""The SQLite file that all of a user's askllm processes share."""

import contextlib
import errno
import os
import sqlite3
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self, TypeVar

import trio

from askllm.core.errors import UnavailableError
from askllm.core.settings import Settings, Variable
from askllm.store.migrations import NewerFormatError, is_current, migrate
from askllm.system.folders import STATE_DIR, make_private, state_folder

T = TypeVar("T")

HISTORY = Variable("ASK_LLM_HISTORY", "`0` keeps everything in memory, and nothing on disk.", "1")

_BUSY_SECONDS = 5
_STILL_BUSY_SECONDS = 0.02  # until a lock that outlasted the wait is gone; answers queue behind it
_READING, _WRITING = "BEGIN", "BEGIN IMMEDIATE"
_NO_LOCKS = "win32-none" if sys.platform == "win32" else "unix-none"


class StoreError(UnavailableError):
    """The database cannot be used. It is left as it is."""


class DamagedError(StoreError):
    """One entry cannot be read. The others can."""


class Database:
    """Opened on first use. Work runs in a thread, one piece at a time. No path means memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._opened: tuple[int, int] | None = None
        self._is_locked = False
        self._one_at_a_time = trio.CapacityLimiter(1)

    @classmethod
    def of_user(cls, settings: Settings) -> Self:
        return cls(file_of_user(settings) if settings.flag(HISTORY) else None)

    async def read(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await self._run(work, _READING)

    async def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        return await self._run(work, _WRITING)

    async def compact(self) -> None:
        """Give freed space back, and leave nothing that was deleted in the write-ahead log."""

        def work(connection: sqlite3.Connection) -> None:
            connection.execute("VACUUM")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        await self._run(work, None)

    async def aclose(self) -> None:
        with trio.CancelScope(shield=True):
            async with self._one_at_a_time:
                if self._connection:
                    self._connection.close()
                    self._connection = None

    def blocking(self, work: Callable[[sqlite3.Connection], T], *, writes: bool = False) -> T:
        """For a caller without an event loop, on a `Database` of its own. It is closed after."""
        try:
            return self._transact(work, _WRITING if writes else _READING)
        finally:
            if self._connection:
                self._connection.close()
                self._connection = None

    async def _run(self, work: Callable[[sqlite3.Connection], T], begin: str | None) -> T:
        limiter = self._one_at_a_time
        return await trio.to_thread.run_sync(self._transact, work, begin, limiter=limiter)

    def _transact(self, work: Callable[[sqlite3.Connection], T], begin: str | None) -> T:
        try:
            try:
                connection = self._connect()
            except (sqlite3.Error, OSError) as error:
                if not (self.path and begin == _READING and _is_for_want_of_writing(error)):
                    raise
                # Opened for each read, so that writing resumes as soon as it can.
                with contextlib.closing(_open_to_read(self.path)) as reader:
                    return work(reader)
            with connection:
                if begin == _WRITING:
                    self._begin_writing(connection)
                elif begin:
                    connection.execute(begin)
                return work(connection)
        except (sqlite3.Error, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            raise StoreError(
                f"{self.path or 'the store'} cannot be used: {cause}",
                f"{_remedy(error)}, or point {STATE_DIR.name} at another folder.",
            ) from error

    def _begin_writing(self, connection: sqlite3.Connection) -> None:
        was_locked = self._is_locked
        try:
            connection.execute(_WRITING)
            self._is_locked = False
        except sqlite3.OperationalError as error:
            self._is_locked = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            raise
        finally:
            if self._is_locked != was_locked:
                seconds = _STILL_BUSY_SECONDS if self._is_locked else _BUSY_SECONDS
                connection.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")

    def _connect(self) -> sqlite3.Connection:
        # SQLite would go on writing to a file that was moved or deleted, where nobody finds it.
        if self._connection and _identity(self.path) != self._opened:
            self._connection.close()
            self._connection = None
        if not self._connection:
            self._connection = _open(self.path)
            self._opened, self._is_locked = _identity(self.path), False
        return self._connection


def file_of_user(settings: Settings) -> Path:
    return state_folder(settings) / "askllm.db"


def _identity(path: Path | None) -> tuple[int, int] | None:
    try:
        status = path.stat() if path else None
    except FileNotFoundError:
        return None
    return (status.st_dev, status.st_ino) if status else None


def _remedy(error: Exception) -> str:
    if isinstance(error, NewerFormatError):
        return "Update askllm"
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
        return "Move the damaged file away to start a new one"
    if name.startswith("SQLITE_BUSY"):
        return "Close the program that holds it locked"
    return "Check that its disk has room and that you may write there"


def _is_for_want_of_writing(error: Exception) -> bool:
    """SQLite writes even to read: it keeps an index of its log in a side file."""
    if isinstance(error, OSError):
        return error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC)
    causes = ("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR")
    return getattr(error, "sqlite_errorname", "").startswith(causes)


def _open(path: Path | None) -> sqlite3.Connection:
    if path:
        make_private(path.parent)
        if not path.exists():  # SQLite gives its side files the same mode
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
        elif not os.access(path, os.W_OK):  # so they would stay read-only after it was fixed
            raise PermissionError(errno.EACCES, "it is read-only")
    connection = _connected(str(path or ":memory:"))
    try:
        if not is_current(connection):
            _use_write_ahead_log(connection)
            migrate(connection)
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # expired text is gone, not just unlisted
    except BaseException:
        connection.close()
        raise
    return connection


def _open_to_read(path: Path) -> sqlite3.Connection:
    """Changes nothing on disk. A file in an older format is upgraded in memory."""
    if not path.exists():
        return _open(None)
    has_log, has_index = (os.path.exists(f"{path}-{side}") for side in ("wal", "shm"))
    if has_log and has_index:  # another process may be writing
        with contextlib.suppress(sqlite3.OperationalError):
            return _current(path, "mode=ro", "NORMAL")
    # In exclusive mode SQLite keeps the log's index in memory.
    return _current(path, f"mode=ro&vfs={_NO_LOCKS}" if has_log else "immutable=1", "EXCLUSIVE")


def _current(path: Path, options: str, locking: str) -> sqlite3.Connection:
    with contextlib.ExitStack() as closing:
        file = _connected(f"{path.absolute().as_uri()}?{options}", uri=True)
        closing.callback(file.close)
        file.execute(f"PRAGMA locking_mode = {locking}")
        if is_current(file):
            closing.pop_all()
            return file
        copy = _connected(":memory:")
        file.backup(copy)
        migrate(copy)
        return copy


def _connected(name: str, *, uri: bool = False) -> sqlite3.Connection:
    connection = sqlite3.connect(
        name, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=uri
    )
    # By default one cell that is no longer UTF-8 ends the whole query.
    connection.text_factory = lambda data: data.decode(errors="replace")
    return connection


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # Two processes that switch at once are told "locked" without the usual wait.
    give_up = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
