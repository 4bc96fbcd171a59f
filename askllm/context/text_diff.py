"""Comparing two versions of a file as the text that they hold, where git sees only bytes.

To git, UTF-16 is binary, and so is text with one NUL or the `-diff` attribute. A file with CR
endings is one line, and new line endings change every line. A hunk is also too short to tell a
legacy encoding by. So both versions are read whole, decoded, and given back to git to compare.
"""

import contextlib
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import trio

from askllm.context.exclusions import Exclusions
from askllm.context.files import LeftOutError, split_lines
from askllm.context.git import LARGEST_FILE, GitError, Repository
from askllm.context.patch import DIFF_OPTIONS, BoundedPatch, Change, parse_patch

_OPENING_BYTES = 8192  # an image is known by these
_LINE_END = re.compile(rb"(\r?)\0{0,3}(\n)|(\r)")  # in UTF-16 too


class _Version(NamedTuple):
    is_text: bool = True
    too_large: bool = False
    ending: str = ""


async def compare_as_text(
    repository: Repository, exclusions: Exclusions, changes: Sequence[Change], *, on_disk: bool
) -> None:
    """Gives each change its hunks. With `on_disk`, a new version that git lacks is read there."""
    if not changes:
        return
    with tempfile.TemporaryDirectory(prefix="askllm-") as name:
        sides = Path(name, "old"), Path(name, "new")
        files = [[side / str(number) for side in sides] for number in range(len(changes))]
        for side in sides:
            side.mkdir()
        versions = await _write_versions(repository, exclusions, changes, files, on_disk)
        patch = BoundedPatch()
        with contextlib.suppress(GitError):  # status 1 says that they differ
            options = "--no-index", "--text", *DIFF_OPTIONS, "--no-renames"
            await repository.stream(patch.take, "diff", *options, "--", *map(str, sides))
        compared = await trio.to_thread.run_sync(parse_patch, patch.finish())
        by_name = {Path(one.new).name: one for one in compared}
        for change, (old, new) in zip(changes, files, strict=True):
            found = by_name.get(new.name)
            change.hunks, change.cut = (found.hunks, found.cut) if found else ([], False)
            if old in versions and new in versions:
                _conclude(change, versions[old], versions[new])
                if not (found or change.binary or change.cut):
                    change.unreadable = old.read_bytes() != new.read_bytes()  # git has failed
            else:
                change.unreadable = True


def _conclude(change: Change, old: _Version, new: _Version) -> None:
    change.binary = not (old if change.deleted else new).is_text
    change.was_text = old.is_text and not change.added
    change.cut |= old.too_large or new.too_large
    change.endings = old.ending, new.ending
    is_same = not (change.hunks or change.cut or change.added or change.deleted)
    change.recoded = is_same and old.ending == new.ending and len({*change.blobs}) > 1


async def _write_versions(
    repository: Repository,
    exclusions: Exclusions,
    changes: Sequence[Change],
    files: list[list[Path]],
    on_disk: bool,
) -> dict[Path, _Version]:
    """Writes each version to its file, as UTF-8 with LF. One that cannot be had is not listed."""
    versions: dict[Path, _Version] = {}
    wanted: defaultdict[str, list[Path]] = defaultdict(list)

    def write(key: str, data: bytes) -> None:
        version, text = _decoded(data)
        for file in wanted[key]:
            file.write_bytes(text)
            versions[file] = version

    for change, pair in zip(changes, files, strict=True):
        for blob, file in zip(change.blobs, pair, strict=False):
            wanted[blob.strip("0") and blob].append(file)
    write("", b"")
    await repository.read_blobs(filter(None, wanted), write)
    wanted.clear()
    for change, (_, new) in zip(changes, files, strict=True):
        # Git has no blob yet of a file that is not staged. A link would lead somewhere else.
        if on_disk and new not in versions and exclusions.target(change.new) == change.new:
            wanted[repository.path_of(exclusions.root / change.new)].append(new)
    await repository.read_as_stored(list(wanted), write)
    return versions


def _decoded(data: bytes) -> tuple[_Version, bytes]:
    try:
        if len(data) > _OPENING_BYTES:
            split_lines(data[:_OPENING_BYTES])
        if len(data) > LARGEST_FILE:
            return _Version(too_large=True), b""
        text = "".join(f"{line}\n" for line in split_lines(data)).encode()
    except LeftOutError:
        return _Version(is_text=False), b""
    found = _LINE_END.search(data)
    ending = "" if not found else "CR" if found[3] else "CRLF" if found[1] else "LF"
    return _Version(ending=ending), text
