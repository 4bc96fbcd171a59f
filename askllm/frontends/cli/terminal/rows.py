"""A live row for each seat: its mark, its name, its time and a few words."""

import re
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from attrs import Factory, define
from rich.console import Console
from rich.text import Text

from askllm.core.answer import Answer
from askllm.core.errors import AskError
from askllm.core.panel import Progress, Seat
from askllm.core.text import counted, inert, seconds
from askllm.features.review.opinion import read_opinion
from askllm.frontends.cli.terminal.live import Region, redrawing, spinner
from askllm.frontends.results.progress import SeatProgress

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


_Ending = Callable[[Sequence[Answer]], tuple[str, str]]


@define
class _Row:
    progress: SeatProgress = Factory(lambda: SeatProgress(_KEPT_CHARS))
    started: float = Factory(time.monotonic)
    ending: tuple[tuple[str, str], float, str] | None = None

    @property
    def spent_ms(self) -> float:
        return (time.monotonic() - self.started) * 1000


@define
class Rows:
    """A listener. `news` makes words of a seat's text so far, for so many columns. `ending` gives
    the status and the last words of a seat from its answers, or raises."""

    _region: Region
    _news: Callable[[str, int], str]
    _ending: _Ending
    _rows: dict[Seat, _Row] = Factory(dict)

    def __call__(self, progress: Progress) -> None:
        row = self._rows.setdefault(progress.seat, _Row())
        row.progress.hear(progress)
        row.ending = None
        if not row.progress.is_busy:
            status, words = self._last_words(row.progress)
            row.ending = (MARKS[status].plain, str(MARKS[status].style)), row.spent_ms, words

    def clear(self) -> None:
        """Makes way for a line that is to stay. The next frame is drawn below that."""
        self._region.show([])

    def draw(self) -> None:
        region = self._region
        width, height = region.console.size
        names = {seat: inert(str(seat)) for seat in sorted(self._rows, key=str)}
        widest = max(map(len, names.values()), default=0)
        room = max(10, width - widest - _MARK_AND_TIME)
        lines = []
        for seat, name in names.items():
            row = self._rows[seat]
            mark, took, words = row.ending or (
                spinner(),
                row.spent_ms,
                self._at(row.progress, room),
            )
            facts = f" {seconds(took):>6} {' '.join(inert(words[:400]).split())}"
            lines.append(
                region.line(width - 1, mark, (f" {name:{widest}}", "bold"), (facts, "dim"))
            )
        region.show(lines[:height] or [region.line(width - 1, spinner(), (" preparing", "dim"))])

    def _at(self, progress: SeatProgress, room: int) -> str:
        news = progress.activity or (progress.stage == "ask" and self._news(progress.text, room))
        return " · ".join(each for each in (progress.position, news) if each)

    def _last_words(self, progress: SeatProgress) -> tuple[str, str]:
        outcomes = progress.outcomes("ask")
        if not outcomes:  # its answers were reused
            return "complete", "cross-checked"
        try:
            return self._ending([outcome.unwrap() for outcome in outcomes])
        except AskError as error:
            is_alone = len(outcomes) == 1 or not any(outcome.answer for outcome in outcomes)
            return "failed" if is_alone else "partial", str(error)


@asynccontextmanager
async def _seat_rows(
    console: Console, news: Callable[[str, int], str], ending: _Ending
) -> AsyncIterator[Rows]:
    region = Region(console)
    rows = Rows(region, news, ending)
    async with redrawing(region, rows.draw):
        yield rows


def answer_rows(console: Console) -> AbstractAsyncContextManager[Rows]:
    return _seat_rows(
        console, lambda text, room: text[-room:], lambda said: (said[-1].status, said[-1].text)
    )


def review_rows(console: Console) -> AbstractAsyncContextManager[Rows]:
    return _seat_rows(console, _latest_finding, _findings_in)


def _latest_finding(text: str, room: int) -> str:
    if titles := _TITLE.findall(text):
        return f"{len(titles)}. {titles[-1]}"[:room]
    return "writing" if text else "reading"


def _findings_in(answers: Sequence[Answer]) -> tuple[str, str]:
    payloads = [read_opinion(answer.text) for answer in answers]
    is_cut = any(one.gaps for one in payloads) or any(one.status != "complete" for one in answers)
    count = sum(payload.count for payload in payloads)
    return "partial" if is_cut else "complete", counted(count, "finding")
