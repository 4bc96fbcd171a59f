"""What a change does to a file's definitions. Everything here is filtered text."""

import bisect
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple, Self

from attrs import evolve, frozen

from askllm.context import syntax
from askllm.context.attachment import Line, Piece
from askllm.context.policy import Policy
from askllm.context.syntax import Definition
from askllm.context.visibility import File
from askllm.core.text import REDACTED

How = Literal["removed or renamed", "new signature", "new body", "file removed or renamed"]

_CONSTRUCTORS = ("__init__", "__new__", "constructor", "initialize", "__construct")
_FOLDERS_OWN = ("__init__", "index", "mod", "lib")  # files that are imported by their folder's name
_STATEMENTS = ("function", "type", "block")  # kinds that stand by themselves
_NAME = re.compile(r"[^\W\d][\w$]*|\$[\w$]+")
_PROSE = (".md", ".mdx", ".rst", ".txt", ".adoc", ".json", ".csv", ".ipynb")
_MOST_LINES = 1_000_000  # a patch may claim any line number


class Altered(NamedTuple):
    """Something whose users the change may break."""

    name: str
    how: How
    path: str
    was: str  # the path under which others know it
    policy: Policy  # a seat that may not see the file may not see the name
    old: Definition | None = None  # None for a file
    new: Definition | None = None

    @property
    def breaks(self) -> bool:
        return self.how != "new body"


