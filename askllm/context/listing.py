"""Which files git has in a working tree, an index or a commit, submodules included.

Nothing here is filtered: trees.py does that.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import trio
from attrs import Factory, define, evolve

from askllm.context.files import LeftOutError, unfiltered_bytes
from askllm.context.git import GitError, Repository
from askllm.context.rule_versions import INDEX
from askllm.core.errors import AskError
from askllm.core.settings import Settings
from askllm.system.tasks import gather

Revision = str | None  # a commit's id, INDEX, or None for the files on disk

_LINK, _SUBMODULE = "120000", "160000"
_OF_ONE_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_MATCH = re.compile(r"([^\0]*)\0([^\n]*)\n")
_WIDE = r"\x00(?:[ -~]\x00){4}.*"  # text in UTF-16. An anchor here would double git's time.
_MOST_NAMED = 8000  # characters of paths in one command
_MANY = 1000  # files
_FILTERS = ("config", "--get-regexp", r"^filter\..*\.(clean|process)$")


class Needles(NamedTuple):
    """A text is worth a closer look only if it holds one of `words`, which are ASCII."""

    words: tuple[str, ...]
    ignore_case: bool = False
    or_foreign: bool = False  # or anything that is not ASCII

    def may_be_in(self, data: bytes) -> bool:
        """In any encoding: UTF-16 and UTF-32 put NULs between the letters."""
        if self.or_foreign and (b"\0" in data or not data.isascii()):
            return True
        fold = bytes.lower if self.ignore_case else bytes
        plain = fold(data).replace(b"\0", b"")
        return any(fold(word.encode()) in plain for word in self.words)

    @property
    def for_git(self) -> str:
        words = [r"\x00{0,3}+".join(rf"\x{ord(c):02x}" for c in word) for word in self.words]
        return "(?i)" * self.ignore_case + "|".join(words + [r"[\x00\x80-\xff]"] * self.or_foreign)


@define(eq=False)
class Listing:
    """One repository's share of a workspace. Paths are the workspace's, and names are git's."""

    repository: Repository
    revision: Revision
    within: str  # the workspace's folder in the repository, as a prefix
    at: str  # a submodule's folder in the workspace, as a prefix
    blobs: dict[str, str] = Factory(dict)  # by path; "" for a file on disk
    links: set[str] = Factory(set)  # only where there are blobs
    cleaned: set[str] = Factory(set)  # on disk, and git puts them through a clean filter
    inner: dict[str, Revision] = Factory(dict)  # repositories, by their folders
    _unwatched: set[str] = Factory(set)  # where `git grep` does not look

    def name(self, path: str) -> str:
        return self.within + path[len(self.at) :]

    async def fill(self) -> None:
        git, spec = self.repository, self._pathspec
        if self.revision is not None:
            command = ("ls-tree", "-r", self.revision) if self.revision else ("ls-files", "--stage")
            await trio.to_thread.run_sync(self._add_recorded, await git.paths(*command, *spec))
            return
        has_filters = await git.agrees(*_FILTERS)
        rows = await git.paths("ls-files", "-v", "--stage", "--others", "--exclude-standard", *spec)
        await trio.to_thread.run_sync(self._add_on_disk, rows)
        if has_filters:  # LFS is one too, but it hides nothing
            names = await git.with_filter(map(self.name, self.blobs), "lfs")
            self.cleaned = set(map(self._path, names))

    async def lacking(self, needles: Needles) -> Collection[str]:
        """The paths in which git has looked in vain."""
        where = () if self.revision is None else (self.revision or "--cached",)
        options = "-z", "-l", "--text", "--no-color", "--no-recurse-submodules", "-P"
        output = bytearray()
        try:
            arguments = *options, "-e", needles.for_git, *where, *self._pathspec
            await self.repository.stream(output.extend, "grep", *arguments)
        except GitError as error:
            if error.status != 1:  # as from a git that was built without PCRE
                return ()
        skipped = len(f"{self.revision}:") if self.revision else 0
        found = (self._path(name[skipped:]) for name in os.fsdecode(bytes(output)).split("\0"))
        return self.blobs.keys() - {*found, *self._unwatched, *self.cleaned}

    async def words(self, pattern: str, take: Callable[[str, str], object]) -> set[str]:
        """Tells `take` each match of a Perl pattern and its path, as git finds them.

        Gives the paths that git cannot search. A match is only a reason to read the file.
        """
        unsearched = self._unwatched | self.cleaned

        def note(word: str, path: str) -> None:
            if "\0" in word:
                unsearched.add(path)
            else:
                take(word, path)

        def note_if_recorded(word: str, path: str) -> None:
            if path in self.blobs and path not in others:
                note(word, path)

        try:
            differing = await self._unlike_the_disk()
            if differing is None:
                await self._grep(pattern, self.revision, self._pathspec, note)
            else:
                others = set(differing)
                await self._grep(pattern, None, self._pathspec, note_if_recorded)
                if names := [f":(literal){self.name(path)}" for path in differing]:
                    await self._grep(pattern, self.revision, ("--", *names), note)
        except GitError:  # as from a git that was built without PCRE
            return set(self.blobs)
        return unsearched

    async def _unlike_the_disk(self) -> list[str] | None:
        """The few recorded files whose checked-out copies may differ, or else None.

        Searching the copies takes a third of the time that unpacking the files takes.
        """
        git, spec = self.repository, self._pathspec
        if self.revision is None or len(self.blobs) < _MANY:
            return None
        # What a filter checks out need not hold the recorded words.
        if await git.agrees(*_FILTERS) and await git.with_filter(map(self.name, self.blobs), "lfs"):
            return None
        command = ("diff-index", self.revision) if self.revision else ("diff-files",)
        options = "--name-only", "--no-renames", "--ignore-submodules"
        names, rows = await gather(
            [
                partial(git.paths, command[0], *options, *command[1:], *spec),
                partial(git.paths, "ls-files", "-v", *spec),
            ]
        )
        names += (row[2:] for row in rows if row[0] != "H")  # sparse, or marked as unchanged
        paths = [path for path in {*map(self._path, names)} if path in self.blobs]
        return paths if sum(len(self.name(path)) + 11 for path in paths) <= _MOST_NAMED else None

    async def _grep(
        self,
        pattern: str,
        revision: Revision,
        pathspec: tuple[str, ...],
        note: Callable[[str, str], None],
    ) -> None:
        where = () if revision is None else (revision or "--cached",)
        options = "-z", "-o", "--text", "--no-color", "--no-recurse-submodules", "-P"
        plain = ["--no-line-number", "--no-column", "--full-name"]
        # On two cores git's threads mostly wait for each other, and we need one for the matches.
        plain += ["--threads=1"] * (revision is None and (os.cpu_count() or 1) <= 2)
        skipped = len(f"{revision}:") if revision else 0
        pending = bytearray()

        def take(data: bytes) -> None:
            pending.extend(data)
            end = pending.rfind(b"\n", 0, pending.rfind(b"\0") + 1) + 1 if data else len(pending)
            for name, word in {*_MATCH.findall(os.fsdecode(bytes(pending[:end])))}:
                note(word, self._path(name[skipped:]))
            del pending[:end]

        try:
            arguments = *options, *plain, "-e", f"{pattern}|{_WIDE}", *where, *pathspec
            await self.repository.stream(take, "grep", *arguments)
        except GitError as error:
            if error.status != 1:
                raise
        finally:
            take(b"")

    @property
    def _pathspec(self) -> tuple[str, ...]:
        return ("--", f":(literal){self.within}") if self.within else ("--",)

    def _path(self, name: str) -> str:
        return self.at + name[len(self.within) :]

    def _add_recorded(self, rows: Iterable[str]) -> None:
        for row in rows:
            facts, _, name = row.partition("\t")
            path, fields = self._path(name), facts.split()
            mode, blob = fields[0], fields[1 if self.revision == INDEX else 2]
            if mode == _SUBMODULE:
                self.inner[path] = blob
            elif "/../" not in f"/{path}/":  # a commit can be made to hold any name
                self.blobs[path] = blob
                if self.revision == INDEX and fields[2] != "0":  # in conflict
                    self._unwatched.add(path)
                if mode == _LINK:
                    self.links.add(path)

    def _add_on_disk(self, rows: Iterable[str]) -> None:
        for row in rows:
            path = self._path(row[2:] if row[0] == "?" else row.partition("\t")[2])
            if path.endswith("/") or (row[0] != "?" and row.startswith(_SUBMODULE, 2)):
                self.inner[path.rstrip("/")] = None
                continue
            self.blobs[path] = ""
            if row[0] != "H":  # untracked, or marked as unchanged
                self._unwatched.add(path)


