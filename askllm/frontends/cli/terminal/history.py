"""What is stored: jobs as a table or in full, and usage with a bar for each model."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from askllm.core.answer import Answer
from askllm.core.job import Job
from askllm.core.panel import Panel
from askllm.core.text import inert, shortened
from askllm.core.totals import Tally, Totals
from askllm.features.brainstorm.result import Brainstorm
from askllm.features.review.result import Review
from askllm.frontends.cli.terminal.answer import answer_view, markdown
from askllm.frontends.cli.terminal.panel import print_panel
from askllm.frontends.cli.terminal.review import print_review
from askllm.frontends.results.jobs import shown, who
from askllm.frontends.results.usage import tokens_text

_STYLES = {"running": "cyan", "complete": "green", "partial": "yellow", "failed": "red"}
_PROMPT_CHARS = 600
_WIDEST_BAR = 30


def print_jobs(jobs: Sequence[Job], *, with_projects: bool) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, expand=True)
    for heading in ("Job", "Started", "Status"):
        table.add_column(heading, no_wrap=True)
    for heading in ("Project", "Asked") if with_projects else ("Asked",):
        table.add_column(heading, no_wrap=True, max_width=14 if with_projects else 22)
    table.add_column("Prompt", no_wrap=True, ratio=1)
    for job in jobs:
        words = [job.project.name] * with_projects + [who(job), job.title]
        table.add_row(
            Text(job.id, "bold"),
            Text(_when(job), "dim"),
            Text(job.status, _STYLES[job.status]),
            *(Text(inert(cell)) for cell in words),
        )
    Console().print(table)


def print_job(job: Job, prompt: str) -> None:
    console = Console()
    facts = inert(f" · {job.kind} {who(job)} · {_when(job)} · ")
    console.print(
        Text.assemble((job.id, "bold"), (facts, "dim"), (job.status, _STYLES[job.status]))
    )
    for line in inert(shortened(prompt, _PROMPT_CHARS)).splitlines():
        console.print(Text(f"> {line}", "dim"))
    console.print()
    result = None if job.status == "running" else job.unwrap()
    if isinstance(result, Answer):
        console.print(answer_view(result))
    elif isinstance(result, Panel | Brainstorm):
        print_panel(result)
    elif isinstance(result, Review):
        print_review(result)
    else:
        console.print(markdown(shown(job).text))


def _when(job: Job) -> str:
    return job.started_at.astimezone().strftime("%b %d %H:%M")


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
