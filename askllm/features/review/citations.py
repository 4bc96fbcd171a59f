"""Looking a reviewer's quotation up in the code.

Both are reduced to words and signs, so that white space is ignored but `n > 1` is not found in
`n > 10`. For one file's text:

    cite(evidence, line, [Source.of_text(path, text)])
"""

import contextlib
import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, islice
from typing import Self

import trio
from attrs import evolve, frozen

from askllm.context.attachment import Attachment, Line
from askllm.context.exclusions import Exclusions
from askllm.context.files import LeftOutError
from askllm.core.errors import AskError
from askllm.core.settings import Settings
from askllm.core.text import shortened
from askllm.features.review.result import Citation, Place, ReviewFinding, Wording

_TOKEN = re.compile(r"\w+|\S")
_GAP = "\0"
_FENCED = re.compile(r"^[ \t]*```[^`\n]*\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE)
_SPAN = re.compile(r"`([^`]+)`")
_NUMBERED = re.compile(
    r"^([-+]?)[ \t]*(?:\||(?:[\w./-]+\.\w+:|L|[Ll]ine )?\d+(?:[ ]*[:|│→\t]|[ ]|$))"
)
_ELLIPSIS = re.compile(r"^\W{0,8}?(?:\.\.\.|…)\W{0,8}$|^@@ .*", re.MULTILINE)
_TELLING = 8  # characters; a shorter quotation is on some line of any file
_NEARBY = 200  # lines that an ellipsis may stand for
_MATCHES = 2000
_LINE_CHARS = 400
_CONTEXT = 1  # lines shown around a quotation


@frozen(slots=False, eq=False)
class Source:
    """Numbered lines of one file: all of it, a range, or one side of a diff's hunks."""

    path: str
    lines: Sequence[tuple[int, str]]
    removed: bool = False  # the old side of a diff

    @classmethod
    def of_text(cls, path: str, text: str, first_line: int = 1) -> Self:
        lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
        return cls(path, list(enumerate(lines, first_line)))

    def find(self, pieces: Sequence[str]) -> Iterator[tuple[int, int]]:
        """The first and last index in `lines` of each place that has these pieces in order."""
        text, starts = self._index
        at = -1
        while (at := text.find(pieces[0], at + 1)) >= 0:
            first, end = bisect_right(starts, at + 1) - 1, at + len(pieces[0])
            limit = starts[min(first + _NEARBY, len(starts) - 1)] + 1
            for piece in pieces[1:]:
                if (following := text.find(piece, end - 1, limit)) < 0:
                    break
                end = following + len(piece)
            else:
                yield first, bisect_right(starts, end - 2) - 1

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
            (number, shortened(text, _LINE_CHARS))
            for number, text in around
            if start - _CONTEXT <= number <= end + _CONTEXT
        )
        return Place(self.path, start, end, self.removed, shown)


def cite(
    evidence: str, line: int | None, sources: Sequence[Source]
) -> tuple[Citation, Place | None]:
    """Where `evidence` is: at `line` if it is there, else nearest to it in the first source."""
    for pieces in _readings(evidence):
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
    return " ".join(["", *_TOKEN.findall(text), ""])


def _readings(evidence: str) -> Iterator[tuple[str, ...]]:
    """The ways to take a quotation, the most literal first, each cut at its ellipses."""
    seen = set()
    for quotation in _unwrapped(evidence):
        lines = quotation.split("\n")
        bare = [_NUMBERED.sub(r"\1", line) for line in lines]
        for variant in (lines, *_diff_sides(lines), bare, *_diff_sides(bare)):
            cut = _ELLIPSIS.split("\n".join(variant))
            pieces = tuple(_tokens(piece) for piece in cut if piece.strip())
            if pieces not in seen and any(re.search(r"\w", piece) for piece in pieces):
                seen.add(pieces)
                yield pieces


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


