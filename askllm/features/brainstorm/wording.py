"""A brainstorm: who said what, and what may be concluded from it."""

from askllm.core.errors import AskError
from askllm.core.json_fields import Json, present
from askllm.core.models import SOL
from askllm.core.panel import Outcome, Seat
from askllm.core.text import warning_notes
from askllm.features.ask.wording import error_fields, metered_mark, other_label
from askllm.features.brainstorm.result import Attribution, Brainstorm
from askllm.features.compare.wording import skipped_fields
from askllm.features.receipts import browsing_fields, browsing_text, receipt_fields, receipt_text


def brainstorm_fields(brainstorm: Brainstorm) -> Json:
    outcomes, context = brainstorm.panel.outcomes, brainstorm.panel.context
    return {
        "panel": "+".join(_short_name(outcome.seat) for outcome in outcomes),
        "status": brainstorm.status,
        "consensusEligible": brainstorm.consensus_eligible,
        "synthesisRule": brainstorm.synthesis_rule,
        "participants": list(map(_participant_fields, outcomes, brainstorm.attributions)),
    } | present(
        {
            "warnings": list(brainstorm.warnings) or None,
            "skipped": skipped_fields(brainstorm.panel.skipped),
            "context": context and receipt_fields(context),
            "jobId": brainstorm.job_id,
        }
    )


def brainstorm_text(brainstorm: Brainstorm) -> str:
    panel = brainstorm.panel
    parts = [verdict_text(brainstorm)]
    if panel.context:
        parts.append(receipt_text(panel.context, answered=bool(panel.answers)))
    parts += (f"Skipped {entry.provider}: {entry.reason}" for entry in panel.skipped)
    for outcome in panel.outcomes:
        parts += (_participant_text(outcome), browsing_text(outcome.context))
    return "\n\n".join(filter(None, parts))


def verdict_text(brainstorm: Brainstorm) -> str:
    outcomes = brainstorm.panel.outcomes
    score = f"{len(brainstorm.whole_answers)} of {len(outcomes)} answered in full"
    lines = [f"Brainstorm {brainstorm.status}: {score}.", brainstorm.synthesis_rule]
    for outcome, attribution in zip(outcomes, brainstorm.attributions, strict=True):
        if attribution:
            lines.append(f"- {outcome.seat}: {attribution.verification}. {attribution.note}")
    return "\n".join([*lines, *warning_notes(brainstorm.warnings)])


def _short_name(seat: Seat) -> str:
    return SOL if SOL in (seat.model or "") else seat.provider


def _participant_fields(outcome: Outcome, attribution: Attribution | None) -> Json:
    seat, result = outcome.seat, outcome.result
    fields: Json = {
        "provider": seat.provider,
        "harness": seat.harness,
        "model": seat.model,
        "requestedModel": seat.model,
    } | browsing_fields(outcome.context)
    if attribution:
        fields["observedModel"] = attribution.observed
        fields["modelVerification"] = attribution.verification
        fields["attributionNote"] = attribution.note
    if isinstance(result, AskError):
        return present(fields | {"status": "rejected"} | error_fields(result))
    answered = {
        "harness": seat.harness or result.harness,
        "model": result.model,
        "requestedModel": seat.model or result.requested_model,
        "reportedModel": other_label(result),
        "status": "fulfilled",
        "billing": result.usage.billing,
        "cutOff": result.status == "partial" or None,
        "warnings": list(result.warnings) or None,
        "response": result.text,
    }
    return present(fields | answered)


def _participant_text(outcome: Outcome) -> str:
    result = outcome.result
    if isinstance(result, AskError):
        return f"## {outcome.seat}\n\nFailed: {result}"
    model = "" if result.model == outcome.seat.model else f" ({result.model})"
    model += "".join(f", {mark}" for mark in metered_mark(result.usage))
    return "\n\n".join((f"## {outcome.seat}{model}", *warning_notes(result.warnings), result.text))
