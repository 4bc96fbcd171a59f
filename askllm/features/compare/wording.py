"""Several providers' answers to one prompt, as JSON fields and as text."""

from collections.abc import Sequence
from typing import Literal

from askllm.core.errors import AskError
from askllm.core.json_fields import Json, object_schema, present, timestamp
from askllm.core.money import cost_fields, estimate_text
from askllm.core.panel import Outcome, Panel, Skipped
from askllm.core.receipt import Receipt
from askllm.core.text import seconds, warning_notes
from askllm.features.ask.wording import (
    CONTEXT_SCHEMAS,
    DETAIL_SCHEMAS,
    JOB_SCHEMAS,
    answer_body,
    answer_fields,
    error_fields,
)
from askllm.features.receipts import (
    BROWSING_SCHEMAS,
    OMITTED_SCHEMA,
    browsing_ahead,
    browsing_fields,
    browsing_text,
    dry_run_text,
    receipt_fields,
    receipt_text,
)

_RESULT_SCHEMA = object_schema(
    {"provider": str, "ok": bool, "durationMs": int},
    dict.fromkeys(("seat", "response", "model", "error", "errorKind"), str)
    | DETAIL_SCHEMAS
    | BROWSING_SCHEMAS
    | {"alsoOmitted": OMITTED_SCHEMA},
)
SKIPPED_SCHEMA = [object_schema({"provider": str, "reason": str})]
SCHEMA = object_schema(
    {
        "dispatchedAt": str,
        "totalDurationMs": int,
        "successCount": int,
        "failureCount": int,
        "results": [_RESULT_SCHEMA],
    },
    {"status": Literal["complete", "partial", "failed", "running"], "skipped": SKIPPED_SCHEMA}
    | CONTEXT_SCHEMAS
    | JOB_SCHEMAS,
)


def panel_fields(panel: Panel) -> Json:
    answers = panel.answers
    fields: Json = {
        "status": panel.status,
        "dispatchedAt": timestamp(panel.dispatched_at),
        "totalDurationMs": panel.duration_ms,
        "successCount": len(answers),
        "failureCount": len(panel.outcomes) - len(answers),
        "results": [_outcome_fields(outcome, panel) for outcome in panel.outcomes],
    }
    if panel.dry_run:
        del fields["status"]
        fields |= {"successCount": 0, "dryRun": True}
        fields |= {"cost": cost_fields(panel.estimate, is_estimate=True)} if panel.estimate else {}
    return fields | present(
        {
            "warnings": list(panel.warnings) or None,
            "jobId": panel.job_id,
            "context": panel.context and receipt_fields(panel.context),
            "skipped": skipped_fields(panel.skipped),
        }
    )


def panel_text(panel: Panel) -> str:
    score = f"{len(panel.answers)}/{len(panel.outcomes)} succeeded"
    if panel.dry_run and panel.context:
        parts = [dry_run_text(panel.context), "\nSeats:"]
        parts += (_dry_run_line(outcome, panel) for outcome in panel.outcomes)
        parts += [f"\n{estimate_text(panel.estimate)}"] if panel.estimate else []
    else:
        parts = [f"## Multi-LLM Dispatch — {score} ({seconds(panel.duration_ms)} total)\n"]
        if panel.context:
            parts.append(receipt_text(panel.context, answered=bool(panel.answers)))
        parts += map(_outcome_text, panel.outcomes)
    parts[1:1] = warning_notes(panel.warnings)
    if panel.skipped:
        parts.append("\n### Skipped\n")
        parts += (f"- {entry.provider}: {entry.reason}" for entry in panel.skipped)
    return "\n".join(parts)


def skipped_fields(skipped: Sequence[Skipped]) -> list[Json] | None:
    return [{"provider": each.provider, "reason": str(each.reason)} for each in skipped] or None


def _outcome_fields(outcome: Outcome, panel: Panel) -> Json:
    result = outcome.result
    fields = {
        "provider": outcome.seat.provider,
        "seat": str(outcome.seat),
        "ok": not outcome.error,
        "durationMs": outcome.duration_ms,
    } | (error_fields(result) if isinstance(result, AskError) else answer_fields(result))
    # The panel's receipt stands for every seat, so each lists only what else it missed.
    missed = _missed(outcome, panel)
    also = missed and receipt_fields(missed)["omitted"]
    fields |= browsing_fields(outcome.context)
    return present(fields | {"context": None, "dryRun": None, "alsoOmitted": also})


def _missed(outcome: Outcome, panel: Panel) -> Receipt | None:
    """What one seat did not get of what was collected for all, if anything."""
    if not (outcome.answer and (own := outcome.answer.context) and panel.context):
        return None
    common = set(panel.context.omitted)
    missed = tuple(entry for entry in own.omitted if entry not in common)
    return Receipt(root=own.root, omitted=missed) if missed else None


def _dry_run_line(outcome: Outcome, panel: Panel) -> str:
    missed = _missed(outcome, panel)
    fate = f"would also miss {missed.name_omitted()}" if missed else "would get all of this"
    browse = f"; browse: {browsing_ahead(outcome.context)}" if outcome.context else ""
    return f"- {outcome.seat}: {outcome.error or fate}{browse}"


def _outcome_text(outcome: Outcome) -> str:
    result, took = outcome.result, seconds(outcome.duration_ms)
    if isinstance(result, AskError):
        text = f"\n### {outcome.seat} ✗ ({took})\n\n**Failed:** {result}"
    else:
        text = f"\n### {outcome.seat} ✓ ({took} · {result.model})\n\n{answer_body(result)}"
    return "\n\n".join(filter(None, (text, browsing_text(outcome.context))))


def panel_record(panel: Panel) -> str:
    """What the models said, for a follow-up's model and for searching."""
    return "\n\n".join(f"{o.seat}:\n{o.answer.text}" for o in panel.outcomes if o.answer)