async def repository_of(settings: Settings, root: Path, *, is_needed: bool) -> Repository | None:
    try:
        repository = await Repository.around(root, settings)
    except AskError:
        if is_needed:
            raise
        return None
    if is_needed or repository.top == root:
        return repository
    # A repository that ignores the whole workspace, as one of dotfiles may, is not its own.
    folder = f"./{repository.path_of(root)}"
    return None if await repository.agrees("check-ignore", "-q", "--", folder) else repository


def copy_of(blob: str, file: str) -> bytes:
    """The bytes of `file` if git would give them that id, and else none."""
    with contextlib.suppress(LeftOutError):
        data = unfiltered_bytes(file)
        kind, stored = "sha1" if len(blob) == 40 else "sha256", b"blob %d\0%b" % (len(data), data)
        if hashlib.new(kind, stored, usedforsecurity=False).hexdigest() == blob:
            return data
    return b""


async def listings(
    repository: Repository, root: Path, revision: Revision, at: str = ""
) -> list[Listing]:
    """That of the repository around `root`, and those of the checked-out ones inside it."""
    within = "" if at else f"{repository.path_of(root)}/".removeprefix("./")
    listing = Listing(repository, revision, within, at)
    await listing.fill()
    found = [listing]
    env = {k: v for k, v in repository.env.items() if k not in _OF_ONE_REPOSITORY}
    for path, commit in listing.inner.items():
        folder = root / path
        if path and os.path.lexists(folder / ".git") and os.path.realpath(folder) == str(folder):
            with contextlib.suppress(GitError):  # it has not fetched that commit
                inner = evolve(repository, top=folder, env=env)
                found += await listings(inner, root, commit, f"{path}/")
    return found