def module_of(path: str) -> str:
    """The word by which the file is imported."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0] or name
    return posixpath.basename(folder) if stem in _FOLDERS_OWN and folder else stem


def moved_file(path: str, was: str, policy: Policy) -> Altered:
    return Altered(module_of(was), "file removed or renamed", path, was, policy)


def old_path(piece: Piece) -> str:
    found = re.match(r"was (.+?)(?:, (?:mode|line|the same|as staged|without) .*)?$", piece.note)
    return found[1] if found else piece.path


def is_deleted(piece: Piece) -> bool:
    return piece.note.startswith("deleted ")


@frozen
class Versions:
    """A changed file before and after."""

    piece: Piece
    runs: list[list[Line]]  # the piece's, which are slow to get
    before: str
    after: File
    is_whole: bool  # else only the lines of the hunks are known, and the others are empty

    @classmethod
    def of(cls, piece: Piece, file: File | None, *, may_be_unapplied: bool = False) -> Self:
        """`file` is as the tree has it; for a deleted one, as the base had it."""
        runs = [run for run in piece.runs if run]
        if file and is_deleted(piece):
            return cls(piece, runs, file.text, File(piece.path, ""), True)
        applied = _applied(file, runs) if file and may_be_unapplied else None
        has_removed = any(line.mark == "-" for run in runs for line in run)
        for after in (applied, file) if has_removed else (file, applied):
            if after and _agrees(after.lines, runs):
                return cls(piece, runs, _undone(after.lines, runs), after, True)
        known = {line.number: line.text for run in runs for line in run if line.mark != "-"}
        count = min(max(known, default=0), _MOST_LINES)
        after = File(piece.path, "".join(f"{known.get(n + 1, '')}\n" for n in range(count)))
        before = _undone(after.lines, runs)
        return cls(piece, runs, before, evolve(after, secrets=piece.secrets), False)

    @cached_property
    def added(self) -> frozenset[int]:
        return frozenset(numbers_of(self.piece, "+"))

    @cached_property
    def definitions(self) -> list[Definition]:
        return self._definitions(self.after.text)

    def around(self, piece: Piece) -> Iterator[list[Definition]]:
        """For each changed place in `piece`, the definitions that hold it, from the innermost."""
        waiting = iter(sorted(self.definitions, key=lambda one: (one.first, -one.last)))
        following, chain, given = next(waiting, None), list[Definition](), None
        for first, last in sorted(_places(self.runs if piece is self.piece else piece.runs)):
            while following and following.first <= first:
                chain.append(following)
                following = next(waiting, None)
            chain = [one for one in chain if one.last >= first]
            holding = [one for one in reversed(chain) if one.last >= last]
            if holding and holding != given:
                yield (given := holding)

    def altered(self) -> Iterator[Altered]:
        piece, was = self.piece, old_path(self.piece)
        if is_deleted(piece) or was != piece.path:
            yield moved_file(piece.path, was, piece.policy)
        if not self.before.strip():
            return
        new, marks = _by_name(self.definitions), marks_of(piece)
        old = new if self._keeps_to_bodies() else _by_name(self.old_definitions())
        edited = {chain[0] for chain in self._beyond_locals()}
        gone = {name for owner, name in old.keys() - new.keys()} - {name for _, name in new}
        for (owner, name), versions in old.items():
            now = new.get((owner, name), [])
            fewer = Counter(one.signature for one in versions)
            fewer.subtract(one.signature for one in now)
            how: How
            lost = [one for one in versions if fewer[one.signature] > 0]
            # A syntax error elsewhere can hide a definition from the parser.
            if _touched(marks["-"], lost) or (lost and _touched(marks["+"], now)):
                # One overload of several may have been renamed.
                how = "new signature" if len(now) >= len(versions) else "removed or renamed"
            elif edited.intersection(now):
                how = "new body"
            else:
                continue
            one = (lost or versions)[0]
            if owner in gone or (one.kind == "import" and now):  # the owner's uses say it all
                continue
            if name in (*_CONSTRUCTORS, owner) and owner:
                name, one = owner, one._replace(owner="")
            if _NAME.fullmatch(name) and not (name.startswith("__") and how == "new body"):
                yield Altered(name, how, piece.path, was, piece.policy, one, (*now, None)[0])

    def old_definitions(self) -> list[Definition]:
        """Only what differs is parsed again, from one outermost definition to the next."""
        old, new = self.before.split("\n"), self.after.lines
        starts, reach = [], 0
        for one in self.definitions:
            if one.first > reach and one.kind in _STATEMENTS and not _indent(new[one.first - 1]):
                starts.append(one.first)
            reach = max(reach, one.last)
        places, shifts = _shifts(self.runs)
        kept: dict[int, int] = {}  # by a line's new number, how much further down it was
        for start, end in pairwise((1, *starts, len(new) + 1)):
            at = bisect.bisect_left(places, start - 1)
            was = slice(start - 1 + shifts[at], end - 1 + shifts[at])
            # A change at its edge may have taken its decorator, or the end of its body.
            if at == bisect.bisect_right(places, end) and old[was] == new[start - 1 : end - 1]:
                old[was] = [""] * (end - start)
                kept |= dict.fromkeys(range(start, end), shifts[at])
        found = [_moved(one, kept[one.first]) for one in self.definitions if one.first in kept]
        return sorted([*found, *self._definitions("\n".join(old))], key=lambda one: one.first)

    def _keeps_to_bodies(self) -> bool:
        """Whether every changed line is plainly inside a function, which spares a second parse."""
        functions = [one for one in self.definitions if one.kind == "function" and not one.is_local]
        ends, lines = [one.signature_end for one in functions], self.after.lines
        nesting = {one.owner for one in self.definitions if one.is_local}
        removed = "\n".join(line.text for run in self.runs for line in run if line.mark == "-")
        if syntax.guessed_definitions(removed):
            return False
        for run in self.runs:
            previous = 0
            for line in run:
                if line.mark != " " and line.text.strip():
                    at = bisect.bisect_right(ends, previous) - 1
                    if at < 0 or previous > functions[at].last or functions[at].name in nesting:
                        return False
                    if _indent(line.text) <= _indent(lines[functions[at].first - 1]):
                        return False
                previous = previous if line.mark == "-" else line.number
        return True

    def _beyond_locals(self) -> Iterator[list[Definition]]:
        for chain in self.around(self.piece):
            if outer := [one for one in chain if not one.is_local]:
                yield outer

    def _definitions(self, text: str) -> list[Definition]:
        if self.piece.path.lower().endswith(_PROSE):
            return []
        if self.is_whole:
            return syntax.definitions(self.piece.path, text)
        return syntax.guessed_definitions(text)


def numbers_of(piece: Piece, marks: str) -> list[int]:
    """Of its lines that have one of `marks`."""
    return [*map(int, re.findall(rf"\n(\d+)\|[{marks}]", f"\n{piece.body}"))]


def marks_of(piece: Piece) -> dict[str, list[int]]:
    """The numbers of its "+" lines and of its "-" lines, in order."""
    return {mark: sorted(numbers_of(piece, mark)) for mark in "+-"}


def is_made_by(altered: Altered, marks: dict[str, list[int]]) -> bool:
    return _touched(marks["-"], [altered.old]) or _touched(marks["+"], [altered.new])


def _touched(numbers: list[int], definitions: Sequence[Definition | None]) -> bool:
    return any(
        bisect.bisect_left(numbers, one.first) < bisect.bisect_right(numbers, one.last)
        for one in filter(None, definitions)
    )


def _shifts(runs: list[list[Line]]) -> tuple[list[int], list[int]]:
    """Each changed line's place in the new file, and the lines lost before each and after all."""
    places, shifts = [], [0]
    for number, mark, _ in (line for run in runs for line in run if line.mark != " "):
        places.append(number if mark == "+" else number - shifts[-1])
        shifts.append(shifts[-1] + (1 if mark == "-" else -1))
    return places, shifts


