"""From each reviewer's answer to its report, and from the findings to the review's verdict."""

from collections import defaultdict
from collections.abc import Iterable

from attrs import evolve

from askllm.context.attachment import Hazard
from askllm.context.secrets import redact
from askllm.core.answer import Answer
from askllm.core.errors import AskError, BadOutputError
from askllm.core.models import family_of
from askllm.core.panel import Outcome
from askllm.core.receipt import Reason, Receipt
from askllm.core.text import shortened
from askllm.features.review.merging import rank
from askllm.features.review.opinion import read_opinion
from askllm.features.review.plan import Assignment, Plan
from askllm.features.review.result import (
    ASKLLM,
    Place,
    Review,
    ReviewFinding,
    SeatReport,
    Status,
    Wording,
)

_RESPONSE_CHARS = 20_000
_LINE_CHARS = 400
_UNEXPECTED: dict[Reason, str] = {
    "outside": "Outside the workspace",
    "unreadable": "Could not be read",
    "nested-repository": "A repository of its own",
}
_ROTATE = "If it is real and was ever pushed, replace it."
_KEY_ADVICE = f"Read the value from the environment or a secret store instead. {_ROTATE}"
_HAZARDS = {
    "secret-file": (
        "The change adds to a file that holds secrets",
        f"Keep the file out of git: `git rm --cached` it, and list it in `.gitignore`. {_ROTATE}",
    ),
    "key": ("The change adds a key", _KEY_ADVICE),
    "secret": ("The change adds what looks like a secret", _KEY_ADVICE),
    "conflict": (
        "The change adds a conflict marker",
        "Finish resolving the conflict, and remove its markers.",
    ),
}


def unasked(plan: Plan, assignment: Assignment) -> SeatReport:
    known = set(plan.attachment.omitted)
    return SeatReport(
        seat=assignment.seat,
        status="failed" if assignment.refusal else "not-asked",
        error=assignment.refusal,
        missed=tuple(entry for entry in assignment.attachment.omitted if entry not in known),
        warnings=assignment.question.warnings,
        browse=assignment.browse,
    )


def read_answer(
    plan: Plan, assignment: Assignment, outcome: Outcome
) -> tuple[SeatReport, list[Wording]]:
    report = evolve(unasked(plan, assignment), status="failed", duration_ms=outcome.duration_ms)
    if own := outcome.context:
        report = evolve(report, browse=own.browse, read=own.read, refused=own.refused)
    answer = outcome.result
    if isinstance(answer, AskError):
        return evolve(report, error=answer, warnings=()), []
    report = evolve(report, model=answer.model, usage=answer.usage, warnings=answer.warnings)
    try:
        payload = read_opinion(answer.text)
    except BadOutputError as flaw:
        cut_off = BadOutputError("The review was cut off.", "Try again with less code.")
        error = BadOutputError(_clean(flaw.cause), flaw.remedy)
        error = error if answer.status == "complete" else cut_off
        return evolve(report, error=error, response=_kept(answer)), []
    opinion = payload.value
    wordings = [
        Wording(
            seat=report.seat,
            severity=claim.severity,
            confidence=claim.confidence,
            title=_clean(claim.title),
            evidence=_clean(claim.evidence),
            recommendation=_clean(claim.recommendation),
            file=claim.file,
            line=claim.line,
        )
        for claim in dict.fromkeys(opinion.findings)  # a small model repeats itself
    ]
    whole = answer.status == "complete" and not (report.missed or payload.gaps)
    return evolve(
        report,
        status="complete" if whole else "partial",
        summary=_clean(opinion.summary),
        finding_count=len(wordings),
        response=_kept(answer) if payload.gaps else None,
        warnings=(*report.warnings, *map(_clean, (*payload.gaps, *payload.warnings))),
    ), wordings


def _kept(answer: Answer) -> str:
    return shortened(_clean(answer.text), _RESPONSE_CHARS)


def _clean(text: str) -> str:
    """A CLI can read a key from the project by itself, and a review is often posted in public."""
    return redact(text).text


