"""A change's hunks: kept from git's patch while there is room, or else read again by their ids.

They are also read again where git sees only bytes. To git, UTF-16 is binary, and so is text with
one NUL or the `-diff` attribute. A file with CR endings is one line, and new line endings change
every line. A hunk is also too short to tell a legacy encoding by. So both versions are read whole,
decoded, and given back to git to compare.
"""

import contextlib
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import trio
from attrs import Factory, evolve, frozen

from askllm.context.attachment import BUDGET
from askllm.context.exclusions import Exclusions
from askllm.context.files import ANY_SIZE, LeftOutError, size_on_disk, whole_text
from askllm.context.git import GitError, Repository
from askllm.context.patch import Change, new_endings, parse_patch
from askllm.core.receipt import Reason

_T = TypeVar("_T")

MOST_RENAMES = 5000  # git's cost grows with the square of this
# Each of these that has a setting is spelt out, so that the setting does not count.
_DIFF_OPTIONS = (
    "--patch",
    "--unified=3",
    "--inter-hunk-context=0",
    "--diff-algorithm=myers",
    "--indent-heuristic",
    "--find-renames",
    f"-l{MOST_RENAMES}",
    "--full-index",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--src-prefix=a/",
    "--dst-prefix=b/",
    "--submodule=short",
    "--ignore-submodules=untracked",
)

_KEPT_PER_FILE = 2 * BUDGET  # bytes of a patch
_KEPT_IN_ALL = 20 * BUDGET
_BATCH_BYTES = 10 * BUDGET  # of the versions that are read again at one time

_SEARCHED = (None, "generated", "secret")  # as reasons to withhold a file

_NEXT_FILE = b"\ndiff --git "
_HUNKS = b"\n--- "
_LINK_OR_SUBMODULE = re.compile(rb"^(?:index \S+|\w+ file mode) 1[26]0000$", re.MULTILINE)
_LINE_END = re.compile(rb"(\r?)\0{0,3}(\n)|(\r)")  # in UTF-16 too


async def run_diff(repository: Repository, command: str, *arguments: str) -> list[Change]:
    """Every file that git lists. Those whose hunks were not kept have `needs_reading`."""
    patch = _PatchBuffer()
    await repository.stream(patch.take, command, *_DIFF_OPTIONS, *arguments)
    return await trio.to_thread.run_sync(patch.changes)


class _PatchBuffer:
    """Takes git's output. Keeps every file's header, and its hunks while there is room."""

    def __init__(self) -> None:
        self._files: list[tuple[bytes, bool]] = []  # each one's patch, and whether it is whole
        self._room = _KEPT_IN_ALL
        self._pending = bytearray()
        self._is_skipping = False

    def take(self, data: bytes) -> None:
        searched = max(0, len(self._pending) - len(_NEXT_FILE))
        self._pending += data
        while (end := self._pending.find(_NEXT_FILE, searched)) >= 0:
            self._keep(self._pending[: end + 1])
            del self._pending[: end + 1]
            searched, self._is_skipping = 0, False
        if len(self._pending) > _KEPT_PER_FILE:
            self._keep(self._pending)
            del self._pending[: -len(_NEXT_FILE)]
            self._is_skipping = True

    def changes(self) -> list[Change]:
        self._keep(self._pending)
        return [
            change if is_whole else evolve(change, needs_reading=True)
            for patch, is_whole in self._files
            for change in parse_patch(patch)
        ]

    def _keep(self, patch: bytearray) -> None:
        if self._is_skipping:
            return
        header, has_hunks, _ = patch.partition(_HUNKS)
        fits = len(patch) <= min(_KEPT_PER_FILE, self._room)
        # The one line of a link or a submodule cannot be read by its id.
        is_whole = fits or not has_hunks or bool(_LINK_OR_SUBMODULE.search(header))
        self._files.append((bytes(patch if is_whole else header), is_whole))
        self._room -= len(patch) if is_whole else 0


class _Version(NamedTuple):
    """One side of a change. Its text is in a file, as UTF-8 with LF."""

    left_out: Reason | None = None
    ending: str = ""