def _moved(one: Definition, by: int) -> Definition:
    return one._replace(
        first=one.first + by, signature_end=one.signature_end + by, last=one.last + by
    )


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _by_name(definitions: list[Definition]) -> dict[tuple[str, str], list[Definition]]:
    found = defaultdict(list)
    for one in definitions:
        if one.kind != "block":
            found[one.owner, one.name].append(one)
    return found


def _places(runs: list[list[Line]]) -> Iterator[tuple[int, int]]:
    """By new numbers: each added line, and the line before those that are only removed."""
    for run in runs:
        previous = 0
        for line in run:
            if line.mark == "+":
                yield line.number, line.number
            elif line.mark == "-" and previous:
                yield previous, previous
            previous = line.number if line.mark != "-" and line.text.strip() else 0


def _agrees(lines: Sequence[str], runs: list[list[Line]], but: str = "-") -> bool:
    """A hunk and the whole file may have been filtered differently."""
    for line in (line for run in runs for line in run if line.mark not in but):
        if not 0 < line.number <= len(lines):
            return False
        text = lines[line.number - 1]
        if text.strip() != line.text.strip() and REDACTED not in text + line.text:
            return False
    return True


def _undone(lines: Sequence[str], runs: list[list[Line]]) -> str:
    old: list[str] = []
    done = 0
    for run in runs:
        kept = [line.number for line in run if line.mark != "-"]
        start = max(done, kept[0] - 1 if kept else done + run[0].number - 1 - len(old))
        old += (*lines[done:start], *(line.text for line in run if line.mark != "+"))
        done = start + len(kept)
    return "\n".join((*old, *lines[done:], ""))


def _applied(file: File, runs: list[list[Line]]) -> File | None:
    """The file with the patch applied, if it has the lines that the patch removes."""
    if not _agrees(file.lines, runs, but=" +"):
        return None
    removed = {line.number for run in runs for line in run if line.mark == "-"}
    added = {line.number: line.text for run in runs for line in run if line.mark == "+"}
    lines: list[str] = []
    now = {}
    for number, text in enumerate((*file.lines, ""), 1):
        while len(lines) + 1 in added:
            lines.append(added[len(lines) + 1])
        if number not in removed:
            lines.append(text)
            now[number] = len(lines)
    secrets = tuple(evolve(one, line=now[one.line]) for one in file.secrets if one.line in now)
    return File(file.path, "\n".join(lines), secrets)
