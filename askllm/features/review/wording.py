"""The sentences that every form of a review shares. They are plain text, and not yet escaped."""

import shlex
from collections import Counter
from collections.abc import Iterable

from askllm.core.gate import SEVERITIES
from askllm.core.panel import Seat
from askllm.core.text import counted
from askllm.features import receipts
from askllm.features.review.result import Review, ReviewFinding, SeatReport

CAVEAT = "Quotations were looked up in the code. A real quotation does not make a finding true."


def verdict(review: Review) -> str:
    """It says "no findings" without a qualification only of a complete review."""
    sent = counted(len({entry.path for entry in review.context.sent}), "file")
    match review.status:
        case "empty":
            left_out = review.context.name_omitted()
            ending = f"; left out: {left_out}." if left_out else "."
            return f"Nothing to review{ending}{_suggestion(review)}"
        case "dry-run":
            return f"Not reviewed yet: {sent} would be sent.{_own_tally(review)}"
        case "failed":
            return f"Review failed: nothing was reviewed.{_own_tally(review)}"
        case "complete":
            return f"Review complete: {_tally(review)}{_unreviewed(review)}."
        case "running":
            return f"Review still running: {_tally(review)} so far."
        case "partial" if not review.seats:
            return f"Review incomplete ({_gaps(review)}): nothing was sent.{_own_tally(review)}"
        case "partial":
            return f"Review incomplete ({_gaps(review)}): {_tally(review)} in what was reviewed."


def _suggestion(review: Review) -> str:
    if not (base := review.suggested_diff):
        return ""
    return f" For this branch's commits, give `{base}` as `diff`: `--diff {shlex.quote(base)}`."


def _own_tally(review: Review) -> str:
    return f" askllm's own checks have {_tally(review)}." if review.findings else ""


def _tally(review: Review) -> str:
    counts = Counter(finding.severity for finding in review.findings if finding.place)
    kinds = [f"{counts[severity]} {severity}" for severity in SEVERITIES if counts[severity]]
    if unfounded := len(review.findings) - counts.total():
        kinds.append(f"{unfounded} with a quotation that was not found")
    tally = counted(len(review.findings), "finding") + (f" ({', '.join(kinds)})" if kinds else "")
    return tally + (f", and {review.hidden} hidden for low confidence" if review.hidden else "")


def _unreviewed(review: Review) -> str:
    """Nobody expects images or ignored files to be reviewed, but a change can hide in the rest."""
    paths = {
        entry.path for entry in review.context.omitted if entry.reason not in ("ignored", "binary")
    }
    return f"; {counted(len(paths), 'file')} left out" if paths else ""


def _gaps(review: Review) -> str:
    gaps = []
    for report in review.seats:
        if report.status != "complete":
            cut = "missed some code" if report.missed else "was cut off"
            cut = "was not all readable" if report.response else cut
            gaps.append(f"{report.seat} {'failed' if report.error else cut}")
    if review.context.left_out_for_size:
        gaps.append("code was left out for size")
    if review.context.name_omitted("unreadable"):
        gaps.append("code could not be read")
    if any(entry.by_change for entry in review.context.omitted):
        gaps.append("the change itself excluded code")
    return ", ".join(gaps)


def location(finding: ReviewFinding) -> str:
    """As `path:line`, which terminals and editors open."""
    file, line = finding.lead.file, finding.lead.line
    if place := finding.place:
        file, line = place.file, place.line
    return f"{file}:{line}" if file and line else file or "no file named"


def citation_note(finding: ReviewFinding) -> str:
    place, lead = finding.place, finding.lead
    if not place:
        return "quotation not found"
    if finding.is_own:
        return "found without a model"
    note = "quotation verified"
    if finding.citation == "moved":
        same_file = place.file.endswith((lead.file or "").rpartition("/")[2])
        note = f"quotation moved from {f'line {lead.line}' if same_file else lead.file}"
    return note + (" in removed code" if place.removed else "")


def agreement(finding: ReviewFinding) -> str:
    if finding.not_reported_by:
        return f"{names(finding.reported_by)}, not {names(finding.not_reported_by, 'or')}"
    return names(finding.reported_by) + (" agree" if len(finding.wordings) > 1 else "")


def seat_result(report: SeatReport) -> str:
    if report.error:
        return str(report.error)
    if report.reviewed:
        return counted(report.finding_count, "finding")
    return "still running" if report.status == "running" else "would be asked"


def caveat(review: Review) -> str | None:
    return None if all(finding.is_own for finding in review.findings) else CAVEAT


def response_title(report: SeatReport) -> str:
    return f"What {report.seat} answered {'in full' if report.reviewed else 'instead'}"


def was_answered(review: Review) -> bool:
    return any(report.model for report in review.seats)


def account(review: Review, *, with_place: bool) -> str:
    """The receipt: what all seats were sent, and then what each one read."""
    seats = review.seats
    if review.status == "dry-run":
        rows = [f"- {one.seat}: {receipts.browsing_ahead(one)}" for one in seats if one.browse]
        browse = "\n".join(["\n\nBrowse:", *rows]) if rows else ""
        return receipts.dry_run_text(review.context, with_place=with_place) + browse
    sent = receipts.receipt_text(
        review.context, answered=was_answered(review), with_place=with_place
    )
    read = (receipts.browsing_text(one, str(one.seat), in_review=one.reviewed) for one in seats)
    return "\n".join(filter(None, (sent, *read)))


def all_warnings(review: Review) -> list[str]:
    """A seat's own warnings carry its name, and one that several have is given once."""
    heard: dict[str, list[Seat]] = {}
    for report in review.seats:
        for warning in report.warnings:
            heard.setdefault(warning, []).append(report.seat)
    return [*review.warnings, *(f"{names(seats)}: {text}" for text, seats in heard.items())]


def names(seats: Iterable[Seat], conjunction: str = "and") -> str:
    *rest, last = map(str, seats)
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def review_record(review: Review) -> str:
    """What the models said, for a follow-up's model and for searching."""
    parts = [f"{report.seat}: {report.summary}" for report in review.seats if report.summary]
    sent = {entry.path for entry in review.context.sent}
    for number, finding in enumerate(review.findings, 1):
        if finding.is_own and finding.lead.file not in sent:  # a replay must not name it either
            parts.append(f"Finding {number} ({finding.severity}, by askllm): {finding.title}")
            continue
        parts += (
            f"Finding {number} ({said.severity}, {said.file or 'no file'}, by {said.seat}): "
            f"{said.title}\nEvidence: {said.evidence}\nRecommendation: {said.recommendation}"
            for said in finding.wordings
        )
    return "\n\n".join(parts)
