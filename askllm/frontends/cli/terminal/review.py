"""A finished review: the verdict, the seats, then each finding with its code and its fix."""

import re
import sys
import textwrap

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from askllm.core.text import inert, seconds, shortened
from askllm.features.review import recall_wording
from askllm.features.review import wording as words
from askllm.features.review.result import Review, ReviewFinding, SeatReport
from askllm.frontends.cli.remedies import reworded
from askllm.frontends.cli.terminal.answer import dim_lines, markdown
from askllm.frontends.cli.terminal.code import code_listing, diff_listing
from askllm.frontends.cli.terminal.rows import MARKS

_COLOURS = {"critical": "magenta", "high": "red", "medium": "yellow", "low": "blue"}
_WIDEST = 110  # longer lines of prose are hard to follow
_SUPPORT_STYLES = {"agreed": "green", "confirmed": "green", "single": "", "disputed": "yellow"}
_CHECK_MARKS = {
    "confirmed": Text("✓", "green"),
    "disputed": Text("✗", "yellow"),
    "unsure": Text("?", "dim"),
}
_RESPONSE_CHARS = 1500
_SUMMARY_CHARS = 400


def print_review(review: Review) -> None:
    console = Console(highlight=False, width=None if sys.stdout.isatty() else _WIDEST)
    console.width = min(console.width, _WIDEST)
    blocks = [_head(review), *(_finding(review, *pair) for pair in words.numbered(review).items())]
    blocks += [_fixed(review)] if review.fixed else []
    blocks += (_response(report) for report in review.seats if report.response)
    if review.status == "dry-run":
        blocks.append(Text(inert(words.account(review, with_place=True))))
    elif review.context.compared or review.status != "empty":
        notes = dim_lines(words.account(review, with_place=False))
        if caveat := words.caveat(review):
            notes.append(_line(caveat, "dim"))
        blocks += [Group(*notes)] if notes else []
    if cost := words.cost(review):
        blocks.append(_line(cost, "" if review.cost and review.cost.metered else "dim"))
    with console.capture() as captured:
        for number, block in enumerate(blocks):
            console.print(Group(Text(), block) if number else block)
    # Tables pad each line to the full width, which spoils a copy, a log and a narrowed window.
    sys.stdout.write(re.sub(r"(?<! ) +((?:\x1b\[[\d;]*m)*)$", r"\1", captured.get(), flags=re.M))


def _head(review: Review) -> RenderableType:
    colour = {"failed": "red", "partial": "yellow"}.get(review.status, "")
    if review.status == "complete" and not words.numbered(review):
        colour = "green"
    subject, gate = words.subject(review), words.gate(review)
    rows: list[RenderableType] = [_line(subject, "dim")] if subject else []
    rows.append(_line(words.verdict(review), f"bold {colour}"))
    if gate:
        is_open = review.status == "dry-run" and not review.blocking
        rows.append(_line(gate, "" if is_open else f"bold {'green' if review.passed else 'red'}"))
    if review.pull_request and (posting := recall_wording.posting(review)):
        rows.append(_line(reworded(posting), "red" if review.pull_request.error else ""))
        rows.append(_line(review.pull_request.url, "dim"))
    rows += [Text()] * bool(review.seats)
    for report in review.seats:
        facts = filter(None, (report.model, report.duration_ms and seconds(report.duration_ms)))
        heading = Text.assemble(_line(str(report.seat), "bold"), " ")
        heading += _line(words.seat_result(review, report))
        heading += Text(inert("".join(f" · {fact}" for fact in facts)), "dim")
        said = [_line(reworded(str(report.error)), "red")] if report.error else []
        if report.summary.strip():
            said.append(_line(shortened(report.summary, _SUMMARY_CHARS), "dim"))
        rows.append(_hanging(MARKS[report.status], Group(heading, *said)))
    skipped = [f"{entry.provider}: {entry.reason}" for entry in review.skipped]
    # The reasons matter only when nobody took their place.
    if skipped and review.status != "failed":
        skipped = [f"not ready, so skipped: {', '.join(e.provider for e in review.skipped)}"]
    notes = (*skipped, *words.coverage(review))
    rows += (_hanging(Text("-", "dim"), _line(text, "dim")) for text in notes)
    warnings = filter(None, (words.unread(review), *words.all_warnings(review)))
    rows += (_hanging(Text("!", "yellow"), _line(reworded(one), "yellow")) for one in warnings)
    return Group(*rows)


def _finding(review: Review, number: int, finding: ReviewFinding) -> RenderableType:
    place, colour = finding.place, _COLOURS[finding.severity]
    is_doubtful = not place or finding.support == "disputed"
    badge = Text(finding.severity.upper(), "bold dim" if is_doubtful else f"bold {colour}")
    claimed = Text(inert(shortened(finding.lead.evidence, _RESPONSE_CHARS)), "dim")
    body: list[RenderableType] = [_facts(review, finding)]
    if place and place.code:
        body.append(code_listing(place, colour))
    elif claimed.plain.strip():
        body.append(_hanging(Text("?", "yellow"), claimed))
    body.append(markdown(finding.lead.recommendation))
    for other in finding.wordings[1:]:
        title = _line(f"{other.seat} ({other.severity}): {other.title}", "dim")
        is_new = other.recommendation != finding.lead.recommendation
        more = [markdown(other.recommendation)] if is_new else []
        body.append(_hanging(Text("✓", "green"), Group(title, *more)))
    if check := finding.check:
        title = _line(f"{words.check_title(finding)}.", "bold")
        said = [Text.assemble(title, " ", _line(shortened(check.reason, _RESPONSE_CHARS)))]
        if check.verdict == "disputed":
            quoted = textwrap.dedent(inert(shortened(check.evidence, _RESPONSE_CHARS)))
            said.append(Text(quoted.strip("\n"), "dim"))
        body.append(_hanging(_CHECK_MARKS[check.verdict], Group(*said)))
    if diff := words.fix_diff(finding):
        body.append(_hanging(Text("Fix", "bold"), diff_listing(diff)))
    heading = _hanging(Text.assemble((f"{number}. ", "bold"), badge), _line(finding.title, "bold"))
    return Group(heading, Padding(Group(*body), (0, 0, 0, 3)))


def _facts(review: Review, finding: ReviewFinding) -> Text:
    facts = [
        _line(words.location(finding), "not dim cyan"),
        _line(words.support(finding), f"not dim {_SUPPORT_STYLES[finding.support]}"),
        Text(f"confidence {finding.confidence}"),
    ]
    place = finding.place
    if not place or place.removed or finding.citation != "verified":  # that goes without saying
        facts.append(_line(words.citation_note(finding), "" if place else "not dim yellow"))
    if state := words.state(review, finding):
        facts.append(_line(state, "" if state == "new" else "not dim yellow"))
    for note in words.standing(review, finding):
        facts.append(_line(note, "not dim bold red" if note == "blocks" else ""))
    facts += [_line(finding.fingerprint)] if finding.fingerprint else []
    return Text(" · ", "dim").join(facts)


def _fixed(review: Review) -> RenderableType:
    rows = (_hanging(Text("✓", "green"), _line(words.fixed_line(one))) for one in review.fixed)
    return Group(_line(f"{recall_wording.FIXED}:", "bold"), *rows)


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
