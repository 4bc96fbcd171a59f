"""Cutting a result into pages that fit a host, whatever its shape.

Hosts show their model either the text or the fields, so each half is cut to fit by itself. In
the fields, short values are repeated on every page, while long strings and lists run on from one
page to the next. A list breaks between its items unless one item alone is too large; the later
parts of that item are marked `continued`.
"""

import json
import math
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise, zip_longest
from typing import Any

from attrs import frozen

from askllm.core.json_fields import Json

_LEAST_ROOM = 32  # so that cutting always advances
_SHORT = 200  # bytes of a value that is repeated rather than cut
_BREAKS = ("\n### ", "\n")  # each seat and each finding begins with a heading


@frozen
class Page:
    text: str
    fields: Json | None = None


def paginate(whole: Page, room: float, lines: float = math.inf) -> list[Page]:
    """Pages whose text, and whose fields as compact JSON, each take at most `room` bytes.

    The text also has at most `lines` line breaks.
    """
    if room == math.inf or (
        max(_bytes(whole.text), _size(whole.fields)) <= room and whole.text.count("\n") <= lines
    ):
        return [whole]

    def weight(text: str) -> int:
        return max(_bytes(text), math.ceil(text.count("\n") * size / lines))

    size = int(room)
    parts = [] if whole.fields is None else _cut(whole.fields, size, size)
    texts = [
        piece
        for stretch in _in_step(whole.text, [part.get("response") for part in parts])
        for piece in _cut_text(stretch, size, size, weight)
    ]
    spare = whole.fields and _hollow(whole.fields)
    return [Page(text or "", part or spare) for text, part in zip_longest(texts, parts)]


def _in_step(text: str, responses: list[Any]) -> list[str]:
    """The text, cut where `response` is, so that both halves of a page say the same."""
    pieces = [piece for piece in responses if isinstance(piece, str)]
    start = text.find("".join(pieces)) if any(pieces) else -1
    if start < 0:
        return [text]
    ends = [start + length for length in accumulate(map(len, pieces))]
    return [text[begin:end] for begin, end in pairwise((0, *ends[:-1], len(text)))]


def _cut(value: Any, first: int, room: int) -> list[Any]:
    """Parts of `value`: the first fits `first`, and may be empty; the others fit `room`."""
    if _size(value) <= first:
        return [value]
    if isinstance(value, str):
        return list(_cut_text(value, first, room, _size))
    if isinstance(value, list):
        return _cut_list(value, first, room)
    return _cut_object(value, first, room) if isinstance(value, dict) else [value]


def _cut_text(text: str, first: int, room: int, measure: Callable[[str], int]) -> Iterator[str]:
    start, limit = 0, max(first, 2)
    while True:
        piece = text[start : start + limit]
        while (size := measure(piece)) > limit:
            piece = piece[: len(piece) * limit // size]
        if start + len(piece) == len(text):
            yield piece
            return
        for mark, earliest in zip(_BREAKS, (len(piece) // 4, len(piece) * 3 // 4), strict=True):
            if (found := piece.rfind(mark, earliest)) >= 0:
                piece = piece[: found + 1]
                break
        yield piece
        start, limit = start + len(piece), max(room, _LEAST_ROOM)


def _cut_list(items: list[Any], first: int, room: int) -> list[Any]:
    parts: list[list[Any]] = [[]]
    left = first - len("[]")
    for item in items:
        size = _size(item) + len(",")
        if size <= left:
            parts[-1].append(item)
            left -= size
            continue
        later = room - len('[,"continued":true]')
        begins_here = size + len("[]") > room and left > room // 2
        head, *rest = _cut(item, left - 1 if begins_here else room - len("[]"), later)
        if begins_here:
            parts[-1].append(head)
        else:
            parts.append([head])
        parts += ([part | {"continued": True} if isinstance(part, dict) else part] for part in rest)
        left = room - _size(parts[-1])
    return parts


def _cut_object(fields: Json, first: int, room: int) -> list[Json]:
    shell = _hollow(fields)
    parts = [dict(shell)]
    running_on = (name for name, value in fields.items() if value != shell[name])
    # The smallest first, so that warnings are on the first page.
    for name in sorted(running_on, key=lambda name: _size(fields[name])):
        empty = _size(shell[name])
        left = (room if parts[1:] else first) - _size(parts[-1]) + empty
        parts[-1][name], *rest = _cut(fields[name], left, room - _size(shell) + empty)
        parts += (shell | {name: part} for part in rest)
    return parts


def _hollow(fields: Json) -> Json:
    """What every page repeats."""

    def emptied(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return _hollow(value)
        if isinstance(value, str) and (name == "response" or _size(value[: _SHORT + 1]) > _SHORT):
            return ""
        return [] if isinstance(value, list) else value

    return {name: emptied(name, value) for name, value in fields.items()}


def _size(value: Any) -> int:
    return _bytes(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def _bytes(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))
