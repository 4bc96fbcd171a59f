"""A live row for each seat: its mark, its name, its time and a few words."""

import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from operator import attrgetter

from attrs import Factory, define
from rich.console import Console
from rich.text import Text

from askllm.core.answer import Answer
from askllm.core.errors import AskError
from askllm.core.panel import Listener, Progress, Seat
from askllm.core.text import counted, inert, seconds
from askllm.features.review.opinion import read_opinion
from askllm.frontends.cli.terminal.live import Region, redrawing, spinner

MARKS = {
    "complete": Text("✓", "green"),
    "partial": Text("!", "yellow"),
    "failed": Text("✗", "red"),
    "running": Text("…", "cyan"),
    "not-asked": Text("·", "dim"),
}

_KEPT_CHARS = 200_000  # of a seat's text, which is looked through for each frame
_MARK_AND_TIME = 12  # columns
_TITLE = re.compile(r'"title"\s*:\s*"((?:[^"\\]|\\.)*)')


@define
class _Row:
    started: float = Factory(time.monotonic)
    text: str = ""
    activity: str = ""  # shown until the seat writes again
    spent_ms: int = 0  # over all its rounds
    ending: tuple[tuple[str, str], float, str] | None = None


@asynccontextmanager
async def seat_rows(
    console: Console,
    news: Callable[[str, int], str],
    ending: Callable[[Answer], tuple[str, str]],
) -> AsyncIterator[Listener]:
    """`news` makes words of a seat's text so far, for so many columns. `ending` gives the status
    and the last words of a seat that has answered, or raises."""
    rows: dict[Seat, _Row] = {}
    region = Region(console)

    def hear(progress: Progress) -> None:
        row = rows.setdefault(progress.seat, _Row())
        row.text = "" if progress.kind == "reset" else (row.text + progress.text)[-_KEPT_CHARS:]
        row.activity = progress.activity
        if progress.kind == "started":  # it may be asked again
            row.ending = None
        if outcome := progress.outcome:
            try:
                status, words = ending(outcome.unwrap())
            except AskError as error:
                status, words = "failed", str(error)
            row.spent_ms += outcome.duration_ms
            row.ending = (MARKS[status].plain, str(MARKS[status].style)), row.spent_ms, words

    def draw() -> None:
        width, height = console.size
        names = {seat: inert(str(seat)) for seat in sorted(rows, key=str)}
        widest = max(map(len, names.values()), default=0)
        room = max(10, width - widest - _MARK_AND_TIME)
        lines = []
        for seat, name in names.items():
            row = rows[seat]
            so_far = (time.monotonic() - row.started) * 1000
            mark, took, words = row.ending or (
                spinner(),
                so_far,
                row.activity or news(row.text, room),
            )
            facts = f" {seconds(took):>6} {' '.join(inert(words[:400]).split())}"
            lines.append(
                region.line(width - 1, mark, (f" {name:{widest}}", "bold"), (facts, "dim"))
            )
        region.show(lines[:height] or [region.line(width - 1, spinner(), (" preparing", "dim"))])

    async with redrawing(region, draw):
        yield hear


def answer_rows(console: Console) -> AbstractAsyncContextManager[Listener]:
    return seat_rows(console, lambda text, room: text[-room:], attrgetter("status", "text"))


def review_rows(console: Console) -> AbstractAsyncContextManager[Listener]:
    return seat_rows(console, _latest_finding, _findings_in)


def _latest_finding(text: str, room: int) -> str:
    if titles := _TITLE.findall(text):
        return f"{len(titles)}. {titles[-1]}"[:room]
    return "writing" if text else "reading"


def _findings_in(answer: Answer) -> tuple[str, str]:
    payload = read_opinion(answer.text)
    return "partial" if payload.gaps else answer.status, counted(payload.count, "finding")
