"""What the history makes of a review: its words for a follow-up, and its line in a listing."""

from collections import Counter

from askllm.core.gate import SEVERITIES
from askllm.core.job import Outline
from askllm.features.review import wording as words
from askllm.features.review.result import Review, ReviewFinding


def review_record(review: Review) -> str:
    """What the models said, for a follow-up's model and for searching."""
    parts = [f"{report.seat}: {report.summary}" for report in review.seats if report.summary]
    for number, finding in words.numbered(review).items():
        parts += _said(review, f"Finding {number}", finding, words.state(review, finding))
        if check := finding.check:
            parts.append(f"{check.seat} checked finding {number}: {check.verdict}. {check.reason}")
    for finding in review.fixed:
        parts += _said(review, "Earlier finding", finding, "fixed")
    for finding in review.dismissed:
        parts += _said(review, "Dismissed finding", finding, "")
        parts.append(f"The user dismissed it: {finding.dismissed_for}")
    return "\n\n".join(parts)


def _said(review: Review, name: str, finding: ReviewFinding, state: str) -> list[str]:
    known_as = "".join(f", {fact}" for fact in (finding.fingerprint, state) if fact)
    if finding.is_own and all(entry.path != finding.lead.file for entry in review.context.code):
        # The file was kept back, so a replay must not name it either.
        return [f"{name} ({finding.severity}, by askllm{known_as}): {finding.title}"]
    return [
        f"{name} ({said.severity}, {said.file or 'no file'}, by {said.seat}{known_as}): "
        f"{said.title}\nEvidence: {said.evidence}\nRecommendation: {said.recommendation}"
        for said in finding.wordings
    ]


def outline_of(review: Review) -> Outline:
    compared, severities = review.context.compared, Counter(f.severity for f in review.findings)
    counts = {str(severity): severities[severity] for severity in SEVERITIES}
    counts["notRepeated"], counts["fixed"] = len(review.not_repeated), len(review.fixed)
    return Outline(
        branch=compared.head_name if compared and review.pull_request else review.branch,
        commit=compared.head if compared else review.context.commit,
        uncommitted=bool(compared and compared.uncommitted),
        pull_request=review.pull_request.number if review.pull_request else None,
        outcome=_outcome(review),
        verdict=words.verdict(review),
        counts=counts | {"dismissed": len(review.dismissed)},
    )


def _outcome(review: Review) -> str:
    if review.blocking:
        return "blocked"
    if review.status in ("partial", "failed", "dry-run"):
        return review.status
    if review.not_repeated or (review.findings and not review.gate.fail_on):
        return "findings"
    return "empty" if review.status == "empty" else "passed"
