"""Usage as a table, with a bar for each model's tokens."""

from collections.abc import Mapping

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from askllm.core.text import inert
from askllm.core.totals import Tally, Totals
from askllm.frontends.results.usage import tokens_text

_WIDEST_BAR = 30


def print_usage(tallies: Mapping[tuple[str, str], Tally], totals: Totals, span: str) -> None:
    console = Console()
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(f"Last {span}", overflow="fold")
    has_failures = totals.overall.failures > 0
    for heading in ("Calls", *["Failed"] * has_failures, "Input", "Output", "Time", "Fallbacks"):
        table.add_column(heading, justify="right", no_wrap=True)
    rows: list[tuple[Text, Tally, bool]] = []
    for provider, subtotal in totals.by_provider.items():
        rows.append((Text(inert(provider), "bold"), subtotal, False))
        models = ((model, tally) for (name, model), tally in tallies.items() if name == provider)
        rows += ((Text(f"  {inert(model)}"), tally, True) for model, tally in models)
    rows.append((Text("Total", "bold"), totals.overall, False))

    most = max(1, *map(_tokens, tallies.values()))
    taken = max(len(name) for name, _, _ in rows) + 52 + 8 * has_failures
    room = min(_WIDEST_BAR, max(6, console.width - taken))
    table.add_column("Tokens", style="cyan", no_wrap=True)
    for name, tally, is_model in rows:
        figures = [
            f"{tally.calls:,}",
            *[f"{tally.failures or ''}"] * has_failures,
            _sum(tally.input_tokens, tally.input_unknown),
            _sum(tally.output_tokens, tally.output_unknown),
            _time(tally),
            f"{tally.fell_back or ''}",
        ]
        if is_model:
            table.add_row(name, *figures, "█" * -(-_tokens(tally) * room // most))
        else:
            table.add_row(name, *figures, style="bold")
    console.print(table)


def _sum(reported: int, unknown: int) -> str:
    return f"≥{reported:,}" if reported and unknown else tokens_text(reported, unknown)


def _tokens(tally: Tally) -> int:
    return tally.input_tokens + tally.output_tokens


def _time(tally: Tally) -> str:
    seconds = tally.duration_ms / 1000
    if seconds < 120:
        return f"{seconds:.1f}s"
    return f"{seconds / 60:.0f}m" if seconds < 7200 else f"{seconds / 3600:.1f}h"
