"""What one provider said, and what it cost."""

from typing import Literal

from attrs import frozen

from askllm.core.receipt import Receipt

CUT_OFF = "The answer is cut off: "  # and its cause: a partial answer's first warning


@frozen(kw_only=True)
class Usage:
    """A count is None where the provider gave none."""

    provider: str
    model: str
    duration_ms: int  # of the attempt that answered
    fell_back: bool = False
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    thinking_tokens: int | None = None


@frozen(kw_only=True)
class Answer:
    """`partial` means that the text was cut off; `warnings` then gives the cause."""

    provider: str
    text: str
    model: str  # as the provider reported it, else as requested
    usage: Usage
    status: Literal["complete", "partial"] = "complete"
    session_id: str | None = None
    harness: str | None = None
    requested_model: str | None = None  # the first choice, before any fallback
    reported_model: str | None = None  # the provider's own name for what answered, if it gave one
    warnings: tuple[str, ...] = ()
    context: Receipt | None = None  # what went along with the prompt
    dry_run: bool = False  # no model was called, and only `context` tells anything
    job_id: str | None = None


def ran_out_of_time(answer: Answer) -> bool:
    """Whether a time limit, askllm's or the provider's own, is what cut it off."""
    return answer.status == "partial" and "reached its time limit" in answer.warnings[0]
