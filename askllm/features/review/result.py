"""A review: what was found, where, by whom, and how much of it can be relied on."""

from typing import Literal, get_args

from attrs import frozen

from askllm.core.answer import Usage
from askllm.core.errors import AskError
from askllm.core.panel import Seat, Skipped
from askllm.core.receipt import Browse, Omitted, Receipt, Sent

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Citation = Literal["verified", "moved", "not-found"]
ASKLLM = Seat("askllm")  # reports what takes no model to see
Status = Literal["complete", "partial", "failed", "empty", "running", "dry-run"]


@frozen
class Place:
    file: str
    line: int
    end_line: int
    removed: bool = False  # the change deletes these lines, so the numbers are the old file's
    code: tuple[tuple[int, str], ...] = ()  # the real lines, numbered, with their neighbours
    line_now: int | None = None  # for removed lines, the line of the new file where they stood

    @property
    def quoted(self) -> str:
        return "\n".join(text for n, text in self.code if self.line <= n <= self.end_line)


@frozen(kw_only=True)
class Wording:
    """A finding as one seat gave it."""

    seat: Seat
    severity: Severity
    confidence: int
    title: str
    evidence: str
    recommendation: str
    file: str | None = None
    line: int | None = None


@frozen(kw_only=True)
class ReviewFinding:
    """One defect. A real quotation does not make it true."""

    wordings: tuple[Wording, ...]  # one for each seat that reported it, the most severe first
    citation: Citation
    place: Place | None  # None when the quotation was not found
    not_reported_by: tuple[Seat, ...] = ()  # seats that reviewed the file and did not say this

    @property
    def lead(self) -> Wording:
        return self.wordings[0]

    @property
    def title(self) -> str:
        return self.lead.title

    @property
    def severity(self) -> Severity:
        return self.lead.severity

    @property
    def confidence(self) -> int:
        return max(wording.confidence for wording in self.wordings)

    @property
    def reported_by(self) -> tuple[Seat, ...]:
        return tuple(wording.seat for wording in self.wordings)

    @property
    def is_own(self) -> bool:
        return self.lead.seat == ASKLLM

    def is_at_least(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.severity) <= SEVERITIES.index(severity)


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
    browse: Browse | None = None
    read: tuple[Sent, ...] = ()
    refused: tuple[Omitted, ...] = ()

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
