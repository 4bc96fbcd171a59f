"""Every kind of job."""

from typing import Any

from askllm.core.answer import Answer
from askllm.core.panel import Panel
from askllm.features.brainstorm.result import Brainstorm
from askllm.features.edits.result import Proposal
from askllm.features.review.result import Review
from askllm.service.work import Kind


def _panel_said(panel: Panel) -> str:
    return "\n\n".join(f"{o.seat}:\n{o.answer.text}" for o in panel.outcomes if o.answer)


def _review_said(review: Review) -> str:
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


ASK = Kind("ask", Answer, lambda answer: answer.text)
PLAIN_ASK = Kind("ask-plain", Answer, ASK.said)  # shown as the text alone
EDIT = Kind("edit", Proposal, lambda proposal: proposal.answer.text)
COMPARE = Kind("compare", Panel, _panel_said)
BRAINSTORM = Kind("brainstorm", Brainstorm, lambda held: _panel_said(held.panel))
REVIEW = Kind("review", Review, _review_said)

KINDS: dict[str, Kind[Any]] = {
    kind.name: kind for kind in (ASK, PLAIN_ASK, EDIT, COMPARE, BRAINSTORM, REVIEW)
}
