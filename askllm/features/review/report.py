"""A review as JSON fields and as Markdown."""

from typing import Literal

from askllm.core import markdown
from askllm.core.answer import Usage
from askllm.core.gate import Ignorable, Severity
from askllm.core.json_fields import Json, as_json, object_schema, present
from askllm.core.markdown import inline
from askllm.core.money import cost_fields
from askllm.core.text import seconds
from askllm.features import receipts
from askllm.features.ask.wording import CONTEXT_SCHEMAS, JOB_SCHEMAS, error_fields
from askllm.features.compare.wording import SKIPPED_SCHEMA, skipped_fields
from askllm.features.review import recall_wording
from askllm.features.review import wording as words
from askllm.features.review.posting import for_printing
from askllm.features.review.result import (
    Check,
    Citation,
    Estimate,
    PullRequest,
    Review,
    ReviewFinding,
    SeatReport,
    Support,
    Trivial,
    Wording,
)

_MOST_PATHS = 200

_CLAIM = {"severity": Severity, "confidence": int} | dict.fromkeys(
    ("title", "evidence", "recommendation"), str
)
_CLAIMED_AT: Json = {"file": str, "line": int}
_FINDING = object_schema(
    {"id": str, **_CLAIM, "citation": Citation, "reportedBy": [str], "support": Support},
    _CLAIMED_AT
    | {"endLine": int, "removed": bool, "notReportedBy": [str]}
    | {"fingerprint": str, "state": Literal["new", "open"]}
    | {"inChange": bool, "fix": str, "blocking": bool}
    | {"check": object_schema(dict.fromkeys(("seat", "verdict", "reason", "evidence"), str))}
    | {"wordings": [object_schema({"seat": str, **_CLAIM}, _CLAIMED_AT)]},
)
_GONE = object_schema(
    {"fingerprint": str, "severity": Severity, "title": str}, _CLAIMED_AT | {"reason": str}
)
_PULL_REQUEST = object_schema(
    {"number": int, "url": str}, {"posted": int, "error": str, "errorKind": str}
)
_SEAT = object_schema(
    {"seat": str, "provider": str, "status": str, "durationMs": int},
    dict.fromkeys(("model", "summary", "error", "errorKind", "response"), str)
    | {"findingCount": int, "usage": Usage, "alsoOmitted": receipts.OMITTED_SCHEMA}
    | {"partsReviewed": int, "partsReused": int, "replaces": str}
    | receipts.BROWSING_SCHEMAS,
)
SCHEMA = object_schema(
    {"findings": [_FINDING], "seats": [_SEAT]},
    {"status": Literal["complete", "partial", "failed", "empty", "running"]}
    | {"verdict": str, "note": str, "skipped": SKIPPED_SCHEMA}
    | CONTEXT_SCHEMAS
    | JOB_SCHEMAS
    | {"hidden": int, "suggestedDiff": str, "compared": receipts.COMPARED_SCHEMA, "passed": bool}
    | {"gate": object_schema({"failOn": Severity, "ignore": [Ignorable]}), "estimate": Estimate}
    | {"parts": int, "unread": [str], "moreUnread": int, "trivial": [Trivial], "moreTrivial": int}
    | {"notRepeated": [_FINDING], "fixed": [_GONE], "dismissed": [_GONE], "branch": str}
    | {"unchanged": [str], "moreUnchanged": int, "pullRequest": _PULL_REQUEST},
)


