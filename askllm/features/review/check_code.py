"""The code around some places in one file, for a seat that checks findings there."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from attrs import evolve

from askllm.context.attachment import Line, Piece, numbered
from askllm.context.lock_files import is_summary
from askllm.features.review.quotations import Source
from askllm.features.review.result import Place


def around(piece: Piece, places: Sequence[Place], lines: int) -> Piece | None:
    """What `piece` has within so many lines of `places`, with its marks."""
    if piece.image or is_summary(piece):  # it has none of the file's lines
        return piece
    runs = _near(piece.runs, places, lines)
    return evolve(piece, body=numbered(*runs)) if runs else None


def from_file(file: Source, places: Sequence[Place], lines: int) -> Piece:
    runs = _near([[Line(number, " ", text) for number, text in file.lines]], places, lines)
    return Piece(path=file.path, kind="file", body="", secrets=file.secrets).with_runs(runs)


def is_in(pieces: Iterable[Piece], place: Place) -> bool:
    """A reviewer may quote what it read of a file by itself, far from every hunk."""
    return place.removed or any(
        is_summary(piece) or any(f"\n{place.line}|{mark}" in f"\n{piece.body}" for mark in " +")
        for piece in pieces
    )


def _near(runs: Iterable[list[Line]], places: Sequence[Place], lines: int) -> list[list[Line]]:
    old, new = set[int](), set[int]()
    for place in places:
        first = place.line_now or place.line
        new.update(range(first - lines, first + place.end_line - place.line + lines + 1))
        if place.removed:
            old.update(range(place.line - lines, place.end_line + lines + 1))
    found = []
    for run in runs:
        # A removed line has its old number, and goes with the line that follows it.
        wanted, following = [], next((one.number for one in run[::-1] if one.mark != "-"), 0)
        for line in reversed(run):
            following = following if line.mark == "-" else line.number
            wanted.append(following in new or (line.mark == "-" and line.number in old))
        groups = groupby(zip(reversed(wanted), run, strict=True), key=lambda pair: pair[0])
        found += [[line for _, line in group] for is_wanted, group in groups if is_wanted]
    return found
