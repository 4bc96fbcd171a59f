"""A finished review: the verdict, the seats, then each finding with its code."""

import re
import sys
import textwrap

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from askllm.core.text import inert, seconds, shortened
from askllm.features.review import wording as words
from askllm.features.review.result import Place, Review, ReviewFinding, SeatReport
from askllm.frontends.cli.terminal.answer import dim_lines, markdown
from askllm.frontends.cli.terminal.rows import MARKS

_COLOURS = {"critical": "magenta", "high": "red", "medium": "yellow", "low": "blue"}
_WIDEST = 110  # longer lines of prose are hard to follow
_CODE_LINES = 12
_RESPONSE_CHARS = 1500


def print_review(review: Review) -> None:
    console = Console(highlight=False, width=None if sys.stdout.isatty() else _WIDEST)
    console.width = min(console.width, _WIDEST)
    blocks = [_head(review), *(_finding(*pair) for pair in enumerate(review.findings, 1))]
    blocks += (_response(report) for report in review.seats if report.response)
    if review.status == "dry-run":
        blocks.append(Text(inert(words.account(review, with_place=True))))
    elif review.context.compared or review.status != "empty":
        notes = dim_lines(words.account(review, with_place=False))
        if caveat := words.caveat(review):
            notes.append(_line(caveat, "dim"))
        blocks += [Group(*notes)] if notes else []
    with console.capture() as captured:
        for number, block in enumerate(blocks):
            console.print(Group(Text(), block) if number else block)
    # Tables pad each line to the full width, which spoils a copy, a log and a narrowed window.
    sys.stdout.write(re.sub(r"(?<! ) +((?:\x1b\[[\d;]*m)*)$", r"\1", captured.get(), flags=re.M))


def _head(review: Review) -> RenderableType:
    colour = {"failed": "red", "partial": "yellow"}.get(review.status, "")
    if review.status == "complete" and not review.findings:
        colour = "green"
    rows: list[RenderableType] = [_line(words.verdict(review), f"bold {colour}")]
    for report in review.seats:
        facts = filter(None, (report.model, report.duration_ms and seconds(report.duration_ms)))
        heading = Text.assemble(_line(str(report.seat), "bold"), " ")
        heading += _line(words.seat_result(report), "red" if report.error else "")
        heading += Text(inert("".join(f" · {fact}" for fact in facts)), "dim")
        summary = [_line(report.summary, "dim")] if report.summary.strip() else []
        rows.append(_hanging(MARKS[report.status], Group(heading, *summary)))
    skipped = [f"{entry.provider}: {entry.reason}" for entry in review.skipped]
    # The reasons matter only when nobody took their place.
    if skipped and review.status != "failed":
        skipped = [f"not ready, so skipped: {', '.join(e.provider for e in review.skipped)}"]
    rows += (_hanging(Text("-", "dim"), _line(text, "dim")) for text in skipped)
    rows += (
        _hanging(Text("!", "yellow"), _line(warning, "yellow"))
        for warning in words.all_warnings(review)
    )
    return Group(*rows)


def _finding(number: int, finding: ReviewFinding) -> RenderableType:
    place, colour = finding.place, _COLOURS[finding.severity]
    badge = Text(f" {finding.severity.upper()} ", f"bold reverse {colour}" if place else "reverse")
    facts = Text(" · ", "dim").join(
        [
            _line(words.location(finding), "not dim cyan"),
            _line(words.agreement(finding), "not dim green" if finding.wordings[1:] else ""),
            Text(f"confidence {finding.confidence}"),
            _line(words.citation_note(finding), "" if place else "not dim yellow"),
        ]
    )
    claimed = Text(inert(shortened(finding.lead.evidence, _RESPONSE_CHARS)), "dim")
    body: list[RenderableType] = [facts]
    if place and place.code:
        body.append(_code(place, colour))
    elif claimed.plain.strip():
        body.append(_hanging(Text("?", "yellow"), claimed))
    body.append(markdown(finding.lead.recommendation))
    for other in finding.wordings[1:]:
        title = _line(f"{other.seat} ({other.severity}): {other.title}", "bold")
        body.append(_hanging(Text("+", "green"), Group(title, markdown(other.recommendation))))
    heading = _hanging(Text.assemble((f"{number}. ", "bold"), badge), _line(finding.title, "bold"))
    return Group(heading, Padding(Group(*body), (0, 0, 0, 3)))


def _code(place: Place, colour: str) -> RenderableType:
    """The real lines, not the model's copy of them."""
    shown = place.code[:_CODE_LINES]
    code = textwrap.dedent("\n".join(inert(text).expandtabs(4) for _, text in shown))
    syntax = Syntax("", Syntax.guess_lexer(place.file), theme="ansi_dark")
    grid = Table.grid(padding=(0, 1))
    grid.add_column(justify="right", no_wrap=True)
    grid.add_column(overflow="fold")
    lines = syntax.highlight(code).split("\n", allow_blank=True)
    for (number, _), line in zip(shown, lines, strict=False):
        line.no_wrap, line.justify = False, "default"
        if place.line <= number <= place.end_line:
            grid.add_row(Text(f"{number} {'-' if place.removed else '┃'}", colour), line)
        elif line.plain.strip():
            grid.add_row(Text(f"{number} │", "dim"), Text(line.plain, "dim"))
    if place.end_line > shown[-1][0]:
        grid.add_row(Text("⋮", "dim"), Text(f"to line {place.end_line}", "dim"))
    return grid


def _response(report: SeatReport) -> RenderableType:
    said = Text(inert(shortened(report.response or "", _RESPONSE_CHARS)), "dim")
    return Group(_line(f"{words.response_title(report)}:", "bold"), Padding(said, (0, 0, 0, 3)))


def _hanging(mark: Text, body: RenderableType) -> RenderableType:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(mark, body)
    return grid


def _line(text: str, style: str = "") -> Text:
    return Text.assemble((" ".join(inert(text).split()), style))
