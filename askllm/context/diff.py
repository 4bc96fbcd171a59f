"""Asking git what has changed."""

import os
from array import array
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import compress
from pathlib import Path

import trio
from attrs import Factory, define, evolve, frozen

from askllm.context.exclusions import Exclusions
from askllm.context.files import size_on_disk
from askllm.context.git import LARGEST_FILE, Repository
from askllm.context.hazards import is_conflict_marker
from askllm.context.hunks import MOST_RENAMES, HunkReader, run_diff
from askllm.context.patch import Change
from askllm.context.revisions import Ends, find_ends
from askllm.core.receipt import Compared, listed
from askllm.system.tasks import gather

_STAGED_ONLY = "as staged, though the file on disk lacks this change"


@define
class Diff:
    """Every file that has changed. Paths are relative to the workspace."""

    reader: HunkReader
    compared: Compared | None = None
    changes: list[Change] = Factory(list)
    untracked: list[str] = Factory(list)
    huge: list[str] = Factory(list)  # too large to compare
    only_on_disk: set[str] = Factory(set)  # neither staged nor committed as they are now
    uncommitted: set[str] | None = None  # known where commits and the disk are compared as one
    superseded: list[Change] = Factory(list)  # staged or committed, and different on disk
    linked_rules: dict[str, Path] = Factory(dict)  # each `.askllm.toml` that is a link, by target
    warnings: list[str] = Factory(list)


async def find_changes(repository: Repository, exclusions: Exclusions, named: str) -> Diff:
    """`named` is the caller's `diff` argument."""
    ends = await find_ends(repository, named)
    git, compared = _Git(repository, exclusions), ends.compared
    reader = HunkReader(repository, exclusions, on_disk=compared.uncommitted == "working")
    diff = Diff(reader, compared, warnings=list(ends.warnings))
    if compared.uncommitted == "working":
        await _add_working(diff, git, ends)
    elif compared.uncommitted == "staged":
        diff.changes = await _with_merge(git, reader, ends, "--cached")
    else:
        diff.changes = await git.compare("diff-tree", "-r", ends.start, str(compared.head))
    gone = sum(change.deleted for change in diff.changes)
    if gone * sum(change.added for change in diff.changes) > MOST_RENAMES**2:
        diff.warnings.append(
            f"Over {MOST_RENAMES:,} files may have been moved and edited. They were not matched "
            "up, so each shows as deleted and added."
        )
    return diff


async def pair_moves(diff: Diff) -> None:
    """After a plain `mv`, git sees a deleted file and an untracked one. Makes them one rename."""
    repository, exclusions = diff.reader.repository, diff.reader.exclusions
    gone = {
        (change.blobs[0], change.was_executable): change
        for change in diff.changes
        if change.deleted and change.blobs and not (change.is_link or change.remarks)
    }
    if not (repository and gone and diff.untracked):
        return

    def candidates() -> dict[str, tuple[str, bool]]:
        files = {path: exclusions.root / path for path in diff.untracked}
        return {
            repository.path_of(file): (path, os.name == "posix" and os.access(file, os.X_OK))
            for path, file in files.items()
            if not exclusions.refuses(path)
        }

    new, moved = await trio.to_thread.run_sync(candidates), {}
    for name, blob in (await repository.ids_on_disk(new)).items():
        path, is_executable = new[name]
        old = gone.pop((blob, is_executable), None)
        if old and old.old != path and not exclusions.refuses(old.old):
            moved[old.old] = Change(old.old, path, is_renamed=True)
    diff.changes = [moved.get(change.old, change) for change in diff.changes]
    arrived = {change.new for change in moved.values()}
    diff.untracked = [path for path in diff.untracked if path not in arrived]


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
        paths = (self.repository.path_of(self.exclusions.root / path) for path in spared)
        specs = (f":(exclude,literal){path}" for path in paths)
        changes = await run_diff(self.repository, command, *sides, "--", *specs)
        for change in changes:
            change.old, change.new = self.placed(change.old), self.placed(change.new)
        return [change for change in changes if only is None or change.new in only]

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


