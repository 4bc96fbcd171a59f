"""An answer as it arrives. Each block is laid out once, when it ends, and is plain until then."""

import importlib
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import ModuleType

from rich.cells import chop_cells
from rich.console import Console, RenderableType
from rich.segment import SegmentLines
from rich.text import Text

from askllm.core.answer import Answer
from askllm.core.panel import Progress
from askllm.core.text import inert
from askllm.frontends.cli.terminal.live import Region, redrawing, spinner

# A whole line at the margin, after a blank one: only there is it worth looking for a block's end.
_FRESH_START = re.compile(r"\n[ \t]*\r?\n(?=(\S.*)\n)")
_LIST_ITEM = re.compile(r"\s*(?:[-+*]|\d+[.)])\s")
_LINE_END = re.compile(r"\r\n|\r|\n")
_LONGEST_SEARCHED = 100_000  # an open block past this is laid out at the end
_WITHDRAWN = Text("(The text above was withdrawn. The answer follows.)", "yellow")


def _views() -> ModuleType:
    """Markdown takes as long to import as a warm model takes to answer, so the two overlap."""
    return importlib.import_module("askllm.frontends.cli.terminal.answer")


class Stream:
    def __init__(self, console: Console) -> None:
        self.region = Region(console)
        self._console = console
        self._seat, self._started = "", time.monotonic()
        self._activity = ""  # shown until the model writes again
        self._has_scrolled = False
        self._laid_out: list[str] = []  # lines that are still in the region
        self._closed: list[str] = []  # the text that has been laid out
        self._open = ""  # and what follows it
        self._searched = 0  # how far into that the end of a block was looked for
        self._plain = [""]  # its last screenful
        self._news: list[str] = []

    def hear(self, progress: Progress) -> None:
        self._seat = inert(str(progress.seat))
        self._activity = " ".join(inert(progress.activity[:400]).split())
        if progress.kind == "started":
            _views()
        elif progress.kind == "reset":
            self._withdraw()
        elif progress.text:
            self._news.append(progress.text)

    def draw(self) -> None:
        width, height = self._console.size
        if self._news:
            news, self._news = "".join(self._news), []
            self._open += news
            if "\n" in news and self._close_blocks():
                self._plain, news = [""], self._open
            self._plain = _wrapped(self._plain, news, width - 1, max(1, height - 2))
        words = f" {self._seat} {time.monotonic() - self._started:.0f}s {self._activity}".rstrip()
        status = self.region.line(width - 1, spinner(), (words, "dim"))
        plain = self._plain if self._open else []
        if gone := self.region.show([*self._laid_out, *plain, status]):
            self._has_scrolled = True
            del self._laid_out[:gone]

    def finish(self, answer: Answer) -> None:
        """Print what has not yet scrolled into place."""
        if answer.dry_run:
            self._console.print(_views().answer_view(answer), soft_wrap=True)
            return
        closed, text = "".join(self._closed).strip(), answer.text.lstrip()
        if not text.startswith(closed):
            self._withdraw()
            closed = ""
        self._lay_out(_views().markdown(text[len(closed) :] if closed else answer.text))
        self._console.file.write("".join(f"{line}\n" for line in self._laid_out))
        self._console.print(_views().answer_notes(answer))

    def _withdraw(self) -> None:
        self._laid_out, self._closed, self._news = [], [], []
        self._open, self._searched, self._plain = "", 0, [""]
        if self._has_scrolled:
            self._lay_out(_WITHDRAWN)

    def _close_blocks(self) -> bool:
        """Lay out every block that another has followed."""
        text = self._open
        starts = list(_FRESH_START.finditer(text, self._searched))
        if not starts:
            return False
        self._searched = starts[-1].end()
        is_one_list = _LIST_ITEM.match(text) and all(_LIST_ITEM.match(s[1]) for s in starts)
        if is_one_list or starts[0].end() > _LONGEST_SEARCHED:
            return False
        blocks = _views().parser(inline=False).parse(text[: text.rindex("\n") + 1])
        first_lines = [block.map[0] for block in blocks if block.level == 0 and block.map]
        if len(first_lines) < 2:
            return False
        cut = list(_LINE_END.finditer(text))[first_lines[-1] - 1].end()
        self._closed.append(text[:cut])
        self._open, self._searched = text[cut:], 0
        self._lay_out(_views().markdown(text[:cut]))
        return True

    def _lay_out(self, text: RenderableType) -> None:
        lines = self._console.render_lines(text, pad=False)
        for end in (0, -1):
            while lines and not "".join(part.text for part in lines[end]).strip():
                del lines[end]
        if lines:
            with self._console.capture() as captured:
                self._console.print(SegmentLines(lines, new_lines=True), crop=False)
            self._laid_out += captured.get().split("\n")  # the last is the gap after the block


def _wrapped(lines: list[str], news: str, width: int, most: int) -> list[str]:
    """The last `most` lines, once `news` has been added to them."""
    *whole, last = lines
    for line in (last + inert(news[-width * most :])).expandtabs(4).split("\n"):
        rest = line
        while len(fitting := "".join(chop_cells(rest[: width + 1], max(2, width))[:1])) < len(rest):
            whole.append(fitting[: fitting.rfind(" ") + 1] or fitting)
            rest = rest[len(whole[-1]) :]
        whole.append(rest)
    return whole[-most:]


@asynccontextmanager
async def streaming(console: Console) -> AsyncIterator[Stream]:
    stream = Stream(console)
    async with redrawing(stream.region, stream.draw):
        yield stream
