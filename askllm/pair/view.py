"""What the reviewer sees of a file: its lines, with the changes since HEAD marked among them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from askllm.context.attachment import Line, Piece, numbered
from askllm.context.files import LeftOutError, split_lines
from askllm.context.patch import parse_patch
from askllm.context.secrets import redact
from askllm.core.requests import EditedFile
from askllm.core.text import shortened
from askllm.pair.git import ask_git
from askllm.pair.project import Project
from askllm.pair.session import Edit, landmark

_NEAR = 20  # lines around a change
_HEAD = 80  # lines at the top, where imports and types are
_NUMBER_BYTES = 8  # the most that a line's number and marks add to it


def edited_file(piece: Piece, edit: Edit, project: Project) -> tuple[EditedFile, list[Line]]:
    """What a request holds of the file, and all of its rows."""
    file, lines, budget = Path(edit.file), piece.lines, project.settings.max_file_bytes
    rows = with_changes(lines, file, project.environ)
    if is_partial := _is_over(lines, budget):
        runs = _around_edits(rows, budget, set(edit.landmarks.split()))
    elif _is_over((row for row in rows if row.mark == "-"), budget):
        runs = [[row for row in rows if row.mark != "-"]]
    else:
        runs = [rows]
    committed = ask_git(file.parent, project.environ, "cat-file", "-e", f"HEAD:./{file.name}")
    edited = EditedFile(
        path=piece.path,
        body=numbered(rows),
        shown=numbered(*runs),
        note=f"a partial view of {len(lines)} lines" if is_partial else "the whole file",
        is_partial=is_partial,
        is_new=committed is None,
        redactions=piece.redactions,
    )
    return edited, rows


def with_changes(lines: Sequence[Line], file: Path, environ: Mapping[str, str]) -> list[Line]:
    """Only positions are taken from git's diff, so all text has passed the filter in one piece."""
    flags = ["-p", "-U0", "--no-ext-diff", "--no-textconv", "--ignore-cr-at-eol"]
    if any(r"\x00" in line.text for line in lines):  # one NUL makes a file binary to git
        flags.append("--text")
    name = f":(literal){file.name}"
    diff = ask_git(file.parent, environ, "diff-index", *flags, "HEAD", "--", name)
    changed = [line for change in parse_patch(diff or b"") for line in change.lines]
    added, removed = ({line.number for line in changed if line.mark == mark} for mark in "+-")
    old = _committed_lines(file, environ) if removed else {}
    rows, old_number = [], 1
    for line in (*lines, None):  # lines may have been removed after the last one
        while old_number in removed:
            if old_number in old:
                rows.append(Line(old_number, "-", old[old_number]))
            old_number += 1
        if line and line.number in added:
            rows.append(line._replace(mark="+"))
        elif line:
            rows.append(line)
            old_number += 1
    return rows


def _committed_lines(file: Path, environ: Mapping[str, str]) -> dict[int, str]:
    if not (blob := ask_git(file.parent, environ, "cat-file", "blob", f"HEAD:./{file.name}")):
        return {}
    try:
        return dict(enumerate(redact("\n".join(split_lines(blob))).text.split("\n"), 1))
    except LeftOutError:
        return {}


def _is_over(lines: Iterable[Line], budget: int) -> bool:
    return sum(len(line.text.encode()) + 1 for line in lines) > budget


def _around_edits(rows: list[Line], budget: int, landmarks: Collection[str]) -> list[list[Line]]:
    """Runs of rows that fit `budget` bytes: the edited ones, then other changes, then the top."""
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
    return [[kept[at] for _, at in run] for _, run in neighbours]


def _distances(marked: Sequence[bool]) -> list[int]:
    """From each row to the nearest marked one."""
    distances = [0 if is_marked else len(marked) + _NEAR + 1 for is_marked in marked]
    for at in range(1, len(marked)):
        distances[at] = min(distances[at], distances[at - 1] + 1)
    for at in reversed(range(len(marked) - 1)):
        distances[at] = min(distances[at], distances[at + 1] + 1)
    return distances
