"""Cutting a stream of bytes into lines.

Only a newline ends a line: U+2028 and U+0085 are legal inside JSON strings.
"""

import re
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Self

from askllm.core import limits
from askllm.core.errors import BadOutputError

# By ECMA-48: a control sequence, a string such as a title, any other escape, and the bell,
# backspace and shifts. JSON allows none of these bytes, so no event loses anything by them.
_ESCAPE = re.compile(
    rb"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|[]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[ -/]*+[0-z|~])"
    rb"|[\x07\x08\x0e\x0f]"
)


def without_escapes(output: bytes) -> bytes:
    """Less what was meant for a terminal, which CLIs and their wrappers print to pipes too."""
    is_plain = not any(byte in output for byte in b"\x1b\x07\x08\x0e\x0f")  # far quicker
    return output if is_plain else _ESCAPE.sub(b"", output)


class LineTooLongError(BadOutputError):
    """Stands in for a line that was dropped. Reading can go on with the next."""


class LineBuffer:
    """Bytes in, lines out, in linear time and bounded memory.

    None marks an overlong line as soon as it is one.
    """

    def __init__(self, limit: int = limits.LINE_BYTES) -> None:
        self.limit = limit
        self._pending = bytearray()
        self._dropping = False

    def feed(self, data: bytes) -> list[bytes | None]:
        lines: list[bytes | None] = []
        *ended, rest = data.split(b"\n")
        for piece in ended:
            lines += self._add(piece)
            if not self._dropping:
                lines.append(self._take())
            self._dropping = False
        return lines + self._add(rest)

    def finish(self) -> list[bytes | None]:
        """The last line, if the stream ended without a newline."""
        return [self._take()] if self._pending else []

    def _add(self, piece: bytes) -> list[bytes | None]:
        if self._dropping:
            return []
        self._pending += piece
        if len(self._pending) <= self.limit:
            return []
        self._pending.clear()
        self._dropping = True
        return [None]

    def _take(self) -> bytes:
        line = bytes(self._pending).removesuffix(b"\r")
        self._pending.clear()
        return line


class Lines:
    """The lines of whatever `receive` gives, until it gives nothing."""

    def __init__(
        self, receive: Callable[[], Awaitable[bytes | bytearray]], buffer: LineBuffer | None = None
    ) -> None:
        self._receive = receive
        self._buffer = buffer or LineBuffer()
        self._ready: deque[bytes | None] = deque()
        self._ended = False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        while not self._ready:
            if self._ended:
                raise StopAsyncIteration
            data = await self._receive()
            self._ended = not data
            self._ready += self._buffer.feed(bytes(data)) if data else self._buffer.finish()
        line = self._ready.popleft()
        if line is None:
            raise LineTooLongError(f"one line was over {self._buffer.limit // 2**20} MiB")
        return line
