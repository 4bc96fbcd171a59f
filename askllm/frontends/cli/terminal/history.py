"""Stored jobs: as a table, and one in full."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from askllm.core.answer import Answer
from askllm.core.job import Job
from askllm.core.panel import Panel
from askllm.core.text import inert, shortened
from askllm.features.brainstorm.result import Brainstorm
from askllm.features.review.result import Review
from askllm.frontends.cli.terminal.answer import answer_view, markdown
from askllm.frontends.cli.terminal.panel import print_brainstorm, print_panel
from askllm.frontends.cli.terminal.review import print_review
from askllm.frontends.results.jobs import shown, who

_STYLES = {"running": "cyan", "complete": "green", "partial": "yellow", "failed": "red"}
_PROMPT_CHARS = 600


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
    elif isinstance(result, Panel):
        print_panel(result)
    elif isinstance(result, Brainstorm):
        print_brainstorm(result)
    elif isinstance(result, Review):
        print_review(result)
    else:
        console.print(markdown(shown(job).text))


def _when(job: Job) -> str:
    return job.started_at.astimezone().strftime("%b %d %H:%M")
