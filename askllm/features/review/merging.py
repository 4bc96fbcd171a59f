"""Joining what is said of one defect, by several seats or by one seat about several parts."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from attrs import evolve

from askllm.core.gate import SEVERITIES
from askllm.features.review.matching import NEAR, Sighting, Vocabulary, likeness, nearness
from askllm.features.review.result import ReviewFinding, Wording

# A finding is compared with so many others at most, so that a crowd costs no more for each.
_COMPARED = 12
_RARE, _SHARERS = 6, 8  # of its words, and of the findings that have each, to choose from
_REPEAT = 1.5  # the likeness from which a seat has repeated itself


def merge(findings: Sequence[ReviewFinding]) -> list[ReviewFinding]:
    """Takes findings of one wording each. Most severe first, and the not-found last."""
    distinct: dict[object, ReviewFinding] = {}
    for finding in sorted(findings, key=rank):
        said = finding.lead
        where = finding.place or (said.file, said.evidence)
        distinct.setdefault((said.seat, said.title, said.recommendation, where), finding)
    findings = list(distinct.values())
    sighting = Vocabulary().sighting
    seen = {
        index: sighting(one.place, one.title, one.lead.recommendation, one.lead.evidence)
        for index, one in enumerate(findings)
        if one.place
    }

    def score(i: int, j: int) -> float:
        one, other = findings[i].lead, findings[j].lead
        if one.seat != other.seat:
            return likeness(seen[i], seen[j])
        # What a seat lists twice in one answer, or at two places, it holds to be two defects.
        if one.part == other.part or nearness(seen[i], seen[j]) < 1:
            return 0
        return likeness(seen[i], seen[j]) / _REPEAT

    groups: dict[int, tuple[int, ...]] = {index: (index,) for index in range(len(findings))}
    scored = ((-score(i, j), i, j) for i, j in _candidates(seen))
    for _, i, j in sorted(each for each in scored if each[0] <= -1):
        ours, theirs = groups[i], groups[j]
        # Each must be like every other, or a vague finding would chain two defects together.
        if ours is not theirs and all(score(*pair) >= 1 for pair in product(ours, theirs)):
            both = tuple(sorted(ours + theirs))
            groups |= dict.fromkeys(both, both)
    members = ([findings[i] for i in group] for group in dict.fromkeys(groups.values()))
    return sorted(map(joined, members), key=rank)


def _candidates(seen: dict[int, Sighting]) -> Iterator[tuple[int, int]]:
    """Each finding with those that follow it nearby. In a crowd, those that share a rare word."""
    by_file = defaultdict(list)
    for index in sorted(seen, key=lambda index: (seen[index].lines, seen[index].title)):
        by_file[seen[index].place.file].append(index)
    for in_order in by_file.values():
        starts = [seen[index].lines[0] for index in in_order]
        having: defaultdict[str, list[int]] = defaultdict(list)  # of those that follow, next last
        for at, index in reversed([*enumerate(in_order, 1)]):
            words, end = seen[index].words, bisect_right(starts, seen[index].lines[1] + NEAR)
            others = in_order[at : min(end, at + _COMPARED)]
            if end > at + _COMPARED:
                rare = sorted((len(having[word]), word) for word in words if having[word])
                sharers = Counter(one for _, w in rare[:_RARE] for one in having[w][-_SHARERS:])
                likeliest = [one for one, _ in sharers.most_common(_COMPARED // 2)]
                others = [*dict.fromkeys(likeliest + others)][:_COMPARED]
            yield from ((index, other) for other in others)
            for word in words:
                having[word].append(index)


def joined(findings: Iterable[ReviewFinding]) -> ReviewFinding:
    """A fix goes with its own lines, so the gravest that has one gives the place."""
    members = sorted(findings, key=rank)
    if len(members) == 1:
        return members[0]
    wordings: dict[object, Wording] = {}
    for one in sorted((one for member in members for one in member.wordings), key=_gravity):
        wordings.setdefault((one.seat, one.title, one.recommendation), one)
    first = next((member for member in members if member.fix), members[0])
    in_change = any(member.in_change for member in members) or first.in_change
    return evolve(first, wordings=tuple(wordings.values()), in_change=in_change, check=None)


def _gravity(wording: Wording) -> tuple[int, int]:
    return SEVERITIES.index(wording.severity), -wording.confidence


def rank(finding: ReviewFinding) -> tuple[bool, bool, int, int, int]:
    """The disputed come last, after the not-found."""
    support, severity = finding.support, SEVERITIES.index(finding.severity)
    backing = 2 * len(finding.reported_by) + (support == "confirmed")
    return support == "disputed", finding.place is None, severity, -backing, -finding.confidence
