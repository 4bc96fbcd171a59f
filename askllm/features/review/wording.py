"""The sentences that every form of a review shares. They are plain text, and not yet escaped."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from attrs import evolve

from askllm.core.gate import SEVERITIES
from askllm.core.money import cost_text, estimate_text
from askllm.core.panel import Seat
from askllm.core.receipt import Trivial, listed
from askllm.core.text import counted
from askllm.features import receipts
from askllm.features.review import recall_wording
from askllm.features.review.result import Review, ReviewFinding, SeatReport

CAVEAT = "Quotations were looked up in the code. A real quotation does not make a finding true."

_TRIVIAL = {
    "rename": "renamed",
    "white-space": "white space",
    "deleted": "deleted",
    "notebook-outputs": "notebook outputs",
    "generated": "generated",
    "vendored": "vendored",
}
_MOST_NUMBERS = 10


def subject(review: Review) -> str | None:
    """What every form begins with."""
    compared, pull = review.context.compared, review.pull_request
    lead = f"Pull request {pull.number}. " if pull else ""
    return f"{lead}Compared: {receipts.compared_text(compared)}." if compared else None


def verdict(review: Review) -> str:
    """It says "no findings" without a qualification only of a complete review."""
    match review.status:
        case "empty" | "complete" if review.unchanged and not review.context.code:
            return f"Nothing to review since the last time: {_tally(review)}."
        case "empty":
            left_out = review.context.name_omitted()
            ending = f"; left out: {left_out}." if left_out else "."
            return f"Nothing to review{ending}{_known(review)}{_suggestion(review)}"
        case "dry-run":
            sent = f"{_files(review)} would be sent{_size(review)}"
            return f"Not reviewed yet: {sent}.{_known(review)}"
        case "failed":
            return f"Review failed: nothing was reviewed.{_known(review)}"
        case "complete":
            return f"Review complete: {_tally(review)}{_unreviewed(review)}."
        case "running":
            return f"Review still running: {_tally(review, ' so far')}."
        case "partial" if not review.seats:
            return f"Review incomplete ({gaps(review)}): nothing was sent.{_known(review)}"
        case "partial":
            return f"Review incomplete ({gaps(review)}): {_tally(review, ' in what was reviewed')}."


def _files(review: Review) -> str:
    return counted(len({entry.path for entry in review.context.code}), "file")


def _size(review: Review) -> str:
    if not (review.estimate and review.estimate.calls):
        return ""
    calls, tokens = counted(review.estimate.calls, "call"), review.estimate.tokens
    return f", in {calls} with about {round(tokens, 2 - len(str(tokens))):,} tokens in all"


def cost(review: Review) -> str | None:
    if not (review.cost and review.seats) or review.status == "running":
        return None
    is_estimate = review.status == "dry-run"
    return estimate_text(review.cost) if is_estimate else f"Cost: {cost_text(review.cost)}."


def gate(review: Review) -> str | None:
    if not review.gate.fail_on:
        return None
    ignored = f" Ignored: {', '.join(review.gate.ignore)}." if review.gate.ignore else ""
    if numbers := list(map(str, numbered_blocking(review))):
        which = f"findings {some(numbers)} are" if numbers[1:] else f"finding {numbers[0]} is"
        return f"Gate failed: {which} {bar(review)}.{ignored}"
    if review.passed and review.not_repeated:
        return f"Nothing blocks: the gate stops only what is {bar(review)}.{ignored}"
    if review.passed:
        return f"Gate passed: no finding{' that counts' * bool(ignored)} is {bar(review)}.{ignored}"
    if review.status in ("dry-run", "running"):
        return f"Gate not decided: it fails on a finding that is {bar(review)}.{ignored}"
    return f"Gate failed: {'not all' if review.status == 'partial' else 'nothing'} was reviewed."


def bar(review: Review) -> str:
    severity = review.gate.fail_on
    return str(severity) if severity == SEVERITIES[0] else f"{severity} or worse"


def numbered(review: Review) -> dict[int, ReviewFinding]:
    """All that stand. Those that nobody repeated come last."""
    return dict(enumerate(review.findings + review.not_repeated, 1))


def numbered_blocking(review: Review) -> dict[int, ReviewFinding]:
    blocking = set(map(id, review.blocking))
    return {n: one for n, one in numbered(review).items() if id(one) in blocking}


def some(numbers: Sequence[str]) -> str:
    rest = len(numbers) - _MOST_NUMBERS
    return names([*numbers[:_MOST_NUMBERS], *[f"{rest:,} more"] * (rest > 0)])


def unread(review: Review) -> str | None:
    if not review.unread or review.status == "running":
        return None
    lead = "Would not be reviewed" if review.status == "dry-run" else "Not reviewed"
    remedy = " Raise `maxParts`, or narrow the change with `paths`."
    remedy *= review.context.left_out_for_size
    return f"{lead}, in whole or in part: {listed(review.unread)}.{remedy}"


def coverage(review: Review) -> list[str]:
    """How the change was cut, and what needed no reading or does not count."""
    lines = [f"{_files(review)} in {review.parts} parts."] if review.parts > 1 else []
    recalled = recall_wording.unchanged(review), recall_wording.dismissed(review)
    return [*lines, *needing_no_reading(review.trivial), *filter(None, recalled)]


def fixed_line(finding: ReviewFinding) -> str:
    """Without its line, which has moved or gone."""
    file = finding.place.file if finding.place else finding.lead.file
    facts = filter(None, (file, finding.severity, finding.fingerprint))
    return f"{finding.title} ({', '.join(facts)})"


def needing_no_reading(trivial: Sequence[Trivial]) -> list[str]:
    kinds = {why: {one.path for one in trivial if one.why == why} for why in _TRIVIAL}
    groups = (f"{listed(paths, 3)} ({_TRIVIAL[why]})" for why, paths in kinds.items() if paths)
    return [f"Needed no reading: {'; '.join(groups)}."] if trivial else []


def _suggestion(review: Review) -> str:
    if not (base := review.suggested_diff):
        return ""
    return f" For this branch's commits, give `{base}` as `diff`: `--diff {shlex.quote(base)}`."


def _known(review: Review) -> str:
    """What stands although no model has answered."""
    if not review.findings:
        return f" {recall_wording.still_standing(review)}." if review.not_repeated else ""
    are_own = all(finding.is_own for finding in review.findings)
    lead = "askllm's own checks have" if are_own else "Already known:"
    return f" {lead} {_tally(review)}."


def _tally(review: Review, scope: str = "") -> str:
    placed = [finding for finding in review.findings if finding.place]
    counts = Counter(finding.severity for finding in placed if finding.support != "disputed")
    kinds = [f"{counts[severity]} {severity}" for severity in SEVERITIES if counts[severity]]
    if disputed := len(placed) - counts.total():
        kinds.append(f"{disputed} disputed")
    if unfounded := len(review.findings) - len(placed):
        kinds.append(f"{unfounded} with a quotation that was not found")
    tally = counted(len(review.findings), "finding") + (f" ({', '.join(kinds)})" if kinds else "")
    if old := sum(finding.state == "open" for finding in review.findings):
        tally += f", {len(review.findings) - old or 'none'} new"
    elif review.not_repeated and not review.findings:
        tally = "nothing new"
    tally += f", and {review.hidden} hidden for low confidence" if review.hidden else ""
    earlier = f"; {recall_wording.still_standing(review)}" if review.not_repeated else ""
    return tally + scope + earlier


def _unreviewed(review: Review) -> str:
    """Nobody expects images or ignored files to be reviewed, but a change can hide in the rest."""
    paths = {
        entry.path for entry in review.context.omitted if entry.reason not in ("ignored", "binary")
    }
    return f"; {counted(len(paths), 'file')} left out" if paths else ""


def sitting(review: Review) -> list[SeatReport]:
    """All seats but those whose place another took."""
    replaced = {report.replaces for report in review.seats}
    return [report for report in review.seats if report.seat not in replaced]


def gaps(review: Review) -> str:
    gaps = []
    for report in sitting(review):
        if report.reviewed and 0 < report.parts_reviewed < review.parts:
            gaps.append(f"{report.seat} reviewed {report.parts_reviewed} of {review.parts} parts")
        elif report.status != "complete":
            cut = "missed some code" if report.missed else "was cut off"
            cut = "was not all readable" if report.response else cut
            gaps.append(f"{report.seat} {'failed' if report.error else cut}")
    if review.context.left_out_for_size:
        gaps.append("code was left out for size")
    if review.context.name_omitted("unreadable"):
        gaps.append("code could not be read")
    if any(entry.by_change for entry in review.context.omitted):
        gaps.append("the change itself excluded code")
    if not (gaps or review.unread or len(sitting(review)) < len(review.seats)):
        return "it was cut off before its end"
    return ", ".join(gaps) or "some code was read by nobody"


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


def support(finding: ReviewFinding) -> str:
    who, check = names(finding.reported_by), finding.check
    if finding.is_own:
        return f"found by {who}"
    if finding.support == "agreed":
        silent = finding.not_reported_by
        return f"agreed by {who}" + (f", not {names(silent, 'or')}" if silent else "")
    if check and check.verdict != "unsure":
        return f"found by {who}, {check.verdict} by {check.seat}"
    return f"found by {who}{' alone' * bool(check or finding.not_reported_by)}"


def check_title(finding: ReviewFinding) -> str:
    """What goes before the checker's reason."""
    verbs = {"confirmed": "confirms it", "disputed": "disputes it", "unsure": "is unsure"}
    return f"{finding.check.seat} {verbs[finding.check.verdict]}" if finding.check else ""


