"""Cutting a change into parts that a model reads well.

Neighbours are joined, the most closely related first, for as long as they fit. Filling one part
after another would waste less room, but then a file that grows moves every later boundary, and
no earlier answer can be used again.
"""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise, takewhile
from operator import itemgetter
from typing import NamedTuple

from attrs import frozen

from askllm.context.attachment import Line, Piece
from askllm.context.changes import is_source

PART_BYTES = 60_000

_LEAST_ROOM = 200  # bytes of code, however small the window
_ROW_BYTES = 20  # at most, around a line's text
_SECTION = "one section of several"
_WRAPPED = "a long line goes on under the same number"
_TEST_FOLDER = re.compile(r"(?:__)?(?:tests?|specs?|testdata|fixtures|e2e)(?:__)?", re.IGNORECASE)
_TEST_AFFIX = re.compile(r"^test_|_(?:test|spec)$|(?<=[a-z0-9])(?:Tests?|Spec)$")
_DOCS = re.compile(r"(?:^|/)docs?/|\.(?:mdx?|rst|adoc)$", re.IGNORECASE)
_INDENT = re.compile(r"[ \t]*+(?![{})\]]|(?:end|else|elif|except|finally)\b|$)")


@frozen
class Split:
    parts: tuple[tuple[Piece, ...], ...]
    rest: tuple[Piece, ...] = ()  # for which there was no part


class _Name(NamedTuple):
    folders: tuple[str, ...]  # without those that only hold tests
    stem: str  # a test has that of its source
    rank: int  # source, other files, tests, docs
    path: str


def split(pieces: Iterable[Piece], size: int = PART_BYTES, most: int | None = None) -> Split:
    """At most `most` parts, whose pieces cost at most `size` together."""
    pieces = list(pieces)
    if sum(piece.cost for piece in pieces) <= size:
        return Split((tuple(pieces),) if pieces else ())
    # Nobody knows which code a screenshot is about, so every part has it if there is room.
    images = tuple(piece for piece in pieces if piece.image)
    if images and (taken := sum(piece.cost for piece in images)) <= size // 2:
        code = split((piece for piece in pieces if not piece.image), size - taken, most)
        return Split(tuple(part + images for part in code.parts), code.rest)
    names = _names(piece.path for piece in pieces)
    pieces.sort(key=lambda piece: names[piece.path])
    cut = [section for piece in pieces for section in _sections(piece, size)]
    bonds = [_bond(names[one.path], names[other.path]) for one, other in pairwise(cut)]
    parts = [tuple(cut[span]) for span in _joined([one.cost for one in cut], bonds, size)]
    if most is None or len(parts) <= most:
        return Split(tuple(parts))
    # Now it matters more that all is read.
    if len(parts := _filled(cut, size)) > most:
        parts = _filled(sorted(cut, key=lambda piece: names[piece.path].rank), size)
    return Split(tuple(parts[:most]), tuple(piece for part in parts[most:] for piece in part))


def _joined(costs: Sequence[int], bonds: Sequence[tuple[int, ...]], size: int) -> Iterator[slice]:
    """`bonds[n]` says how much item n and the next belong together."""
    total = list(costs)  # of each group, at its first item
    other_end = list(range(len(costs)))  # of each group, at both of its ends
    for at in sorted(range(len(bonds)), key=bonds.__getitem__, reverse=True):
        first, last = other_end[at], other_end[at + 1]
        if total[first] + total[at + 1] <= size:
            total[first] += total[at + 1]
            other_end[first], other_end[last] = last, first
    at = 0
    while at < len(costs):
        yield slice(at, at := other_end[at] + 1)


def _filled(pieces: Iterable[Piece], size: int) -> list[tuple[Piece, ...]]:
    parts: list[list[Piece]] = []
    room = 0
    for piece in pieces:
        if piece.cost > room:
            parts.append([])
            room = size
        parts[-1].append(piece)
        room -= piece.cost
    return list(map(tuple, parts))


def _names(paths: Iterable[str]) -> dict[str, _Name]:
    """In their order, a test follows its source, wherever the project keeps it."""
    names = {path: _name(path) for path in paths}
    sources = [name for name in sorted(names.values()) if name.rank == 0]
    homes: dict[tuple[str, ...], tuple[str, ...]] = {}  # by each ending of a source's path
    for name in sources:
        for start in range(len(name.folders) + 1):
            homes.setdefault((*name.folders[start:], name.stem), name.folders)
    for name in [name for name in names.values() if name.rank == 2]:
        endings = ((*name.folders[start:], name.stem) for start in range(len(name.folders) + 1))
        folders = next((homes[ending] for ending in endings if ending in homes), name.folders)
        names[name.path] = name._replace(folders=folders)
    return names


def _name(path: str) -> _Name:
    *folders, file = path.split("/")
    first, *endings = file.split(".")
    stem = _TEST_AFFIX.sub("", first)
    own = tuple(folder for folder in folders if not _TEST_FOLDER.fullmatch(folder))
    is_test = stem != first or len(own) < len(folders) or {"test", "spec"} & {*endings[:-1]}
    rank = 2 if is_test else 3 if _DOCS.search(path) else 0 if is_source(path) else 1
    return _Name(own, stem, rank, path)


def _bond(one: _Name, other: _Name) -> tuple[int, ...]:
    pairs = zip(one.folders, other.folders, strict=False)
    shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    return one[:2] == other[:2], one.folders == other.folders, shared, _lot(other.path)


def _lot(text: str) -> int:
    """Decides between equals, alike in every run and whatever stands around them."""
    return zlib.crc32(text.encode(errors="replace"))


def _sections(piece: Piece, size: int) -> Iterator[Piece]:
    if piece.cost <= size or not piece.body:
        yield piece
        return
    room = max(size - piece.with_runs([], _SECTION, _WRAPPED).cost, _LEAST_ROOM)
    rows = [
        (place, row)
        for place, run in enumerate(piece.runs)
        for line in run
        for row in _wrapped(line, room - _ROW_BYTES)
    ]
    costs = [len(f"{line.number}|+{line.text}\n".encode()) for _, line in rows]
    bonds = []
    for at, ((run, line), (next_run, next_line)) in enumerate(pairwise(rows), 1):
        costs[at] += len("...\n") * (run != next_run)
        bonds.append(_line_bond(line, next_line) if run == next_run else (-1, _lot(next_line.text)))
    for span in _joined(costs, bonds, room):
        runs = [[line for _, line in run] for _, run in groupby(rows[span], itemgetter(0))]
        around = rows[max(span.start - 1, 0) : span.stop + 1]
        is_wrapped = any(one[:2] == other[:2] for (_, one), (_, other) in pairwise(around))
        yield piece.with_runs(runs, _SECTION, _WRAPPED * is_wrapped)


def _wrapped(line: Line, most_bytes: int) -> list[Line]:
    text = line.text
    if 4 * len(text) <= most_bytes or len(text.encode()) <= most_bytes:
        return [line]
    width = most_bytes if text.isascii() else most_bytes // 4
    return [line._replace(text=text[at : at + width]) for at in range(0, len(text), width)]


def _line_bond(line: Line, following: Line) -> tuple[int, ...]:
    """In any language, a definition begins after an empty line and is indented the least."""
    indent = _INDENT.match(following.text)
    is_replaced = line.mark == "-" and following.mark != " "
    depth = indent.end() if indent else 0
    return not indent, is_replaced, depth, bool(line.text.strip()), _lot(following.text)
