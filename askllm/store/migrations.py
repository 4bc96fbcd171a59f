"""The database's format. Its version, `PRAGMA user_version`, is the number of steps applied.

Add steps at the end. Never change one that has been released.
"""

import os
import sqlite3
from functools import cache
from pathlib import Path

from askllm.system.folders import project_of

STEPS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE sessions (
            provider TEXT NOT NULL,
            id TEXT NOT NULL,
            model TEXT NOT NULL,
            messages TEXT,  -- JSON; NULL where the provider keeps the conversation itself
            updated_at REAL NOT NULL,
            PRIMARY KEY (provider, id)
        )""",
        "CREATE INDEX sessions_by_age ON sessions (messages IS NULL, updated_at)",
        """CREATE TABLE jobs (
            id TEXT PRIMARY KEY,
            kind TEXT NOT NULL,
            project BLOB NOT NULL,  -- a path need not be valid text
            started_at REAL NOT NULL,
            title TEXT NOT NULL,
            seats TEXT NOT NULL,  -- JSON
            follows TEXT,
            owner TEXT,  -- the process that runs it; NULL once it has ended
            cancel INTEGER NOT NULL DEFAULT 0,  -- asks the owner to end it
            waiting TEXT NOT NULL,  -- JSON
            status TEXT NOT NULL,  -- of `result`, so never "running"
            result BLOB NOT NULL  -- JSON; last, so that a listing never has to read past it
        )""",
        "CREATE INDEX jobs_by_age ON jobs (started_at)",
        "CREATE INDEX jobs_by_project ON jobs (project, started_at)",
        "CREATE INDEX jobs_by_parent ON jobs (follows) WHERE follows IS NOT NULL",
        # Apart from `jobs`, whose rows are rewritten as text arrives.
        """CREATE TABLE briefs (
            job TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
            brief BLOB NOT NULL  -- JSON
        )""",
        """CREATE TABLE usage (
            at REAL NOT NULL,
            provider TEXT NOT NULL,
            model TEXT NOT NULL,
            input_tokens INTEGER NOT NULL,
            output_tokens INTEGER NOT NULL,
            cached_tokens INTEGER NOT NULL,
            thinking_tokens INTEGER NOT NULL,
            duration_ms INTEGER NOT NULL,
            fell_back INTEGER NOT NULL
        )""",
        "CREATE INDEX usage_by_age ON usage (at)",
    ),
    (
        # Apart from `jobs`, where a column after `result` would be slow to reach.
        """CREATE TABLE turns (
            job TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
            session TEXT NOT NULL
        )""",
        "CREATE INDEX turns_by_session ON turns (session)",
    ),
    (
        # The worktrees of a repository were projects of their own.
        """UPDATE jobs SET project = project_of(project)
            WHERE typeof(project) = 'blob' AND project != project_of(project)""",
        # A job from before this step has no row.
        """CREATE TABLE origins (
            job TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
            asker TEXT NOT NULL,
            session TEXT NOT NULL
        )""",
        "ALTER TABLE usage ADD COLUMN calls INTEGER NOT NULL DEFAULT 1",  # 0 for a failure
        "ALTER TABLE usage ADD COLUMN failures INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE usage ADD COLUMN input_unknown INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE usage ADD COLUMN output_unknown INTEGER NOT NULL DEFAULT 0",
        # No answer is free both ways: these zeros stood for counts that nobody reported.
        """UPDATE usage SET input_unknown = 1, output_unknown = 1
            WHERE input_tokens = 0 AND output_tokens = 0""",
    ),
    (
        """CREATE TABLE answers (
            key TEXT PRIMARY KEY,  -- a digest of the question
            kept_at REAL NOT NULL,
            answer BLOB NOT NULL  -- JSON
        )""",
        "CREATE INDEX answers_by_age ON answers (kept_at)",
        # A review from before this step has no row, and is outlined when it is listed.
        """CREATE TABLE outlines (
            job TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
            branch BLOB,
            outline BLOB NOT NULL  -- JSON
        )""",
        """CREATE TABLE memories (
            project BLOB NOT NULL,
            branch TEXT NOT NULL,
            kept_at REAL NOT NULL,
            memory BLOB NOT NULL,  -- JSON, with a version of its own
            PRIMARY KEY (project, branch)
        )""",
        "CREATE INDEX memories_by_age ON memories (kept_at)",
        """CREATE TABLE dismissals (
            project BLOB NOT NULL,
            fingerprint TEXT NOT NULL,
            dismissal BLOB NOT NULL,  -- JSON
            PRIMARY KEY (project, fingerprint)
        )""",
    ),
    (
        # NULL before this step, and for a call that was turned down before it cost anything.
        "ALTER TABLE usage ADD COLUMN billing TEXT",
        "ALTER TABLE usage ADD COLUMN bill BLOB",  # JSON, of a metered call
    ),
)


class NewerFormatError(sqlite3.DatabaseError):
    pass


def is_current(connection: sqlite3.Connection) -> bool:
    return _version(connection) == len(STEPS)


def migrate(connection: sqlite3.Connection) -> None:
    """All steps or none."""
    connection.create_function("project_of", 1, cache(_project_of))
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for step in STEPS[_version(connection) :]:  # read again, now that we hold the lock
            for statement in step:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(STEPS)}")


def _version(connection: sqlite3.Connection) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(STEPS):
        raise NewerFormatError(f"its format, {version}, is from a newer release of askllm")
    return version


def _project_of(stored: bytes) -> bytes:
    try:
        return os.fsencode(project_of(Path(os.fsdecode(stored))))
    except ValueError:  # a damaged cell must not keep the other jobs shut away
        return stored
