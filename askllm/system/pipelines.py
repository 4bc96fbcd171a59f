"""The programs on either side of us in a shell's pipeline. Only Linux tells who they are."""

import contextlib
import os
import stat
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

FileId = tuple[int, int]  # device and inode

_PROCESSES = Path("/proc")

# In the broker: the `output_files` of the command for which the task at hand works.
callers_outputs: ContextVar[tuple[FileId, ...] | None] = ContextVar("outputs", default=None)


def file_id(path: int | str | Path) -> FileId | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def feeding_programs() -> list[str]:
    """The names of the programs whose output is our input."""
    names = []
    for process in _holders(0, 1):
        with contextlib.suppress(OSError):
            names.append((process / "comm").read_text(errors="replace").strip())
    return names


def output_files() -> set[FileId]:
    """The files that our output goes to, by `>` or through a program such as `tee`."""
    if (theirs := callers_outputs.get()) is not None:
        return set(theirs)
    found: set[FileId] = set()
    outlets: list[int | Path] = [1, 2]
    while outlets:
        if (known := file_id(outlet := outlets.pop())) and known not in found:
            found.add(known)
            for reader in _holders(outlet, 0):
                with contextlib.suppress(OSError):  # a link's own mode is that of the descriptor
                    held = (reader / "fd").iterdir()
                    outlets += (link for link in held if link.lstat().st_mode & stat.S_IWUSR)
    return found


def _holders(pipe: int | Path, descriptor: int) -> Iterator[Path]:
    """The processes that have `pipe`, if it is one, under this number."""
    with contextlib.suppress(OSError):
        if stat.S_ISFIFO(os.stat(pipe).st_mode):
            wanted = file_id(pipe)
            for name in filter(str.isdecimal, os.listdir(_PROCESSES)):
                if file_id(f"{_PROCESSES}/{name}/fd/{descriptor}") == wanted:
                    yield _PROCESSES / name
