"""A patch that the caller supplies: whether it is whole, and which files its names stand for."""

import contextlib
import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import trio

from askllm.context.changes import is_source
from askllm.context.diff import Diff
from askllm.context.exclusions import Exclusions, is_outside
from askllm.context.files import is_binary_file
from askllm.context.git import Repository
from askllm.context.hunks import HunkReader
from askllm.context.patch import Change, parse_patch
from askllm.context.rule_versions import RuleChange, obey_recorded_rules
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.receipt import Omitted, Reason
from askllm.core.settings import Settings
from askllm.core.text import well_formed

_ONLY_IN = re.compile(r"^Only in .{1,4096}?: (.+)", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_COLOURED_HEADER = re.compile(r"^\x1b\[[\d;]*m(?:diff |--- |@@ )", re.MULTILINE)
_GIT_HEADER = re.compile(r"[|\\/ ]*diff --(?:git|cc|combined) ")
_PLAIN_HEADER = re.compile(r"--- .*\n\+\+\+ ")
_OF_A_DIFF = re.compile(
    r"[-+ \\@]|\r?$|(?:diff|index|old|new|deleted|(?:dis)?similarity|rename|copy) "
)
_NEXT_COMMIT = re.compile(r"(?:[|\\/ ]*\*[|\\/ ]+)?(?:commit|From) [0-9a-f]{40}")
_BINARY_TYPE = re.compile(
    r"""\.(?:png|jpe?g|gif|webp|avif|heic|ico|icns|bmp|tiff?|psd|pdf|woff2?|[ot]tf|eot
    |mp[34]|m4a|wav|ogg|flac|mov|avi|webm|zip|t?gz|bz2|xz|zst|7z|tar|jar|whl|(?:doc|xls|ppt)x?
    |exe|dll|so|dylib|class|pyc|wasm|sqlite3?|parquet)$""",
    re.IGNORECASE | re.VERBOSE,
)
_DEEPEST_PREFIX = 16  # folders


async def read_given_patch(
    patch: str, exclusions: Exclusions, repository: Repository | None, folder: Path | None
) -> list[Change]:
    changes = await trio.to_thread.run_sync(_parsed, patch, abandon_on_cancel=True)
    await _place(changes, exclusions, repository, folder)
    await trio.to_thread.run_sync(_doubt_binaries, changes, exclusions)
    for change in changes:
        change.needs_reading, change.is_given = False, True
    return changes


async def without_withheld_files(
    settings: Settings, workspace: Path, text: str, *, folder: Path | None = None
) -> tuple[str, tuple[Omitted, ...]]:
    """Piped text, less the sections of any diff in it whose files are secret or excluded."""
    sections = await trio.to_thread.run_sync(_sections, text)
    if not (changes := [change for _, inside in sections for change in inside]):
        return text, ()
    exclusions, repository = Exclusions(settings, Path(os.path.realpath(workspace))), None
    with contextlib.suppress(AskError):
        repository = await Repository.around(exclusions.root, settings)
    diff = Diff(HunkReader(repository, exclusions), changes=changes)
    await obey_recorded_rules(diff)
    await _place(changes, exclusions, repository, folder)
    await RuleChange.of(settings, diff)

    def reason(change: Change) -> Reason | None:
        found = change.left_out, exclusions.forbids(change.new), exclusions.forbids(change.old)
        return next((one for one in found if one in ("secret", "excluded")), None)

    kept = "".join(section for section, inside in sections if not any(map(reason, inside)))
    omitted = (Omitted(well_formed(one.new), why) for one in changes if (why := reason(one)))
    return kept, tuple(dict.fromkeys(omitted))


def _sections(text: str) -> list[tuple[str, list[Change]]]:
    """All of `text` in parts: each file's section of a diff, and the text between."""
    if "diff --" not in text and "+++ " not in text:
        return [(text, [])]
    raw = re.findall(r".*\n|.+", text)
    lines = [_COLOUR.sub("", line) for line in raw]
    starts, has_git_header = [], False
    for at, line in enumerate(lines):
        if _GIT_HEADER.match(line):
            starts.append(at)
            has_git_header = True
        elif not has_git_header and _PLAIN_HEADER.match("".join(lines[at : at + 2])):
            starts.append(at)
    sections: list[tuple[str, list[Change]]] = [("".join(raw[: min(starts, default=None)]), [])]
    for start, stop in pairwise([*starts, len(lines)]):
        margin = len(lines[start]) - len(lines[start].lstrip("|\\/ "))  # of `git log --graph`
        own = [line[margin:] for line in lines[start:stop]]
        changes = parse_patch(well_formed("".join(own)).encode())
        # The lines of `--word-diff` and of a binary patch have no mark to know them by.
        is_marked = not any(change.damaged or change.left_out for change in changes)
        ends = (
            at
            for at, line in enumerate(own)
            if _NEXT_COMMIT.match(lines[start + at])
            or (is_marked and len(changes) == 1 and not _OF_A_DIFF.match(line))
        )
        end = start + next(ends, len(own))
        sections += ("".join(raw[start:end]), changes), ("".join(raw[end:stop]), [])
    return sections


async def _place(
    changes: list[Change],
    exclusions: Exclusions,
    repository: Repository | None,
    folder: Path | None,
) -> None:
    rows = await repository.paths("ls-files", "--stage") if repository and changes else []
    top = repository.top if repository else exclusions.root
    await trio.to_thread.run_sync(lambda: _Names(exclusions, top, folder, rows).place(changes))


def _doubt_binaries(changes: list[Change], exclusions: Exclusions) -> None:
    """Git calls text binary for one NUL or for UTF-16, and the patch then holds none of it."""
    for change in changes:
        if change.left_out == "binary" and not change.deleted:
            file = exclusions.root / change.new
            if is_source(change.new) or not (
                _BINARY_TYPE.search(change.new) or is_binary_file(file)
            ):
                change.left_out = "unreadable"


def _parsed(patch: str) -> list[Change]:
    if _COLOURED_HEADER.search(patch):
        patch = _COLOUR.sub("", patch)
    if "\n" not in patch.rstrip("\n"):
        patch = patch.replace("\r", "\n")
    changes = parse_patch(well_formed(patch).replace("\0", r"\x00").encode())
    if patch.strip() and not changes:
        raise InvalidInputError(
            "The patch is not a unified diff: give the output of `git diff` or `diff -u`."
        )
    readable = (one for one in changes if one.left_out != "unreadable")
    if damaged := next((one for one in readable if one.damaged), None):
        raise InvalidInputError(
            f"The patch is cut off or damaged at {damaged.new[:200]!r}: "
            "give the whole output of `git diff`, without `--word-diff`."
        )
    if "diff --git " not in patch and (found := _ONLY_IN.search(patch)):
        raise InvalidInputError(
            f"The patch only names {found[1].strip()[:200]!r}: make it with `diff -ruN`."
        )
    return changes


class _Names:
    """A patch says neither which folder its names start from, nor how much of them is a prefix."""

    def __init__(
        self, exclusions: Exclusions, top: Path, folder: Path | None, index: Sequence[str]
    ) -> None:
        self._exclusions = exclusions
        self._starts = [str(top), str(exclusions.root)]  # git's own names start at the top
        self._starts += [str(folder)] if folder and folder.is_relative_to(top) else []
        self._tracked: defaultdict[str, dict[str, str]] = defaultdict(dict)  # by last name
        for facts, _, path in (row.partition("\t") for row in index):
            self._tracked[posixpath.basename(path)][str(top / path)] = facts.split()[1]

    def place(self, changes: list[Change]) -> None:
        """Names each file as the workspace does, and bars one if any reading of its name is."""
        found = [{name: self._files(name, one) for name in (one.old, one.new)} for one in changes]
        votes = Counter(start for each in found for files in each.values() for start in files)
        starts = list(dict.fromkeys([*(start for start, _ in votes.most_common(3)), *self._starts]))
        for change, each in zip(changes, found, strict=True):
            trio.from_thread.check_cancelled()
            readings = [path for files in each.values() for path in files.values()]
            names = {change.old, change.new, *change.spellings}
            if not (readings or change.added):
                readings += self._ending_in(change.old)
            if change.spellings and not (readings and change.old == change.new):
                names |= {*_tails(change.old)} & {*_tails(change.new)}
            readings += (_joined(start, name) for start in starts for name in names)
            reasons = (
                self._exclusions.forbids(self._exclusions.relative(path)) for path in readings
            )
            change.left_out = next(filter(None, reasons), change.left_out)

            def placed(name: str, files: Mapping[str, str]) -> str:
                known = (files[start] for start in (*starts, *files) if start in files)
                return self._label(next(known, _joined(starts[0], name)), name)

            change.old, change.new = (placed(name, each[name]) for name in (change.old, change.new))

    def _files(self, name: str, change: Change) -> dict[str, str]:
        """The files that `name` may stand for, by the folder that it then starts from."""
        # After a move into a folder, the new path ends in the old one.
        ids = change.blobs[:1] if change.is_renamed and name == change.old else change.blobs
        blobs = tuple(blob for blob in ids if blob.strip("0"))
        # Without its id, a file elsewhere is no evidence of one that comes, goes or moves.
        stays = change.old == change.new and not (change.added or change.deleted)
        for tail in _tails(name) if change.spellings else [name]:
            deep = self._ending_in(tail)
            paths = ((start, _joined(start, tail)) for start in self._starts)
            near = {start: path for start, path in paths if path in deep or os.path.lexists(path)}
            below = {path[: -len(tail) - 1]: path for path in deep}
            same = {start: path for start, path in below.items() if deep[path].startswith(blobs)}
            if files := {start: near[start] for start in near if start in same}:
                return files
            if change.added and tail != name:
                near = {}
            if files := same | near or (below if stays else {}):
                return files
        return {}

    def _ending_in(self, tail: str) -> dict[str, str]:
        """Tracked files, with their ids."""
        tracked, ending = self._tracked.get(posixpath.basename(tail), {}), os.path.normpath(tail)
        return {path: blob for path, blob in tracked.items() if path.endswith(os.sep + ending)}

    def _label(self, absolute: str, name: str) -> str:
        path = self._exclusions.relative(absolute)
        if not is_outside(path) or self._exclusions.forbids(path):
            return path
        # Nothing is read from there, so the name is only a label.
        return re.sub(r"^(?:\.\./|/)+", "", posixpath.normpath(name))


def _tails(name: str) -> Iterator[str]:
    """`name`, and then without one leading folder after another."""
    parts = name.split("/")
    return ("/".join(parts[n:]) for n in range(min(len(parts), _DEEPEST_PREFIX)))


def _joined(start: str, name: str) -> str:
    return os.path.normpath(os.path.join(start, name))
