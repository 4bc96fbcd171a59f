"""Telling whether the process that runs a job is alive.

Each one holds a lock of its own. A pid would not do: it is reused, and means nothing in another
container that shares the folder.
"""

import contextlib
import re
import secrets
import time
from pathlib import Path

from askllm.system.folders import make_private
from askllm.system.locks import Lock, is_held, last_beat, try_lock

_NAME = re.compile("[0-9a-f]{16}")
_SETTLED_SECONDS = 3600  # a newer file may be one that its owner is about to lock


class Owners:
    """No folder means that the store is in memory, where we are the only owner."""

    def __init__(self, folder: Path | None) -> None:
        self.us = secrets.token_hex(8)
        self._folder = folder
        self._lock: Lock | None = None

    def enrol(self) -> None:
        """Must come before anything is stored under our name."""
        if not self._folder or (self._lock and self._lock.path.exists()):
            return
        self.close()
        self._lock = try_lock(make_private(self._folder) / self.us)
        for path in self._folder.iterdir():
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > _SETTLED_SECONDS and not is_held(path):
                    path.unlink()

    def is_alive(self, owner: object) -> bool:
        return owner == self.us or bool((path := self._file_of(owner)) and is_held(path))

    def beat(self) -> None:
        if self._lock:
            self._lock.beat()

    def last_beat(self, owner: object) -> int | None:
        return last_beat(path) if (path := self._file_of(owner)) else None

    def _file_of(self, owner: object) -> Path | None:
        name = isinstance(owner, str) and _NAME.fullmatch(owner)  # its cell may be damaged
        return self._folder / name[0] if name and self._folder else None

    def close(self) -> None:
        if self._lock:
            with contextlib.suppress(OSError):
                self._lock.release(remove=True)
            self._lock = None
