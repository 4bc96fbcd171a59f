"""Standard input, which may be a terminal, a pipe, a file or closed."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable

from askllm.core import limits
from askllm.core.errors import InvalidInputError


def is_typed() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def is_piped() -> bool:
    return sys.stdin is not None and not sys.stdin.isatty()


def read_all() -> bytes:
    data = sys.stdin.buffer.read(limits.INPUT_BYTES + 1) if sys.stdin else b""
    return _within_limit(data)


def read_offered(patience: float | None, is_wanted: Callable[[bytes], bool]) -> bytes:
    """For a stdin that may stay open and silent. Once what has come is wanted, all is awaited."""
    data = bytearray()

    def read() -> None:  # unbuffered, for the reason in `receive`
        with contextlib.suppress(OSError):
            while len(data) <= limits.INPUT_BYTES and (chunk := os.read(0, 65_536)):
                data.extend(chunk)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(patience)
    if not is_wanted(so_far := bytes(data)):
        return so_far
    reader.join()
    return _within_limit(bytes(data))


def _within_limit(data: bytes) -> bytes:
    if len(data) > limits.INPUT_BYTES:
        raise InvalidInputError(
            f"Piped input is over {limits.INPUT_BYTES // 2**20} MiB: send less."
        )
    return data


async def receive() -> bytes:
    """What comes next, or nothing at the end."""
    import trio  # here, so that a command's `--help` need not wait for it

    if sys.stdin is None:
        return b""
    # Unbuffered: a thread abandoned inside `sys.stdin` would hold its lock while Python exits.
    return await trio.to_thread.run_sync(os.read, 0, 65_536, abandon_on_cancel=True)
