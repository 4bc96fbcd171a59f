"""Joining what different seats say about one defect. In doubt, both are kept.

Two findings are one if their quotations overlap and their words are alike. Names from the quoted
code do not count as likeness: two defects on one line share those too.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from attrs import evolve

from askllm.core.gate import SEVERITIES
from askllm.features.review.result import ReviewFinding

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ENDING = re.compile(r"(?<=...)(?:ations?|ions?|ing|ed|es|ly|e|s|y|ies|ied)$")
_FILLER = """
    a add allow an and any are as at avoid be because before bug by call can cause check code could
    do does ensure error fail fix for from function handle has here if in incorrect instead into is
    issue it its lead make may method missing never no not of on or possible potential raise risk
    should so than that the then this to use value via vulnerability when which will with without
    wrong
"""
_ALIKE = 0.5


def merge(findings: Sequence[ReviewFinding]) -> list[ReviewFinding]:
    """Takes findings of one wording each. Most severe first, and the not-found last."""
    groups = {index: frozenset([index]) for index in range(len(findings))}
    likeness = _alike_pairs(findings)
    for one, other in sorted(likeness, key=likeness.__getitem__, reverse=True):
        joined = groups[one] | groups[other]
        # Each must be like every other, or a vague finding would chain two defects together.
        if all(pair in likeness for pair in combinations(sorted(joined), 2)):
            groups |= dict.fromkeys(joined, joined)
    members = ([findings[i] for i in sorted(group)] for group in dict.fromkeys(groups.values()))
    return sorted(map(_joined, members), key=rank)


def _alike_pairs(findings: Sequence[ReviewFinding]) -> dict[tuple[int, int], float]:
    by_file = defaultdict(list)
    for index, finding in enumerate(findings):
        if place := finding.place:
            by_file[place.file, place.removed].append((index, finding, place))
    scores = {
        (i, j): _likeness(one, other)
        for located in by_file.values()
        for (i, one, here), (j, other, there) in combinations(located, 2)
        if one.reported_by != other.reported_by
        and here.line <= there.end_line
        and there.line <= here.end_line
    }
    return {pair: score for pair, score in scores.items() if score >= _ALIKE}


def _likeness(one: ReviewFinding, other: ReviewFinding) -> float:
    a, b = one.lead, other.lead
    if a.title.casefold().split() == b.title.casefold().split():
        return 2
    ignored = _stems(f"{_FILLER} {a.evidence} {b.evidence}")
    titles = _shared(_stems(a.title) - ignored, _stems(b.title) - ignored)
    wholes = _shared(*(_stems(f"{w.title} {w.recommendation}") - ignored for w in (a, b)))
    return max(titles, wholes)


def _shared(ours: set[str], theirs: set[str]) -> float:
    """Dice's coefficient. A single word in common is chance."""
    common = len(ours & theirs)
    return 2 * common / (len(ours) + len(theirs)) if common >= 2 else 0


def _stems(text: str) -> set[str]:
    return {_ENDING.sub("", word.lower()) for word in _WORD.findall(text) if len(word) > 1}


def _joined(members: list[ReviewFinding]) -> ReviewFinding:
    members.sort(key=rank)
    return evolve(members[0], wordings=tuple(member.lead for member in members))


def rank(finding: ReviewFinding) -> tuple[bool, int, int, int]:
    severity = SEVERITIES.index(finding.severity)
    return finding.place is None, severity, -len(finding.wordings), -finding.confidence
