"""The one matcher: whether two findings are one defect, by place and words. In doubt they are two.

    sighting = Vocabulary().sighting
    likeness(sighting(place, title, advice), sighting(...)) >= 1

Names from the quoted code are no likeness, since two defects on one line share those too.
benchmarks/matcher.py scores it.
"""

import functools
import math
import re

from attrs import frozen

from askllm.features.review.result import Place

ALIKE = 0.28  # the cosine of two findings' words from which they are one, on the same lines
NEAR = 10  # lines. Farther apart, two findings are two.
_NEXT_DOOR = 3  # lines
_CHARS = 2000  # of a text that are looked at
_WEIGHT = 60  # of a word. In whole numbers, a sum does not depend on its order.

Words = dict[str, int]  # stems, and their weights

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
    words: tuple[str, ...]
    in_title: Words  # these two lack the words of the code
    in_all: Words
    subjects: tuple[tuple[str, ...], ...]  # the names from the code that the title mentions


class Vocabulary:
    """Makes sightings. Findings share most of their words, and it takes each apart only once."""

    def __init__(self) -> None:
        self._stems = functools.cache(_stems)

    def sighting(self, place: Place, title: str, advice: str = "", evidence: str = "") -> Sighting:
        """`evidence` stands in where the place has no code."""
        first, code = place.line_now or place.line, place.quoted or evidence
        in_code, in_all = self._words(code), self._words(f"{title[: _CHARS // 2]} {advice}")
        named = {*_NAME.findall(title[:_CHARS])}.intersection(_NAME.findall(code[:_CHARS]))
        return Sighting(
            place=place,
            lines=(first, first + place.end_line - place.line),
            code="".join(code.split()),
            title=" ".join(title.casefold().split()),
            advice=advice,
            words=tuple(in_all),
            in_title={word: n for word, n in self._words(title).items() if word not in in_code},
            in_all={word: n for word, n in in_all.items() if word not in in_code},
            subjects=tuple(filter(None, map(self._stems, named))),
        )

    def _words(self, text: str) -> Words:
        """A name of several words counts as one, and its parts share the weight of another.

        Otherwise all that is said of one `RetryPolicyFactory` would be alike.
        """
        words = dict.fromkeys(_PAIR.findall(text[:_CHARS]), _WEIGHT)
        for stems in map(self._stems, _NAME.findall(text[:_CHARS])):
            for stem in stems:
                words[stem] = max(words.get(stem, 0), _WEIGHT // len(stems) or 1)
            if stems[1:]:
                words[" ".join(stems)] = _WEIGHT
        return words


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
    has_code = one.code and other.code
    if lines_moved and has_code and (one.code in other.code or other.code in one.code):
        return 1
    if here.removed and there.removed:
        gap = max(here.line - there.end_line, there.line - here.end_line)
    else:
        gap = max(one.lines[0] - other.lines[1], other.lines[0] - one.lines[1])
    return 1 if gap <= 0 else 0.75 if gap <= _NEXT_DOOR else 0.5 if gap <= NEAR else 0


def _alike_words(one: Sighting, other: Sighting) -> float:
    if one.title == other.title:
        return 1.1 if one.advice == other.advice else 1.05
    alike = _cosine(one.in_title, other.in_title)
    if one.advice != other.advice:  # or it is a set phrase: reviewers never agree to the letter
        alike = max(alike, _cosine(one.in_all, other.in_all))
    are_two = alike and _has_another_subject(one, other) and _has_another_subject(other, one)
    return 0 if are_two else alike


def _has_another_subject(one: Sighting, other: Sighting) -> bool:
    """A missing check on `user` and one on `order` differ in nothing else."""
    return bool(one.subjects) and not any(map({*other.words}.issuperset, one.subjects))


def _cosine(ours: Words, theirs: Words) -> float:
    """A single word or name in common is chance."""
    if len(common := ours.keys() & theirs.keys()) < 2:
        return 0
    if sum(max(ours[word], theirs[word]) for word in common if " " not in word) < 2 * _WEIGHT:
        return 0
    shared = sum(min(ours[word], theirs[word]) for word in common)
    return shared / math.sqrt(sum(ours.values()) * sum(theirs.values()))


def _stems(name: str) -> tuple[str, ...]:
    meanings = _meanings()
    stems = (_stem(word) for word in _WORD.findall(name) if len(word) > 1 or word.isdigit())
    return tuple(filter(None, (meanings.get(stem, stem) for stem in stems)))


def _stem(word: str) -> str:
    return _DOUBLED.sub(r"\1", _ENDING.sub("", word.lower()))


@functools.cache
def _meanings() -> dict[str, str]:
    groups = [[_stem(word) for word in group.split()] for group in _SYNONYMS]
    synonyms = {stem: group[0] for group in groups for stem in group}
    return synonyms | dict.fromkeys(map(_stem, _FILLER.split()), "")
