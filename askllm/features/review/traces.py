"""Whether the code of an earlier finding is still there, and where. No model has a say in it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import trio
from attrs import evolve, frozen

from askllm.context.exclusions import is_outside
from askllm.features.review.change import Change, quote_of, text_of, version_of
from askllm.features.review.memory import (
    FileState,
    Remembered,
    in_file,
    place_of,
    squeezed,
)
from askllm.features.review.result import Place

_UNCHECKED = ("excluded", "unreadable")
_UNREAD = ("excluded", "generated", "vendored")
_MOVABLE = 16  # characters, from which the same code in another file was moved there

# `left` is reverted or deleted, and `apart` is no business of this review.
Fate = Literal["same", "changed", "left", "apart"]


@frozen
class Trace:
    entry: Remembered  # at its place of today
    fate: Fate
    about: tuple[str, ...] = ()  # the files under review that it depends on
    is_sure: bool = False  # that no other lines could be its place


class Tracer:
    def __init__(self, change: Change) -> None:
        self._change = change
        # askllm's own checks see every other file of a diff.
        unchecked = (one for one in change.subject.code.omitted if one.reason in _UNCHECKED)
        self._hidden = {change.branch.from_top(one.path) for one in unchecked}
        subject = change.subject
        unread = [one.path for one in subject.code.omitted if one.reason in _UNREAD]
        unread += (one.path for one in subject.trivial if one.why in _UNREAD)
        self._unread = sorted(map(change.branch.from_top, unread))

    async def traces(self, entries: Sequence[Remembered], known: Collection[str]) -> list[Trace]:
        """`known` is the digests of all that has been reviewed before."""
        change = self._change
        entries = [self._renamed(one) for one in entries]
        paths = {path for one in entries for path in (_file(one), *one.files)}
        await change.read(paths)
        if any(change.data[_file(one)] is None and not one.is_fixed for one in entries):
            await change.read(self._unread)
        is_older = change.branch.revision is not None and change.branch.is_checked_out
        on_disk = await change.branch.read(paths, None) if is_older else None
        taken = {(_file(one), one.code) for one in entries}

        def moved() -> list[Remembered]:
            return [self._moved(one, known, taken) for one in entries]

        entries = await trio.to_thread.run_sync(moved)
        await change.read(map(_file, entries))
        return await trio.to_thread.run_sync(lambda: [self._trace(e, on_disk) for e in entries])

    def _renamed(self, entry: Remembered) -> Remembered:
        file, files = _file(entry), entry.files.items()
        return evolve(
            entry,
            finding=in_file(entry.finding, self._change.renames.get(file, file)),
            files={self._change.renames.get(path, path): state for path, state in files},
        )

    def _moved(
        self, entry: Remembered, known: Collection[str], taken: Collection[tuple[str, str]]
    ) -> Remembered:
        """To another file, by a rename that git does not see or on its own."""
        change = self._change
        place, code = entry.finding.place, entry.code
        file, finding = _file(entry), entry.finding
        if not (place and code) or place.removed or entry.is_fixed:
            return entry
        if change.text(file).copies(file, finding, code):
            return entry
        if len(code) < _MOVABLE:  # then only its neighbours tell it from any other
            code = "".join(squeezed(line) for _, line in place.code)
        if len(code) < _MOVABLE:
            return entry
        is_gone = change.data.get(file) is None

        def has_it(path: str) -> bool:
            if path not in change.pieces:
                return bool(change.text(path).copies(path, finding, code))
            is_news = is_gone or change.sent[path] not in known
            copies = change.new_side(path).copies(path, finding, code) if is_news else []
            added = change.shown(path, "+").lines.keys() if copies else ()
            return any(first <= line <= last for first, last in copies for line in added)

        for path in (*change.pieces, *(self._unread if is_gone else ())):
            if (path, entry.code) not in taken and has_it(path):
                files = {path: FileState("", "")}
                return evolve(entry, finding=in_file(finding, path), files=files, copies=1)
        return entry

    def _adds(self, path: str, code: str) -> bool:
        lines = self._change.shown(path, "+").lines.values()
        return any(line in code for line in lines if len(line) >= min(len(code), _MOVABLE // 2))

    def _trace(self, entry: Remembered, on_disk: Mapping[str, bytes] | None) -> Trace:
        change = self._change
        file = _file(entry)
        about = (
            (file,) if file in change.sent else tuple(p for p in entry.files if p in change.sent)
        )
        trace = self._compared(entry, about)
        if trace.fate == "apart" or (trace.fate == "same" and not entry.is_fixed):
            return trace
        if entry.is_fixed:  # as after `git stash pop`
            sent = {path: state.sent for path, state in entry.files.items()}
            is_back = sent.items() <= change.sent.items() or self._adds(file, entry.code)
            if trace.fate == "same" and is_back and not entry.finding.is_own:
                return evolve(trace, entry=evolve(trace.entry, is_fixed=False))
            return evolve(trace, fate="apart")
        # What was seen on disk is not fixed by the look of a commit from before.
        is_older = entry.side == "uncommitted" and change.branch.revision is not None
        if is_older and (on_disk is None or _is_still_in(on_disk, entry)):
            return evolve(trace, fate="apart")
        # Nor does a patch speak for a tree to which it is not applied, or the other way round.
        is_patch = change.is_partly_known(file)
        if is_patch != (entry.side == "patch") and not change.is_applied(file):
            is_removed = is_patch and change.shown(file, " -").find(entry.code)
            return trace if is_removed else evolve(trace, fate="apart")
        return trace

    def _compared(self, entry: Remembered, about: tuple[str, ...]) -> Trace:
        change = self._change
        finding, file = entry.finding, _file(entry)
        is_whole = bool(change.subject.code.compared) and not change.subject.request.paths
        has_its_base = is_whole and bool(entry.base_name) and entry.base_name == change.base_name
        is_checked = is_whole and file not in self._hidden and not self._is_outside(file)
        if finding.is_own and is_checked and (has_its_base or entry.base == change.base):
            return Trace(entry, "left")  # unless the same check finds it again
        if not about and file in self._unread and not finding.is_own:
            found, is_sure = self._locate(entry)
            if found:  # that no model reads it now makes it no better
                return Trace(_at(entry, *found), "same", (file,), is_sure)
        if not about:
            has_left = is_whole and self._has_left(entry, has_its_base)
            return Trace(entry, "left" if has_left else "apart")
        found, is_sure = self._locate(entry)
        states = [(path, state) for path, state in entry.files.items() if path in about]
        is_untouched = bool(states) and all(
            state.text == change.version(path) or state.sent == change.sent[path]
            for path, state in states
        )
        if entry.code and finding.place:
            is_same = bool(found) or (is_untouched and file in entry.files and not finding.is_own)
        else:
            is_same = is_untouched or not states or finding.is_own
        if found and finding.fix and finding.fix.strip("\n") != place_of(finding).quoted:
            # A fix may be of white space alone, such as an indentation.
            is_same = not change.text(file).is_written(finding.fix, *found)
        entry = _at(entry, *found) if found else entry
        if file in about and not self._shows(file, place_of(entry.finding), is_same):
            return Trace(entry, "apart")
        return Trace(entry, "same" if is_same else "changed", about, is_sure)

    def _shows(self, path: str, place: Place, is_there: bool) -> bool:
        """A range of a file, or a patch that is not applied, may be about other lines."""
        change = self._change
        is_range = all(piece.kind == "file" for piece in change.pieces[path])
        shown = change.new_side(path).lines.keys()
        if is_range and shown >= change.text(path).lines.keys():
            return True
        if not (is_range or (change.is_partly_known(path) and not is_there)):
            return True
        return not shown.isdisjoint(range(place.line - 1, place.end_line + 2))

    def _is_outside(self, path: str) -> bool:
        return is_outside(self._change.branch.from_workspace(path))

    def _has_left(self, entry: Remembered, has_its_base: bool) -> bool:
        """Work that was committed has left the diff too, and is no more fixed for that."""
        change = self._change
        code, file = change.subject.code, _file(entry)
        unsent = [change.branch.from_top(one.path) for one in code.omitted]
        unsent += [change.branch.from_top(one.path) for one in change.subject.trivial]
        paths = [path for path in entry.files if path] or [file]
        if any(map(self._is_outside, paths)):
            return False

        def has_left(path: str) -> bool:
            now, state = change.version(path), entry.files.get(path)
            if state and now != state.text and now in ("", state.before):
                return True
            is_as_base = has_its_base and path == file and path not in unsent
            return is_as_base and bool(entry.code) and not self._locate(entry)[0]

        return all(map(has_left, paths))

    def _locate(self, entry: Remembered) -> tuple[tuple[int, int] | None, bool]:
        finding = entry.finding
        if not ((place := finding.place) and entry.code):
            return None, False
        text, quote = self._change.text(place.file), quote_of(finding)
        copies, line = text.copies(place.file, finding, entry.code), place.line_now or place.line
        if (
            finding.is_own
            and finding.secret
            and not any(one in finding.secret for one in text.secrets)
        ):
            return None, False
        if place.removed and len(text.find(quote)) > entry.copies:  # the lines are back
            return None, False
        fix = squeezed(finding.fix or "")
        if fix != quote and quote in fix and text.find(fix):  # it adds what the lines lacked
            return None, False
        if not place.removed and (len(copies) > 1 or entry.copies > 1):
            around = text.find("".join(squeezed(code) for _, code in place.code))
            inside = [one for one in copies if any(a <= one[0] <= b for a, b in around)]
            if (
                not inside
                and len(copies) < entry.copies
                and not self._change.is_partly_known(place.file)
            ):
                return None, False  # only its twin is left
            copies = inside or copies
        return min(copies, key=lambda one: abs(one[0] - line), default=None), len(copies) == 1


def _is_still_in(files: Mapping[str, bytes], entry: Remembered) -> bool:
    states = entry.files.items()
    if any(version_of(files.get(path)) == state.text for path, state in states):
        return True
    is_reverted = states and all(version_of(files.get(p)) == state.before for p, state in states)
    return not is_reverted and bool(text_of(files.get(_file(entry))).find(entry.code))


def _file(entry: Remembered) -> str:
    return place_of(entry.finding).file


def _at(entry: Remembered, first: int, last: int) -> Remembered:
    place = place_of(entry.finding)
    if place.removed:
        return evolve(entry, finding=evolve(entry.finding, place=evolve(place, line_now=first)))
    by = first - place.line
    code = tuple((number + by, text) for number, text in place.code if number + by > 0)
    place = evolve(place, line=first, end_line=place.end_line + by, code=code)
    return evolve(entry, finding=evolve(entry.finding, place=place))