def _with_dissent(finding: ReviewFinding, reports: list[SeatReport]) -> ReviewFinding:
    """Silence counts only from a seat that saw the file."""
    if not (place := finding.place):
        return finding
    silent = (
        report.seat
        for report in reports
        if report.reviewed
        and report.seat not in finding.reported_by
        and all(entry.path != place.file for entry in report.missed)
    )
    return evolve(finding, not_reported_by=tuple(silent))


def own_finding(hazard: Hazard) -> ReviewFinding:
    title, advice = _HAZARDS[hazard.kind]
    shown = shortened(hazard.code, _LINE_CHARS)
    wording = Wording(
        seat=ASKLLM,
        severity="high" if hazard.recorded and hazard.kind != "secret" else "medium",
        confidence=100,
        title=f"{title} ({hazard.what})" if hazard.what else title,
        evidence=shown,
        recommendation=advice,
        file=hazard.path,
        line=hazard.line,
    )
    code = ((hazard.line, shown),) if shown else ()
    place = Place(hazard.path, hazard.line, hazard.line, code=code)
    return ReviewFinding(wordings=(wording,), citation="verified", place=place)


def verdict(plan: Plan, reports: list[SeatReport], findings: list[ReviewFinding]) -> Review:
    code, status, least = plan.attachment, _status(plan, reports), plan.request.min_confidence
    findings = [_with_dissent(finding, reports) for finding in findings]
    findings = sorted([*map(own_finding, dict.fromkeys(code.hazards)), *findings], key=rank)
    shown = [finding for finding in findings if finding.confidence >= (least or 0)]
    warnings = [*code.warnings, *plan.warnings, *kinship_warnings(reports)]
    warnings += _omission_warnings(code.receipt, reports)
    if code.receipt.sent and not reports:
        warnings.append("No provider is ready. Set one up; `askllm doctor` says how.")
    return Review(
        status=status,
        context=code.receipt,
        findings=tuple(shown),
        seats=tuple(reports),
        skipped=plan.skipped,
        hidden=len(findings) - len(shown),
        warnings=tuple(dict.fromkeys(warnings)),
        suggested_diff=code.branch_base if status == "empty" else None,
    )


def _omission_warnings(receipt: Receipt, reports: list[SeatReport]) -> list[str]:
    warnings = []
    if hidden := tuple(entry for entry in receipt.omitted if entry.by_change):
        paths = evolve(receipt, omitted=hidden).name_omitted()
        warnings.append(
            f"The change itself excluded these from review, by a rule or a mark that it adds: "
            f"{paths}. Read them yourself."
        )
    # Otherwise a seat's own warnings say so.
    if receipt.left_out_for_size and all(report.error and not report.model for report in reports):
        warnings.append(
            f"Too large to send: {receipt.name_omitted('size')}. "
            "Name a part of it, as in `path:1-2000`."
        )
    for reason, cause in _UNEXPECTED.items():
        if paths := receipt.name_omitted(reason):
            warnings.append(f"{cause}, so not reviewed: {paths}.")
    return warnings


def _status(plan: Plan, reports: list[SeatReport]) -> Status:
    receipt = plan.attachment.receipt
    unseen = any(e.by_change or e.reason in ("size", "unreadable") for e in receipt.omitted)
    if not (receipt.sent or unseen or plan.attachment.hazards):
        return "empty"
    if plan.request.dry_run:
        return "dry-run"
    if receipt.sent and not any(report.reviewed for report in reports):
        return "failed"
    whole = all(report.status == "complete" for report in reports)
    return "complete" if whole and not unseen else "partial"


def kinship_warnings(seats: Iterable[SeatReport]) -> list[str]:
    """Two models of one family tend to miss the same things."""
    kin = defaultdict(list)
    for report in seats:
        if report.model and not report.error:
            kin[family_of(report.model)].append(str(report.seat))
    return [
        f"{' and '.join(names)} are one model family ({name}), so their agreement says little."
        for name, names in kin.items()
        if len(names) > 1
    ]
