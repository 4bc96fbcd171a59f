"""Asking git what has changed."""

import os
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

import trio
from attrs import Factory, define, frozen

from askllm.context.attachment import BUDGET
from askllm.context.changes import withheld
from askllm.context.exclusions import Exclusions
from askllm.context.git import LARGEST_FILE, Repository
from askllm.context.hazards import is_conflict_marker
from askllm.context.patch import DIFF_OPTIONS, MOST_RENAMES, BoundedPatch, Change, parse_patch
from askllm.context.revisions import Ends, find_ends
from askllm.context.text_diff import compare_as_text
from askllm.core.receipt import Compared, Pin, listed
from askllm.system.tasks import gather

_STAGED_ONLY = "as staged, though the file on disk lacks this change"


@define
class Changes:
    """Paths are relative to the workspace."""

    compared: Compared | None = None
    tracked: list[Change] = Factory(list)
    untracked: list[str] = Factory(list)
    huge: list[str] = Factory(list)  # too large to compare
    stored: dict[str, bytes] = Factory(dict)  # what a clean filter leaves of an untracked file
    only_on_disk: set[str] = Factory(set)  # neither staged nor committed as they are now
    superseded: list[Change] = Factory(list)  # staged or committed, and different on disk
    warnings: list[str] = Factory(list)


async def find_changes(repository: Repository, exclusions: Exclusions, diff: str) -> Changes:
    ends = await find_ends(repository, diff)
    git, compared = _Git(repository, exclusions), ends.compared
    changes = Changes(compared, warnings=list(ends.warnings))
    if compared.uncommitted == "working":
        await _add_working(changes, git, ends)
    elif compared.uncommitted == "staged":
        changes.tracked = await _with_merge(git, ends, "--cached")
    else:
        changes.tracked = await git.compare("diff-tree", "-r", ends.start, str(compared.head))
    gone = sum(change.deleted for change in changes.tracked)
    if gone * sum(change.added for change in changes.tracked) > MOST_RENAMES**2:
        changes.warnings.append(
            f"Over {MOST_RENAMES:,} files may have been moved and edited. They were not matched "
            "up, so each shows as deleted and added."
        )
    return changes


async def pinned_changes(repository: Repository, exclusions: Exclusions, pin: Pin) -> Changes:
    """An earlier diff. A version that was never staged is read from disk, as it is now."""
    tracked = [Change(file.old, file.new, blobs=file.blobs, told=file.note) for file in pin.files]
    wanted = [change for change in tracked if change.blobs and not withheld(exclusions, change)]
    await compare_as_text(repository, exclusions, wanted, on_disk=True)
    left = [one for one in tracked if not one.unreadable and (one.hunks or one.told)]
    return Changes(pin.compared, left)


@frozen
class _Git:
    """Speaks of files by their paths in the workspace."""

    repository: Repository
    exclusions: Exclusions

    def placed(self, path: str) -> str:
        return self.exclusions.relative(
            os.path.join(self.repository.top, path.replace("/", os.sep))
        )

    async def compare(
        self,
        command: str,
        *sides: str,
        spared: Collection[str] = (),
        only: Collection[str] | None = None,
    ) -> list[Change]:
        patch = BoundedPatch()
        paths = (self.repository.path_of(self.exclusions.root / path) for path in spared)
        specs = (f":(exclude,literal){path}" for path in paths)
        await self.repository.stream(patch.take, command, *DIFF_OPTIONS, *sides, "--", *specs)
        changes = await trio.to_thread.run_sync(parse_patch, patch.finish())
        for change in changes:
            change.old, change.new = self.placed(change.old), self.placed(change.new)
        changes = [change for change in changes if only is None or change.new in only]
        misread = [one for one in changes if one.misread and not withheld(self.exclusions, one)]
        on_disk = command == "diff-index" and "--cached" not in sides
        await compare_as_text(self.repository, self.exclusions, misread, on_disk=on_disk)
        return changes

    async def versions(self, command: str, *sides: str) -> dict[str, str]:
        """Each changed file's new mode and id. The id is zeros for a file that is not staged."""
        options = "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=all"
        fields = await self.repository.paths(command, *options, *sides, "--")
        rows = zip(fields[1::2], fields[::2], strict=True)
        return {self.placed(path): " ".join(row.split()[1:4:2]) for path, row in rows}

    async def untracked(self) -> dict[str, str]:
        """Git's own path of each."""
        paths = await self.repository.paths("ls-files", "--others", "--exclude-standard")
        return {self.placed(path): path for path in paths}