def state(review: Review, finding: ReviewFinding) -> str:
    """Empty for a finding that an earlier release stored, which was compared with none."""
    if any(finding is one for one in review.not_repeated):
        return recall_wording.NOT_REPEATED
    return finding.state if finding.fingerprint else ""


def standing(review: Review, finding: ReviewFinding) -> list[str]:
    """Whether the change brought it in, and why the gate passes over it."""
    notes = ["outside the change"] if finding.in_change is False else []
    is_grave = review.gate.fail_on and finding.is_at_least(review.gate.fail_on)
    if is_grave and finding.doubts.intersection(review.gate.ignore):
        return [*notes, "ignored by the gate"]
    return [*notes, "blocks"] if is_grave else notes


def fix_diff(finding: ReviewFinding) -> list[tuple[str, str]]:
    """The quoted lines and the fix, each line with its mark: `-`, `+` or a space."""
    if not (finding.fix and finding.place):
        return []
    old, new = finding.place.quoted.split("\n"), finding.fix.split("\n")
    lines: list[tuple[str, str]] = []
    for kind, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        lines += ((" " if kind == "equal" else "-", line) for line in old[a:b])
        lines += (("+", line) for line in new[c:d] if kind != "equal")
    return lines


def seat_result(review: Review, report: SeatReport) -> str:
    """Without its error."""
    result = {"running": "still running", "not-asked": "would be asked", "failed": "failed"}.get(
        report.status, counted(report.finding_count, "finding")
    )
    if report.reviewed and 0 < report.parts_reviewed < review.parts:
        result += f" in {report.parts_reviewed} of {review.parts} parts"
    if report.parts_reused:
        which = counted(report.parts_reused, "part") if review.parts > 1 else "answer"
        result += f", {which} reused from an earlier review"
    return result + (f", in place of {report.replaces} (out of quota)" if report.replaces else "")


