"""Several seats' answers, side by side."""

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from askllm.core.errors import AskError
from askllm.core.panel import Outcome, Panel
from askllm.core.text import inert, seconds
from askllm.features.ask.wording import metered_mark
from askllm.features.brainstorm.result import Brainstorm
from askllm.features.brainstorm.wording import verdict_text
from askllm.features.compare.wording import panel_text
from askllm.features.receipts import browsing_text
from askllm.frontends.cli.terminal.answer import dim_lines, markdown, receipt_lines, warning_lines
from askllm.frontends.cli.terminal.rows import MARKS

_NARROWEST_COLUMN = 38


def print_panel(result: Panel | Brainstorm) -> None:
    """As many abreast as the width allows, in rows of even length."""
    console, panel = Console(), result.panel if isinstance(result, Brainstorm) else result
    if panel.dry_run:
        console.print(Text(inert(panel_text(panel))), soft_wrap=True)
        return
    outcomes = panel.outcomes
    rows = -(-len(outcomes) // max(1, console.width // _NARROWEST_COLUMN))
    abreast = -(-len(outcomes) // max(1, rows))
    for first in range(0, len(outcomes), max(1, abreast)):
        table = Table(box=box.ROUNDED, expand=True, border_style="dim")
        for outcome in outcomes[first : first + abreast]:
            table.add_column(_heading(outcome), ratio=1, overflow="fold")
        table.add_row(*map(_body, outcomes[first : first + abreast]))
        console.print(table)
    receipt = receipt_lines(panel.context, answered=bool(panel.answers))
    for outcome in outcomes:
        receipt += dim_lines(browsing_text(outcome.context, str(outcome.seat)))
    for line in (*receipt, *warning_lines(panel.warnings)):
        console.print(line)
    for entry in panel.skipped:
        console.print(Text(inert(f"skipped {entry.provider}: {entry.reason}"), "dim"))
    if panel.job_id:
        console.print(Text(panel.job_id, "dim"))
    if isinstance(result, Brainstorm):
        print(inert(verdict_text(result)))


def _heading(outcome: Outcome) -> Text:
    model = f"{outcome.answer.model} · " if outcome.answer else ""
    marks = metered_mark(outcome.answer.usage if outcome.answer else None)
    facts = inert(" · ".join([f" {model}{seconds(outcome.duration_ms)}", *marks]))
    mark = MARKS[outcome.answer.status if outcome.answer else "failed"]
    return Text.assemble(mark, f" {outcome.seat.provider}", (facts, "dim not bold"))


def _body(outcome: Outcome) -> RenderableType:
    result = outcome.result
    if isinstance(result, AskError):
        return Text(inert(str(result)), "red")
    return Group(*warning_lines(result.warnings), markdown(result.text))
