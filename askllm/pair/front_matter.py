"""Splitting the marker into flat `key: value` lines and a body, as people type and save it."""

import re
from typing import NamedTuple

from askllm.core.text import decode

_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’", "`": "`"}


class Entry(NamedTuple):
    line: int
    key: str
    value: str


class Document(NamedTuple):
    entries: list[Entry]
    body: str
    warnings: list[str]
    strays: tuple[Entry, ...] = ()  # lines like entries, in a marker that has no front matter


def text_lines(data: bytes) -> list[str]:
    """The lines of a file that a person wrote, in any encoding and with any line ending."""
    text = decode(data).replace("\ufeff", "").replace("\u200b", "").rstrip("\x1a\0")
    return re.split(r"\r*\n|\r", text)


def parse(data: bytes) -> Document:
    lines = _without_code_fence(text_lines(data))
    whole = "\n".join(lines).strip()
    start = next((at for at, line in enumerate(lines) if line.strip()), 0)
    if not _is_fence(lines[start]):
        return Document([], whole, [], _entries_in(lines))
    end = next((at for at in range(start + 1, len(lines)) if _is_fence(lines[at])), None)
    if end is None:
        return Document([], whole, ["the front matter has no closing `---`, so none of it applies"])
    entries, warnings = [], []
    for number, line in enumerate(lines[start + 1 : end], start + 2):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        key, colon, value = line.partition(":")
        if colon:
            entries.append(Entry(number, _bare(key), _bare(value)))
        else:
            warnings.append(f"line {number}, {line.strip()[:60]!r}, is not `key: value`")
    return Document(entries, "\n".join(lines[end + 1 :]).strip(), warnings)


def _entries_in(lines: list[str]) -> tuple[Entry, ...]:
    parts = ((number, *line.partition(":")) for number, line in enumerate(lines, 1))
    return tuple(Entry(at, _bare(key), _bare(value)) for at, key, colon, value in parts if colon)


def _without_code_fence(lines: list[str]) -> list[str]:
    """A marker that was copied from a page or a chat may still have one around it."""
    filled = [at for at, line in enumerate(lines) if line.strip()]
    if len(filled) > 2 and lines[filled[0]].startswith("```") and _is_fence(lines[filled[1]]):
        outer = (filled[0], filled[-1] if lines[filled[-1]].startswith("```") else None)
        return ["" if at in outer else line for at, line in enumerate(lines)]
    return lines


def _is_fence(line: str) -> bool:
    fence = _bare(line)
    return len(fence) >= 3 and not fence.strip("-")


def _bare(text: str) -> str:
    """Without a comment, and without one pair of quotes."""
    text = text.strip()
    if closing := _QUOTES.get(text[:1]):
        inside, closed, rest = text[1:].partition(closing)
        if closed and rest.lstrip()[:1] in ("", "#"):
            return inside.strip()
    return re.split(r"(?:^|\s)#", text, maxsplit=1)[0].strip()
