"""One answer, as Markdown."""

import copy
from functools import cache

from markdown_it import MarkdownIt
from rich.console import Group, RenderableType
from rich.markdown import Markdown
from rich.text import Text

from askllm.core.answer import Answer
from askllm.core.receipt import Receipt
from askllm.core.text import inert, seconds
from askllm.features.ask.wording import answer_text, metered_mark, token_counts
from askllm.features.receipts import receipt_text
from askllm.frontends.cli.remedies import reworded


@cache
def parser(*, inline: bool = True) -> MarkdownIt:
    """Shows all of the text: `Vec<T>` though it looks like HTML, and the definitions of links."""
    made = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
    # Entities stay as written, or `&#27;` would bring an escape character back.
    return made.disable(["entity", "reference", *["inline"] * (not inline)])


def markdown(text: str) -> RenderableType:
    view = copy.copy(_blank())
    view.parsed = parser().parse(inert(text))
    return view


@cache
def _blank() -> Markdown:
    """Each one builds a parser of its own, which takes longer than laying out a paragraph."""
    return Markdown("", hyperlinks=False, code_theme="ansi_dark")


def answer_view(answer: Answer) -> RenderableType:
    if answer.dry_run:
        return Text(inert(answer_text(answer)))
    return Group(markdown(answer.text), Text(), answer_notes(answer))


def answer_notes(answer: Answer) -> RenderableType:
    usage = answer.usage
    facts = [answer.provider, answer.model, seconds(usage.duration_ms)]
    facts += filter(None, [", ".join(token_counts(usage)), *metered_mark(usage), answer.job_id])
    if answer.session_id:
        facts.append(f"--session {answer.session_id}")
    footer = Text(inert(" · ".join(facts)), "dim")
    return Group(*warning_lines(answer.warnings), *receipt_lines(answer.context), footer)


def receipt_lines(receipt: Receipt | None, *, answered: bool = True) -> list[Text]:
    """Without the folder, which a person at a terminal knows."""
    return dim_lines(receipt_text(receipt, answered=answered, with_place=False) if receipt else "")


def dim_lines(text: str) -> list[Text]:
    return [Text(inert(text), "dim")] if text else []


def warning_lines(warnings: tuple[str, ...]) -> list[Text]:
    return [Text(f"! {inert(reworded(warning))}", "yellow") for warning in warnings]
