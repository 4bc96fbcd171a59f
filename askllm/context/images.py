"""Knowing an image by its bytes, and whether it is whole.

Some CLIs put a note in place of an image that they cannot decode, and tell only the model.
"""

import re
import struct
import zlib
from contextlib import suppress

Size = tuple[int, int]  # in pixels

_MARKS = {
    "image/png": rb"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a.{0,1000}?\0",
    "image/webp": rb"RIFF....WEBPVP8",
}
_NAME = re.compile(r"\.(?:png|jpe?g|gif|webp|hei[cf]|avif|tiff?|bmp)$", re.IGNORECASE)
_JPEG_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_JPEG_SCAN = 0xDA


def media_type(opening: bytes) -> str | None:
    return next((kind for kind, mark in _MARKS.items() if re.match(mark, opening, re.DOTALL)), None)


def has_image_name(path: str) -> bool:
    return bool(_NAME.search(path))


def measured(kind: str, data: bytes) -> Size | None:
    """None for one that is cut short or whose structure is broken. No pixel is decoded."""
    measure = {"image/png": _png, "image/jpeg": _jpeg, "image/gif": _gif, "image/webp": _webp}
    with suppress(struct.error, IndexError):
        size = measure[kind](data)
        return size if size and all(size) else None
    return None


def _png(data: bytes) -> Size | None:
    at, has_pixels = 8, False
    while True:
        length, name = struct.unpack_from(">I4s", data, at)
        end = at + 8 + length
        (checksum,) = struct.unpack_from(">I", data, end)
        # Decoders pass over a damaged chunk that is optional, as its small first letter says.
        if name[:1].isupper() and checksum != zlib.crc32(memoryview(data)[at + 4 : end]):
            return None
        if name == b"IEND":
            return struct.unpack_from(">II", data, 16) if has_pixels else None
        at, has_pixels = end + 4, has_pixels or name == b"IDAT"


def _jpeg(data: bytes) -> Size | None:
    at, size = 2, None
    while data[at] == 0xFF:
        marker = data[at + 1]
        if marker == 0xFF:  # padding
            at += 1
            continue
        if marker == _JPEG_SCAN:  # a phone may put a video after the end
            return size if data.find(b"\xff\xd9", at) > 0 else None
        if marker in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", data, at + 5)
            size = width, height
        at += 2 + struct.unpack_from(">H", data, at + 2)[0]
    return None


def _gif(data: bytes) -> Size | None:
    def palette(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    at = 13 + palette(data[10])
    while data[at] in b"!,":
        is_frame = data[at] == ord(",")
        at += 11 + palette(data[at + 9]) if is_frame else 2
        while data[at]:
            at += 1 + data[at]
        if is_frame:  # the first is all that a model is shown
            return struct.unpack_from("<HH", data, 6)
        at += 1
    return None


def _webp(data: bytes) -> Size | None:
    if struct.unpack_from("<I", data, 4)[0] + 8 > len(data):
        return None
    if data[12:16] == b"VP8X":
        width, height = struct.unpack_from("3s3s", data, 24)
        return int.from_bytes(width, "little") + 1, int.from_bytes(height, "little") + 1
    if data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", data, 26)
    return width & 0x3FFF, height & 0x3FFF
