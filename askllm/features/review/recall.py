"""Recall: which findings are known from the branch's earlier reviews, and what became of those."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any, Self

import trio
from attrs import evolve

from askllm.core.errors import AskError
from askllm.core.gate import SEVERITIES
from askllm.core.panel import Seat
from askllm.features.review import dismissals
from askllm.features.review.branch import Branch
from askllm.features.review.change import Change
from askllm.features.review.matching import Vocabulary, likeness, nearness
from askllm.features.review.memory import (
    Dismissal,
    Memory,
    Remembered,
    filtered,
    fingerprint_of,
    in_file,
    place_of,
    sightings,
)
from askllm.features.review.merging import rank
from askllm.features.review.plan import Panel, Plan
from askllm.features.review.result import ReviewFinding, Wording
from askllm.features.review.subject import Subject
from askllm.features.review.traces import Trace, Tracer
from askllm.features.review.verdict import Recalled, with_own
from askllm.features.steps import Steps
from askllm.store.database import StoreError
from askllm.system.folders import project_of

_NEXT_DOOR = 0.75  # as a nearness

Seen = Mapping[Seat, Collection[str]]  # the files that each has reviewed whole


class Recall:
    """Within it, paths are from the top of the repository."""

    def __init__(self, steps: Steps[Any], subject: Subject, branch: Branch) -> None:
        self.memory = Memory()  # of the earlier reviews, and after `save` of this one too
        self._store, self._project = steps.earlier.memories, project_of(subject.code.root)
        self._branch, self._change = branch, Change(branch, subject)
        self._warnings: list[str] = []
        self._dismissals: list[Dismissal] = []
        self._traces: list[Trace] = []
        self._unchanged: set[str] = set()
        self._stored = Memory()
        self._given: dict[Wording, tuple[int, str]] = {}  # fingerprints shown so far, in order
        self._reserved: set[str] = set()
        self._last: tuple[object, Recalled] | None = None
        self._reported: list[ReviewFinding] = []
        self._settled: list[Remembered] = []
        self._busy = trio.Lock()  # the job and its callers ask at the same time

    @classmethod
    async def open(
        cls,
        steps: Steps[Any],
        subject: Subject,
        branch: str | None = None,
        given: Memory | None = None,
    ) -> Self:
        """`branch` and `given` are a pull request's name and its own memory."""
        self = cls(steps, subject, await Branch.of(steps.settings, subject.code, branch))
        shared, self._warnings = await dismissals.of_team(self._branch, subject)
        own: list[Dismissal] = []
        try:
            own = await self._store.database.read(partial(dismissals.of_user, self._project))
            self._stored = await self._load()
        except (StoreError, ValueError) as error:
            cause = error if isinstance(error, StoreError) else "What is stored of it is damaged."
            self._warnings.append(f"The memory of earlier reviews is missing. {cause}")
        memory = self._stored
        if self._branch.is_another_than(memory.birth, memory.head):
            memory = Memory(findings=tuple(evolve(one, is_fixed=True) for one in memory.findings))
        if given:  # whose dismissals are all there are: deleting a reply takes one back
            memory = evolve(_joined(memory, given), dismissals=given.dismissals)
        self.memory = memory
        renames = self._change.renames
        self._dismissals = [
            evolve(one, file=renames.get(one.file, one.file))
            for one in (*own, *shared, *memory.dismissals)
        ]
        self._reserved = {one.fingerprint for one in self._dismissals}
        known = {version for files in memory.reviewed.values() for version in files.values()}
        self._traces = await Tracer(self._change).traces(memory.findings, known)
        return self

    async def _load(self) -> Memory:
        branch, find = self._branch, partial(self._store.find, self._project)
        if not (data := await find(branch.name)):
            names = await branch.names_before(await self._store.branches(self._project))
            data = await find(name) if (name := next(iter(names), None)) else None
        return await trio.to_thread.run_sync(Memory.from_json, data) if data else Memory()

    def narrowed(self, subject: Subject, panel: Panel) -> Subject:
        """With the reasons of dismissals. For `since_last`, without what needs no new review."""
        from_top, sent = self._branch.from_top, self._change.sent
        here = (one for one in self._dismissals if one.file in sent)
        told = tuple(evolve(one, file=self._branch.from_workspace(one.file)) for one in here)
        subject = evolve(subject, dismissals=told)
        if not subject.request.since_last:
            return subject
        for path, (piece, *_) in self._change.pieces.items():
            able = [one for one in panel.reviewers if not piece.policy.forbidding(one.listed_as)]
            known = {self.memory.reviewed.get(str(one.seat), {}).get(path) for one in able}
            if known == {sent[path]}:
                self._unchanged.add(path)
        pieces, locks = (
            tuple(piece for piece in some if from_top(piece.path) not in self._unchanged)
            for some in (subject.code.pieces, subject.lock_files)
        )
        if not pieces:
            pieces, locks = tuple(evolve(one, related=None) for one in locks), ()
        return evolve(
            subject,
            code=evolve(subject.code, pieces=pieces),
            lock_files=locks,
            unchanged=tuple(sorted(map(self._branch.from_workspace, self._unchanged))),
        )

    async def judge(self, plan: Plan, findings: list[ReviewFinding], seen: Seen) -> Recalled:
        """Repeatable, and a finding keeps the fingerprint that it got the first time."""
        asked = findings, seen, len(self._warnings)
        async with self._busy:
            if not (self._last and self._last[0] == asked):
                found = [in_file(f, self._file(f)) for f in with_own(plan.attachment, findings)]
                read = {self._branch.from_top(path) for paths in seen.values() for path in paths}
                sort = partial(self._sorted, await self._change.with_secrets(found), read)
                self._last = asked, await trio.to_thread.run_sync(sort, plan.request.dry_run)
            return self._last[1]

    def _file(self, finding: ReviewFinding) -> str:
        """Where the quotation was not found, the reviewer may name a file that does not exist."""
        path = self._branch.from_top(place_of(finding).file)
        if finding.place or path in self._change.sent:
            return path
        return next((one for one in self._change.sent if one.endswith(f"/{path}")), path)

    def _sorted(self, found: list[ReviewFinding], read: set[str], is_dry: bool) -> Recalled:
        pairs = _matched(found, self._traces)
        taken = {trace.entry.finding.fingerprint for trace in self._traces}
        self._settled = []
        self._reported = [
            _repeated(one, pairs[at]) if at in pairs else self._named(one, taken)
            for at, one in enumerate(found)
        ]
        standing = (trace.entry.finding for trace in self._traces if trace.fate == "same")
        by_name = {one.fingerprint: one for one in (*standing, *self._reported)}
        lists: defaultdict[str, list[ReviewFinding]] = defaultdict(list)

        def add(name: str, finding: ReviewFinding) -> None:
            alike = self._covers(finding)
            covers = (c for c in alike if not _apart(finding, by_name.get(c.fingerprint)))
            if cover := next(covers, None):
                if name == "fixed":
                    return
                name, finding = "dismissed", evolve(finding, dismissed_for=cover.reason)
            path = self._branch.from_workspace(place_of(finding).file)
            lists[name].append(in_file(finding, path))

        for finding in self._reported:
            add("findings", finding)
        repeated = set(map(id, pairs.values()))
        for trace in self._traces:
            entry, about = trace.entry, {*trace.about}
            if id(trace) in repeated or trace.fate == "apart":
                continue
            if trace.fate == "same":
                self._settled.append(entry)
                if about <= self._unchanged:
                    add("findings", entry.finding)
                elif not is_dry:
                    add("not_repeated", entry.finding)
            elif not is_dry and about <= read | self._unchanged:
                self._settled.append(evolve(entry, is_fixed=True))
                add("fixed", entry.finding)
        ranked: dict[str, Any] = {name: sorted(some, key=rank) for name, some in lists.items()}
        return Recalled(**ranked, branch=self._branch.shown, warnings=tuple(self._warnings))

    def _covers(self, finding: ReviewFinding) -> list[Dismissal]:
        return [one for one in self._dismissals if one.covers(finding)]

    def _named(self, finding: ReviewFinding, taken: set[str]) -> ReviewFinding:
        given = sorted(self._given[one] for one in finding.wordings if one in self._given)
        shown = [name for _, name in given]
        shown += (cover.fingerprint for cover in self._covers(finding))
        name = next((one for one in shown if one not in taken), None)
        if not name:
            names = map(partial(fingerprint_of, finding), count())
            name = next(one for one in names if one not in taken and one not in self._reserved)
        taken.add(name)
        if not finding.is_own:  # those come in the same order each time, and may be worded alike
            for wording in finding.wordings:
                self._given.setdefault(wording, (len(self._given), name))
            self._reserved.add(name)
        return evolve(finding, fingerprint=name)

    async def save(self, plan: Plan, findings: list[ReviewFinding], seen: Seen) -> None:
        """Whatever goes wrong costs only a warning."""
        branch, sent = self._branch, self._change.sent
        parts = [[branch.from_top(piece.path) for piece in part.code] for part in plan.parts]
        try:
            await self.judge(plan, findings, seen)
            reported = await trio.to_thread.run_sync(lambda: [*map(filtered, self._reported)])
            entries = await self._change.remembered(reported, parts)
            news = Memory(
                findings=(*self._settled, *entries),
                reviewed={
                    str(seat): {path: sent[path] for path in map(branch.from_top, paths)}
                    for seat, paths in seen.items()
                    if paths
                },
            )
            self.memory = _joined(self.memory, news)
            self.memory = evolve(self.memory, head=branch.head, birth=branch.birth).bounded()
            if self.memory != self._stored and (self.memory.findings or self.memory.reviewed):
                await self._store.update(self._project, branch.name, self._merged)
        except AskError as error:
            if not any(str(error) in warning for warning in self._warnings):
                self._warnings.append(f"Later reviews will have no memory of this one. {error}")

    def _merged(self, data: bytes | None) -> bytes:
        """With what another review has stored in the meantime."""
        try:
            now = Memory.from_json(data) if data else self._stored
        except ValueError:
            now = self._stored
        before, ours = _by_name(self._stored.findings), _by_name(self.memory.findings)
        theirs = [one for name, one in _by_name(now.findings).items() if before.get(name) != one]
        standing = [one for one in theirs if not one.is_fixed]
        # Each has given the same defect a fingerprint, and only the graver report is kept.
        new = [one.finding for name, one in ours.items() if name not in before]
        fresh = [one for one in standing if one.finding.fingerprint not in before]
        twins = _matched(new, [Trace(one, "same", is_sure=True) for one in fresh]).items()
        rivals = {trace.entry.finding.fingerprint: new[at].fingerprint for at, trace in twins}
        for one in theirs:
            name = one.finding.fingerprint
            rival = ours.get(rivals.get(name, name))
            is_ours_news = rival and rival != before.get(name)
            if not (rival and is_ours_news) or not _outweighs(rival, one):
                ours.pop(rivals.get(name, name), None)
                ours[name] = one
        reviewed = {
            seat: dict(files.items() - self._stored.reviewed.get(seat, {}).items())
            for seat, files in now.reviewed.items()
        }
        memory = evolve(self.memory, findings=tuple(ours.values()))
        return _joined(memory, Memory(reviewed=reviewed)).bounded().to_json()


