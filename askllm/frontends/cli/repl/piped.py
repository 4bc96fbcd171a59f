"""Lines from a pipe or a file, each read only when the one before has been answered."""

import codecs

from askllm.core.text import decode, inert
from askllm.frontends.cli import piping
from askllm.system.lines import Lines

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


class PipedInput:
    def __init__(self) -> None:
        self._lines = Lines(self._receive)
        self._is_first = True
        self._in_line = False

    async def read(self, prompt: str) -> str | None:
        print(inert(prompt), end="", flush=True)
        try:
            line = await anext(self._lines, None)
        finally:
            print()  # no terminal echoes the line's end
        return None if line is None else decode(line)

    async def _receive(self) -> bytes:
        data, is_first, self._is_first = await piping.receive(), self._is_first, False
        if is_first and data.startswith(_WIDE_MARKS):  # a saved file, where a byte ends no line
            chunks = [data]
            while more := await piping.receive():
                chunks.append(more)
            data = decode(b"".join(chunks)).encode()
        data = data if b"\n" in data else data.replace(b"\r", b"\n")
        # The whole lines that came together tell their encoding better than each does alone.
        start, end = data.find(b"\n") + 1 if self._in_line else 0, data.rfind(b"\n") + 1
        self._in_line = end < len(data)
        return data[:start] + decode(data[start:end]).encode() + data[end:]
