"""Unified diffs, from git or from anywhere else, as numbered lines."""

import os
import posixpath
import re
from collections.abc import Sequence
from itertools import islice, takewhile

from attrs import Factory, define

from askllm.context.attachment import Line
from askllm.context.exclusions import Exclusions
from askllm.context.policy import Policy
from askllm.core.receipt import Reason
from askllm.core.text import well_formed

_LONGEST_NAMES = 9000  # bytes, of two paths
_LINK = "120000"
_STAMP = re.compile(rb"(?<! ) +(?:\d{4}-\d\d-\d\d \d\d:.*)?$")  # after a tab that became spaces
_HUNK = re.compile(rb"@@ -(\d{1,10})(?:,(\d{1,10}))? \+(\d{1,10})(?:,(\d{1,10}))? @@")
_QUOTED = rb'"(?:[^"\\]|\\.)*"'
_MOST_SPACES = 64  # in two paths
_PREFIX = re.compile(r"[abciwo]/")  # the last four come from `diff.mnemonicPrefix`
_BINARY = re.compile(rb"Binary files (.+) and (.+) differ")
_CONTEXT = 3  # unchanged lines at the end of a hunk
_ESCAPES = {bytes([letter]): bytes([code]) for code, letter in enumerate(b"abtnvfr", 7)}


@define
class Change:
    """What a patch does to one file. Nothing in it has been filtered yet."""

    old: str
    new: str
    added: bool = False
    deleted: bool = False
    is_link: bool = False
    was_executable: bool = False  # known of a deleted file
    is_renamed: bool = False  # and not copied
    blobs: tuple[str, ...] = ()  # git's ids of the two versions
    hunks: list[list[Line]] = Factory(list)
    left_out: Reason | None = None  # why its lines cannot be sent
    needs_reading: bool = False  # by its ids: the hunks were not kept, or are not those of the text
    was_text: bool = False  # known once it has been read by its ids

    # For the note.
    recoding: str = ""  # new line endings, or another encoding
    remarks: tuple[str, ...] = ()
    pinned_note: str | None = None  # what an earlier turn was told, in place of all else

    # Of a patch that git did not just make.
    is_given: bool = False  # so its ids are only its author's word
    damaged: bool = False  # its hunks are missing, or have fewer lines than they say
    spellings: tuple[str, ...] = ()  # the names as written, unless they have the usual prefixes

    @property
    def lines(self) -> list[Line]:
        return [line for hunk in self.hunks for line in hunk]

    @property
    def note(self) -> str:
        """What has changed beside the lines."""
        kind = "symbolic link" if self.is_link else "file"
        notes = {
            f"was {well_formed(self.old)}": self.old != self.new,
            f"new {kind}": self.added,
            f"deleted {kind}": self.deleted,
            kind: self.is_link and not (self.added or self.deleted),
            self.recoding: self.recoding,
        }
        applying = (note for note, applies in notes.items() if applies)
        return self.pinned_note or ", ".join((*applying, *self.remarks))

    def withheld_by(self, exclusions: Exclusions) -> Reason | None:
        """Why it may not be sent, by either of its names."""
        old, new = posixpath.normpath(self.old), posixpath.normpath(self.new)
        return exclusions.refuses(new) or (exclusions.forbids(old) if old != new else None)

    def policy_in(self, exclusions: Exclusions) -> Policy:
        """Of both its folders: the lines that it removes were never in the new one."""
        old, new = (exclusions.policy(posixpath.normpath(name)) for name in (self.old, self.new))
        return new if old is new else new.joined(old)


def new_endings(before: str, after: str) -> str:
    """A note for a change of line endings, or ""."""
    has_changed = before and after and before != after
    return f"line endings changed from {before} to {after}" if has_changed else ""