class Sources:
    def __init__(self, attachment: Attachment) -> None:
        self._root = attachment.root.as_posix()
        self._sent: dict[str, list[Source]] = defaultdict(list)
        self._now: dict[str, dict[int, int]] = defaultdict(dict)
        for piece in attachment.pieces:
            for run in piece.runs:
                self._now[piece.path] |= _lines_now(run)
            kept = [(line.number, line.text) for line in piece.lines if line.mark != "-"]
            old = [row for run in piece.runs for row in _before_the_change(run)]
            self._sent[piece.path] += (Source(piece.path, kept), Source(piece.path, old, True))

    def path_of(self, named: str) -> str:
        """The path that a reviewer means by `b/src/x.py`, `/project/src/x.py` or `x.py`."""
        if named in self._sent:
            return named
        path = named.strip().replace("\\", "/").removeprefix(f"{self._root}/").removeprefix("./")
        for candidate in (path, path.removeprefix("a/"), path.removeprefix("b/")):
            if candidate in self._sent:
                return candidate
        return path

    def cite(
        self, evidence: str, file: str | None, line: int | None, in_tree: Mapping[str, Source]
    ) -> tuple[Citation, Place | None]:
        path = self.path_of(file or "")
        # A bare name stands for each file that was sent under it.
        named = [sent for sent in self._sent if sent == path or sent.endswith(f"/{path}")]
        named.sort(key=len)
        sources = [source for sent in named for source in self._sent[sent]]
        if path in in_tree:
            sources.append(in_tree[path])
        citation, place = cite(evidence, line, sources)
        if not place:
            others = [each for sent in self._sent if sent not in named for each in self._sent[sent]]
            citation, place = cite(evidence, line, others)
            citation = "moved" if place and file else citation
        if place and place.removed:
            now = self._now[place.file]
            lines = (now[n] for n in range(place.line, place.end_line + 1) if n in now)
            place = evolve(place, line_now=next(lines, None))
        return citation, place


def _lines_now(run: Sequence[Line]) -> dict[int, int]:
    """For each removed line, the line that follows it now, or else the last one before it."""
    following = next((line.number for line in reversed(run) if line.mark != "-"), None)
    now = {}
    for line in reversed(run):
        if line.mark == "-":
            now[line.number] = following or max(1, run[0].number - 1)
        else:
            following = line.number
    return now


def _before_the_change(run: Sequence[Line]) -> list[tuple[int, str]]:
    """A hunk that removes something, as it was. Only its removed lines carry their old numbers."""
    lines = [line for line in run if line.mark != "+"]
    for index, line in enumerate(lines):
        if line.mark == "-":
            return list(enumerate((each.text for each in lines), line.number - index))
    return []


async def check_quotations(
    settings: Settings, code: Attachment, wordings: Sequence[Wording]
) -> list[ReviewFinding]:
    sources = await trio.to_thread.run_sync(Sources, code)
    paths = {sources.path_of(wording.file) for wording in wordings if wording.file}
    in_tree = await _whole_files(settings, code, paths) if paths else {}

    def check(wording: Wording) -> ReviewFinding:
        trio.from_thread.check_cancelled()
        citation, place = sources.cite(wording.evidence, wording.file, wording.line, in_tree)
        return ReviewFinding(wordings=(wording,), citation=citation, place=place)

    return await trio.to_thread.run_sync(lambda: [check(each) for each in wordings])


async def _whole_files(settings: Settings, code: Attachment, paths: set[str]) -> dict[str, Source]:
    """As the reader serves them. The disk may hold a later version than the one under review."""
    from askllm.context.trees import Tree
    from askllm.context.visibility import Visibility

    found = {}
    with contextlib.suppress(AskError):  # then only what was sent can bear a quotation out
        visibility = Visibility(Exclusions(settings, code.root), omitted=code.omitted)
        tree = await Tree.open(settings, visibility, code.compared)
        for path in paths:
            with contextlib.suppress(LeftOutError, ValueError):  # a path that no file can have
                file = await tree.read(posixpath.normpath(path))
                found[path] = Source.of_text(path, file.text)
    return found
