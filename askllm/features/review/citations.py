"""Checking findings against the code: where each quotation is, and whether its fix holds."""

import contextlib
import posixpath
import re
import weakref
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby

import trio
from attrs import evolve

from askllm.context.attachment import Attachment, Line, Piece
from askllm.context.exclusions import Exclusions
from askllm.context.files import LeftOutError
from askllm.context.lock_files import is_summary
from askllm.context.trees import Tree
from askllm.context.visibility import Visibility
from askllm.core.errors import AskError
from askllm.core.settings import Settings
from askllm.features.review.fixes import Fixer
from askllm.features.review.quotations import TOKEN, Source, cite, readings
from askllm.features.review.result import Citation, Place, ReviewFinding, Wording

_CRLF = re.compile(rb"[^\r\n]*+\r\0*\n")
_OTHER_FILES = 50  # that are searched for a quotation which is not in the file named
_REPLACEMENTS = 30  # added lines, to either side, among which a removed line's is looked for


class Sources:
    """All that was sent, by file. The change's intent is no code, and bears nothing out."""

    def __init__(self, attachment: Attachment) -> None:
        self._root = attachment.root.as_posix()
        self._sent: dict[str, list[Source]] = defaultdict(list)
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._summaries = {one.path: one.lines for one in attachment.pieces if is_summary(one)}
        self._has_diff = bool(self._summaries)
        self._touched: dict[str, set[int]] = defaultdict(set)
        # For each removed line: those that stand there now, and which of them has its position.
        self._now: dict[str, dict[int, tuple[Sequence[Line], int]]] = defaultdict(dict)
        alike = defaultdict(list)  # such as the pieces of a file that was cut into parts
        for piece in sorted(attachment.pieces, key=lambda one: bool(one.related)):
            if piece.related != "intent" and not is_summary(piece):
                alike[piece.path, piece.kind, piece.related].append(piece)
        for (path, _, _), pieces in alike.items():
            self._add(path, pieces)
        for path, lines in self._summaries.items():  # several may tell of one line of the file
            self._sent[path].append(Source(path, [*enumerate((one.text for one in lines), 1)]))
        for path in sorted(self._sent, key=len):
            self._by_name[posixpath.basename(path)].append(path)

    def _add(self, path: str, pieces: Sequence[Piece]) -> None:
        runs = [run for piece in pieces for run in piece.runs]
        kept = {line.number: line.text for run in runs for line in run if line.mark != "-"}
        old = {number: text for run in runs for number, text in _before_the_change(run)}
        self._sent[path].append(Source(path, sorted(kept.items())))
        self._sent[path].append(Source(path, sorted(old.items()), removed=True))
        if not pieces[0].related:
            self._has_diff |= pieces[0].kind == "diff"
            for run in runs:
                self._note_changes(path, run)

    def _note_changes(self, path: str, run: Sequence[Line]) -> None:
        blocks = [list(block) for _, block in groupby(run, key=lambda line: line.mark)]
        for at, block in enumerate(blocks):
            if block[0].mark == "+":
                self._touched[path].update(line.number for line in block)
            elif block[0].mark == "-":
                before = blocks[at - 1][-1:] if at else []
                after = blocks[at + 1] if blocks[at + 1 :] else []
                if not after or after[0].mark != "+":  # nothing but its borders shows a deletion
                    self._touched[path].update(line.number for line in before + after[:1])
                    after = after[:1] or before or [Line(max(1, run[0].number - 1), " ", "")]
                for offset, line in enumerate(block):
                    self._now[path][line.number] = after, min(offset, len(after) - 1)

    def path_of(self, named: str) -> str:
        """The path that a reviewer means by `b/src/x.py`, `/project/src/x.py` or `x.py`."""
        if named in self._sent:
            return named
        path = named.strip().replace("\\", "/").removeprefix(f"{self._root}/").removeprefix("./")
        for candidate in (path, path.removeprefix("a/"), path.removeprefix("b/")):
            if candidate in self._sent:
                return candidate
        return posixpath.normpath(path) if path else ""

    def cite(
        self, evidence: str, file: str | None, line: int | None, in_tree: Mapping[str, Source]
    ) -> tuple[Citation, Place | None]:
        path = self.path_of(file or "")
        # A bare name stands for each file that was sent under it.
        namesakes = self._by_name.get(posixpath.basename(path), ())
        named = [sent for sent in namesakes if sent == path or sent.endswith(f"/{path}")]
        sources = [source for sent in named for source in self._sent[sent]]
        if path in in_tree:
            sources.append(in_tree[path])
        citation, place = cite(evidence, line, sources)
        if not place:
            others = (sent for sent in self._likely_files(evidence) if sent not in named)
            citation, place = cite(evidence, line, [s for one in others for s in self._sent[one]])
            citation = "moved" if place and file else citation
        if place and (number := self._told_of(place)):
            return "verified", Place(place.file, number, number)
        if place and place.removed:
            place = evolve(place, line_now=self._line_now(place))
        return citation, place

    def files_quoted(self, evidence: str) -> list[str]:
        """The files that were sent and have this in them now."""
        places = (cite(evidence, None, self._sent[one])[1] for one in self._likely_files(evidence))
        return [place.file for place in places if place and not place.removed]

    def in_change(self, place: Place) -> bool | None:
        if not self._has_diff:
            return None
        touched = self._touched.get(place.file, set())
        is_touched = not touched.isdisjoint(range(place.line, place.end_line + 1))
        return is_touched or place.removed or place.file in self._summaries

    def _told_of(self, place: Place) -> int | None:
        """If `place` is in a summary, the lock file's line that it is about."""
        for line in self._summaries.get(place.file, ())[place.line - 1 : place.line]:
            if (place.line, line.text) in place.code:
                return 1 if line.mark == "-" else line.number
        return None

    def _line_now(self, place: Place) -> int | None:
        """Of the lines that replace it, the one that is most like it."""
        now = self._now.get(place.file, {})
        for number, text in place.code:
            if number in now and place.line <= number <= place.end_line:
                (lines, at), tokens = now[number], set(TOKEN.findall(text))
                near = range(max(0, at - _REPLACEMENTS), min(len(lines), at + _REPLACEMENTS))
                unlike = {i: len(tokens ^ set(TOKEN.findall(lines[i].text))) for i in near}
                # A line that shares little with it is no replacement, however short it is.
                best = min((min(unlike[i], len(tokens) // 2 + 1), abs(i - at), i) for i in near)
                return lines[best[2]].number
        return None

    def _likely_files(self, evidence: str) -> list[str]:
        """Those that have all its tokens. To search every file would cost findings times files."""
        found: set[str] = set()
        for pieces in readings(evidence):
            tokens = set(" ".join(pieces).split())
            having = sorted((self._files_with.get(token, set()) for token in tokens), key=len)
            found.update(sorted(having[0].intersection(*having[1:]))[:_OTHER_FILES])
        return sorted(found, key=self._order.__getitem__)

    @cached_property
    def _order(self) -> dict[str, int]:
        return {path: at for at, path in enumerate(self._sent)}

    @cached_property
    def _files_with(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path, sources in self._sent.items():
            text = "\n".join(text for source in sources for _, text in source.lines)
            for token in set(TOKEN.findall(text)):
                found[token].add(path)
        return found


_indexed: dict[int, Sources] = {}


def sources_of(code: Attachment) -> Sources:
    """Made once and kept as long as `code` is, since a review checks each answer as it comes."""
    if id(code) not in _indexed:
        _indexed[id(code)] = Sources(code)
        weakref.finalize(code, _indexed.pop, id(code), None)
    return _indexed[id(code)]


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
    """One finding for each wording, with its place, and its fix if that holds."""
    sources = await trio.to_thread.run_sync(sources_of, code)
    paths = {sources.path_of(wording.file) for wording in wordings if wording.file}
    in_tree = await whole_files(settings, code, paths)

    def locate(wording: Wording) -> ReviewFinding:
        trio.from_thread.check_cancelled()
        citation, place = sources.cite(wording.evidence, wording.file, wording.line, in_tree)
        in_change = sources.in_change(place) if place else None
        return ReviewFinding(
            wordings=(wording,), citation=citation, place=place, in_change=in_change
        )

    findings = await trio.to_thread.run_sync(lambda: [locate(each) for each in wordings])
    to_fix = {one.place.file for one in findings if one.place and one.lead.fix}
    in_tree |= await whole_files(settings, code, to_fix - paths)
    fixers = {path: Fixer(source) for path, source in in_tree.items()}

    def with_fix(finding: ReviewFinding) -> ReviewFinding:
        trio.from_thread.check_cancelled()
        place, wording = finding.place, finding.lead
        if not (place and wording.fix and place.file in fixers):
            return finding
        # Where the reviewer named no file, or another, the same lines may be in several.
        is_named = place.file == sources.path_of(wording.file or "")
        if not is_named and sources.files_quoted(wording.evidence) != [place.file]:
            return finding
        if (fix := fixers[place.file].checked(wording, place)) is None:
            return finding
        return evolve(finding, fix=fix, place=evolve(place, newline=in_tree[place.file].newline))

    return await trio.to_thread.run_sync(lambda: [with_fix(each) for each in findings])


async def tree_for(
    settings: Settings, code: Attachment, seat: Iterable[str], own_rules: tuple[str, ...]
) -> Tree:
    exclusions = Exclusions(settings, code.root)
    visibility = Visibility(exclusions, tuple(seat), code.omitted, own_rules=own_rules)
    return await Tree.open(settings, visibility, code.compared)


async def whole_files(
    settings: Settings,
    code: Attachment,
    paths: Collection[str],
    seat: Iterable[str] = (),
    own_rules: tuple[str, ...] = (),
) -> dict[str, Source]:
    """As the reader serves them to `seat`. The disk may hold a later version than the review's."""
    found: dict[str, Source] = {}
    if not paths:
        return found
    with contextlib.suppress(AskError):  # then only what was sent can bear a quotation out
        tree = await tree_for(settings, code, seat, own_rules)
        for path in sorted(paths):
            with contextlib.suppress(LeftOutError, ValueError):  # a path that no file can have
                data = await tree.unfiltered(path)
                file = await tree.filtered(path, data)
                newline = "\r\n" if _CRLF.match(data) else "\n"
                source = Source.of_text(path, file.text)
                found[path] = evolve(source, newline=newline, secrets=file.secrets)
    return found
