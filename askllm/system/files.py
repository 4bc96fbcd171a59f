"""Reading a file that may not be there, and writing one so that no reader sees half of it."""

import contextlib
import os
import stat
from pathlib import Path


def content_of(path: Path) -> bytes:
    """Nothing unless it is a plain file that can be read: a `.env` can be a named pipe."""
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            return path.read_bytes()
    return b""


def write_atomically(path: Path, data: bytes, *, mode: int = 0o600, synced: bool = False) -> None:
    """Creates missing folders. A file that exists keeps its mode, and a link to it stays a link."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileNotFoundError):
        mode = stat.S_IMODE(target.stat().st_mode)
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            if synced:  # or a power cut could leave the new name on an empty file
                file.flush()
                os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
