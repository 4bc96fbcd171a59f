"""What the seats have said so far, checked and merged.

A running review is stored every second, so each answer is read once, each quotation is looked up
once, and findings are merged again only when there are new ones.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import trio
from attrs import evolve, frozen

from askllm.core.panel import Outcome, Seat
from askllm.core.question import Question
from askllm.features.costs import tokens_in
from askllm.features.review.answers import added_up, check_report, read_answer, unasked
from askllm.features.review.citations import check_quotations
from askllm.features.review.cross_check import Inquiry, with_checks
from askllm.features.review.merging import merge
from askllm.features.review.opinion import count_findings
from askllm.features.review.plan import Assignment, Plan
from askllm.features.review.recall import Recall
from askllm.features.review.result import Estimate, ReviewFinding, SeatReport, Wording
from askllm.features.second_ask import in_form
from askllm.features.steps import Steps

Reports = Mapping[tuple[Seat, int], SeatReport]  # by seat and part


@frozen
class _Said:
    report: SeatReport
    wordings: tuple[Wording, ...] = ()
    rounds: int = 0  # that had ended when it was read


@frozen(kw_only=True)
class Heard:
    """The review at one moment."""

    reports: list[SeatReport]
    findings: list[ReviewFinding]
    unread: list[str]
    seen: dict[Seat, list[str]]  # the files that each seat has reviewed whole
    has_gaps: bool
    warnings: list[str]
    estimate: Estimate


class Tally:
    def __init__(self, plan: Plan, recall: Recall) -> None:
        self.plan = plan
        self.recall = recall
        self.inquiries: Sequence[Inquiry] = ()  # once the cross-check has begun
        self.warnings: Sequence[str] = ()  # about what it could not ask
        self._said: dict[tuple[Seat, int], _Said] = {}
        self._checked: dict[Wording, ReviewFinding] = {}
        self._merged: tuple[list[Wording], list[ReviewFinding]] = [], []
        self._busy = trio.Lock()  # the job and its callers ask at the same time

    @property
    def seats_heard(self) -> set[Seat]:
        """Those that had reviewed a part when the findings were last gathered."""
        return {seat for (seat, _), said in self._said.items() if said.report.reviewed}

    async def findings(self, steps: Steps["Tally"]) -> list[ReviewFinding]:
        """Read the answers → check their quotations → merge."""
        async with self._busy:
            plan = self.plan
            said = {(one.seat, one.part): self._read(steps, one) for one in plan.assignments}
            wordings = list(dict.fromkeys(w for one in said.values() for w in one.wordings))
            if new := [wording for wording in wordings if wording not in self._checked]:
                checked = await check_quotations(steps.settings, plan.attachment, new)
                self._checked |= zip(new, checked, strict=True)
            if wordings != self._merged[0]:
                found = [self._checked[wording] for wording in wordings]
                self._merged = wordings, await trio.to_thread.run_sync(merge, found)
            self._said = said
            return self._merged[1]

    async def so_far(self, steps: Steps["Tally"]) -> Heard:
        plan, findings = self.plan, await self.findings(steps)
        parts = {key: said.report for key, said in self._said.items()}
        checks = [
            (one, steps.outcomes(one.question, one.part, "check")[-1]) for one in self.inquiries
        ]
        warnings: list[str] = []
        if checks:
            findings, warnings = await with_checks(
                steps.settings, plan.attachment, findings, checks
            )
        return Heard(
            reports=_reports(steps, plan, parts, checks),
            findings=[_with_dissent(plan, parts, finding) for finding in findings],
            unread=[] if plan.request.dry_run else _unread(plan, parts),
            seen=_seen(plan, parts),
            has_gaps=_has_gaps(plan, parts),
            warnings=[*self.warnings, *warnings],
            estimate=_estimate(steps, plan),
        )

    def _read(self, steps: Steps["Tally"], assignment: Assignment) -> _Said:
        question, part = assignment.question, assignment.part
        reused = int(steps.is_reused(question, part))
        if self.plan.request.dry_run:
            return _Said(evolve(unasked(assignment), parts_reused=reused))
        rounds, known = steps.rounds_ended(question, part), self._said.get((assignment.seat, part))
        if known and rounds and known.rounds == rounds:
            return known
        report, wordings = read_answer(assignment, in_form(steps, question, count_findings, part))
        if reused:
            report = evolve(report, parts_reused=1, usage=None)
        return _Said(report, tuple(wordings), rounds)


def _reports(
    steps: Steps[Tally], plan: Plan, parts: Reports, checks: Sequence[tuple[Inquiry, Outcome]]
) -> list[SeatReport]:
    asked, checked = defaultdict(list), defaultdict(list)
    for (seat, _), report in parts.items():
        asked[seat].append(report)
    for inquiry, outcome in checks:
        is_reused = steps.is_reused(inquiry.question, inquiry.part, "check")
        report = check_report(outcome, inquiry.beyond)
        checked[inquiry.seat].append(evolve(report, usage=None) if is_reused else report)
    reports = []
    for one in plan.reviewers:
        if own := asked[one.seat]:
            report = added_up(own, checked[one.seat])
            took = min(report.duration_ms, steps.time_with(one.seat))  # its parts ran at once
            reports.append(evolve(report, duration_ms=took, replaces=one.replaces))
    return reports


def _saw(report: SeatReport | None, path: str) -> bool:
    return bool(report and report.reviewed and all(one.path != path for one in report.missed))


def _unread(plan: Plan, parts: Reports) -> list[str]:
    def is_read(path: str, part: int) -> bool:
        return any(_saw(parts.get((one.seat, part)), path) for one in plan.reviewers)

    held = plan.parts_by_path.items()
    return [path for path, holders in held if not all(is_read(path, part) for part in holders)]


def _seen(plan: Plan, parts: Reports) -> dict[Seat, list[str]]:
    """An answer of which something is lost may have had a finding about any of its files."""
    cut = {one.path for one in plan.attachment.omitted if one.reason == "size"}
    whole = {key for key, report in parts.items() if report.status == "complete"}
    seen = defaultdict[Seat, set[str]](set)
    for one in (each for each in plan.assignments if (each.seat, each.part) in whole):
        for piece in one.attachment.pieces:
            holders = plan.parts_by_path.get(piece.path, ())
            if piece.related in (None, "lock-file") and whole >= {(one.seat, n) for n in holders}:
                seen[one.seat].add(piece.path)
    return {seat: sorted(paths - cut) for seat, paths in seen.items()}


def _has_gaps(plan: Plan, parts: Reports) -> bool:
    """A part that went on to a stand-in is that seat's to answer for."""
    stand_ins = {one.replaces: one.seat for one in plan.reviewers}
    return any(
        report.status != "complete" and (stand_ins.get(seat), part) not in parts
        for (seat, part), report in parts.items()
    )


def _with_dissent(plan: Plan, parts: Reports, finding: ReviewFinding) -> ReviewFinding:
    """Silence counts only from a seat that answered the part which the finding is about."""
    if not (place := finding.place):
        return finding
    said_of = {wording.part for wording in finding.wordings}
    holders = plan.parts_by_path.get(place.file, set())
    about = said_of & holders or holders or said_of
    silent = (
        one.seat
        for one in plan.reviewers
        if one.seat not in finding.reported_by
        and all(_saw(parts.get((one.seat, part)), place.file) for part in about)
    )
    return evolve(finding, not_reported_by=tuple(silent))


def to_be_asked(steps: Steps[Tally], plan: Plan) -> list[Question]:
    return [
        each.question
        for each in plan.assignments
        if not (each.refusal or steps.is_reused(each.question, each.part))
    ]


def _estimate(steps: Steps[Tally], plan: Plan) -> Estimate:
    sizes = list(map(tokens_in, to_be_asked(steps, plan)))
    return Estimate(len(sizes), sum(sizes))
