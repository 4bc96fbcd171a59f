"""What the reviewer sees of a file: its lines, with the changes since HEAD marked among them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from attrs import evolve

from askllm.context.attachment import Line, Piece, numbered
from askllm.context.files import LeftOutError, split_lines
from askllm.context.secrets import redact
from askllm.core.text import shortened
from askllm.pair.git import ask_git
from askllm.pair.session import landmark

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
_NEAR = 20  # lines around a change
_HEAD = 80  # lines at the top, where imports and types are
_NUMBER_BYTES = 8  # the most that a line's number and marks add to it


def with_changes(lines: Sequence[Line], file: Path, environ: Mapping[str, str]) -> list[Line]:
    """Only positions are taken from git's diff, so all text has passed the filter in one piece."""
    flags = ["-p", "-U0", "--no-ext-diff", "--no-textconv", "--ignore-cr-at-eol"]
    if any(r"\x00" in line.text for line in lines):  # one NUL makes a file binary to git
        flags.append("--text")
    name = f":(literal){file.name}"
    diff = ask_git(file.parent, environ, "diff-index", *flags, "HEAD", "--", name)
    hunks = [[int(number or 1) for number in hunk] for hunk in _HUNK.findall(diff or b"")]
    blob = hunks and ask_git(file.parent, environ, "cat-file", "blob", f"HEAD:./{file.name}")
    try:
        old = redact("\n".join(split_lines(blob))).text.split("\n") if blob else []
    except LeftOutError:
        old = []
    rows: list[Line] = []
    done = 0
    for old_start, old_count, start, count in hunks:
        before = start - 1 if count else start  # git numbers an empty side by the line above it
        removed = old[old_start - 1 : old_start - 1 + old_count]
        rows += lines[done:before]
        rows += (Line(number, "-", text) for number, text in enumerate(removed, old_start))
        rows += (line._replace(mark="+") for line in lines[before : before + count])
        done = before + count
    return [*rows, *lines[done:]]


def is_over(lines: Iterable[Line], budget: int) -> bool:
    return sum(len(line.text.encode()) + 1 for line in lines) > budget


def view_of(piece: Piece, rows: Sequence[Line], budget: int, landmarks: Collection[str]) -> Piece:
    """The whole file if it fits `budget` bytes; else that much of it, around what was edited."""
    if not is_over(piece.lines, budget):
        if is_over((row for row in rows if row.mark == "-"), budget):
            rows = [row for row in rows if row.mark != "-"]
        return evolve(piece, body=numbered(rows), note="the whole file")
    edited = _distances([row.mark != "-" and landmark(row.text) in landmarks for row in rows])
    changed = _distances([row.mark != " " for row in rows])

    def rank(at: int) -> tuple[int, int]:
        if edited[at] <= _NEAR:
            return 0, edited[at]
        if changed[at] <= _NEAR:
            return 1, changed[at] + (rows[at].mark == "-") * _NEAR // 2
        if at < _HEAD:
            return 2, at
        return 3, min(edited[at], changed[at], at - _HEAD, len(rows) - at)

    kept: dict[int, Line] = {}
    room = budget
    for at in sorted(range(len(rows)), key=rank):
        text = shortened(rows[at].text, max(budget // 8, 40))
        room -= len(text.encode()) + _NUMBER_BYTES
        if room < 0 and kept:
            break
        kept[at] = rows[at]._replace(text=text)
    neighbours = groupby(enumerate(sorted(kept)), key=lambda pair: pair[1] - pair[0])
    runs = tuple(tuple(kept[at] for _, at in run) for _, run in neighbours)
    return evolve(piece, body=numbered(*runs), note=f"a partial view of {len(piece.lines)} lines")


def _distances(marked: Sequence[bool]) -> list[int]:
    """From each row to the nearest marked one."""
    distances = [0 if is_marked else len(marked) + _NEAR + 1 for is_marked in marked]
    for at in range(1, len(marked)):
        distances[at] = min(distances[at], distances[at - 1] + 1)
    for at in reversed(range(len(marked) - 1)):
        distances[at] = min(distances[at], distances[at + 1] + 1)
    return distances