def parse_patch(patch: bytes) -> list[Change]:
    """Passes over whatever lies between files, such as a commit message."""
    raw = patch.removesuffix(b"\n").split(b"\n")
    lines = [line.rstrip(b"\r") for line in raw] if b"\r" in patch else raw
    changes: list[Change] = []
    at, in_header = 0, False
    while at < len(lines):
        line = lines[at]
        if line.startswith(b"diff --git "):
            changes.append(_git_change(line[11:]))
            in_header = True
        elif line.startswith((b"diff --cc ", b"diff --combined ")):
            name = _unquoted(line.split(b" ", 2)[2])
            changes.append(Change(name, name, left_out="unreadable", spellings=(name,)))
            in_header = True
        elif _opens_file(lines, at):
            if not in_header:
                changes.append(_plain_change(line[4:], lines[at + 1][4:]))
            at, in_header = at + 1, False
            changes[-1].damaged |= not _opens_hunk(lines, at + 1)
        elif changes and (found := _HUNK.match(line)):
            start, at = at, _read_hunk(changes[-1], lines, at + 1, found)
            _note_encoding(changes[-1], raw[start:at])
            in_header = False
            continue
        elif in_header:
            _read_header(changes[-1], line.rstrip())
        elif found := _BINARY.fullmatch(line.rstrip()):
            changes.append(_plain_change(found[1], found[2]))
            changes[-1].left_out = "binary"
        at += 1
    return changes


def _opens_file(lines: list[bytes], at: int) -> bool:
    return lines[at].startswith(b"--- ") and b"".join(lines[at + 1 : at + 2]).startswith(b"+++ ")


def _opens_hunk(lines: list[bytes], at: int) -> bool:
    return at < len(lines) and bool(_HUNK.match(lines[at]))


def _read_hunk(change: Change, lines: list[bytes], at: int, header: re.Match[bytes]) -> int:
    """Adds the hunk that starts at `at` to `change`, and gives the index after it."""
    # The header's tail, a nearby line that git cuts short, is dropped: it could be half a key.
    old, new = int(header[1]), int(header[3])
    old_end, new_end = old + int(header[2] or 1), new + int(header[4] or 1)
    hunk = []
    while at < len(lines):
        line = lines[at]
        mark = chr(line[0]) if line else " "  # editors strip the space from an empty line
        if mark not in " +-\\":
            break
        # A patch that was edited by hand may be longer than it says.
        counted = old < old_end or new < new_end
        if not counted and (line in (b"", b"--", b"-- ") or _opens_file(lines, at)):
            break
        # Or shorter, and then the next file, which may be a secret one, must not pass for its end.
        is_last_pair = (old + 1, new + 1) == (old_end, new_end)
        if _opens_file(lines, at) and _opens_hunk(lines, at + 2) and not is_last_pair:
            break
        at += 1
        if mark != "\\":
            text = line[1:].decode(errors="replace").removeprefix("\ufeff")
            hunk.append(Line(old if mark == "-" else new, mark, text))
            old, new = old + (mark != "+"), new + (mark != "-")
    change.hunks.append(hunk)
    # Pasting loses the empty lines at a patch's end, and those count on both sides.
    lacking = old_end - old, new_end - new
    trimmed = lacking[0] == lacking[1] <= _CONTEXT and any(line.mark != " " for line in hunk)
    change.damaged |= max(lacking) > 0 and not trimmed
    return at


def _note_encoding(change: Change, hunk: list[bytes]) -> None:
    """`hunk` is as the patch has it, from its header on."""
    data = b"\n".join(hunk[1:]) + b"\n"
    if b"\r" in data and not hunk[0].endswith(b"\r"):  # else the patch itself was saved so
        before, after = ({ln.endswith(b"\r") for ln in hunk if ln[:1] == m} for m in (b"-", b"+"))
        if len(before) == len(after) == 1 and before != after and b"\n\\ " not in data:
            old, new = ("CRLF", "LF") if True in before else ("LF", "CRLF")
            change.recoding = new_endings(old, new)
        change.needs_reading |= len(before | after) > 1 or b"\r" in data.replace(b"\r\n", b"")
    if b"\0" in data or not data.isascii():
        text = data.decode(errors="replace")
        change.needs_reading |= any(sign in text for sign in "\0\ufffd\ufeff")


