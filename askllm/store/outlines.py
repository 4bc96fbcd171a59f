"""What a listing shows of each review, kept apart so that it need not read their results."""

import contextlib
import sqlite3

from askllm.core.job import Outline
from askllm.store import codec

# Asked of each job in turn, so that a listing stops once it has enough.
ON_BRANCH = "(SELECT branch = :branch FROM outlines WHERE job = id)"


def save(db: sqlite3.Connection, job_id: str, outline: Outline | None) -> None:
    if outline:
        row = job_id, outline.branch and as_cell(outline.branch), codec.encode(outline)
        db.execute("REPLACE INTO outlines VALUES (?, ?, ?)", row)
    else:  # a review that was running may end in an error
        db.execute("DELETE FROM outlines WHERE job = ?", (job_id,))


def find(db: sqlite3.Connection, job_id: str) -> Outline | None:
    row = db.execute("SELECT outline FROM outlines WHERE job = ?", (job_id,)).fetchone()
    with contextlib.suppress(ValueError):  # it can be made again from the result
        if row and isinstance(outline := codec.decode(row[0], Outline), Outline):
            return outline
    return None


def as_cell(name: str) -> bytes:
    """A branch's name need not be valid text."""
    return name.encode("utf-8", "surrogatepass")
