"""Exit statuses: of a result, of a failure and of a signal."""

import contextlib
import io
import os
import sys
from collections.abc import Awaitable, Callable

from askllm.core.errors import AskError, InvalidInputError
from askllm.frontends.cli.output import print_aside

FAILED = 1
BAD_USAGE = 2
PARTIAL = 3  # there is a result, but not a whole one


def of_result(status: str) -> int:
    return {"complete": 0, "failed": FAILED}.get(status, PARTIAL)


def of_async(work: Callable[[], Awaitable[int]]) -> int:
    """The work's own exit status, or 128 plus the signal that stopped it."""
    import trio  # here, so that `--help` need not wait for it

    from askllm.system.signals import run_until_signalled

    status = trio.run(run_until_signalled, work)
    return status if status >= 0 else 128 - status


def exit_status(work: Callable[[], int]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a model's text is not limited to the locale's
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        status = work()
        sys.stdout.flush()
    except AskError as error:
        print_aside(f"askllm: {error}")
        return BAD_USAGE if isinstance(error, InvalidInputError) else FAILED
    except BrokenPipeError:  # the reader had enough, as `head` does
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