def caveat(review: Review) -> str | None:
    return None if all(finding.is_own for finding in numbered(review).values()) else CAVEAT


def response_title(report: SeatReport) -> str:
    return f"What {report.seat} answered {'in full' if report.reviewed else 'instead'}"


def was_answered(review: Review) -> bool:
    return any(report.model for report in review.seats)


def account(review: Review, *, with_place: bool) -> str:
    """The receipt: what all seats were sent, and then what each one read."""
    seats, receipt = review.seats, evolve(review.context, compared=None)  # `subject` has that
    if review.status == "dry-run":
        rows = [f"- {one.seat}: {receipts.browsing_ahead(one)}" for one in seats if one.browse]
        browse = "\n".join(["\n\nBrowse:", *rows]) if rows else ""
        return receipts.dry_run_text(receipt, with_place=with_place) + browse
    sent = receipts.receipt_text(receipt, answered=was_answered(review), with_place=with_place)
    read = (receipts.browsing_text(one, str(one.seat), in_review=one.reviewed) for one in seats)
    return "\n".join(filter(None, (sent, *read)))


def all_warnings(review: Review) -> list[str]:
    """A seat's own warnings carry its name, and one that several have is given once."""
    heard: dict[str, list[Seat]] = {}
    for report in review.seats:
        for warning in report.warnings:
            heard.setdefault(warning, []).append(report.seat)
    return [*review.warnings, *(f"{names(seats)}: {text}" for text, seats in heard.items())]


def names(seats: Iterable[Seat | str], conjunction: str = "and") -> str:
    *rest, last = map(str, seats)
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last