def _read_header(change: Change, line: bytes) -> None:
    if line.startswith((b"rename from ", b"copy from ")):
        change.old = _unquoted(line.split(b" ", 2)[2])
        change.is_renamed = line.startswith(b"rename")
    elif line.startswith((b"rename to ", b"copy to ")):
        change.new = _unquoted(line.split(b" ", 2)[2])
    elif line.startswith(b"new file mode "):
        change.added = True
    elif line.startswith(b"deleted file mode "):
        change.deleted, change.was_executable = True, line.endswith(b"755")
    elif found := re.fullmatch(rb"new mode (\d{6})", line):
        change.remarks = (f"mode is now {found[1].decode()}",)
    elif found := re.match(rb"index (\w+)\.\.(\w+)", line):
        change.blobs = (found[1].decode(), found[2].decode())
    elif line.startswith((b"Binary files ", b"GIT binary patch")):
        change.left_out, change.needs_reading = change.left_out or "binary", True
    if line.startswith((b"new file mode ", b"deleted file mode ", b"index ")):
        change.is_link |= line.endswith(f" {_LINK}".encode())


def _git_change(text: bytes) -> Change:
    """A name may hold spaces. The two are one name, or else `rename` lines follow to give both."""
    old, new = spellings = _names(text[:_LONGEST_NAMES])
    if old != new and _PREFIX.match(old) and _PREFIX.match(new):
        return Change(old[2:], new[2:])
    # Made with --no-prefix, or with prefixes of the caller's own.
    parts = new.split("/")
    tail = "/".join(parts[len(parts) - _shared_ending(old.split("/"), parts) :])
    return Change(tail or old, tail or new, spellings=spellings)


def _names(text: bytes) -> tuple[str, str]:
    """Split at the space that leaves the two ending most alike. Pasting adds spaces at the end."""
    half = len(text) // 2
    if text[:half].partition(b"/")[2] == text[half + 1 :].partition(b"/")[2] != b"":
        return _unquoted(text[:half]), _unquoted(text[half + 1 :])
    text = text.rstrip()
    spaces = islice(re.finditer(b" ", text), _MOST_SPACES)
    pairs = [(text[: space.start()], text[space.end() :]) for space in spaces] or [(text, text)]

    def likeness(pair: tuple[bytes, bytes]) -> tuple[int, bool]:
        return _shared_ending(*pair), bool(re.match(rb'"|[a-z]/', pair[1]))

    old, new = max(pairs, key=likeness)
    return _unquoted(old), _unquoted(new)


def _shared_ending(one: Sequence[object], other: Sequence[object]) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _plain_change(before: bytes, after: bytes) -> Change:
    old, new = (
        _unquoted(name.partition(b"\t")[0] if b"\t" in name else _STAMP.sub(b"", name))
        for name in (before[:_LONGEST_NAMES], after[:_LONGEST_NAMES])
    )
    added, deleted = old == "/dev/null", new == "/dev/null"
    is_usual = old != new and all(_PREFIX.match(name) or name == "/dev/null" for name in (old, new))
    if is_usual:
        old, new = _unprefixed(old), _unprefixed(new)
    old, new = new if added else old, old if deleted else new
    return Change(old, new, added, deleted, spellings=() if is_usual else (old, new))


def _unprefixed(name: str) -> str:
    return name[2:] if _PREFIX.match(name) else name


def _unquoted(name: bytes) -> str:
    if re.fullmatch(_QUOTED, name):
        name = re.sub(rb"\\([0-3][0-7]{2}|.)", _unescaped, name[1:-1])
    return os.fsdecode(name.replace(b"\0", b""))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 8)]) if len(code) == 3 else _ESCAPES.get(code, code)
