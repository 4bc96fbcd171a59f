"""A defect as reviewers report it, and where its quotation turned out to be."""

from typing import Literal, get_args

from attrs import frozen

from askllm.core.panel import Seat

Severity = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Citation = Literal["verified", "moved", "not-found"]
ASKLLM = Seat("askllm")  # reports what takes no model to see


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
