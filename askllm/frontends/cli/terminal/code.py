"""A finding's code and its fix, with a margin that keeps wrapped lines apart from real ones."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from itertools import takewhile

from attrs import frozen
from rich.console import Console, ConsoleOptions, RenderResult
from rich.syntax import Syntax
from rich.text import Text

from askllm.core.text import inert
from askllm.features.review.result import Place

_CODE_LINES = 12
_FIX_LINES = 40
_DIFF_STYLES = {"-": "red", "+": "green", " ": "dim"}


@frozen
class Listing:
    rows: Sequence[tuple[Text, Text]]  # each line's margin, and the line

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = max(margin.cell_len for margin, _ in self.rows)
        room = max(1, options.max_width - width - 1)
        for margin, line in self.rows:
            pieces = line.wrap(console, room, justify="default", overflow="fold", no_wrap=False)
            for number, piece in enumerate(pieces):
                mark = Text("↪", "dim") if number else margin
                yield Text.assemble(" " * (width - mark.cell_len), mark, " ", piece)


def code_listing(place: Place, colour: str) -> Listing:
    """The real lines, not the model's copy of them."""
    shown, rows = place.code[:_CODE_LINES], []
    syntax = Syntax("", Syntax.guess_lexer(place.file), theme="ansi_dark")
    lines = syntax.highlight(_dedented(text for _, text in shown)).split("\n", allow_blank=True)
    for (number, _), line in zip(shown, lines, strict=False):
        if place.line <= number <= place.end_line:
            rows.append((Text(f"{number} {'-' if place.removed else '┃'}", colour), line))
        elif line.plain.strip():
            rows.append((Text(f"{number} │", "dim"), Text(line.plain, "dim")))
    if place.end_line > shown[-1][0]:
        rows.append((Text("⋮", "dim"), Text(f"to line {place.end_line}", "dim")))
    return Listing(rows)


def diff_listing(diff: Sequence[tuple[str, str]]) -> Listing:
    shown = diff[:_FIX_LINES]
    marks = "".join(mark for mark, _ in shown)
    code = _dedented(line for _, line in shown).split("\n")
    rows = [
        (Text(mark, _DIFF_STYLES[mark]), Text(line, _DIFF_STYLES[mark]))
        for mark, line in zip(marks, code, strict=False)
    ]
    for pair in re.finditer(r"(?<!-)-\+(?!\+)", marks):
        _stress_difference(rows[pair.start()][1], rows[pair.start() + 1][1])
    if more := len(diff) - len(shown):
        rows.append((Text("⋮", "dim"), Text(f"and {more} more, which --json has", "dim")))
    return Listing(rows)


def _dedented(lines: Iterable[str]) -> str:
    return textwrap.dedent("\n".join(inert(line).expandtabs(4) for line in lines))


def _stress_difference(old: Text, new: Text) -> None:
    start = _common_start(old.plain, new.plain)
    end = _common_start(old.plain[start:][::-1], new.plain[start:][::-1])
    for line in (old, new):
        line.stylize("bold", start, len(line) - end)


def _common_start(a: str, b: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, a, b)))
