"""Jobs as a list: a line for each, one more for a review, and follow-ups under their first turn."""

from collections.abc import Collection, Iterator, Sequence

from rich.console import Console
from rich.text import Text

from askllm.core.job import Job
from askllm.core.text import inert
from askllm.frontends.results.jobs import counts_text, state_of, version_text, who

STYLES = {"running": "cyan", "complete": "green", "passed": "green"}
STYLES |= {"partial": "yellow", "findings": "yellow", "failed": "red", "blocked": "bold red"}
_WIDEST = 140


def print_jobs(
    conversations: Sequence[Sequence[Job]], found: Collection[str], *, with_projects: bool
) -> None:
    """Of a conversation, the turns that were `found`, and its first and its last."""
    console = Console()
    width = min(console.width, _WIDEST)
    seats = max(len(who(job)) for turns in conversations for job in turns)
    for turns in conversations:
        hidden = 0
        for job in turns:
            if job.id not in found and job is not turns[0] and job is not turns[-1]:
                hidden += 1
                continue
            if hidden:
                console.print(Text(f"│ … {hidden} more", "dim"))
                hidden = 0
            mark = "" if job is turns[0] else "└ " if job is turns[-1] else "├ "
            head, *rest = _lines(job, mark, width, min(seats, width // 6))
            console.print(head)
            margin = "  " if job is turns[-1] else "│ "
            for line in rest + _facts(job, width - 2, with_project=with_projects and not mark):
                console.print(Text(margin, "dim") + line)


def when(job: Job) -> str:
    return job.started_at.astimezone().strftime("%b %d %H:%M")


def _lines(job: Job, mark: str, width: int, seats: int) -> Iterator[Text]:
    state = state_of(job)
    head = Text.assemble((mark, "dim"), _cell(job.id, 15 - len(mark), "bold"))
    head += Text.assemble((f"{when(job)}  ", "dim"), (f"{state:9}", STYLES.get(state, "")))
    if (room := width - len(head) - seats - 2) >= 16:
        line = Text.assemble(head, " ", _cell(who(job), seats, "dim"), " ", _cell(job.title, room))
        line.rstrip()
        yield line
    else:
        head.rstrip()
        yield head
        yield _cell(job.title, max(width - 2, 1), pad=False)


def _facts(job: Job, width: int, *, with_project: bool) -> list[Text]:
    """In lines that break between facts."""
    facts = [(job.project.name, "bold dim")] if with_project else []
    if one := job.outline:
        facts.append((one.branch or "", "cyan"))
        facts.append((f"PR {one.pull_request}" if one.pull_request else "", ""))
        facts.append((version_text(one), "dim"))
        facts.append(("" if job.status == "running" else counts_text(one), ""))
    lines: list[Text] = []
    for fact in (Text.assemble((inert(words), style)) for words, style in facts if words):
        if lines and lines[-1].cell_len + fact.cell_len + 3 <= width:
            lines[-1] += Text.assemble((" · ", "dim"), fact)
        else:
            lines += fact.wrap(Console(), max(width, 1))
    return lines


def _cell(words: str, cells: int, style: str = "", *, pad: bool = True) -> Text:
    text = Text.assemble((" ".join(inert(words).split()), style))
    text.truncate(cells, overflow="ellipsis", pad=pad)
    return text