async def _add_working(diff: Diff, git: _Git, ends: Ends) -> None:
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
        return size_on_disk(git.exclusions.root / path) > LARGEST_FILE

    # Git reads a file whole to hash it, even one that it then declines to compare.
    diff.huge = await trio.to_thread.run_sync(lambda: [*filter(is_huge, on_disk)])
    diff.changes = await _with_merge(git, diff.reader, ends, spared=diff.huge)
    diff.untracked = list(untracked)
    diff.only_on_disk = {*untracked, *(p for p in on_disk if on_disk[p] != staged.get(p))}
    if has_commits:
        diff.uncommitted = {*untracked, *_differing(staged, committed)}
        if on_disk != committed:  # perhaps only in a file's date
            edits = await git.compare("diff-index", str(ends.compared.head), spared=diff.huge)
            diff.uncommitted |= {change.new for change in edits}
            diff.uncommitted |= _differing(on_disk, committed).intersection(diff.huge)

    if paths := _differing(staged, on_disk):
        versions = await git.compare("diff-index", "--cached", ends.start, only=paths)
        diff.superseded += versions
        newer = [one for one in versions if staged[one.new] != committed.get(one.new)]
        await _add_staged(diff, newer)
    if paths := _differing(committed, on_disk):
        diff.superseded += await git.compare("diff-tree", *commits, only=paths)
        shown = {*diff.huge, *(name for one in diff.changes for name in (one.old, one.new))}
        if undone := paths - shown - untracked.keys():
            diff.warnings.append(
                f"Committed, but undone on disk, and so left out: {listed(undone)}. For the "
                f"commits alone, give the diff {ends.compared.base_name or ends.start}..HEAD."
            )
    await _add_filtered(diff, git, untracked)


def _differing(recorded: Mapping[str, str], on_disk: Mapping[str, str]) -> set[str]:
    return {path for path, version in recorded.items() if on_disk.get(path) != version}


async def _add_staged(diff: Diff, staged: list[Change]) -> None:
    """A commit would hold these versions, whatever the files on disk say."""
    on_disk = {name: change for change in diff.changes for name in (change.old, change.new)}
    elsewhere = {*on_disk, *diff.huge, *diff.untracked}
    for change in staged:
        if change.new not in elsewhere:
            diff.changes.append(evolve(change, remarks=(*change.remarks, _STAGED_ONLY)))
            diff.only_on_disk.discard(change.new)
    both = [change for change in staged if change.new in on_disk]
    earlier = await diff.reader.map(_edits, both)
    later = await diff.reader.map(_edits, [on_disk[change.new] for change in both])
    rows = zip(both, earlier, later, strict=True)
    if lacking := [change.new for change, then, now in rows if set(then) - set(now)]:
        diff.warnings.append(
            f"Sent as on disk, though a commit would hold other lines: {listed(lacking)}. "
            "For those, give --diff staged."
        )


def _edits(change: Change) -> Sequence[int]:
    """As hashes, since those of a whole diff are held at once."""
    return array("q", (hash((line.mark, line.text)) for line in change.lines if line.mark != " "))


async def _add_filtered(diff: Diff, git: _Git, untracked: Mapping[str, str]) -> None:
    """An untracked file with a clean filter is read by way of git, as it would be stored."""
    filtered = await git.repository.with_filter(untracked.values())
    wanted = [path for path in filtered if not git.exclusions.refuses(git.placed(path))]
    ids = await git.repository.ids_on_disk(wanted)
    for name, blob in ids.items():
        path = git.placed(name)
        diff.changes.append(Change(path, path, added=True, blobs=("0", blob), needs_reading=True))
    diff.untracked = [path for path, name in untracked.items() if name not in ids]


async def _with_merge(
    git: _Git, reader: HunkReader, ends: Ends, *options: str, spared: Collection[str] = ()
) -> list[Change]:
    """During a merge, what differs from git's own attempt, and the conflicts that are left."""
    changes = await git.compare("diff-index", *options, ends.start, spared=spared)
    if not ends.merging or ends.compared.commits:
        return changes
    head = str(ends.compared.head)
    if ends.start == head:  # git kept no attempt, so leave out what is just as the other side's
        ours = await git.versions("diff-index", *options, ends.merging)
        return [change for change in changes if change.new in ours]
    merged = await git.compare("diff-index", *options, head, spared=spared)
    are_open = await reader.map(lambda one: any(map(is_conflict_marker, one.lines)), merged)
    conflicts = {change.new: change for change in compress(merged, are_open)}
    return [*conflicts.values(), *(change for change in changes if change.new not in conflicts)]
