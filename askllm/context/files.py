"""Reading one file: never more of it than could be sent, and alike however it was saved."""

import codecs
import contextlib
import os
import stat
import sys
from pathlib import Path
from typing import BinaryIO

from attrs import evolve

from askllm.context.attachment import Line, Piece, numbered
from askllm.context.exclusions import MARKER_LINES, Exclusions, is_outside, signed_by_generator
from askllm.context.git import LARGEST_FILE
from askllm.context.images import has_image_name, measured, media_type
from askllm.context.secrets import redact
from askllm.context.selection import Span
from askllm.core import limits
from askllm.core.errors import InvalidInputError
from askllm.core.reader import Image
from askllm.core.receipt import Omitted, Reason
from askllm.core.text import REDACTED, decode, well_formed
from askllm.system.pipelines import file_id, output_files

ANY_SIZE = sys.maxsize  # as the room for a piece

_OPENING_BYTES = 8192
_KEY_LINES = 200  # read past a range, to see the end of a private key that it cuts
_HEADER_BYTES = 512  # where a binary format has its fields, even if text follows, as in a tar
_CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])  # without those of a terminal


class LeftOutError(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class OwnOutputs:
    """The files that this very command is writing, as with `askllm review > review.md`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files = output_files()

    def __contains__(self, path: str) -> bool:
        return file_id(os.path.join(self._root, path)) in self._files


def size_on_disk(file: Path) -> int:
    try:
        return file.lstat().st_size
    except OSError:
        return 0


def split_lines(data: bytes) -> list[str]:
    """As editors count them: `str.splitlines` would also break at form feeds."""
    text = _text(data)
    return text.removesuffix("\n").split("\n") if text else []


def whole_text(data: bytes) -> str:
    """A file's text with LF endings, unless it is binary or larger than any that is sent."""
    if len(data) > _OPENING_BYTES:
        _text(data[:_OPENING_BYTES])  # spares decoding the rest of an image
    if len(data) > LARGEST_FILE:
        raise LeftOutError("size")
    return _text(data)


def _text(data: bytes) -> str:
    """The start of a file is enough to learn that it is binary."""
    text = decode(data)
    if "\0" in text:
        narrow = data if text.count("\0") == data.count(0) else text.encode()  # not UTF-16
        if _is_binary(narrow):
            raise LeftOutError("binary")
        text = decode(narrow.replace(b"\0", rb"\x00"))
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def _is_binary(data: bytes) -> bool:
    """Whether the NULs in `data` belong to a format, or have strayed into text."""

    def controls(part: bytes) -> int:
        return len(part) - len(part.translate(None, _CONTROLS))

    header = data[:_HEADER_BYTES]
    odd = header.count(0) + controls(header)
    if 4 * odd > len(header) or controls(header) > 16 or b"\0\0\0" in header[:8]:
        return True
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data)  # which lets the end be cut
    except UnicodeDecodeError:
        return odd > 8 or any(200 * controls(part) > len(part) for part in (header[:64], data))
    return False


def read_piece(
    exclusions: Exclusions,
    path: str,
    room: int,
    span: Span | None = None,
    *,
    new: bool = False,
) -> Piece | Omitted:
    """With `new`, as the diff that adds the file."""
    name = well_formed(path)
    try:
        if new and os.path.islink(exclusions.root / path):
            return _new_link(exclusions, path)
        lines = _read_lines(exclusions, path, room, span)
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
        secrets=tuple(evolve(one, line=max(one.line, first)) for one in found),
        policy=exclusions.policy(exclusions.target(path)),
    )


def read_named(
    exclusions: Exclusions, path: str, room: int, span: Span | None = None
) -> Piece | Omitted:
    """Of a file that was named by itself, which is the only way to have an image sent."""
    item = read_piece(exclusions, path, room, span)
    # Any other reason comes before a look at the bytes. A tiny image can pass for text.
    if isinstance(item, Omitted) and item.reason not in ("binary", "size"):
        return item
    target, name = exclusions.target(path), well_formed(path)
    try:
        image = _image_in(exclusions.root / target, name)
    except LeftOutError as left_out:
        return Omitted(name, left_out.reason)
    if not image:
        is_foreign = item == Omitted(name, "binary") and has_image_name(path)
        return Omitted(name, "bad-image") if is_foreign else item
    if span:
        raise InvalidInputError(f"`files` asks for lines of {name!r}, which is an image.")
    if not (size := measured(image.media_type, image.data)):
        return Omitted(name, "bad-image")
    if max(size) > limits.IMAGE_PIXELS:
        return Omitted(name, "image-limit")
    note = f"an image of {size[0]} by {size[1]} pixels"
    policy = exclusions.policy(target)
    return Piece(path=name, kind="file", body="", note=note, policy=policy, image=image)


