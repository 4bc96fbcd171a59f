"""Locks between processes. The kernel releases one when its holder dies, however it dies."""

import contextlib
import os
import sys
import time
from pathlib import Path
from typing import Self

SILENT_SECONDS = 30  # a busy machine can be nearly this slow


class Lock:
    """An exclusive lock that is held. Child processes do not inherit it."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path = path
        self._descriptor: int | None = descriptor

    def fileno(self) -> int:
        """On POSIX, a child that is passed this holds the lock until it ends."""
        assert self._descriptor is not None
        return self._descriptor

    @property
    def is_in_place(self) -> bool:
        """False once it is released or its file is deleted: another can then take the lock."""
        return self._descriptor is not None and _is_in_place(self._descriptor, self.path)

    def beat(self) -> None:
        """Shows a `Pulse` that the holder is not suspended."""
        with contextlib.suppress(OSError):
            os.utime(self.path)

    def release(self, *, remove: bool = False) -> None:
        """Removing the file is safe: a taker checks that what it locked is still in place."""
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            if remove:
                _close_and_remove(descriptor, self.path)
            else:
                _close(descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


class Pulse:
    """Watches a holder's beats. Silence is counted in looks, so a laptop's sleep is only one."""

    def __init__(self, seconds_per_look: float) -> None:
        self._patience = SILENT_SECONDS / seconds_per_look
        self._last: int | None = None
        self._missed = 0

    def has_stopped(self, beat: int | None) -> bool:
        self._missed = self._missed + 1 if beat == self._last else 0
        self._last = beat
        return self._missed > self._patience


def last_beat(path: Path) -> int | None:
    with contextlib.suppress(OSError):
        return path.stat().st_mtime_ns
    return None


def try_lock(path: Path) -> Lock | None:
    """The lock, or None if another has it, in this process or any other. The folder must exist."""
    while True:
        descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
        lock = None
        try:
            if _take(descriptor, exclusive=True):
                if _is_in_place(descriptor, path):
                    lock = Lock(path, descriptor)
                    return lock
            elif not _take(descriptor, exclusive=False):
                return None
        finally:
            if not lock:
                _close(descriptor)
        time.sleep(0.001)  # only `is_held` was in the way, or the file has just been removed


def is_held(path: Path) -> bool:
    """Creates nothing, and never makes a `try_lock` fail."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    try:
        return not _take(descriptor, exclusive=False)
    finally:
        _close(descriptor)


def _is_in_place(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except (FileNotFoundError, NotADirectoryError):
        return False


if sys.platform == "win32":
    # `msvcrt.locking` has no shared lock, so a probe would pass for a holder.
    import ctypes
    import msvcrt

    _AT_ONCE, _EXCLUSIVE, _LOCK_VIOLATION = 0x1, 0x2, 33
    _Overlapped = ctypes.c_uint64 * 4  # all zero: from the first byte
    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)

    def _handle(descriptor: int) -> ctypes.c_void_p:
        return ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))

    def _take(descriptor: int, *, exclusive: bool) -> bool:
        flags = _AT_ONCE | (_EXCLUSIVE if exclusive else 0)
        if _kernel.LockFileEx(_handle(descriptor), flags, 0, 1, 0, _Overlapped()):
            return True
        if (error := ctypes.get_last_error()) != _LOCK_VIOLATION:
            raise ctypes.WinError(error)
        return False

    def _close(descriptor: int) -> None:
        # Closing alone frees the lock only when Windows gets round to it.
        _kernel.UnlockFileEx(_handle(descriptor), 0, 1, 0, _Overlapped())
        os.close(descriptor)

    def _close_and_remove(descriptor: int, path: Path) -> None:
        _close(descriptor)
        with contextlib.suppress(PermissionError):  # a file that anyone has open is not removed
            path.unlink(missing_ok=True)

else:
    import fcntl

    _close = os.close

    def _take(descriptor: int, *, exclusive: bool) -> bool:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            return True
        return False

    def _close_and_remove(descriptor: int, path: Path) -> None:
        try:
            if _is_in_place(descriptor, path):
                path.unlink(missing_ok=True)
        finally:
            os.close(descriptor)
