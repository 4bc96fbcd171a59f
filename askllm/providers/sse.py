"""Cutting a reply into frames: server-sent events as servers really write them, or JSON lines."""

from typing import Protocol

from askllm.core import limits
from askllm.core.errors import BadOutputError

DONE = b"data:[DONE]"

_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")


class Framing(Protocol):
    def feed(self, line: bytes) -> list[bytes]: ...

    def finish(self) -> list[bytes]: ...

    def is_last(self, frame: bytes) -> bool:
        """Whether nothing follows `frame`, given that the answer has ended."""


class JsonLines:
    def feed(self, line: bytes) -> list[bytes]:
        return [line]

    def finish(self) -> list[bytes]:
        return []

    def is_last(self, frame: bytes) -> bool:
        return True


class EventLines:
    """Makes one `data:` line of each event, of each bare JSON line, or of one whole document."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._document = bytearray()

    def feed(self, line: bytes) -> list[bytes]:
        line = line.removeprefix(b"\xef\xbb\xbf").rstrip()
        if not line:
            return _take(self._data)
        if line.startswith(_OTHER_FIELDS):
            return []
        is_data = line.startswith(b"data:")
        pending, value = (self._data, line[5:].lstrip()) if is_data else (self._document, line)
        # Some servers leave out the blank line, so an event that is plainly whole needs none.
        if not pending and (value == b"[DONE]" or (value[:1], value[-1:]) == (b"{", b"}")):
            return [b"data:" + value]
        pending += value + b"\n"
        if len(pending) > limits.LINE_BYTES:
            raise BadOutputError(f"one event was over {limits.LINE_BYTES // 2**20} MiB")
        return []

    def finish(self) -> list[bytes]:
        """An event that the end of the stream cut short is dropped."""
        return _take(self._document)

    def is_last(self, frame: bytes) -> bool:
        return frame == DONE


def _take(pending: bytearray) -> list[bytes]:
    value = bytes(pending).strip()
    pending.clear()
    return [b"data:" + value] if value else []
