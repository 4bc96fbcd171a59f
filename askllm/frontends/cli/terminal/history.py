"""What is stored: a job in its conversation, and usage with a bar for each model."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from askllm.core.answer import Answer
from askllm.core.errors import AskError
from askllm.core.job import Job, Turn
from askllm.core.money import Cost, cost_text, dollars
from askllm.core.panel import Panel
from askllm.core.text import counted, inert, shortened
from askllm.core.totals import Tally, Totals
from askllm.features.brainstorm.result import Brainstorm
from askllm.features.review.result import Review
from askllm.features.review.wording import numbered
from askllm.frontends.cli.terminal.answer import answer_view, markdown
from askllm.frontends.cli.terminal.listing import STYLES, when
from askllm.frontends.cli.terminal.panel import print_panel
from askllm.frontends.cli.terminal.review import print_review
from askllm.frontends.results.jobs import shown, who
from askllm.frontends.results.usage import Costs, tokens_text

_MOST_TURNS = 10
_GIST_CHARS = 600
_PROMPT_CHARS = 600
_WIDEST_BAR = 30


def print_job(
    job: Job, prompt: str, before: Sequence[Turn] = (), after: Sequence[Job] = ()
) -> None:
    """Whole, below the gist of the turns that led to it."""
    console = Console()
    if hidden := len(before[:-_MOST_TURNS]):
        left_out = f"… {counted(hidden, 'earlier turn')}, from {before[0].job.id}"
        console.print(Text(f"{left_out}\n", "dim"))
    for turn in before[-_MOST_TURNS:]:
        _print_question(console, turn.job, turn.brief.prompt)
        console.print(Text(inert(shortened(_gist(turn), _GIST_CHARS).strip()), "dim"), "", sep="\n")
    _print_question(console, job, prompt)
    console.print()
    _print_result(console, job)
    if after:
        console.print(Text("\nFollowed by:", "bold"))
    for one in after:
        line = Text(inert(f"{one.id} > {one.title}"), "dim")
        console.print(line, no_wrap=True, overflow="ellipsis")


def _gist(turn: Turn) -> str:
    if not isinstance(result := turn.job.result, Review):
        return str(result) if isinstance(result, AskError) else turn.answer
    titles = (f"{n}. {one.title}" for n, one in numbered(result).items())
    return "\n".join((result.verdict, *titles))


def _print_question(console: Console, job: Job, prompt: str) -> None:
    facts = inert(f" · {job.kind} {who(job)} · {when(job)} · ")
    console.print(Text.assemble((job.id, "bold"), (facts, "dim"), (job.status, STYLES[job.status])))
    for line in inert(shortened(prompt, _PROMPT_CHARS)).splitlines():
        console.print(Text(f"> {line}", "dim"))


def _print_result(console: Console, job: Job) -> None:
    result = None if job.status == "running" else job.unwrap()
    if isinstance(result, Answer):
        console.print(answer_view(result))
    elif isinstance(result, Panel | Brainstorm):
        print_panel(result)
    elif isinstance(result, Review):
        print_review(result)
    else:
        console.print(markdown(shown(job).text))


def print_usage(
    tallies: Mapping[tuple[str, str], Tally], totals: Totals, span: str, costs: Costs
) -> None:
    console = Console()
    rows: list[tuple[Text, Tally, Cost, bool]] = []
    for provider, subtotal in totals.by_provider.items():
        rows.append((Text(inert(provider), "bold"), subtotal, costs.where(provider), False))
        models = ((model, tally) for (name, model), tally in tallies.items() if name == provider)
        for model, tally in models:
            rows.append((Text(f"  {inert(model)}"), tally, costs.where(provider, model), True))
    rows.append((Text("Total", "bold"), totals.overall, costs.where(), False))

    figures = [_figures(tally, cost) for _, tally, cost, _ in rows]
    headings = [heading for heading, total in figures[-1].items() if total]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(f"Last {span}", overflow="fold")
    taken = max(len(name) for name, *_ in rows) + 2
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)
        taken += 2 + max(len(heading), *(len(row[heading]) for row in figures))
    most, room = max(1, *map(_tokens, tallies.values())), min(_WIDEST_BAR, console.width - taken)
    if has_bars := room >= len("Tokens"):
        table.add_column("Tokens", style="cyan", no_wrap=True)
    for (name, tally, _, is_model), row in zip(rows, figures, strict=True):
        bar = ["█" * -(-_tokens(tally) * room // most)] if is_model and has_bars else []
        table.add_row(name, *map(row.get, headings), *bar, style=None if is_model else "bold")
    console.print(table)
    if (overall := costs.where()).metered:
        console.print(Text(f"At list prices: {cost_text(overall)}.", "dim"))


def _figures(tally: Tally, cost: Cost) -> dict[str, str]:
    return {
        "Calls": f"{tally.calls:,}",
        "Failed": f"{tally.failures or ''}",
        "Input": _sum(tally.input_tokens, tally.input_unknown),
        "Output": _sum(tally.output_tokens, tally.output_unknown),
        "Cost": _amount(cost),
        "Time": _time(tally),
        "Fallbacks": f"{tally.fell_back or ''}",
    }


def _amount(cost: Cost) -> str:
    return f"{'≥' * cost.is_lower_bound}{dollars(cost.usd)}" if cost.usd else str(cost)


def _sum(reported: int, unknown: int) -> str:
    return f"≥{reported:,}" if reported and unknown else tokens_text(reported, unknown)


def _tokens(tally: Tally) -> int:
    return tally.input_tokens + tally.output_tokens


def _time(tally: Tally) -> str:
    seconds = tally.duration_ms / 1000
    if seconds < 120:
        return f"{seconds:.1f}s"
    return f"{seconds / 60:.0f}m" if seconds < 7200 else f"{seconds / 3600:.1f}h"
