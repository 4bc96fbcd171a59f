"""A review: what was found, where, by whom, and how much of it can be relied on."""

import json
from typing import Literal

from attrs import Factory, frozen

from askllm.core.answer import Usage
from askllm.core.errors import AskError
from askllm.core.gate import SEVERITIES, Gate, Ignorable, Severity
from askllm.core.money import Cost
from askllm.core.panel import Seat, Skipped
from askllm.core.receipt import Browse, Omitted, Receipt, Redaction, Sent
from askllm.core.receipt import Trivial as Trivial

Citation = Literal["verified", "moved", "not-found"]
Support = Literal["agreed", "confirmed", "single", "disputed"]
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
    newline: str = "\n"  # how the file ends its lines; known where a finding has a fix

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
    fix: str | None = None  # as proposed: to put in place of `evidence`
    part: int = 0  # of the change, about which the seat was asked


@frozen(kw_only=True)
class Check:
    """What another seat made of a finding that one alone reported."""

    seat: Seat
    verdict: Literal["confirmed", "disputed", "unsure"]  # `disputed` only with a real quotation
    evidence: str = ""
    reason: str = ""


@frozen(kw_only=True)
class ReviewFinding:
    """One defect. A real quotation does not make it true."""

    wordings: tuple[Wording, ...]  # of each seat that reported it, the most severe first
    citation: Citation
    place: Place | None  # None when the quotation was not found
    not_reported_by: tuple[Seat, ...] = ()  # seats that reviewed the file and did not say this
    fix: str | None = None  # whole lines, in place of those of `place`. It applies, and parses.
    in_change: bool | None = None  # None without a diff, or without a place
    check: Check | None = None
    fingerprint: str = ""  # given when it is first seen; "" in what an earlier release stored
    state: Literal["new", "open"] = "new"
    dismissed_for: str | None = None  # the reason, among a review's `dismissed`
    secret: str = ""  # a few digits of a hash, which tell one secret in its lines from another

    @property
    def support(self) -> Support:
        if len(self.reported_by) > 1:
            return "agreed"
        return "single" if not self.check or self.check.verdict == "unsure" else self.check.verdict

    @property
    def doubts(self) -> set[Ignorable]:
        """The grounds on which a gate may pass over it. askllm's own findings give none."""
        grounds: dict[Ignorable, bool] = {
            "disputed": self.support == "disputed",
            "single": self.support == "single",
            "outside-change": self.in_change is False,
            "not-found": not self.place,
        }
        return {name for name, holds in grounds.items() if holds and not self.is_own}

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
        return tuple(dict.fromkeys(wording.seat for wording in self.wordings))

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
    redactions: tuple[Redaction, ...] = ()  # the review's receipt lists those of every seat
    parts_reviewed: int = 0
    parts_reused: int = 0  # of those, answered by an earlier review
    replaces: Seat | None = None  # a default seat that was out of quota

    @property
    def reviewed(self) -> bool:
        return self.status in ("complete", "partial")


@frozen
class Estimate:
    """Of a dry run. It leaves out cross-checks, and what the models would read."""

    calls: int
    tokens: int


@frozen(kw_only=True)
class PullRequest:
    """The one that was reviewed, and what became of posting there."""

    number: int
    url: str
    posted: int | None = None  # inline comments; None if nothing was to be posted
    error: AskError | None = None  # why some or all of it was not posted
    read_only: bool = False  # the error is no fault: a fork's run is never allowed to post


@frozen(kw_only=True)
class Review:
    """Check `passed`: no findings may also mean that nobody read the code."""

    status: Status
    context: Receipt
    findings: tuple[ReviewFinding, ...] = ()  # the most severe first, and the not-found last
    seats: tuple[SeatReport, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    hidden: int = 0  # findings below the confidence asked for
    warnings: tuple[str, ...] = ()
    suggested_diff: str | None = None  # with nothing to review, the `diff` that shows the branch
    parts: int = 0
    unread: tuple[str, ...] = ()  # files of which some or all was reviewed by nobody
    trivial: tuple[Trivial, ...] = ()
    gate: Gate = Factory(Gate)
    estimate: Estimate | None = None
    cost: Cost | None = None  # of all its calls; in a dry run, an estimate for what is sent
    # Of earlier reviews. Nobody repeated the first two, and only the code of `fixed` has changed.
    fixed: tuple[ReviewFinding, ...] = ()
    not_repeated: tuple[ReviewFinding, ...] = ()
    dismissed: tuple[ReviewFinding, ...] = ()
    unchanged: tuple[str, ...] = ()  # files that `since_last` did not ask about again
    branch: str | None = None  # whose reviews it remembers
    pull_request: PullRequest | None = None
    job_id: str | None = None

    @property
    def blocking(self) -> tuple[ReviewFinding, ...]:
        """The findings that fail the gate."""
        gate, standing = self.gate, self.findings + self.not_repeated
        grave = (one for one in standing if gate.fail_on and one.is_at_least(gate.fail_on))
        return tuple(one for one in grave if not one.doubts.intersection(gate.ignore))

    @property
    def passed(self) -> bool:
        """All was reviewed, and no finding fails the gate. Without a gate, there is no finding."""
        against = self.blocking if self.gate.fail_on else self.findings + self.not_repeated
        return self.status in ("complete", "empty") and not against

    # The modules that word a review import this one, and load when they are first needed.

    @property
    def verdict(self) -> str:
        """The result in a sentence."""
        from askllm.features.review.wording import verdict

        return verdict(self)

    def to_markdown(self) -> str:
        """Fit for posting: it names no folder, user or address of this machine."""
        from askllm.features.review.report import review_markdown

        return review_markdown(self)

    def to_json(self) -> str:
        """As `askllm review --json` prints it."""
        from askllm.features.review.report import review_fields

        return json.dumps(review_fields(self, in_brief=False), indent=2)

    def to_sarif(self) -> str:
        """SARIF 2.1.0, fit for posting."""
        from askllm.features.review.sarif import review_sarif

        return json.dumps(review_sarif(self), indent=2)

    def __str__(self) -> str:
        from askllm.features.review.report import review_text

        return review_text(self)