def _apart(finding: ReviewFinding, dismissed: ReviewFinding | None) -> bool:
    """While the dismissed one stands, the same lines at another place are another defect."""
    here, there = finding.place, dismissed.place if dismissed else None
    if not (here and there) or finding.is_own:
        return False
    return here.line > there.end_line or there.line > here.end_line


def _by_name(entries: Iterable[Remembered]) -> dict[str, Remembered]:
    return {one.finding.fingerprint: one for one in entries}


def _outweighs(one: Remembered, other: Remembered) -> bool:
    is_graver = not other.finding.is_at_least(one.finding.severity)
    return not one.is_fixed and (other.is_fixed or is_graver)


def _joined(older: Memory, newer: Memory) -> Memory:
    reviewed = dict(older.reviewed)
    for seat, files in newer.reviewed.items():
        if files:
            reviewed[seat] = {**reviewed.pop(seat, {}), **files}
    return evolve(
        older,
        findings=tuple(_by_name((*older.findings, *newer.findings)).values()),
        reviewed=reviewed,
    )


def _matched(found: Sequence[ReviewFinding], traces: Sequence[Trace]) -> dict[int, Trace]:
    """One earlier finding at most for each of `found`, by its index."""
    words, by_file = Vocabulary(), defaultdict(list)
    files = {place_of(one).file for one in found}
    for number, trace in enumerate(traces):
        if (file := place_of(trace.entry.finding).file) in files:
            by_file[file].append((number, trace, sightings(trace.entry.finding, words)))
    scored = []
    for at, finding in enumerate(found):
        others = by_file[place_of(finding).file]
        ours = sightings(finding, words) if others else []
        for number, trace, theirs in others:
            earlier = trace.entry.finding
            if finding.is_own or earlier.is_own:
                facts = ((one.is_own, one.title, one.secret) for one in (finding, earlier))
                score = float(len({*facts}) == 1)
            else:
                # Where its lines still stand, the like defect farther off is another.
                moved = not (trace.is_sure and finding.place)
                if not moved and nearness(ours[0], theirs[0]) < _NEXT_DOOR:
                    continue
                score = max(likeness(a, b, lines_moved=moved) for a in ours for b in theirs)
            if score >= 1:
                gap = abs(ours[0].lines[0] - theirs[0].lines[0])
                scored.append((trace.entry.is_fixed, bool(gap), -score, gap, at, number))
    pairs: dict[int, int] = {}
    used = set()
    for *_, at, number in sorted(scored):
        if at not in pairs and number not in used:
            pairs[at] = number
            used.add(number)
    return {at: traces[number] for at, number in pairs.items()}


def _repeated(finding: ReviewFinding, trace: Trace) -> ReviewFinding:
    """While its code is the same, a milder or less certain report takes nothing from it."""
    earlier = trace.entry.finding
    finding = evolve(finding, fingerprint=earlier.fingerprint)
    finding = evolve(finding, state="new" if trace.entry.is_fixed else "open")
    if trace.fate != "same" or finding.is_own:
        return finding
    lead = evolve(
        finding.lead,
        severity=min(finding.severity, earlier.severity, key=SEVERITIES.index),
        confidence=max(finding.confidence, earlier.confidence),
    )
    finding = evolve(finding, wordings=(lead, *finding.wordings[1:]))
    if finding.support == "single" and earlier.support == "confirmed":
        finding = evolve(finding, check=earlier.check)
    elif finding.support in ("single", "disputed") and earlier.support == "agreed":
        others = (evolve(w, part=lead.part) for w in earlier.wordings if w.seat != lead.seat)
        finding = evolve(finding, wordings=(*finding.wordings, *others), not_reported_by=())
    if earlier.place and not finding.place:
        place, citation = earlier.place, earlier.citation
        finding = evolve(finding, place=place, citation=citation, in_change=earlier.in_change)
    return finding
