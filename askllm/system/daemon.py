"""A process that outlives whoever starts it, one to a socket.

A caller that finds nobody takes the daemon's lock, binds its socket, and hands both to the new
process. Connections queue in the kernel until it is ready, and no second daemon is ever started.
This imports only the standard library, so that a hook or the relay stays quick.
"""

import contextlib
import os
import socket
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from askllm.system.locks import Lock, try_lock

NOT_ON_WINDOWS = "it needs Unix sockets, which Python lacks on Windows"

_SECONDS = 10
_BUFFER_BYTES = 2**18  # macOS has 8 KB by default, and a sender blocks until the rest is read
_ADDRESS_BYTES = 103  # on macOS; Linux takes 107
_LOG_BYTES = 2**20
_DESCRIPTORS = "ASK_LLM_INHERITED"

if sys.platform == "win32":
    _FAMILY = socket.AF_UNSPEC
else:
    _FAMILY = socket.AF_UNIX


class Claim(NamedTuple):
    """What makes a process the daemon of `path`."""

    path: Path
    listener: socket.socket
    lock: Lock

    def give_up(self) -> None:
        self.listener.close()
        self.path.unlink(missing_ok=True)
        self.lock.release(remove=True)


def connect(path: Path) -> socket.socket | None:
    """None if nobody listens."""
    if sys.platform == "win32":
        raise OSError(NOT_ON_WINDOWS)
    if not path.is_socket():
        return None
    with contextlib.suppress(FileNotFoundError, ConnectionError), contextlib.ExitStack() as stack:
        if path.stat().st_uid != os.getuid():  # it is about to be told our keys
            raise PermissionError(f"{path} belongs to another user")
        connection = stack.enter_context(socket.socket(_FAMILY))
        connection.settimeout(_SECONDS)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        with _address(path) as address:
            connection.connect(address)
        stack.pop_all()
        return connection
    return None


def claim(path: Path) -> Claim | None:
    """None if another process listens. Waits for one that is leaving, or about to listen."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    give_up = time.monotonic() + _SECONDS
    while not (lock := try_lock(path.with_suffix(".lock"))):
        if connection := connect(path):
            connection.close()
            return None
        if time.monotonic() > give_up:
            raise TimeoutError(f"a process holds the lock of {path}, and does not listen")
        time.sleep(0.01)
    with contextlib.ExitStack() as stack:
        stack.enter_context(lock)
        path.unlink(missing_ok=True)
        listener = stack.enter_context(socket.socket(_FAMILY))
        with _address(path) as address:
            listener.bind(address)
        path.chmod(0o600)
        listener.listen(128)
        stack.pop_all()
    return Claim(path, listener, lock)


def start(path: Path, arguments: Sequence[str], environ: Mapping[str, str]) -> bool:
    """Have Python run with `arguments` as the daemon of `path`. False if there already is one."""
    import subprocess

    if not (ours := claim(path)):
        return False
    with ours.listener, ours.lock, _open_log(path.with_suffix(".log")) as log:
        descriptors = ours.listener.fileno(), ours.lock.fileno()
        subprocess.run(
            # The shell leaves at once, so the daemon is nobody's child. -P keeps a project's own
            # `askllm` folder from being imported.
            ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, "-P", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            env={**environ, _DESCRIPTORS: f"{descriptors[0]} {descriptors[1]} {path}"},
            cwd="/",
            pass_fds=descriptors,
            start_new_session=True,
        )
    return True


def inherited() -> Claim:
    """In a daemon that `start` has started."""
    *numbers, name = os.environ.pop(_DESCRIPTORS).split(" ", 2)
    listener, lock = map(int, numbers)
    for descriptor in (listener, lock):
        os.set_inheritable(descriptor, False)
    path = Path(name)
    return Claim(path, socket.socket(fileno=listener), Lock(path.with_suffix(".lock"), lock))


@contextlib.contextmanager
def _address(path: Path) -> Iterator[str]:
    """A long path is reached through a short-lived link to its folder."""
    if len(os.fsencode(path)) <= _ADDRESS_BYTES:
        yield str(path)
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix="askllm-", dir="/tmp") as folder:  # TMPDIR may be long
        link = Path(folder, "to")
        link.symlink_to(path.parent.absolute())
        yield str(link / path.name)


def _open_log(path: Path) -> BinaryIO:
    """An owner-only file to append stderr to. One that has grown large starts afresh."""
    log = open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    if log.tell() > _LOG_BYTES:
        log.truncate(0)
    return log
