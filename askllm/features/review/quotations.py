"""Looking a quotation up in numbered lines.

Both are reduced to words and signs, so that white space is ignored but `n > 1` is not found in
`n > 10`. For one file's text:

    cite(evidence, line, [Source.of_text(path, text)])
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, islice, pairwise
from typing import Self

from attrs import frozen

from askllm.context.secrets import Found
from askllm.core.text import shortened
from askllm.features.review.result import Citation, Place

TOKEN = re.compile(r"\w+|\S")
_GAP = "\0"
_FENCED = re.compile(r"^[ \t]*```[^`\n]*\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE)
_SPAN = re.compile(r"`([^`]+)`")
NUMBERED = re.compile(
    r"^([-+]?)[ \t]*(?:\||(?:[\w./-]+\.\w+:|L|[Ll]ine )?\d+(?:[ ]*[:|│→\t]|[ ]|$))"
)
ELLIPSIS = re.compile(r"^\W{0,8}?(?:\.\.\.|…)\W{0,8}$|^@@ .*", re.MULTILINE)
_TELLING = 8  # characters; a shorter quotation is on some line of any file
_NEARBY = 200  # lines that an ellipsis may stand for
_MATCHES = 2000
_SCANNED = 50_000  # characters; a longer text is searched by an index
LINE_CHARS = 400
_CONTEXT = 1  # lines shown around a quotation


@frozen(slots=False, eq=False)
class Source:
    """Numbered lines of one file: all of it, a range, or one side of a diff's hunks."""

    path: str
    lines: Sequence[tuple[int, str]]
    removed: bool = False  # the old side of a diff
    newline: str = "\n"  # as a whole file is saved
    secrets: tuple[Found, ...] = ()  # that were taken out of a whole file

    @classmethod
    def of_text(cls, path: str, text: str, first_line: int = 1) -> Self:
        lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
        return cls(path, list(enumerate(lines, first_line)))

    def find(self, pieces: Sequence[str]) -> Iterator[tuple[int, int]]:
        """The first and last index in `lines` of each place that has these pieces in order."""
        text, starts = self._index
        for at in self._occurrences(pieces[0]):
            first, end = bisect_right(starts, at + 1) - 1, at + len(pieces[0])
            limit = starts[min(first + _NEARBY, len(starts) - 1)] + 1
            for piece in pieces[1:]:
                if (following := text.find(piece, end - 1, limit)) < 0:
                    break
                end = following + len(piece)
            else:
                yield first, bisect_right(starts, end - 2) - 1

    def _occurrences(self, piece: str) -> Iterator[int]:
        text, at = self._index[0], -1
        if len(text) > _SCANNED and (pairs := [*_pairs(piece)]):
            rarest, ahead = min(pairs, key=lambda each: len(self._offsets.get(each[0], ())))
            starts = (offset - ahead for offset in self._offsets.get(rarest, ()))
            yield from (at for at in starts if at >= 0 and text.startswith(piece, at))
            return
        while (at := text.find(piece, at + 1)) >= 0:
            yield at

    @cached_property
    def _offsets(self) -> dict[int, list[int]]:
        found = defaultdict(list)
        for pair, at in _pairs(self._index[0]):
            found[pair].append(at)
        return dict(found)

    @cached_property
    def _index(self) -> tuple[str, list[int]]:
        """The tokens with a space before each, and where each line starts among them."""
        rows, previous = [], None
        for number, line in self.lines:
            gap = f" {_GAP}" if previous not in (None, number - 1) else ""
            rows.append(gap + _tokens(line)[:-1])
            previous = number
        return "".join(rows) + " ", [0, *accumulate(map(len, rows))]

    def place(self, first: int, last: int) -> Place:
        start, end = self.lines[first][0], self.lines[last][0]
        around = self.lines[max(0, first - _CONTEXT) : last + 1 + _CONTEXT]
        shown = tuple(
            (number, shortened(text, LINE_CHARS))
            for number, text in around
            if start - _CONTEXT <= number <= end + _CONTEXT
        )
        return Place(self.path, start, end, self.removed, shown)


def cite(
    evidence: str, line: int | None, sources: Sequence[Source]
) -> tuple[Citation, Place | None]:
    """Where `evidence` is: at `line` if it is there, else nearest to it in the first source."""
    for pieces in readings(evidence):
        telling = sum(len(piece.replace(" ", "")) for piece in pieces) >= _TELLING
        matches: list[tuple[int, int, Source, int, int]] = []
        for rank, source in enumerate(sources):
            if source.removed and matches:
                continue  # it is on both sides of the diff, so it was not removed
            for first, last in islice(source.find(pieces), _MATCHES):
                start, end = source.lines[first][0], source.lines[last][0]
                distance = max(start - line, line - end, 0) if line else 0
                whole_line = _tokens(source.lines[first][1]) == pieces[0]
                if telling or (line and not distance) or whole_line:
                    matches.append((distance, rank, source, first, last))
        if matches:
            best = min(matches, key=lambda match: (match[0] > 0, match[1], match[0]))
            distance, _, source, first, last = best
            return "moved" if distance else "verified", source.place(first, last)
    return "not-found", None


def _tokens(text: str) -> str:
    return " ".join(["", *TOKEN.findall(text), ""])


def _pairs(text: str) -> Iterator[tuple[int, int]]:
    """A hash of each two tokens in a row, and where the space before them is."""
    tokens = text[1:-1].split(" ")
    starts = accumulate((len(token) + 1 for token in tokens), initial=0)
    return zip(map(hash, pairwise(tokens)), starts, strict=False)


def readings(evidence: str) -> Iterator[tuple[str, ...]]:
    """Each of the `spellings` as tokens, cut at its ellipses."""
    seen = set()
    for spelling in spellings(evidence):
        pieces = tuple(_tokens(piece) for piece in ELLIPSIS.split(spelling) if piece.strip())
        if pieces not in seen and any(re.search(r"\w", piece) for piece in pieces):
            seen.add(pieces)
            yield pieces


def spellings(evidence: str) -> Iterator[str]:
    """The ways to take a quotation, the most literal first."""
    for quotation in _unwrapped(evidence):
        lines = quotation.split("\n")
        bare = [NUMBERED.sub(r"\1", line) for line in lines]
        yield from map("\n".join, (lines, *_diff_sides(lines), bare, *_diff_sides(bare)))
        if "…" in quotation:  # a long line was sent cut short
            yield quotation.replace("…", "\n...\n")
            yield "\n".join(bare).replace("…", "\n...\n")


def _unwrapped(evidence: str) -> Iterator[str]:
    yield evidence
    if blocks := _FENCED.findall(evidence):
        yield "\n...\n".join(blocks)
    elif spans := _SPAN.findall(evidence):
        # In a sentence, a short span is a name that is mentioned and not a quotation.
        longest = max(spans, key=len)
        if len(longest) >= 2 * _TELLING or evidence.strip("` \n") == longest.strip():
            yield longest
    if "\\n" in evidence:  # escaped once too often
        yield evidence.replace("\\n", "\n").replace("\\t", "\t").replace('\\"', '"')


def _diff_sides(lines: Sequence[str]) -> Iterable[list[str]]:
    marked = [line.lstrip() for line in lines]
    if not any(line.startswith(("+", "-")) for line in marked):
        return ()
    # A marker is first taken to stand in the first column only: YAML has dashes of its own.
    return (
        [line.removeprefix(kept) for line in form if not line.startswith(dropped)]
        for form in (lines, marked)
        for kept, dropped in ("+-", "-+")
    )