@frozen
class HunkReader:
    """Gives changes with their hunks, and never holds more than a batch of them."""

    repository: Repository | None  # only what comes from a repository needs reading
    exclusions: Exclusions
    on_disk: bool = False  # whether a new version that git lacks is the file on disk
    _sizes: dict[str, int] = Factory(dict)  # by id

    async def batches(self, changes: Sequence[Change]) -> list[list[Change]]:
        """`changes` in order, as many to a batch as may be read at once."""
        wanted = await trio.to_thread.run_sync(self._wanted, changes)
        if not (self.repository and wanted):
            return [list(changes)]
        ids = [blob for change in wanted.values() for blob in change.blobs]
        self._sizes.update(await self.repository.sizes(ids))
        weights = await trio.to_thread.run_sync(
            lambda: {place: self._bytes(change) for place, change in wanted.items()}
        )
        batches: list[list[Change]] = [[]]
        total = 0
        for place, change in enumerate(changes):
            weight = weights.get(place, 0)
            if weight and total and total + weight > _BATCH_BYTES:
                batches.append([])
                total = 0
            batches[-1].append(change)
            total += weight
        return batches

    async def read(self, batch: list[Change], room: int = ANY_SIZE) -> list[Change]:
        """A batch with its hunks. A deleted text that is larger than `room` is not read."""
        wanted = await trio.to_thread.run_sync(self._wanted, batch)
        done = {
            place: evolve(change, left_out="size")
            for place, change in wanted.items()
            if change.deleted and not change.left_out and self._bytes(change) > 2 * room
        }
        wanted = {place: change for place, change in wanted.items() if place not in done}
        if self.repository and wanted:
            compared = await self._compare(self.repository, list(wanted.values()))
            done |= zip(wanted, compared, strict=True)
        return [done.get(place, change) for place, change in enumerate(batch)]

    async def map(self, function: Callable[[Change], _T], changes: Sequence[Change]) -> list[_T]:
        """What `function`, in a thread, makes of each change with its hunks."""
        results: list[_T] = []
        for batch in await self.batches(changes) if changes else []:
            results += await trio.to_thread.run_sync(list, map(function, await self.read(batch)))
        return results

    def _wanted(self, changes: Iterable[Change]) -> dict[int, Change]:
        """By place. What is withheld is read only to find its hazards, or where it has moved."""
        return {
            place: change
            for place, change in enumerate(changes)
            if change.needs_reading
            and (change.deleted or change.withheld_by(self.exclusions) in _SEARCHED)
        }

    def _bytes(self, change: Change) -> int:
        sizes = [self._sizes.get(blob, 0) for blob in change.blobs]
        if not (change.deleted or any(sizes[1:])):
            sizes.append(size_on_disk(self.exclusions.root / change.new))
        return sum(sizes)

    async def _compare(self, repository: Repository, changes: list[Change]) -> list[Change]:
        with tempfile.TemporaryDirectory(prefix="askllm-") as folder:
            sides = Path(folder, "old"), Path(folder, "new")
            for side in sides:
                side.mkdir()
            files = [[side / str(number) for side in sides] for number in range(len(changes))]
            versions = await self._write_versions(repository, changes, files)
            patch = bytearray()
            with contextlib.suppress(GitError):  # status 1 says that they differ
                options = "--no-index", "--text", *_DIFF_OPTIONS, "--no-renames"
                await repository.stream(patch.extend, "diff", *options, "--", *map(str, sides))

            def conclude() -> list[Change]:
                hunks = {Path(one.new).name: one.hunks for one in parse_patch(bytes(patch))}
                return [
                    _concluded(evolve(change, hunks=hunks.get(new.name, [])), old, new, versions)
                    for change, (old, new) in zip(changes, files, strict=True)
                ]

            return await trio.to_thread.run_sync(conclude)

    async def _write_versions(
        self, repository: Repository, changes: list[Change], files: list[list[Path]]
    ) -> dict[Path, _Version]:
        """Writes each version to its file. One that cannot be had is not listed."""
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
        await trio.to_thread.run_sync(write, "", b"")
        await repository.read_blobs(filter(None, wanted), write)
        wanted.clear()
        for change, (_, new) in zip(changes, files, strict=True):
            # Git has no blob yet of a file that is not staged. A link would lead somewhere else.
            is_lacking = self.on_disk and new not in versions
            if is_lacking and self.exclusions.target(change.new) == change.new:
                wanted[repository.path_of(self.exclusions.root / change.new)].append(new)
        await repository.read_as_stored(list(wanted), write)
        return versions


def _decoded(data: bytes) -> tuple[_Version, bytes]:
    try:
        text = whole_text(data).encode()
    except LeftOutError as error:
        return _Version(error.reason), b""
    found = _LINE_END.search(data)
    ending = "" if not found else "CR" if found[3] else "CRLF" if found[1] else "LF"
    return _Version(ending=ending), text


def _concluded(change: Change, old: Path, new: Path, versions: dict[Path, _Version]) -> Change:
    """`change` has the hunks that git found between the files `old` and `new`."""
    change.needs_reading = False
    if not (old in versions and new in versions):
        return evolve(change, hunks=[], left_out="unreadable")
    before, after = versions[old], versions[new]
    change.was_text = before.left_out != "binary" and not change.added
    if (before if change.deleted else after).left_out == "binary":
        return evolve(change, left_out="binary")
    if "size" in (before.left_out, after.left_out):
        return evolve(change, hunks=[], left_out="size")
    if not change.hunks and old.read_bytes() != new.read_bytes():  # git has failed
        return evolve(change, left_out="unreadable")
    recoding = new_endings(before.ending, after.ending)
    is_same = not (change.hunks or change.added or change.deleted)
    if is_same and before.ending == after.ending and len({*change.blobs}) > 1:
        recoding = "the same text in another encoding"
    return evolve(change, left_out=None, recoding=recoding)
