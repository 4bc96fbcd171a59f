"""The one matcher: whether two findings are one defect, by place and words. In doubt they are two.

    likeness(Sighting.of(place, title, advice), Sighting.of(...)) >= 1

Names from the quoted code are no likeness, since two defects on one line share those too.
benchmarks/matcher.py scores it.
"""

import functools
import math
import re
from typing import Self

from attrs import frozen

from askllm.features.review.result import Place

ALIKE = 0.27  # the cosine of two findings' words from which they are one, on the same lines
NEAR = 10  # lines. Farther apart, two findings are two.
_NEXT_DOOR = 3  # lines
_CHARS = 2000  # of a text that are looked at

_NAME = re.compile(r"\w+")
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese, which are taken by pairs of signs
_WORD = re.compile(rf"[A-Z]?[^\W\dA-Z_{_UNSPACED}]+|[A-Z]+(?![a-z])|\d+")
_PAIR = re.compile(rf"(?=([{_UNSPACED}]{{2}}))")
_ENDING = re.compile(r"(?<=...)(?:(?:at)?(?:ions?|ing|e[sd]?)|ly|(?<!s)s|y|ie[sd])$")
_DOUBLED = re.compile(r"(?<=..)([b-df-hj-np-tv-z])\1$")
# What a report of any defect may say.
_FILLER = """
    a about actual add after all allow also an and any are as at avoid be because been before being
    both break bug but by call can cannot case cause change check code correct could did do does
    doesn don due during each either ensure error even fail failure file fix for from function get
    handle has have here however if in incorrect instead into is isn issue it its just lead line
    logic make may mean method might missing must need never new no not now of on only or other
    possible potential problem proper raise rather result risk should since so some still such than
    that the their them then there these they this those through to unexpected use used using value
    via vulnerability was were when where whether which while who will with without won would wrong
"""
# Words by which different reviewers mean one thing.
_SYNONYMS = (
    "null nil none undefined npe nullable",
    "race concurrent concurrency simultaneous simultaneously toctou",
    "typo misspelled misspelt misspelling spelling spelled",
    "crash panic throw throws thrown exception",
    "invert reversed opposite backwards negated",
    "unused dead unreachable",
    "duplicate twice redundant",
    "inconsistent mismatch inconsistency",
    "async asynchronous",
    "parameter argument param arg",
    "doc documentation docstring comment",
)


@frozen(eq=False)
class Sighting:
    """What the matcher knows of a finding."""

    place: Place
    lines: tuple[int, int]  # in the file as it is now, where a removed line is what replaces it
    code: str  # the quoted lines, without their white space
    title: str
    advice: str
    in_title: frozenset[str]
    in_all: frozenset[str]
    in_code: frozenset[str]
    subjects: tuple[frozenset[str], ...]  # the names from the code that the title mentions

    @classmethod
    def of(cls, place: Place, title: str, advice: str = "", evidence: str = "") -> Self:
        """`evidence` stands in where the place has no code."""
        first, code = place.line_now or place.line, place.quoted or evidence
        in_title = _stems(title)
        named = {*_NAME.findall(title[:_CHARS])}.intersection(_NAME.findall(code[:_CHARS]))
        return cls(
            place,
            (first, first + place.end_line - place.line),
            "".join(code.split()),
            " ".join(title.casefold().split()),
            advice,
            in_title,
            in_title | _stems(advice),
            _stems(code),
            tuple(filter(None, map(_stems, named))),
        )


def likeness(one: Sighting, other: Sighting, *, lines_moved: bool = False) -> float:
    """From 1 up they are one defect, and the higher the surer.

    With `lines_moved` they are of two versions of the file, so the same code is the same place.
    """
    near = nearness(one, other, lines_moved=lines_moved)
    return near and near * _alike_words(one, other) / ALIKE


def nearness(one: Sighting, other: Sighting, *, lines_moved: bool = False) -> float:
    """1 for one place, less for near lines, and 0."""
    here, there = one.place, other.place
    if here.file != there.file:
        return 0
    shorter, longer = sorted((one.code, other.code), key=len) if lines_moved else ("", "")
    if shorter and shorter in longer:
        return 1
    if here.removed and there.removed:
        gap = max(here.line - there.end_line, there.line - here.end_line)
    else:
        gap = max(one.lines[0] - other.lines[1], other.lines[0] - one.lines[1])
    return 1 if gap <= 0 else 0.75 if gap <= _NEXT_DOOR else 0.5 if gap <= NEAR else 0


def _alike_words(one: Sighting, other: Sighting) -> float:
    if one.title == other.title:
        return 1.1 if one.advice == other.advice else 1.05
    if _has_another_subject(one, other) and _has_another_subject(other, one):
        return 0
    quoted = one.in_code | other.in_code
    titles = _cosine(one.in_title - quoted, other.in_title - quoted)
    if one.advice == other.advice:  # a set phrase, since two reviewers never agree to the letter
        return titles
    return max(titles, _cosine(one.in_all - quoted, other.in_all - quoted))


def _has_another_subject(one: Sighting, other: Sighting) -> bool:
    """ "No null check on user" and "No null check on order" differ in nothing else."""
    return bool(one.subjects) and not any(name <= other.in_all for name in one.subjects)


def _cosine(ours: frozenset[str], theirs: frozenset[str]) -> float:
    """A single word in common is chance."""
    common = len(ours & theirs)
    return common / math.sqrt(len(ours) * len(theirs)) if common >= 2 else 0


def _stems(text: str) -> frozenset[str]:
    text, meanings = text[:_CHARS], _meanings()
    stems = (_stem(word) for word in _WORD.findall(text) if len(word) > 1 or word.isdigit())
    return frozenset(filter(None, (meanings.get(one, one) for one in stems))).union(
        _PAIR.findall(text)
    )


def _stem(word: str) -> str:
    return _DOUBLED.sub(r"\1", _ENDING.sub("", word.lower()))


@functools.cache
def _meanings() -> dict[str, str]:
    groups = [[_stem(word) for word in group.split()] for group in _SYNONYMS]
    synonyms = {stem: group[0] for group in groups for stem in group}
    return synonyms | dict.fromkeys(map(_stem, _FILLER.split()), "")
