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


class Abridged(bytes):
    """The two ends of an overlong line, with a newline in place of its middle."""


class LineBuffer:
    """Bytes in, lines out, in linear time and bounded memory.

    None marks an overlong line as soon as it is one. With `ends`, that many bytes of each end are
    kept instead, and given as `Abridged` once the line is over.
    """

    def __init__(self, limit: int = limits.LINE_BYTES, *, ends: int = 0) -> None:
        self.limit = limit
        self._ends = ends
        self._head = b""
        self._pending = bytearray()
        self._dropping = False

    def feed(self, data: bytes) -> list[bytes | None]:
        lines: list[bytes | None] = []
        *ended, rest = data.split(b"\n")
        for piece in ended:
            lines += self._add(piece)
            if self._ends or not self._dropping:
                lines.append(self._take())
            self._dropping = False
        return lines + self._add(rest)

    def finish(self) -> list[bytes | None]:
        """The last line, if the stream ended without a newline."""
        return [self._take()] if self._pending else []

    def _add(self, piece: bytes) -> list[bytes | None]:
        self._pending += piece
        overflows = not self._dropping and len(self._pending) > self.limit
        if overflows:
            self._head, self._dropping = bytes(self._pending[: self._ends]), True
        if self._dropping:
            self._pending = self._pending[max(0, len(self._pending) - self._ends) :]
        return [None] if overflows and not self._ends else []

    def _take(self) -> bytes:
        line = bytes(self._pending).removesuffix(b"\r")
        self._pending.clear()
        return Abridged(self._head + b"\n" + line) if self._dropping else line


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
