"""From the seats' reports and their findings to the review's verdict."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from attrs import evolve, frozen

from askllm.context.attachment import Attachment, Hazard
from askllm.core.gate import IGNORABLE, SEVERITIES, Gate
from askllm.core.models import family_of
from askllm.core.receipt import Reason, Receipt
from askllm.core.text import shortened
from askllm.features.review.merging import rank
from askllm.features.review.plan import Plan
from askllm.features.review.result import (
    ASKLLM,
    Place,
    Review,
    ReviewFinding,
    SeatReport,
    Status,
    Wording,
)
from askllm.features.seating import SET_A_KEY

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


@frozen(kw_only=True)
class Recalled:
    """All findings, askllm's own among them, by what the earlier reviews make of them."""

    findings: Sequence[ReviewFinding] = ()
    fixed: Sequence[ReviewFinding] = ()
    not_repeated: Sequence[ReviewFinding] = ()
    dismissed: Sequence[ReviewFinding] = ()
    branch: str | None = None
    warnings: tuple[str, ...] = ()


def with_own(code: Attachment, findings: Iterable[ReviewFinding]) -> list[ReviewFinding]:
    return sorted([*map(own_finding, dict.fromkeys(code.hazards)), *findings], key=rank)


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
    return ReviewFinding(
        wordings=(wording,), citation="verified", place=place, secret=hazard.digest
    )


def verdict(
    plan: Plan,
    reports: Sequence[SeatReport],
    findings: Sequence[ReviewFinding],
    *,
    unread: Iterable[str] = (),
    warnings: Iterable[str] = (),
    has_gaps: bool = False,
    recalled: Recalled | None = None,
) -> Review:
    """`unread` is the files of which the seats left something, though they were sent it.

    `has_gaps` tells of a seat that was replaced, whose own status says too little.
    """
    request, code, status = plan.request, plan.attachment, _status(plan, reports, has_gaps)
    recalled = recalled or Recalled(findings=with_own(code, findings))
    shown, not_repeated = (
        tuple(one for one in some if one.confidence >= (request.min_confidence or 0))
        for some in (recalled.findings, recalled.not_repeated)
    )
    standing = len(recalled.findings) + len(recalled.not_repeated)
    warnings = [*code.warnings, *warnings, *recalled.warnings, *kinship_warnings(reports)]
    warnings += _omission_warnings(code.receipt)
    if code.receipt.sent and not reports:
        warnings.append(f"No provider is ready. {SET_A_KEY}, or see `askllm doctor`.")
    fail_on = next((one for one in SEVERITIES if one == request.fail_on), None)
    redactions = [*code.receipt.redactions, *(one for seat in reports for one in seat.redactions)]
    return Review(
        status=status,
        context=evolve(code.receipt, redactions=tuple(dict.fromkeys(redactions))),
        findings=shown,
        fixed=tuple(recalled.fixed),
        not_repeated=not_repeated,
        dismissed=tuple(recalled.dismissed),
        unchanged=plan.unchanged,
        branch=recalled.branch,
        seats=tuple(reports),
        skipped=plan.skipped,
        hidden=standing - len(shown) - len(not_repeated),
        warnings=tuple(dict.fromkeys(warnings)),
        suggested_diff=code.branch_base if status == "empty" else None,
        parts=len(plan.parts),
        unread=tuple(dict.fromkeys((*unread, *_unsent(code.receipt)))),
        trivial=plan.trivial,
        gate=Gate(fail_on, tuple(one for one in IGNORABLE if one in (request.ignore or ()))),
    )


def _unsent(receipt: Receipt) -> list[str]:
    """What needed a review, and went to nobody."""
    reasons = ("size", "unreadable", "image-limit", "bad-image")
    return [e.path for e in receipt.omitted if e.by_change or e.reason in reasons]


def _omission_warnings(receipt: Receipt) -> list[str]:
    warnings = []
    if hidden := tuple(entry for entry in receipt.omitted if entry.by_change):
        paths = evolve(receipt, omitted=hidden).name_omitted()
        warnings.append(
            f"The change itself excluded these from review, by a rule or a mark that it edits: "
            f"{paths}. Read them yourself."
        )
    for reason, cause in _UNEXPECTED.items():
        if paths := receipt.name_omitted(reason):
            warnings.append(f"{cause}, so not reviewed: {paths}.")
    return warnings


def _status(plan: Plan, reports: Sequence[SeatReport], has_gaps: bool) -> Status:
    receipt = plan.attachment.receipt
    unsent = _unsent(receipt)
    if not (receipt.sent or unsent or plan.attachment.hazards or plan.trivial or plan.unchanged):
        return "empty"
    if plan.request.dry_run:
        return "dry-run"
    if receipt.sent and not any(report.reviewed for report in reports):
        return "failed"
    replaced = {report.replaces for report in reports}
    whole = all(report.status == "complete" for report in reports if report.seat not in replaced)
    return "complete" if whole and not (unsent or has_gaps) else "partial"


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