def review_fields(review: Review, *, in_brief: bool = True) -> Json:
    dry_run, blocking = review.status == "dry-run", words.numbered_blocking(review)
    unread = () if review.status == "running" else review.unread
    standing = [
        _finding_fields(number, finding) | ({"blocking": True} if number in blocking else {})
        for number, finding in words.numbered(review).items()
    ]
    return present(
        {
            "compared": as_json(review.context.compared),
            "branch": review.branch,
            "pullRequest": review.pull_request and _pull_request_fields(review.pull_request),
            "status": None if dry_run else review.status,
            "dryRun": dry_run or None,
            "verdict": words.verdict(review),
            "passed": review.passed,
            "gate": as_json(review.gate) if review.gate.fail_on else None,
            "estimate": as_json(review.estimate) if dry_run else None,
            "cost": review.cost and cost_fields(review.cost, is_estimate=dry_run),
            "warnings": words.all_warnings(review) or None,
            "findings": standing[: len(review.findings)],
            "notRepeated": [one | {"state": "open"} for one in standing[len(review.findings) :]]
            or None,
            "fixed": list(map(gone_fields, review.fixed)) or None,
            "dismissed": list(map(gone_fields, review.dismissed)) or None,
            "note": words.caveat(review),
            "suggestedDiff": review.suggested_diff,
            "hidden": review.hidden or None,
            "parts": review.parts or None,
            "unread": list(unread[:_MOST_PATHS]) or None,
            "moreUnread": len(unread[_MOST_PATHS:]) or None,
            "trivial": as_json(review.trivial[:_MOST_PATHS]) or None,
            "moreTrivial": len(review.trivial[_MOST_PATHS:]) or None,
            "unchanged": list(review.unchanged[:_MOST_PATHS]) or None,
            "moreUnchanged": len(review.unchanged[_MOST_PATHS:]) or None,
            "jobId": review.job_id,
            "seats": [_seat_fields(report) for report in review.seats],
            "skipped": skipped_fields(review.skipped),
            "context": receipts.receipt_fields(review.context, in_brief=in_brief),
        }
    )


def _pull_request_fields(pull: PullRequest) -> Json:
    fields = present({"number": pull.number, "url": pull.url, "posted": pull.posted})
    return fields | (error_fields(pull.error) if pull.error else {})


def gone_fields(finding: ReviewFinding) -> Json:
    """Of one that is fixed or dismissed. It is short, so that an assistant is not set to work."""
    where = finding.place or finding.lead
    named = {"fingerprint": finding.fingerprint, "severity": finding.severity}
    facts = {"file": where.file, "line": where.line, "reason": finding.dismissed_for}
    return named | {"title": finding.title} | present(facts)


def _said_fields(said: Wording | Check) -> Json:
    """Without the fix as it was proposed: only one that was checked is given out."""
    shown = {*_CLAIM, *_CLAIMED_AT, "verdict", "reason"}
    return {"seat": str(said.seat)} | {n: v for n, v in as_json(said).items() if n in shown}


def _finding_fields(number: int, finding: ReviewFinding) -> Json:
    fields = {"id": str(number)} | _said_fields(finding.lead)
    del fields["seat"]
    if place := finding.place:
        fields |= {"file": place.file, "line": place.line, "endLine": place.end_line}
        fields["removed"] = place.removed or None
    several = len(finding.wordings) > 1
    return present(
        fields
        | {
            "fingerprint": finding.fingerprint or None,
            "state": finding.state if finding.fingerprint else None,
            "confidence": finding.confidence,
            "citation": finding.citation,
            "support": finding.support,
            "inChange": finding.in_change,
            "fix": finding.fix,
            "check": finding.check and _said_fields(finding.check),
            "reportedBy": [str(seat) for seat in finding.reported_by],
            "notReportedBy": [str(seat) for seat in finding.not_reported_by] or None,
            "wordings": [_said_fields(each) for each in finding.wordings] if several else None,
        }
    )


def _seat_fields(report: SeatReport) -> Json:
    fields = {
        "seat": str(report.seat),
        "provider": report.seat.provider,
        "status": report.status,
        "model": report.model,
        "summary": report.summary or None,
        "findingCount": report.finding_count if report.reviewed else None,
        "partsReviewed": report.parts_reviewed or None,
        "partsReused": report.parts_reused or None,
        "replaces": report.replaces and str(report.replaces),
        "durationMs": report.duration_ms,
        "usage": as_json(report.usage),
        "response": report.response,
        "alsoOmitted": receipts.omitted_fields(report.missed[:_MOST_PATHS]) or None,
    }
    fields |= receipts.browsing_fields(report)
    return present(fields) | (error_fields(report.error) if report.error else {})


