"""Proposed replacements, and their chunks, each of which a host can take in one result."""

from collections.abc import Sequence
from typing import Literal

from attrs import frozen

from askllm.core.answer import Answer

Check = Literal[
    "matches",  # the old text occurs once
    "new-file",
    "missing",  # the old text is not in the file
    "repeated",  # it occurs more than once
    "no-old-text",  # none is given, though the file has content
    "unreadable",  # there is no such text file
    "outside",  # the path leaves the workspace
    "unclear",  # the answer does not show where a part of the edit ends
]
CHUNK_CHARS = 20_000


@frozen(kw_only=True)
class Edit:
    file: str
    old_code: str
    new_code: str
    start_line: int | None = None
    description: str | None = None
    check: Check | None = None  # None until it has been compared with the file

    @property
    def applies(self) -> bool:
        return self.check in ("matches", "new-file")


@frozen
class Reading:
    """`problems` has a sentence for each edit that the answer began but that cannot be used."""

    edits: tuple[Edit, ...]
    problems: tuple[str, ...] = ()


@frozen
class Proposal:
    answer: Answer
    edits: tuple[Edit, ...]
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # about the whole call; the answer has its own
    job_id: str | None = None

    @property
    def status(self) -> Literal["complete", "partial"]:
        return "partial" if self.problems else self.answer.status


def chunked(edits: Sequence[Edit]) -> list[list[Edit]]:
    """A file's edits stay together, in order, unless they alone are too much for a chunk."""
    by_file: dict[str, list[Edit]] = {}
    for edit in edits:
        by_file.setdefault(edit.file, []).append(edit)
    chunks: list[list[Edit]] = []
    room = 0
    for group in by_file.values():
        if sum(map(_weight, group)) > room:
            room = 0
        for edit in group:
            if _weight(edit) > room:
                chunks.append([])
                room = CHUNK_CHARS
            chunks[-1].append(edit)
            room -= _weight(edit)
    return chunks


def _weight(edit: Edit) -> int:
    return 250 + 2 * len(edit.file) + len(edit.old_code) + len(edit.new_code)
