"""One provider's answer, as JSON fields and as text."""

from typing import Literal

from askllm.core.answer import Answer, Usage
from askllm.core.errors import AskError, BadOutputError, TimedOutError
from askllm.core.json_fields import Json, as_json, object_schema, present
from askllm.core.money import cost_fields, estimate_text
from askllm.core.text import warning_notes
from askllm.features import receipts

METERED = "This call was metered. `askllm usage` shows the cost."
DETAIL_SCHEMAS: Json = {
    "sessionId": str,
    "usage": Usage,
    "harness": str,
    "reportedModel": str,
    "status": Literal["complete", "partial", "running"],
    "warnings": [str],
}
CONTEXT_SCHEMAS: Json = {"context": receipts.SCHEMA, "dryRun": bool, "cost": {"type": "object"}}
JOB_SCHEMAS: Json = {
    "jobId": str,
    "page": int,
    "pages": int,
    "next": str,
    "waiting": [str],
    "warnings": [str],
}
SCHEMA = object_schema(
    {"provider": str, "response": str, "model": str},
    DETAIL_SCHEMAS | CONTEXT_SCHEMAS | JOB_SCHEMAS,
)


def answer_fields(answer: Answer) -> Json:
    return present(
        {
            "provider": answer.provider,
            "response": answer.text,
            "model": answer.model,
            "status": None if answer.dry_run else answer.status,
            "sessionId": answer.session_id,
            "usage": None if answer.dry_run else as_json(answer.usage),
            "harness": answer.harness,
            "reportedModel": other_label(answer),
            "warnings": list(answer.warnings) or None,
            "context": answer.context and receipts.receipt_fields(answer.context),
            "dryRun": answer.dry_run or None,
            "cost": answer.estimate and cost_fields(answer.estimate, is_estimate=True),
            "jobId": answer.job_id,
        }
    )


def require_value(answer: Answer) -> Answer:
    """For a call with a schema, whose caller is a program that must not go on without one."""
    if answer.status == "complete":
        return answer
    error = TimedOutError if answer.timed_out else BadOutputError
    kept = f" `askllm show {answer.job_id}` has its text." if answer.job_id else ""
    raise error(" ".join(answer.warnings), f"Try again, or ask another model.{kept}")


def error_fields(error: AskError) -> Json:
    return {"error": str(error), "errorKind": error.kind}


def answer_text(answer: Answer) -> str:
    if answer.dry_run and answer.context:
        cost = f"\n\n{estimate_text(answer.estimate)}" if answer.estimate else ""
        return receipts.dry_run_text(answer.context) + cost
    heading = f"{answer.provider.capitalize()} response"
    if answer.harness == "cursor-agent":
        heading = f"{answer.provider} via Cursor Agent"
    receipt = receipts.receipt_text(answer.context) if answer.context else ""
    return "\n\n".join(filter(None, (f"{heading}:\n{answer_body(answer)}", receipt)))


def answer_body(answer: Answer) -> str:
    """Warnings come first: a host that shortens a long result keeps its start."""
    warnings = "\n".join(warning_notes(answer.warnings))
    job = job_line(answer.job_id) if answer.job_id else ""
    parts = (warnings, answer.text, _footer(answer), job, session_line(answer))
    return "\n\n".join(filter(None, parts))


def plain_text(answer: Answer) -> str:
    parts = (*warning_notes(answer.warnings), answer.text, receipts.browsing_text(answer.context))
    marks = (f"[{mark}]" for mark in metered_mark(answer.usage))
    return "\n\n".join(filter(None, (*parts, *marks)))


def job_line(job_id: str) -> str:
    return f"[Job ID: {job_id}]"


def session_line(answer: Answer) -> str:
    label = "Thread ID" if answer.provider == "codex" and not answer.harness else "Session ID"
    return f"[{label}: {answer.session_id}]" if answer.session_id else ""


def token_counts(usage: Usage, unit: str = "") -> list[str]:
    always = ((usage.input_tokens, f"input{unit}"), (usage.output_tokens, f"output{unit}"))
    if_any = ((usage.thinking_tokens, f"thinking{unit}"), (usage.cached_tokens, "cached"))
    counts = [f"{label} unknown" if n is None else f"{n:,} {label}" for n, label in always]
    if usage.input_tokens is None and usage.output_tokens is None:
        counts = ["tokens unknown"]
    return counts + [f"{count:,} {label}" for count, label in if_any if count]


def metered_mark(usage: Usage | None) -> list[str]:
    """Without a price, for which an answer would have to wait."""
    return ["metered"] if usage and usage.billing == "metered" else []


def _footer(answer: Answer) -> str:
    usage, model = answer.usage, f"model: {answer.model}"
    if answer.harness:
        name, items = answer.provider, [*token_counts(usage), model, f"{usage.duration_ms}ms"]
    else:
        name, items = answer.provider.capitalize(), [*token_counts(usage, " tokens"), model]
    label = other_label(answer)
    reported = f"\n[Cursor Agent reported model: {label}]" if label else ""
    metered = "".join(f"\n[{mark}]" for mark in metered_mark(usage))
    return f"[{name} stats: {', '.join(items)}]{reported}{metered}"


def other_label(answer: Answer) -> str | None:
    return answer.reported_model if answer.reported_model != answer.model else None
