"""Processes that outlive whoever starts them, one to a socket.

Any number may be started at once. Each tries to `claim` the socket; one wins, and the others
leave as soon as the winner listens. So a starter that sees a line on stdout can connect.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from pathlib import Path

import trio

from askllm.core.errors import UnavailableError
from askllm.core.settings import DEPTH
from askllm.system.activation import open_log, python_argv
from askllm.system.folders import make_private
from askllm.system.locks import is_held, try_lock

_POLL_SECONDS = 0.02
NOT_ON_WINDOWS = "it needs Unix sockets, which Python lacks on Windows"

_ADDRESS_BYTES = 103  # on macOS; Linux takes 107


def require_daemons(feature: str, instead: str) -> None:
    """Refuse a feature that needs a daemon, on a system where none can run."""
    if sys.platform == "win32":
        raise UnavailableError(f"{feature} does not run here: {NOT_ON_WINDOWS}.", instead)


async def start_detached(arguments: Sequence[str], env: Mapping[str, str], log: Path) -> bool:
    """Run `askllm ARGUMENTS` until it calls `announce` (True) or exits (False).

    It is nobody's child, holds none of our pipes and no folder, and appends its stderr to `log`.
    """
    if sys.platform == "win32":
        raise OSError(NOT_ON_WINDOWS)
    make_private(log.parent)
    with trio.CancelScope(shield=True), open_log(log) as errors:
        shell = await trio.lowlevel.open_process(
            python_argv(["-m", "askllm", *arguments]),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env={name: text for name, text in env.items() if name != DEPTH.name},
            cwd="/",
            start_new_session=True,
        )
        await shell.wait()
    assert shell.stdout
    async with shell.stdout:
        return bool(await shell.stdout.receive_some())


def announce(line: str) -> None:
    """Tell the starter, if it still waits, that the socket is served."""
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), os.fsencode(f"{line}\n"))


@contextlib.asynccontextmanager
async def claim(socket: Path) -> AsyncIterator[trio.SocketListener | None]:
    """The listener, or None if another process serves `socket`. Waits for one that is leaving."""
    make_private(socket.parent)
    while not (lock := try_lock(_lock_file(socket))):
        if await is_listening(socket):
            yield None
            return
        await trio.sleep(_POLL_SECONDS)
    try:
        async with open_listener(socket) as listener:
            yield listener
    finally:
        lock.release(remove=True)


def is_claimed(socket: Path) -> bool:
    """Whether its daemon lives. One that was killed leaves the socket's file behind."""
    return is_held(_lock_file(socket))


async def wait_released(socket: Path) -> None:
    while is_claimed(socket):  # noqa: ASYNC110
        await trio.sleep(_POLL_SECONDS)


def _lock_file(socket: Path) -> Path:
    return socket.with_suffix(".lock")


@contextlib.asynccontextmanager
async def open_listener(path: Path) -> AsyncIterator[trio.SocketListener]:
    """Listen for the length of the block. Hold a lock first: what is at `path` is replaced."""
    make_private(path.parent)
    path.unlink(missing_ok=True)
    try:
        with trio.socket.socket(trio.socket.AF_UNIX) as handle:
            with _address(path) as address:
                await handle.bind(address)
            path.chmod(0o600)
            handle.listen(256)
            yield trio.SocketListener(handle)
    finally:
        path.unlink(missing_ok=True)


async def connect(path: Path) -> trio.SocketStream:
    """Raises OSError if nobody listens, or if the socket is another user's."""
    if sys.platform == "win32":
        raise OSError(NOT_ON_WINDOWS)
    if path.stat().st_uid != os.getuid():
        raise PermissionError(f"{path} belongs to another user")
    with _address(path) as address:
        return await trio.open_unix_socket(address)


async def is_listening(path: Path) -> bool:
    try:
        stream = await connect(path)
    except OSError:
        return False
    await trio.aclose_forcefully(stream)
    return True


@contextlib.contextmanager
def _address(path: Path) -> Iterator[str]:
    """A long path is reached through a short-lived link to its folder."""
    if len(os.fsencode(path)) <= _ADDRESS_BYTES:
        yield str(path)
        return
    with tempfile.TemporaryDirectory(prefix="askllm-", dir="/tmp") as folder:  # TMPDIR may be long
        link = Path(folder, "to")
        link.symlink_to(path.parent.absolute())
        yield str(link / path.name)
