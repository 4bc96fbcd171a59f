"""A live row for each seat: its mark, its name, its time and a few words."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from attrs import Factory, define
from rich.console import Console, RenderableType
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from askllm.core.panel import Outcome, Seat
from askllm.core.progress import Listener, Progress
from askllm.core.text import inert
from askllm.frontends.cli.terminal.live import redrawing
from askllm.frontends.results.phrases import seconds

MARKS = {
    "complete": Text("✓", "green"),
    "partial": Text("!", "yellow"),
    "failed": Text("✗", "red"),
    "running": Text("…", "cyan"),
    "not-asked": Text("·", "dim"),
}

_KEPT_CHARS = 200_000  # of a seat's text, which is looked through for each frame
_MARK_AND_TIME = 12  # columns


@define
class _Row:
    started: float = Factory(time.monotonic)
    text: str = ""
    ending: tuple[Text, float, str] | None = None


@asynccontextmanager
async def seat_rows(
    console: Console,
    news: Callable[[str, int], str],
    ending: Callable[[Outcome], tuple[str, str]],
) -> AsyncIterator[Listener]:
    """`news` makes words of a seat's text so far, for so many columns. `ending` gives the status
    and the last words of a seat that has finished."""
    rows: dict[Seat, _Row] = {}
    spinner = Spinner("dots", style="cyan")

    def hear(progress: Progress) -> None:
        row = rows.setdefault(progress.seat, _Row())
        row.text = "" if progress.kind == "reset" else (row.text + progress.text)[-_KEPT_CHARS:]
        if outcome := progress.outcome:
            status, words = ending(outcome)
            row.ending = MARKS[status], outcome.duration_ms, words

    def draw() -> RenderableType:
        if not rows:
            spinner.text = Text("preparing", "dim")
            return spinner
        spinner.text = ""
        room = max(10, console.width - max(len(str(seat)) for seat in rows) - _MARK_AND_TIME)
        table = Table.grid(padding=(0, 1), expand=True)
        for ratio in (None, None, None, 1):
            table.add_column(no_wrap=True, ratio=ratio)
        for seat in sorted(rows, key=str):
            row = rows[seat]
            so_far = (time.monotonic() - row.started) * 1000
            mark, took, words = row.ending or (spinner, so_far, news(row.text, room))
            table.add_row(
                mark,
                Text(inert(str(seat)), "bold"),
                Text(seconds(took), "dim", justify="right"),
                Text(" ".join(inert(words[:400]).split()), "dim"),
            )
        return table

    async with redrawing(console, draw):
        yield hear
