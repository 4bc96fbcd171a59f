"""Sending a message to a daemon that may not run yet, without waiting for it to start.

A sender that finds nobody takes the daemon's lock, binds its socket, and hands both to the new
process. Messages queue in the kernel until it is ready, and no second daemon is ever started.
This imports no Trio, so that a short-lived sender stays quick.
"""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from askllm.system.locks import Lock, try_lock

_SECONDS = 10
_BUFFER_BYTES = 2**18  # macOS has 8 KB by default, and a sender blocks until the rest is read
_DESCRIPTORS = "ASK_LLM_INHERITED"

if sys.platform == "win32":
    _FAMILY = socket.AF_UNSPEC
else:
    _FAMILY = socket.AF_UNIX
_LOG_BYTES = 2**20


def deliver(path: Path, message: bytes, arguments: Sequence[str] | None) -> bool:
    """If nobody listens, start Python with `arguments` and return True; or, with None, give up."""
    give_up = time.monotonic() + _SECONDS
    while not _send(path, message) and arguments is not None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if lock := try_lock(path.with_suffix(".lock")):
            with lock:
                _start(path, lock, message, arguments)
            return True
        if time.monotonic() > give_up:
            raise TimeoutError(f"a process holds the lock of {path}, and does not listen")
        time.sleep(0.01)  # a daemon is leaving, or another sender is about to listen
    return False


def is_served(path: Path) -> bool:
    """The daemon sees this as an empty message."""
    return _send(path, b"")


def inherited_listener() -> socket.socket:
    """In the daemon. The lock stays open, and so held, until the process ends."""
    listener, lock = map(int, os.environ.pop(_DESCRIPTORS).split())
    for descriptor in (listener, lock):
        os.set_inheritable(descriptor, False)
    return socket.socket(fileno=listener)


def _send(path: Path, message: bytes) -> bool:
    with socket.socket(_FAMILY) as connection:
        connection.settimeout(_SECONDS)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        try:
            with contextlib.chdir(path.parent):  # an address holds only some 100 bytes
                connection.connect(path.name)
            connection.sendall(message)
        except (FileNotFoundError, ConnectionError):
            return False
        except OSError:
            if path.is_socket():
                raise
            return False  # some other file is in its place
    return True


def _start(path: Path, lock: Lock, message: bytes, arguments: Sequence[str]) -> None:
    path.unlink(missing_ok=True)
    with socket.socket(_FAMILY) as listener, open_log(path.with_suffix(".log")) as log:
        with contextlib.chdir(path.parent):
            listener.bind(path.name)
        path.chmod(0o600)
        listener.listen(128)
        subprocess.run(
            python_argv(arguments),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
            env={**os.environ, _DESCRIPTORS: f"{listener.fileno()} {lock.fileno()}"},
            cwd="/",
            pass_fds=(listener.fileno(), lock.fileno()),
            start_new_session=True,
        )
    _send(path, message)


def python_argv(arguments: Sequence[str]) -> list[str]:
    """Through a shell that leaves at once, so that the process is nobody's child."""
    # -P keeps a project's own `askllm` folder from being imported.
    return ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, "-P", *arguments]


def open_log(path: Path) -> BinaryIO:
    """An owner-only file to append stderr to. One that has grown large starts afresh."""
    log = open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    if log.tell() > _LOG_BYTES:
        log.truncate(0)
    return log