def review_markdown(review: Review) -> str:
    """For a pull request, so with nothing of this machine."""
    return markdown.unlinked(review_text(for_printing(review), with_place=False))


def review_text(review: Review, *, with_place: bool = True) -> str:
    """Markdown, in which what a model wrote stays text."""
    subject, gate = words.subject(review), words.gate(review)
    blocks = [inline(subject or ""), f"## {inline(words.verdict(review))}"]
    blocks += [f"**{inline(gate)}**"] if gate else []
    warnings = filter(None, (words.unread(review), *words.all_warnings(review)))
    blocks += (f"> **Warning:** {inline(warning)}" for warning in warnings)
    if review.seats or review.skipped:
        blocks.append(_seat_table(review))
    blocks += map(inline, words.coverage(review))
    blocks.append(inline(recall_wording.posting(review) or ""))
    blocks += (_finding_text(review, *pair) for pair in words.numbered(review).items())
    if review.fixed:
        blocks.append(f"### {recall_wording.FIXED}")
        blocks.append("\n".join(f"- {inline(words.fixed_line(one))}" for one in review.fixed))
    for report in review.seats:
        if report.response:
            blocks.append(f"### {inline(words.response_title(report))}")
            blocks.append(markdown.fenced(report.response))
    if caveat := words.caveat(review):
        blocks.append(caveat)
    if review.context.sent or review.context.compared or review.status != "empty":
        account = words.account(review, with_place=with_place)
        blocks += [markdown.fenced(account)] if account else []
    blocks.append(inline(words.cost(review) or ""))
    return "\n\n".join(filter(None, blocks))


def _seat_table(review: Review) -> str:
    rows = [("Reviewer", "Model", "Result", "Summary")]
    for report in review.seats:
        result = words.seat_result(review, report)
        summary = f"{report.error or ''} {report.summary}"
        took = f" ({seconds(report.duration_ms)})" if report.duration_ms else ""
        rows.append((str(report.seat), report.model or "", result + took, summary))
    rows += ((each.provider, "", "skipped", str(each.reason)) for each in review.skipped)
    head, *body = (f"| {' | '.join(map(inline, row))} |" for row in rows)
    return "\n".join([head, "|---|---|---|---|", *body])


def _finding_text(review: Review, number: int, finding: ReviewFinding) -> str:
    place = markdown.code(words.location(finding))
    facts = words.support(finding), f"confidence {finding.confidence}", words.citation_note(finding)
    notes = *facts, words.state(review, finding), *words.standing(review, finding)
    known_as = [markdown.code(finding.fingerprint)] if finding.fingerprint else []
    blocks = [
        f"### {number}. {finding.severity.capitalize()}: {inline(finding.title)}",
        " · ".join([place, *map(inline, filter(None, notes)), *known_as]),
    ]
    quoted = (finding.place and finding.place.quoted) or finding.lead.evidence
    if quoted.strip():
        blocks.append(markdown.fenced(quoted))
    blocks.append(markdown.paragraphs(finding.lead.recommendation))
    for other in finding.wordings[1:]:
        blocks.append(f"**{inline(str(other.seat))}** ({other.severity}): {inline(other.title)}")
        blocks.append(markdown.paragraphs(other.recommendation))
    if check := finding.check:
        blocks.append(f"**{inline(words.check_title(finding))}.** {inline(check.reason)}".strip())
        if check.verdict == "disputed":
            blocks.append(markdown.fenced(check.evidence))
    diff = "\n".join(mark + line for mark, line in words.fix_diff(finding))
    if diff and diff in (fenced := markdown.fenced(diff, "diff")):  # people copy it from here
        blocks += ["Fix:", fenced]
    return "\n\n".join(filter(None, blocks))
