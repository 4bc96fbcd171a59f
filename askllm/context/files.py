"""Reading one file: never more of it than could be sent, and alike however it was saved."""

import os
import re
import stat
from pathlib import Path
from typing import BinaryIO

import trio

from askllm.context.attachment import Line, Piece, numbered
from askllm.context.git import LARGEST_FILE
from askllm.context.ranges import Span
from askllm.context.screen import MARKER_LINES, Screen, signed_by_generator
from askllm.context.secrets import redact
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Omitted, Reason, Redaction
from askllm.core.settings import Settings
from askllm.core.text import REDACTED, decode, well_formed

_OPENING_BYTES = 8192
_KEY_LINES = 200  # read past a range, to see the end of a private key that it cuts
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a]")


class LeftOutError(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


def split_lines(data: bytes) -> list[str]:
    """As editors count them: `str.splitlines` would also break at form feeds."""
    text = decode(data)
    if "\0" in text:
        text = _unmarked_utf16(data)
    text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    return text.removesuffix("\n").split("\n") if text else []


def read_piece(
    screen: Screen, path: str, room: int, span: Span | None = None, *, new: bool = False
) -> Piece | Omitted:
    """With `new`, as the diff that adds the file."""
    name = well_formed(path)
    try:
        lines = _read_lines(screen, path, room, span)
    except LeftOutError as left_out:
        return Omitted(name, left_out.reason)
    first, last = (span[0], min(span[1], len(lines))) if span else (1, len(lines))
    if span and first > last:
        raise InvalidInputError(
            f"`files` asks for line {first:,} of {name!r}, which ends at line {len(lines):,}."
        )
    # All that was read is filtered, since a range may begin in the middle of a key.
    clean, mark = redact("\n".join(lines)), "+" if new else " "
    texts = clean.text.split("\n")[first - 1 : last]
    found = [one for one in clean.found if first <= one.line <= last]
    if span and REDACTED in texts[0] and not (found and found[0].line == first):
        found[:0] = [one for one in clean.found if one.line < first][-1:]
    return Piece(
        path=name,
        kind="diff" if new else "file",
        body=numbered(Line(number, mark, text) for number, text in enumerate(texts, first)),
        note="new file" if new else f"lines {first} to {last}" if span else "",
        redactions=tuple(Redaction(name, max(one.line, first), one.kind) for one in found),
        policy=screen.policy(screen.target(path)),
    )


async def read_text(settings: Settings, workspace: Path, path: str) -> str | None:
    """A whole file after the secret filter, or None if it is missing or may not be sent."""

    def read() -> str | None:
        screen = Screen(settings, workspace)
        try:
            inside = screen.relative(os.path.normpath(workspace / path))
            return redact("\n".join(_read_lines(screen, inside, LARGEST_FILE // 4))).text
        except (LeftOutError, ValueError):  # the second for a path that no file can have
            return None

    return await trio.to_thread.run_sync(read)


def _read_lines(screen: Screen, path: str, room: int, span: Span | None = None) -> list[str]:
    target = screen.target(path)
    if reason := screen.refuses(path) or (screen.refuses(target) if target != path else None):
        raise LeftOutError(reason)
    absolute = os.path.join(screen.root, target)
    try:
        with open(absolute, "rb", opener=_open_at_once) as file:
            return _lines_of(file, room, span)
    except OSError as error:
        if os.path.isfile(absolute) or not os.path.lexists(os.path.join(screen.root, path)):
            raise LeftOutError("unreadable") from error
        # A link to a folder or to nowhere, or a socket: there is no code to miss.
        raise LeftOutError("binary" if os.path.exists(absolute) else "missing") from error


def _open_at_once(path: str, flags: int) -> int:
    """Opening a named pipe would wait for a writer. Windows has none in its folders."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def _lines_of(file: BinaryIO, room: int, span: Span | None) -> list[str]:
    status = os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        raise LeftOutError("binary")
    data = file.read(_OPENING_BYTES)
    lines = split_lines(data)
    if signed_by_generator(lines[:MARKER_LINES]):
        raise LeftOutError("generated")
    if len(data) < _OPENING_BYTES:
        if not span and sum(map(len, lines)) > room:
            raise LeftOutError("size")
        return lines
    if span:
        lines = split_lines(data + file.read(LARGEST_FILE))
        if status.st_size > LARGEST_FILE + _OPENING_BYTES and len(lines) <= span[1]:
            raise LeftOutError("size")
        return lines[: span[1] + _KEY_LINES]
    most = max(room, 0) * (4 if b"\0" in data else 1)  # UTF-16 and UTF-32 shrink when sent
    if status.st_size > most:
        raise LeftOutError("size")
    return split_lines(data + file.read(most))


def _unmarked_utf16(data: bytes) -> str:
    """Source code is mostly ASCII, so in UTF-16 nearly every other byte of it is zero."""
    for zeros, encoding in ((data[1::2], "utf-16-le"), (data[::2], "utf-16-be")):
        if zeros.count(0) > 0.7 * len(zeros):
            text = data.decode(encoding, "replace")
            if not _CONTROL.search(text):
                return text
    raise LeftOutError("binary")
