"""One answer, streamed as Markdown."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rich.console import Console, Group, RenderableType
from rich.markdown import Markdown
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.text import Text

from askllm.core.answer import Answer
from askllm.core.progress import Listener, Progress
from askllm.core.receipt import Receipt
from askllm.core.text import inert
from askllm.frontends.cli.terminal.live import redrawing
from askllm.frontends.results.answer import answer_text, token_counts
from askllm.frontends.results.phrases import seconds
from askllm.frontends.results.receipt import receipt_text

_LIVE_CHARS = 20_000  # more than any screen holds, and little enough to lay out ten times a second


class _Markdown(Markdown):
    """Shows all of the text: links with their address, and `Vec<T>` though it looks like HTML."""

    def __init__(self, text: str) -> None:
        from markdown_it import MarkdownIt

        super().__init__("", hyperlinks=False, code_theme="ansi_dark")
        # Entities stay as written, or `&#27;` would bring an escape character back.
        parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
        self.parsed = parser.disable("entity").parse(inert(text))


def markdown(text: str) -> RenderableType:
    return _Markdown(text)


@asynccontextmanager
async def streaming(console: Console) -> AsyncIterator[Listener]:
    """Show the newest screenful of an answer as it arrives."""
    text, seat, started = "", "", time.monotonic()
    spinner = Spinner("dots", style="cyan")

    def hear(progress: Progress) -> None:
        nonlocal text, seat
        seat = str(progress.seat)
        text = "" if progress.kind == "reset" else (text + progress.text)[-_LIVE_CHARS:]

    def draw() -> RenderableType:
        spinner.text = Text(f"{inert(seat)} {time.monotonic() - started:.0f}s", "dim")
        lines = console.render_lines(markdown(text), pad=False) if text else []
        return Group(SegmentLines(lines[-max(1, console.height - 2) :], new_lines=True), spinner)

    async with redrawing(console, draw):
        yield hear


def answer_view(answer: Answer) -> RenderableType:
    if answer.dry_run:
        return Text(inert(answer_text(answer)))
    usage = answer.usage
    facts = [answer.provider, answer.model, seconds(usage.duration_ms)]
    facts += filter(None, [", ".join(token_counts(usage))])
    facts += filter(None, [answer.job_id])
    if answer.session_id:
        facts.append(f"--session {answer.session_id}")
    footer = Text(inert(" · ".join(facts)), "dim")
    notes = [*warning_lines(answer.warnings), *receipt_lines(answer.context)]
    return Group(markdown(answer.text), Text(), *notes, footer)


def receipt_lines(receipt: Receipt | None, *, answered: bool = True) -> list[Text]:
    """Without the folder, which a person at a terminal knows."""
    text = receipt and receipt_text(receipt, answered=answered, with_place=False)
    return [Text(inert(text), "dim")] if text else []


def warning_lines(warnings: tuple[str, ...]) -> list[Text]:
    return [Text(f"! {inert(warning)}", "yellow") for warning in warnings]
