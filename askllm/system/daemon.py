"""A process that outlives whoever starts it, one to a socket.

A caller that finds nobody takes the daemon's lock, binds its socket, and hands both to the new
process. Connections queue in the kernel until it is ready, and no second daemon is ever started.
The lock's file holds the daemon's process id, and `ready` whenever it is not loading code.
This imports only the standard library, so that a hook or the relay stays quick.
"""

import contextlib
import os
import socket
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from askllm.system.locks import Lock, try_lock

NOT_ON_WINDOWS = "it needs Unix sockets, which Python lacks on Windows"

_SECONDS = 10
_BUFFER_BYTES = 2**18  # macOS has 8 KB by default, and a sender blocks until the rest is read
_ADDRESS_BYTES = 103  # on macOS; Linux takes 107
_LOG_BYTES = 2**20
_DESCRIPTORS = "ASK_LLM_INHERITED"
_READY = b"ready\n"

if sys.platform == "win32":
    _FAMILY = socket.AF_UNSPEC
else:
    _FAMILY = socket.AF_UNIX


class Claim:
    """What makes a process the daemon of `path`."""

    def __init__(self, path: Path, listener: socket.socket, lock: Lock) -> None:
        self.path = path
        self.listener = listener
        self.lock = lock

    @property
    def can_be_found(self) -> bool:
        return self.lock.is_in_place and self.path.is_socket()

    def set_ready(self, is_ready: bool) -> None:
        text = b"%d\n%s" % (os.getpid(), _READY if is_ready else b"")
        with contextlib.suppress(OSError):  # a full disk
            os.lseek(self.lock.fileno(), 0, os.SEEK_SET)
            os.write(self.lock.fileno(), text)
            os.ftruncate(self.lock.fileno(), len(text))

    def step_aside(self) -> None:
        """Free the name for a successor, and go on listening under another."""
        aside = self.path.with_stem(f"{self.path.stem}-leaving-{os.getpid()}")
        with contextlib.suppress(OSError):
            if self.lock.is_in_place:  # or the socket there may be a successor's already
                former = self.lock.path
                os.link(former, aside.with_suffix(".lock"))
                with contextlib.suppress(FileNotFoundError):
                    self.path.rename(aside)
                self.path, self.lock.path = aside, aside.with_suffix(".lock")
                former.unlink()

    def give_up(self) -> None:
        self.listener.close()
        with contextlib.suppress(OSError), self.lock:
            if self.lock.is_in_place:
                self.path.unlink(missing_ok=True)
                silence_mark(self.path).unlink(missing_ok=True)
                self.lock.release(remove=True)


def connect(path: Path) -> socket.socket | None:
    """None if nobody listens."""
    if sys.platform == "win32":
        raise OSError(NOT_ON_WINDOWS)
    if not path.is_socket():
        return None
    with contextlib.suppress(FileNotFoundError, ConnectionError), contextlib.ExitStack() as stack:
        _require_private(path.parent)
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
    for folder in (path.parent.parent, path.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _require_private(path.parent)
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
        os.ftruncate(lock.fileno(), 0)
        silence_mark(path).unlink(missing_ok=True)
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
        subprocess.run(
            # The shell leaves at once, so the daemon is nobody's child.
            ["/bin/sh", "-c", '"$@" >/dev/null & echo $!', "sh", *_python(arguments)],
            stdin=subprocess.DEVNULL,
            stdout=ours.lock.fileno(),
            stderr=log,
            env=_telling_of(ours, environ),
            cwd="/",
            pass_fds=(ours.listener.fileno(), ours.lock.fileno()),
            start_new_session=True,
        )
    return True


def become(ours: Claim, arguments: Sequence[str], environ: Mapping[str, str]) -> None:
    """As `start`, but in place of this process."""
    ours.set_ready(False)
    for descriptor in (ours.listener.fileno(), ours.lock.fileno()):
        os.set_inheritable(descriptor, True)
    os.chdir("/")
    os.execve(sys.executable, _python(arguments), _telling_of(ours, environ))


def inherited() -> Claim:
    """In a daemon that `start` or `become` has started."""
    *numbers, name = os.environ.pop(_DESCRIPTORS).split(" ", 2)
    listener, lock = map(int, numbers)
    for descriptor in (listener, lock):
        os.set_inheritable(descriptor, False)
    path = Path(name)
    return Claim(path, socket.socket(fileno=listener), Lock(path.with_suffix(".lock"), lock))


def holder(path: Path) -> tuple[int | None, bool]:
    """The process id of the last daemon of `path`, and whether it has loaded its code."""
    with contextlib.suppress(OSError, ValueError):
        pid, _, rest = path.with_suffix(".lock").read_bytes().partition(b"\n")
        return int(pid), rest == _READY
    return None, False


def silence_mark(path: Path) -> Path:
    """A caller that waited in vain leaves this for the next. The daemon removes it if it wakes."""
    return path.with_suffix(".silent")


def _python(arguments: Sequence[str]) -> list[str]:
    """-P keeps a project's own `askllm` folder from being imported."""
    return [sys.executable, "-P", *arguments]


def _telling_of(ours: Claim, environ: Mapping[str, str]) -> dict[str, str]:
    return {**environ, _DESCRIPTORS: f"{ours.listener.fileno()} {ours.lock.fileno()} {ours.path}"}


def _require_private(folder: Path) -> None:
    """Whoever can write there could swap the socket for one of their own."""
    if sys.platform != "win32":
        status = folder.stat()
        if status.st_uid != os.getuid():
            raise PermissionError(f"{folder} belongs to another user")
        if status.st_mode & 0o077:
            folder.chmod(status.st_mode & 0o700)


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
