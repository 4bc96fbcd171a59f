"""A review: what was found, by whom, and how much of it can be relied on."""

from typing import Literal

from attrs import frozen

from askllm.core.answer import Usage
from askllm.core.errors import AskError
from askllm.core.findings import ReviewFinding
from askllm.core.panel import Seat, Skipped
from askllm.core.receipt import Omitted, Receipt

Status = Literal["complete", "partial", "failed", "empty", "running", "dry-run"]


@frozen(kw_only=True)
class SeatReport:
    """How one reviewer fared. `partial`: it missed code, or that a part of its answer is lost."""

    seat: Seat
    status: Literal["complete", "partial", "failed", "running", "not-asked"]
    duration_ms: int = 0
    model: str | None = None
    summary: str = ""
    finding_count: int = 0
    usage: Usage | None = None
    error: AskError | None = None
    response: str | None = None  # an answer that was no review, so that it is not lost
    missed: tuple[Omitted, ...] = ()  # beyond what the review's receipt lists
    warnings: tuple[str, ...] = ()

    @property
    def reviewed(self) -> bool:
        return self.status in ("complete", "partial")


@frozen(kw_only=True)
class Review:
    """Only `complete` with no findings is a pass."""

    status: Status
    context: Receipt
    findings: tuple[ReviewFinding, ...] = ()  # the most severe first, and the not-found last
    seats: tuple[SeatReport, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    hidden: int = 0  # findings below the confidence asked for
    warnings: tuple[str, ...] = ()
    suggested_diff: str | None = None  # with nothing to review, the `diff` that shows the branch
    job_id: str | None = None
