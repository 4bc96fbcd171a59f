"""What one provider said, and what it cost."""

from typing import Any, Literal, Self

from attrs import evolve, field, frozen

from askllm.core.money import Billing, Cost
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
    billing: Billing | None = None  # None where it is not known

    def __add__(self, later: Self) -> Self:
        """The model is the later one's. A sum of which one part is unknown is unknown."""

        def both(one: int | None, other: int | None) -> int | None:
            return None if one is None or other is None else one + other

        ways = {self.billing, later.billing}
        return evolve(
            later,
            billing="metered" if "metered" in ways else later.billing if len(ways) == 1 else None,
            duration_ms=self.duration_ms + later.duration_ms,
            input_tokens=both(self.input_tokens, later.input_tokens),
            output_tokens=both(self.output_tokens, later.output_tokens),
            cached_tokens=both(self.cached_tokens, later.cached_tokens),
            thinking_tokens=both(self.thinking_tokens, later.thinking_tokens),
        )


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
    estimate: Cost | None = None  # of a dry run
    job_id: str | None = None
    timed_out: bool = False  # a time limit, askllm's or the provider's own, is what cut it off
    value: Any = field(default=None, hash=False)  # `text` parsed, for a call with a schema