def _image_in(file: Path, name: str) -> Image | None:
    if not os.path.isfile(file):
        return None
    try:
        with open(file, "rb", opener=_open_at_once) as opened:
            if not (kind := media_type(opened.read(_OPENING_BYTES))):
                return None
            if os.fstat(opened.fileno()).st_size > limits.IMAGES_BYTES:
                raise LeftOutError("image-limit")
            opened.seek(0)
            return Image(kind, opened.read(limits.IMAGES_BYTES), name)
    except OSError as error:
        raise LeftOutError("unreadable") from error


def unfiltered_text(file: Path) -> str:
    """To be searched, and never sent. "" for a link, and for what is not text or is too large."""
    with contextlib.suppress(OSError, LeftOutError):
        status = file.lstat()
        if stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE:
            with open(file, "rb", opener=_open_at_once) as opened:
                return whole_text(opened.read(status.st_size))
    return ""


def unfiltered_bytes(file: str) -> bytes:
    """Of a plain file. Of one that is too large, only so much that this shows."""
    try:
        with open(file, "rb", buffering=0, opener=_open_at_once) as opened:
            status = os.fstat(opened.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise LeftOutError("binary")
            return opened.read(LARGEST_FILE + 1 if status.st_size > LARGEST_FILE else -1)
    except OSError as error:
        raise LeftOutError("unreadable" if os.path.exists(file) else "missing") from error


def is_binary_file(file: Path) -> bool:
    try:
        with open(file, "rb", opener=_open_at_once) as opened:
            _text(opened.read(_OPENING_BYTES) or b"")
    except LeftOutError:
        return True
    except OSError:
        pass
    return False


def _new_link(exclusions: Exclusions, path: str) -> Piece:
    """Git records where a link points, and nothing of what is there."""
    if reason := exclusions.refuses(path):
        raise LeftOutError(reason)
    target = exclusions.target(path)
    if (
        not is_outside(target) and exclusions.forbids(target) == "excluded"
    ):  # a name can be the secret
        raise LeftOutError("excluded")
    try:
        clean = redact(well_formed(os.readlink(exclusions.root / path)))
    except OSError as error:
        raise LeftOutError("unreadable") from error
    name = well_formed(path)
    return Piece(
        path=name,
        kind="diff",
        body="",
        note=f"new symbolic link to {clean.text}",
        secrets=tuple(evolve(one, line=1) for one in clean.found),
        policy=exclusions.policy(path),
    )


def _read_lines(
    exclusions: Exclusions, path: str, room: int, span: Span | None = None
) -> list[str]:
    target = exclusions.target(path)
    if reason := exclusions.refuses(path) or (
        exclusions.refuses(target) if target != path else None
    ):
        raise LeftOutError(reason)
    absolute = os.path.join(exclusions.root, target)
    try:
        with open(absolute, "rb", opener=_open_at_once) as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise LeftOutError("binary")
            return _lines_of(file, status.st_size, room, span)
    except OSError as error:
        if os.path.isfile(absolute) or not os.path.lexists(os.path.join(exclusions.root, path)):
            raise LeftOutError("unreadable") from error
        # A link to a folder or to nowhere, or a socket: there is no code to miss.
        raise LeftOutError("binary" if os.path.exists(absolute) else "missing") from error


def _open_at_once(path: str, flags: int) -> int:
    """Opening a named pipe would wait for a writer. Windows has none in its folders."""
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def _lines_of(file: BinaryIO, size: int, room: int, span: Span | None) -> list[str]:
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
        if size > LARGEST_FILE + _OPENING_BYTES and len(lines) <= span[1]:
            raise LeftOutError("size")
        return lines[: span[1] + _KEY_LINES]
    widest = 4 if b"\0" in data else 1  # UTF-16 and UTF-32 shrink when sent
    most = min(max(room, 0) * widest, LARGEST_FILE)
    if size > most:
        raise LeftOutError("size")
    return split_lines(data + file.read(most))
