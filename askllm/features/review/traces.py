"""Whether the code of an earlier finding is still there, and where. No model has a say in it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Literal

import trio
from attrs import evolve, frozen

from askllm.context.attachment import Piece
from askllm.context.files import LeftOutError, whole_text
from askllm.context.secrets import redact
from askllm.features.review.branch import Branch
from askllm.features.review.memory import (
    FileState,
    Remembered,
    Side,
    digest,
    in_file,
    place_of,
    squeezed,
)
from askllm.features.review.result import Place, ReviewFinding
from askllm.features.review.subject import Subject

_CODE_CHARS = 4000
_CAUSES = 50  # files, for a finding that is in none of those under review
_MOVABLE = 16  # characters, from which the same code in another file was moved there

# `left` is reverted or deleted, and `apart` is no business of this review.
Fate = Literal["same", "changed", "left", "apart"]


@frozen
class Trace:
    entry: Remembered  # at its place of today
    fate: Fate
    about: tuple[str, ...] = ()  # the files under review that it depends on
    is_sure: bool = False  # that no other lines could be its place


class _Text:
    """A file without its white space. A patch shows only some of its lines."""

    def __init__(self, lines: Iterable[tuple[int, str]], secrets: Iterable[str] = ()) -> None:
        self.lines = {number: code for number, line in lines if (code := squeezed(line))}
        self.secrets = set(filter(None, secrets))
        self.whole = "".join(self.lines.values())
        offsets = [0, *accumulate(map(len, self.lines.values()))]
        self._starts = dict(zip(offsets, self.lines, strict=False))
        self._ends = dict(zip(offsets[1:], self.lines, strict=True))

    def find(self, code: str) -> list[tuple[int, int]]:
        """As whole lines, however they are wrapped: the first and the last of each copy."""
        found, at = [], -1
        while code and (at := self.whole.find(code, at + 1)) >= 0:
            if at in self._starts and at + len(code) in self._ends:
                found.append((self._starts[at], self._ends[at + len(code)]))
        return found


def _decoded(data: bytes) -> str:
    try:
        return whole_text(data)
    except LeftOutError:
        return digest(data)


def _text_of(data: bytes | None) -> _Text:
    clean = redact(_decoded(data or b""))
    return _Text(enumerate(clean.text.split("\n"), 1), (one.digest for one in clean.found))


def _version(data: bytes | None) -> str:
    return "" if data is None else digest(squeezed(_decoded(data)))


class Change:
    """What is under review, by paths from the top of the repository."""

    def __init__(self, branch: Branch, subject: Subject) -> None:
        self.branch, self._subject, code = branch, subject, subject.code
        self.pieces: dict[str, list[Piece]] = {}
        for piece in (*code.pieces, *subject.lock_files):
            self.pieces.setdefault(branch.from_top(piece.path), []).append(piece)
        self.sent = {
            path: digest([piece.body or piece.note for piece in pieces])
            for path, pieces in self.pieces.items()
        }
        moves = [(one.was, one.path) for one in subject.trivial if one.was]
        moves += ((one.old, one.new) for one in (code.pin.files if code.pin else ()))
        self.renames = {branch.from_top(a): branch.from_top(b) for a, b in moves if a != b}
        compared = code.compared
        self._side: Side = "commit" if branch.revision else "uncommitted"
        if code.selection.patch is not None:
            self._side = "patch"
        self._base = (compared.base or "") if compared else ""
        self._base_name = ""
        if compared and compared.base_name != branch.name and "HEAD" not in compared.base_name:
            self._base_name = compared.base_name
        self._data: dict[str, bytes | None] = {}
        self._texts: dict[str, _Text] = {}

    async def traces(self, entries: Sequence[Remembered], known: Collection[str]) -> list[Trace]:
        """`known` is the digests of all that has been reviewed before."""
        entries = [self._renamed(one) for one in entries]
        paths = {path for one in entries for path in (_file(one), *one.files)}
        await self._read(paths)
        is_older = self.branch.revision is not None and self.branch.is_checked_out
        on_disk = await self.branch.read(paths, None) if is_older else None
        taken = {(_file(one), one.code) for one in entries}

        def moved() -> list[Remembered]:
            return [self._moved(one, known, taken) for one in entries]

        entries = await trio.to_thread.run_sync(moved)
        await self._read(map(_file, entries))
        return await trio.to_thread.run_sync(lambda: [self._trace(e, on_disk) for e in entries])

    async def with_secrets(self, findings: Sequence[ReviewFinding]) -> list[ReviewFinding]:
        """After the filter all secrets look alike. A file that holds some is known by all of it."""
        blind = {place_of(f).file for f in findings if f.is_own and not f.secret and not _quote(f)}
        await self._read(blind)

        def secret(finding: ReviewFinding) -> str:
            place = place_of(finding)
            if finding.is_own and place.file in blind:
                return _version(self._data[place.file])
            found = (one for piece in self.pieces.get(place.file, ()) for one in piece.secrets)
            here = (one.digest for one in found if place.line <= one.line <= place.end_line)
            return "".join(dict.fromkeys(here)) if finding.place else ""

        return [one if one.secret else evolve(one, secret=secret(one)) for one in findings]

    async def remembered(
        self, findings: Sequence[ReviewFinding], parts: Sequence[Sequence[str]]
    ) -> list[Remembered]:
        """`parts` is the files of each."""

        def causes(finding: ReviewFinding) -> list[str]:
            if (file := place_of(finding).file) in self.sent or finding.is_own:
                return [file]
            return [*dict.fromkeys(p for w in finding.wordings for p in parts[w.part])][:_CAUSES]

        paths = {path for one in findings for path in causes(one)}
        await self._read(paths | {one.place.file for one in findings if one.place})
        before = await self.branch.read(paths, self._base) if self._base else {}

        def remember() -> list[Remembered]:
            states = {
                path: FileState(
                    self.sent.get(path, ""),
                    self._version(path),
                    _version(before.get(path)) if self._subject.code.compared else None,
                )
                for path in paths
            }
            return [self._entry(one, {p: states[p] for p in causes(one)}) for one in findings]

        return await trio.to_thread.run_sync(remember)

    def _entry(self, finding: ReviewFinding, files: Mapping[str, FileState]) -> Remembered:
        code, copies = _quote(finding), 0
        if (place := finding.place) and code:
            text = self._text(place.file)
            lines = "".join(text.lines.get(n, "") for n in range(place.line, place.end_line + 1))
            if "…" in code and lines.startswith(code.partition("…")[0]):  # it was cut short
                code = lines
            copies = len(text.find(code))
            code = text.lines.get(place.line_now or 0, "") if place.removed else code
        return Remembered(
            finding=finding,
            files=files,
            code=code if len(code) <= _CODE_CHARS else "",
            copies=copies,
            side="uncommitted" if self._is_applied(place_of(finding).file) else self._side,
            base=self._base,
            base_name=self._base_name,
        )

    async def _read(self, paths: Iterable[str]) -> None:
        if new := set(paths) - self._data.keys():
            self._data |= dict.fromkeys(new) | await self.branch.read(new, self.branch.revision)

    def _shown(self, path: str, marks: str = " +") -> _Text:
        pieces = self.pieces.get(path, ())
        lines = {one.number: one.text for p in pieces for one in p.lines if one.mark in marks}
        return _Text(sorted(lines.items()), (one.digest for p in pieces for one in p.secrets))

    def _is_applied(self, path: str) -> bool:
        return self._side == "patch" and not self._is_partly_known(path)

    def _is_partly_known(self, path: str) -> bool:
        """A patch need not be applied, and then the disk says nothing of it."""
        return path in self.pieces and self._text(path) is self._texts.get(f"\0{path}")

    def _text(self, path: str) -> _Text:
        if path not in self._texts:
            data, shown = self._data.get(path), self._shown(path)
            text = _text_of(data)
            differs = self._side == "patch" and not shown.lines.items() <= text.lines.items()
            if differs or (data is None and shown.lines):
                text = self._texts[f"\0{path}"] = shown
            self._texts[path] = text
        return self._texts[path]

    def _version(self, path: str) -> str:
        if self._is_partly_known(path):
            return digest(self._text(path).whole)
        return _version(self._data.get(path))

    @cached_property
    def _added(self) -> dict[str, _Text]:
        return {path: self._shown(path) for path in self.pieces}

    def _renamed(self, entry: Remembered) -> Remembered:
        file, files = _file(entry), entry.files.items()
        return evolve(
            entry,
            finding=in_file(entry.finding, self.renames.get(file, file)),
            files={self.renames.get(path, path): state for path, state in files},
        )

    def _moved(
        self, entry: Remembered, known: Collection[str], taken: Collection[tuple[str, str]]
    ) -> Remembered:
        """To another file, by a rename that git does not see or on its own."""
        place, code = entry.finding.place, entry.code
        is_movable = place and not (place.removed or entry.is_fixed) and len(code) >= _MOVABLE
        if not is_movable or self._text(_file(entry)).find(code):
            return entry
        for path, text in self._added.items():
            is_news = self.sent[path] not in known or self._data.get(_file(entry)) is None
            if is_news and (path, code) not in taken and text.find(code) and self._adds(path, code):
                files = {path: FileState("", "")}
                return evolve(entry, finding=in_file(entry.finding, path), files=files, copies=1)
        return entry

    def _adds(self, path: str, code: str) -> bool:
        lines = self._shown(path, "+").lines.values()
        return any(line in code for line in lines if len(line) >= min(len(code), _MOVABLE // 2))

    def _trace(self, entry: Remembered, on_disk: Mapping[str, bytes] | None) -> Trace:
        file = _file(entry)
        about = (file,) if file in self.sent else tuple(p for p in entry.files if p in self.sent)
        trace = self._compared(entry, about)
        if trace.fate == "apart" or (trace.fate == "same" and not entry.is_fixed):
            return trace
        if entry.is_fixed:  # as after `git stash pop`
            sent = {path: state.sent for path, state in entry.files.items()}
            is_back = sent.items() <= self.sent.items() or self._adds(file, entry.code)
            if trace.fate == "same" and is_back and not entry.finding.is_own:
                return evolve(trace, entry=evolve(trace.entry, is_fixed=False))
            return evolve(trace, fate="apart")
        # What was seen on disk is not fixed by the look of a commit from before.
        is_older = entry.side == "uncommitted" and self.branch.revision is not None
        if is_older and (on_disk is None or _is_still_in(on_disk, entry)):
            return evolve(trace, fate="apart")
        # Nor does a patch speak for a tree to which it is not applied, or the other way round.
        is_patch = self._is_partly_known(file)
        if is_patch != (entry.side == "patch") and not self._is_applied(file):
            is_removed = is_patch and self._shown(file, " -").find(entry.code)
            return trace if is_removed else evolve(trace, fate="apart")
        return trace

    def _compared(self, entry: Remembered, about: tuple[str, ...]) -> Trace:
        finding, file = entry.finding, _file(entry)
        is_whole = bool(self._subject.code.compared) and not self._subject.request.paths
        has_its_base = is_whole and bool(entry.base_name) and entry.base_name == self._base_name
        if finding.is_own and is_whole and (has_its_base or entry.base == self._base):
            return Trace(entry, "left")  # unless the same check finds it again
        if not about:
            has_left = is_whole and self._has_left(entry, has_its_base)
            return Trace(entry, "left" if has_left else "apart")
        found, is_sure = self._locate(entry)
        states = [(path, state) for path, state in entry.files.items() if path in about]
        is_untouched = bool(states) and all(
            state.text == self._version(path) or state.sent == self.sent[path]
            for path, state in states
        )
        if entry.code and finding.place:
            is_same = bool(found) or (is_untouched and file in entry.files and not finding.secret)
        else:
            is_same = is_untouched or not states or finding.is_own
        entry = _at(entry, *found) if found else entry
        if file in about and not self._shows(file, place_of(entry.finding), is_same):
            return Trace(entry, "apart")
        return Trace(entry, "same" if is_same else "changed", about, is_sure)

    def _shows(self, path: str, place: Place, is_there: bool) -> bool:
        """A range of a file, or a patch that is not applied, may be about other lines."""
        is_range = all(piece.kind == "file" for piece in self.pieces[path])
        shown = self._added[path].lines.keys()
        if is_range and shown >= self._text(path).lines.keys():
            return True
        if not (is_range or (self._is_partly_known(path) and not is_there)):
            return True
        return not shown.isdisjoint(range(place.line - 1, place.end_line + 2))

    def _has_left(self, entry: Remembered, has_its_base: bool) -> bool:
        """Work that was committed has left the diff too, and is no more fixed for that."""
        code, file = self._subject.code, _file(entry)
        unsent = [self.branch.from_top(one.path) for one in code.omitted]
        unsent += [self.branch.from_top(one.path) for one in self._subject.trivial]
        paths = [path for path in entry.files if path] or [file]
        if any(self.branch.from_workspace(path).startswith("../") for path in paths):
            return False

        def has_left(path: str) -> bool:
            now, state = self._version(path), entry.files.get(path)
            if state and now != state.text and now in ("", state.before):
                return True
            is_as_base = has_its_base and path == file and path not in unsent
            return is_as_base and bool(entry.code) and not self._locate(entry)[0]

        return all(map(has_left, paths))

    def _locate(self, entry: Remembered) -> tuple[tuple[int, int] | None, bool]:
        finding = entry.finding
        if not ((place := finding.place) and entry.code):
            return None, False
        text, quote = self._text(place.file), _quote(finding)
        copies, line = text.find(entry.code), place.line_now or place.line
        if finding.secret and not any(one in finding.secret for one in text.secrets):
            return None, False
        if place.removed and len(text.find(quote)) > entry.copies:  # the lines are back
            return None, False
        fix = squeezed(finding.fix or "")
        if fix != quote and quote in fix and text.find(fix):  # it adds what the lines lacked
            return None, False
        if not place.removed and (len(copies) > 1 or entry.copies > 1):
            around = text.find("".join(squeezed(code) for _, code in place.code))
            inside = [one for one in copies if any(a <= one[0] <= b for a, b in around)]
            if not inside and len(copies) < entry.copies and not self._is_partly_known(place.file):
                return None, False  # only its twin is left
            copies = inside or copies
        return min(copies, key=lambda one: abs(one[0] - line), default=None), len(copies) == 1


def _is_still_in(files: Mapping[str, bytes], entry: Remembered) -> bool:
    states = entry.files.items()
    if any(_version(files.get(path)) == state.text for path, state in states):
        return True
    is_reverted = states and all(_version(files.get(p)) == state.before for p, state in states)
    return not is_reverted and bool(_text_of(files.get(_file(entry))).find(entry.code))


def _file(entry: Remembered) -> str:
    return place_of(entry.finding).file


def _quote(finding: ReviewFinding) -> str:
    return squeezed(finding.place.quoted) if finding.place else ""


def _at(entry: Remembered, first: int, last: int) -> Remembered:
    place = place_of(entry.finding)
    if place.removed:
        return evolve(entry, finding=evolve(entry.finding, place=evolve(place, line_now=first)))
    by = first - place.line
    code = tuple((number + by, text) for number, text in place.code if number + by > 0)
    place = evolve(place, line=first, end_line=place.end_line + by, code=code)
    return evolve(entry, finding=evolve(entry.finding, place=place))
