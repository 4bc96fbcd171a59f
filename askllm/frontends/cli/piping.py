"""Standard input, which may be a terminal, a pipe, a file or closed."""

import os
import sys

from askllm.core import limits
from askllm.core.errors import InvalidInputError


def is_typed() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def is_piped() -> bool:
    return sys.stdin is not None and not sys.stdin.isatty()


def read_all() -> bytes:
    data = sys.stdin.buffer.read(limits.INPUT_BYTES + 1) if sys.stdin else b""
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
