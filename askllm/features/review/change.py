"""The files under review as Recall compares them, and what it keeps of a finding's code."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate

import trio
from attrs import evolve

from askllm.context.attachment import Piece
from askllm.context.files import LeftOutError, whole_text
from askllm.context.secrets import redact
from askllm.core.text import REDACTED
from askllm.features.review.branch import Branch
from askllm.features.review.cosmetics import plain
from askllm.features.review.memory import (
    FileState,
    Remembered,
    Side,
    digest,
    place_of,
    squeezed,
)
from askllm.features.review.result import ReviewFinding
from askllm.features.review.subject import Subject

_CODE_CHARS = 4000
_CAUSES = 50  # files, for a finding that is in none of those under review
_ABOUT_COSMETICS = re.compile(r"\b(?:comments?|quotes|commas?|semicolons?|tuple|typo)\b", re.I)


class Text:
    """A file without its white space. A patch shows only some of its lines."""

    def __init__(self, lines: Iterable[tuple[int, str]], secrets: Iterable[str] = ()) -> None:
        self._written, self._plain = dict(lines), dict[str, "Text"]()
        self.lines = {n: code for n, line in self._written.items() if (code := squeezed(line))}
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

    def copies(self, path: str, finding: ReviewFinding, code: str) -> list[tuple[int, int]]:
        """Also those that differ only in cosmetics, unless the finding is about these."""
        exact, place = self.find(code), finding.place
        if not place or finding.is_own or _ABOUT_COSMETICS.search(finding.title):
            return exact
        bare = _bare(path, place.quoted if code == quote_of(finding) else code)
        if finding.fix and _bare(path, finding.fix) == bare:
            return exact
        if path not in self._plain:
            self._plain[path] = Text(plain(path, self._written).items())
        alike = self._plain[path].find(bare) or self._plain[path].find(bare.removesuffix(","))
        return alike if len(alike) > len(exact) else exact

    def is_written(self, code: str, first: int, last: int) -> bool:
        """Whether those lines are `code`, white space and all."""
        lines = (self._written.get(number, "") for number in range(first, last + 1))
        return "\n".join(lines) == code.strip("\n")

    def nearest(self, line: int) -> str:
        """The code at that line, or else the next, or else the last."""
        later = (code for number, code in self.lines.items() if number >= line)
        return next(later, None) or next(reversed(self.lines.values()), "")


def _bare(path: str, code: str) -> str:
    return squeezed("".join(plain(path, dict(enumerate(code.split("\n")))).values()))


def _decoded(data: bytes) -> str:
    try:
        return whole_text(data)
    except LeftOutError:
        return digest(data)


def text_of(data: bytes | None) -> Text:
    clean = redact(_decoded(data or b""))
    return Text(enumerate(clean.text.split("\n"), 1), (one.digest for one in clean.found))


def version_of(data: bytes | None) -> str:
    return "" if data is None else digest(squeezed(_decoded(data)))


def quote_of(finding: ReviewFinding) -> str:
    return squeezed(finding.place.quoted) if finding.place else ""


class Change:
    """What is under review, by paths from the top of the repository."""

    def __init__(self, branch: Branch, subject: Subject) -> None:
        self.branch, self.subject, code = branch, subject, subject.code
        self.pieces: dict[str, list[Piece]] = {}
        for piece in (*code.pieces, *subject.lock_files):
            self.pieces.setdefault(branch.from_top(piece.path), []).append(piece)
        self.sent = {
            path: digest([one.digest if one.image else one.body or one.note for one in pieces])
            for path, pieces in self.pieces.items()
        }
        moves = [(one.was, one.path) for one in subject.trivial if one.was]
        moves += ((one.old, one.new) for one in (code.pin.files if code.pin else ()))
        self.renames = {branch.from_top(a): branch.from_top(b) for a, b in moves if a != b}
        compared = code.compared
        self.side: Side = "commit" if branch.revision else "uncommitted"
        if code.selection.patch is not None:
            self.side = "patch"
        self.base = (compared.base or "") if compared else ""
        self.base_name = ""
        if compared and compared.base_name != branch.name and "HEAD" not in compared.base_name:
            self.base_name = compared.base_name
        self.data: dict[str, bytes | None] = {}
        self._texts: dict[str, Text] = {}
        self._new_sides: dict[str, Text] = {}

    async def with_secrets(self, findings: Sequence[ReviewFinding]) -> list[ReviewFinding]:
        """After the filter all secrets look alike. A file that holds some is known by all of it."""
        blind = {
            place_of(f).file for f in findings if f.is_own and not f.secret and not quote_of(f)
        }
        await self.read(blind)

        def secret(finding: ReviewFinding) -> str:
            place = place_of(finding)
            if finding.is_own and place.file in blind:
                return version_of(self.data[place.file])
            found = (one for piece in self.pieces.get(place.file, ()) for one in piece.secrets)
            here = (one.digest for one in found if place.line <= one.line <= place.end_line)
            return "".join(dict.fromkeys(here)) if REDACTED in quote_of(finding) else ""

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
        await self.read(paths | {one.place.file for one in findings if one.place})
        before = await self.branch.read(paths, self.base) if self.base else {}

        def remember() -> list[Remembered]:
            states = {
                path: FileState(
                    self.sent.get(path, ""),
                    self.version(path),
                    version_of(before.get(path)) if self.subject.code.compared else None,
                )
                for path in paths
            }
            return [self._entry(one, {p: states[p] for p in causes(one)}) for one in findings]

        return await trio.to_thread.run_sync(remember)

    def _entry(self, finding: ReviewFinding, files: Mapping[str, FileState]) -> Remembered:
        code, copies = quote_of(finding), 0
        if (place := finding.place) and code:
            text = self.text(place.file)
            lines = "".join(text.lines.get(n, "") for n in range(place.line, place.end_line + 1))
            if "…" in code and lines.startswith(code.partition("…")[0]):  # it was cut short
                code = lines
            if place.removed:
                copies = len(text.find(code))
                code = text.nearest(place.line_now) if place.line_now else ""
            else:
                copies = len(text.copies(place.file, finding, code))
        return Remembered(
            finding=finding,
            files=files,
            code=code if len(code) <= _CODE_CHARS else "",
            copies=copies,
            side="uncommitted" if self.is_applied(place_of(finding).file) else self.side,
            base=self.base,
            base_name=self.base_name,
        )

    async def read(self, paths: Iterable[str]) -> None:
        if new := set(paths) - self.data.keys():
            self.data |= dict.fromkeys(new) | await self.branch.read(new, self.branch.revision)

    def shown(self, path: str, marks: str) -> Text:
        pieces = self.pieces.get(path, ())
        lines = {one.number: one.text for p in pieces for one in p.lines if one.mark in marks}
        return Text(sorted(lines.items()), (one.digest for p in pieces for one in p.secrets))

    def is_applied(self, path: str) -> bool:
        return self.side == "patch" and not self.is_partly_known(path)

    def is_partly_known(self, path: str) -> bool:
        """A patch need not be applied, and then the disk says nothing of it."""
        return path in self.pieces and self.text(path) is self.new_side(path)

    def text(self, path: str) -> Text:
        if path not in self._texts:
            data, shown = self.data.get(path), self.new_side(path)
            text = text_of(data)
            differs = self.side == "patch" and not shown.lines.items() <= text.lines.items()
            if differs or (data is None and shown.lines):
                text = shown
            self._texts[path] = text
        return self._texts[path]

    def version(self, path: str) -> str:
        if self.is_partly_known(path):
            return digest(self.text(path).whole)
        return version_of(self.data.get(path))

    def new_side(self, path: str) -> Text:
        if path not in self._new_sides:
            self._new_sides[path] = self.shown(path, " +")
        return self._new_sides[path]