async def _add_working(changes: Changes, git: _Git, ends: Ends) -> None:
    """From the base to the files on disk."""
    on_disk, staged, untracked = await gather(
        [
            partial(git.versions, "diff-index", ends.start),
            partial(git.versions, "diff-index", "--cached", ends.start),
            partial(git.untracked),
        ]
    )
    commits = ("-r", ends.start, str(ends.compared.head))
    has_commits = ends.compared.commits and not ends.merging
    committed = await git.versions("diff-tree", *commits) if has_commits else {}

    def is_huge(path: str) -> bool:
        return _size(git.exclusions.root / path) > LARGEST_FILE

    # Git reads a file whole to hash it, even one that it then declines to compare.
    changes.huge = await trio.to_thread.run_sync(lambda: [*filter(is_huge, on_disk)])
    changes.tracked = await _with_merge(git, ends, spared=changes.huge)
    changes.untracked = list(untracked)
    changes.only_on_disk = {*untracked, *(p for p in on_disk if on_disk[p] != staged.get(p))}

    def keep(path: str, content: bytes) -> None:
        changes.stored[git.placed(path)] = content[: 4 * BUDGET + 1]  # enough to be too much

    filtered = await git.repository.with_filter(untracked.values())
    wanted = [path for path in filtered if not git.exclusions.refuses(git.placed(path))]
    await git.repository.read_as_stored(wanted, keep)

    if paths := _differing(staged, on_disk):
        versions = await git.compare("diff-index", "--cached", ends.start, only=paths)
        changes.superseded += versions
        newer = [one for one in versions if staged[one.new] != committed.get(one.new)]
        _note_staged(changes, newer)
    if paths := _differing(committed, on_disk):
        changes.superseded += await git.compare("diff-tree", *commits, only=paths)
        shown = {*changes.huge, *(name for one in changes.tracked for name in (one.old, one.new))}
        if undone := paths - shown - untracked.keys():
            changes.warnings.append(
                f"Committed, but undone on disk, and so left out: {listed(undone)}. For the "
                f"commits alone, give the diff {ends.compared.base_name or ends.start}..HEAD."
            )


def _differing(recorded: Mapping[str, str], on_disk: Mapping[str, str]) -> set[str]:
    return {path for path, version in recorded.items() if on_disk.get(path) != version}


def _note_staged(changes: Changes, staged: list[Change]) -> None:
    """A commit would hold these versions, whatever the files on disk say."""
    on_disk = {name: change for change in changes.tracked for name in (change.old, change.new)}
    elsewhere, lacking = {*changes.huge, *changes.untracked}, []
    for change in staged:
        if later := on_disk.get(change.new):
            lacking += [change.new] if _edits(change) - _edits(later) else []
        elif change.new not in elsewhere:
            change.told = ", ".join(filter(None, (change.note, _STAGED_ONLY)))
            changes.tracked.append(change)
            changes.only_on_disk.discard(change.new)
    if lacking:
        changes.warnings.append(
            f"Sent as on disk, though a commit would hold other lines: {listed(lacking)}. "
            "For those, give --diff staged."
        )


def _edits(change: Change) -> set[tuple[str, str]]:
    return {(line.mark, line.text) for line in change.lines if line.mark != " "}


async def _with_merge(
    git: _Git, ends: Ends, *options: str, spared: Collection[str] = ()
) -> list[Change]:
    """During a merge, what differs from git's own attempt, and the conflicts that are left."""
    changes = await git.compare("diff-index", *options, ends.start, spared=spared)
    if not ends.merging or ends.compared.commits:
        return changes
    head = str(ends.compared.head)
    if ends.start == head:  # git kept no attempt, so leave out what is just as the other side's
        ours = await git.versions("diff-index", *options, ends.merging)
        return [change for change in changes if change.new in ours]
    conflicts = {
        change.new: change
        for change in await git.compare("diff-index", *options, head, spared=spared)
        if any(map(is_conflict_marker, change.lines))
    }
    return [*conflicts.values(), *(change for change in changes if change.new not in conflicts)]


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0
