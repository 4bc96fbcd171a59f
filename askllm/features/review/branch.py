"""The branch that a review belongs to, and its files as the review has them."""

import contextlib
import os
import posixpath
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Self

import trio
from attrs import evolve, frozen

from askllm.context.attachment import Attachment
from askllm.context.exclusions import is_outside
from askllm.context.files import LeftOutError, unfiltered_bytes
from askllm.context.git import GitError, Repository
from askllm.context.listing import Revision, repository_of
from askllm.context.rule_versions import INDEX
from askllm.core.receipt import Compared
from askllm.core.settings import Settings
from askllm.core.text import well_formed
from askllm.store.memories import DETACHED
from askllm.system.files import content_of

_ANCESTORS = 1000  # of a detached head, among which an earlier review is looked for
_RENAMED = "Branch: renamed refs/heads/"


@frozen(kw_only=True)
class Branch:
    top: Path  # of the repository; outside one, the workspace
    folder: str = "."  # the workspace, from there
    repository: Repository | None = None
    name: str = ""
    head: str = ""
    revision: Revision = None  # under review
    is_checked_out: bool = True
    birth: str = ""  # these three are from its reflog, which goes when it is deleted
    tips: frozenset[str] = frozenset()
    former_names: tuple[str, ...] = ()

    @classmethod
    async def of(cls, settings: Settings, code: Attachment, name: str | None = None) -> Self:
        compared = code.compared
        if not (git := await repository_of(settings, code.root, is_needed=bool(compared))):
            return cls(top=code.root, name=name or "")
        branch = cls(top=git.top, folder=git.path_of(code.root), repository=git)
        branch = evolve(branch, head=code.commit or "")
        if compared and compared.uncommitted != "working":
            branch = evolve(branch, revision=INDEX if compared.uncommitted else compared.head)
        if name:
            return evolve(branch, name=name, is_checked_out=False)
        if compared and compared.uncommitted and compared.head_name:
            name = current = compared.head_name
        else:
            current = await _checked_out(git)
            name = await _name(git, compared, branch.head, current)
        branch = evolve(branch, name=well_formed(name), is_checked_out=name == current)
        return await branch._with_reflog(git, name)

    @property
    def shown(self) -> str | None:
        return None if self.name.startswith(DETACHED) else self.name or None

    def is_another_than(self, birth: str, head: str) -> bool:
        """Than the branch of this name that was born then, and had that head."""
        return bool(birth and self.birth) and (birth != self.birth or head not in self.tips)

    async def names_before(self, known: Collection[str]) -> Iterable[str]:
        """Those of `known` that it goes on from, the nearest first."""
        names = self.former_names
        is_detached = self.name.startswith(DETACHED) and self.head
        if is_detached and self.repository and any(one.startswith(DETACHED) for one in known):
            found = await self.repository.text("rev-list", f"-{_ANCESTORS}", self.head)
            names = tuple(DETACHED + commit for commit in found.split())
        return (name for name in names if name in known)

    def from_top(self, path: str) -> str:
        return path and posixpath.normpath(posixpath.join(self.folder, path))

    def from_workspace(self, path: str) -> str:
        """A reviewer may name any path, or none."""
        if not path or is_outside(path):
            return path
        return posixpath.relpath(f"/{path}", f"/{self.folder}")

    async def read(self, paths: Collection[str], revision: Revision) -> dict[str, bytes]:
        """Unfiltered, by their paths from the top. Those that do not exist are left out."""
        paths = [path for path in paths if path and not is_outside(path)]
        if revision is None or not self.repository:
            return await trio.to_thread.run_sync(self._on_disk, paths)
        names = [path for path in paths if path.isprintable()]  # git takes one to a line
        ids = await self.repository.ids(*(f"{revision}:./{path}" for path in names))
        blobs: dict[str, bytes] = {}
        await self.repository.read_blobs({*filter(None, ids)}, blobs.__setitem__)
        return {path: blobs[blob] for path, blob in zip(names, ids, strict=True) if blob in blobs}

    def _on_disk(self, paths: Iterable[str]) -> dict[str, bytes]:
        found = {}
        for path in paths:
            if os.path.lexists(file := self.top / path):
                found[path] = b"\0"  # it is there, even if it cannot be read
                with contextlib.suppress(LeftOutError, OSError):
                    is_link = os.path.islink(file)
                    data = os.fsencode(os.readlink(file)) if is_link else None
                    found[path] = data or unfiltered_bytes(str(file))
        return found

    async def _with_reflog(self, git: Repository, name: str) -> Self:
        rows = []
        if not name.startswith(DETACHED):
            with contextlib.suppress(GitError):  # it is unborn, or no local branch
                form = "--no-show-signature", "--date=unix", "--format=%H %gd %gs"
                log = await git.text("log", "-g", *form, f"refs/heads/{name}", "--")
                rows = [[*line.split(" ", 2), ""] for line in log.split("\n") if " " in line]
        is_whole = rows and rows[-1][2].startswith("branch: Created")
        renames = (row[2] for row in rows if row[2].startswith(_RENAMED))
        return evolve(
            self,
            birth=rows[-1][0] + rows[-1][1].rpartition("@")[2] if is_whole else "",
            tips=frozenset(row[0] for row in rows),
            former_names=tuple(one.removeprefix(_RENAMED).split()[0] for one in renames),
        )


async def _checked_out(git: Repository) -> str:
    """During a rebase, the branch that is being rebased."""
    with contextlib.suppress(GitError):
        return (await git.text("symbolic-ref", "-q", "HEAD")).removeprefix("refs/heads/")
    folder = Path(await git.text("rev-parse", "--absolute-git-dir"))
    for kind in ("rebase-merge", "rebase-apply"):
        ref = os.fsdecode(content_of(folder / kind / "head-name")).strip()
        if ref.startswith("refs/heads/"):
            return ref.removeprefix("refs/heads/")
    return DETACHED + (await git.commit("HEAD") or "")


async def _name(git: Repository, compared: Compared | None, head: str, current: str) -> str:
    """A range belongs to its head, however that is spelt."""
    if not compared or compared.uncommitted:
        return current
    spaces = "refs/heads/", "refs/remotes/"
    found = await git.text("for-each-ref", "--format=%(refname)", f"--points-at={head}", *spaces)
    refs = {ref: ref.split("/", 2)[2] for ref in found.split("\n") if ref}
    local = [name for ref, name in refs.items() if ref.startswith(spaces[0])]
    for ref, name in refs.items():
        if compared.head_name in (ref, name):
            twin = name.partition("/")[2]
            return twin if name not in local and twin in local else name
    if head == await git.commit("HEAD"):
        return current
    return local[0] if len(local) == 1 else DETACHED + head
