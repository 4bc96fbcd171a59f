"""Running git so that it only reads, and answers alike however the user has set it up.

Only plumbing commands are used: they pass over most of the user's settings, and unlike `git diff`
and `git status` they never refresh the index. Settings that say what the files are (ignore rules,
filters, `safe.directory`) still hold.
"""

import contextlib
import os
import shutil
import stat
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

import trio
from attrs import evolve, frozen

from askllm.core import limits
from askllm.core.errors import InvalidInputError, NotInstalledError
from askllm.core.settings import Settings
from askllm.core.text import shortened
from askllm.system.git_safety import SAFE_OPTIONS, git_environment
from askllm.system.process import Child, Command, open_child

LARGEST_FILE = limits.INPUT_BYTES  # git compares none that is larger

_SETTINGS = (
    f"core.bigFileThreshold={LARGEST_FILE}",
    f"core.hooksPath={os.devnull}",  # a fetch would run some, and they may be the change's own
    "core.looseCompression=0",
    "core.quotePath=true",
    "core.safecrlf=false",
    "diff.suppressBlankEmpty=false",
)
_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"})

Take = Callable[[str, bytes], object]


class GitError(InvalidInputError):
    """Git ended with a failure."""

    status = 128  # some commands say "no" or "none" with 1


@frozen
class Repository:
    top: Path
    program: str
    env: Mapping[str, str]

    @classmethod
    async def around(cls, folder: Path, settings: Settings) -> Self:
        environ = settings.environ
        env = git_environment(environ, folder, settings.folder)
        program = shutil.which("git", path=env["PATH"])
        if not program:
            raise NotInstalledError("`diff` needs git, which is not on PATH: install it.")
        found = cls(folder, program, env | _VARIABLES)
        try:
            top = await found.text("rev-parse", "--show-toplevel")
        except GitError as error:
            if "not a git repository" not in error.cause:
                raise
            raise GitError(
                f"{folder} is not in a git repository, so name `files` in place of `diff`."
            ) from error
        found = evolve(found, top=Path(top))
        # In a hook, `git commit -a` and `git commit PATH` keep what is staged in another index.
        if index := environ.get("GIT_INDEX_FILE"):
            own = await found.text("rev-parse", "--absolute-git-dir")
            if os.path.realpath((found.top / index).parent) == os.path.realpath(own):
                return evolve(found, env={**found.env, "GIT_INDEX_FILE": index})
        return found

    def path_of(self, file: Path) -> str:
        """As git names it."""
        return Path(os.path.relpath(file, self.top)).as_posix()

    async def stream(
        self, take: Callable[[bytes], object], *arguments: str, given: bytes = b""
    ) -> None:
        async with open_child(self._command(*arguments)) as child:
            child.send_last(given)
            while data := await child.receive():
                take(data)
            if status := await child.wait():
                failure = self._failure(arguments[0], child)
                failure.status = status
                raise failure

    async def text(self, *arguments: str, given: str = "") -> str:
        chunks: list[bytes] = []
        await self.stream(chunks.append, *arguments, given=os.fsencode(given))
        return os.fsdecode(b"".join(chunks)).removesuffix("\n")

    async def paths(self, command: str, *arguments: str, given: str = "") -> list[str]:
        return (await self.text(command, "-z", *arguments, given=given)).split("\0")[:-1]

    async def agrees(self, *arguments: str) -> bool:
        """For a command that answers by its exit status."""
        try:
            await self.text(*arguments)
        except GitError as error:
            if error.status != 1:
                raise
            return False
        return True

    async def commit(self, revision: str) -> str | None:
        """The commit's id, or None if `revision` names none."""
        if revision.startswith(("-", "^")) or "\0" in revision:
            return None
        try:
            return await self.text("rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}")
        except GitError:
            return None

    async def empty_tree(self) -> str:
        return await self.text("hash-object", "-t", "tree", os.devnull)

    async def ids(self, *names: str) -> list[str]:
        """Of several objects, by one run of git. "" for a name of none."""
        return await self._describe("objectname", names)

    async def sizes(self, ids: Sequence[str]) -> dict[str, int]:
        """In bytes. 0 for an object that git lacks."""
        found = await self._describe("objectsize", ids)
        return {name: int(size or 0) for name, size in zip(ids, found, strict=True)}

    async def read_blobs(self, ids: Iterable[str], take: Take) -> None:
        """Hands `take`, in a thread, each that exists, up to a byte over the largest size."""
        pending = deque(ids)
        while pending:
            async with open_child(self._command("cat-file", "--batch")) as child:
                child.send_last("\n".join([*pending, ""]).encode())
                await self._take_blobs(child, pending, take)

    async def with_filter(self, paths: Iterable[str], *but: str) -> list[str]:
        """Those that git puts through a clean filter, such as nbstripout."""
        if not (given := "\0".join(paths)):
            return []
        fields = await self.paths("check-attr", "--stdin", "filter", given=given)
        rows = zip(fields[::3], fields[2::3], strict=True)
        return [path for path, name in rows if name not in ("unspecified", "unset", *but)]

    async def ids_on_disk(self, paths: Iterable[str], *options: str) -> dict[str, str]:
        """The id that git would give each plain file that it can read."""
        if not (plain := [path for path in paths if _is_plain(self.top / path)]):
            return {}
        given = "\n".join('"' + path.translate(_ESCAPES) + '"' for path in plain)
        found = await self.text("hash-object", *options, "--stdin-paths", given=given)
        return dict(zip(plain, found.split("\n"), strict=True))

    async def read_as_stored(self, paths: Sequence[str], take: Take) -> None:
        """Files on disk, as git would store them. It does so in a folder of ours."""
        if not paths:
            return
        with tempfile.TemporaryDirectory(prefix="askllm-") as folder:
            scratch = evolve(self, env={**self.env, "GIT_OBJECT_DIRECTORY": folder})
            owners = defaultdict(list)
            for path, blob in (await scratch.ids_on_disk(paths, "-w")).items():
                owners[blob].append(path)

            def hand_out(blob: str, data: bytes) -> None:
                for path in owners[blob]:
                    take(path, data)

            await scratch.read_blobs(owners, hand_out)

    async def worktrees(self) -> list[Path]:
        lines = (await self.text("worktree", "list", "--porcelain")).split("\n")
        return [Path(line[9:]) for line in lines if line.startswith("worktree ")]

    async def _describe(self, field: str, names: Sequence[str]) -> list[str]:
        if not names:
            return []
        found = await self.text("cat-file", f"--batch-check=%({field})", given="\n".join(names))
        return ["" if " " in line else line for line in found.split("\n")]

    def _command(self, *arguments: str) -> Command:
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        return Command((self.program, *SAFE_OPTIONS, *settings, *arguments), self.env, self.top)

    def _failure(self, command: str, child: Child) -> GitError:
        words = shortened(" ".join(child.stderr.split()), limits.ERROR_CHARS)
        return GitError(f"git {command} failed in {self.top}: {words}")

    async def _take_blobs(self, child: Child, pending: deque[str], take: Take) -> None:
        """Stops after one that is too large, whose rest nobody should wait for."""
        buffer = bytearray()

        async def more() -> None:
            if not (data := await child.receive()):
                await child.wait()
                raise self._failure("cat-file", child)
            buffer.extend(data)

        while pending:
            while (start := buffer.find(b"\n") + 1) == 0:
                await more()
            blob, (_, kind, *size) = pending.popleft(), buffer[:start].split()
            length = int(size[0]) if size else -1  # a missing one has only its line
            end = start + min(length, LARGEST_FILE + 1)
            while len(buffer) <= end:
                await more()
            if kind == b"blob":
                await trio.to_thread.run_sync(take, blob, bytes(buffer[start:end]))
            if length > LARGEST_FILE:
                return
            del buffer[: end + 1]


def _is_plain(file: Path) -> bool:
    with contextlib.suppress(OSError):
        status = file.lstat()
        is_small = stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE
        return is_small and os.access(file, os.R_OK)
    return False
