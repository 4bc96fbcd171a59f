"""Exit statuses: of a result, of a failure, of a signal and of output that cannot be written."""

import contextlib
import errno
import signal
import sys
from collections.abc import Awaitable, Callable

from askllm.core.errors import AskError, InvalidInputError
from askllm.frontends.cli.output import Guarded, print_aside

FAILED = 1
BAD_USAGE = 2
PARTIAL = 3  # there is a result, but not a whole one
IO_ERROR = 74  # as in sysexits.h
_HUNG_UP, _BROKEN_PIPE = 129, 141  # as if SIGHUP or SIGPIPE had ended us


def of_result(status: str) -> int:
    return {"complete": 0, "failed": FAILED}.get(status, PARTIAL)


def of_error(error: AskError) -> int:
    """Prints it too."""
    print_aside(f"askllm: {error}")
    return BAD_USAGE if isinstance(error, InvalidInputError) else FAILED


def of_async(work: Callable[[], Awaitable[int]], wind_up: Callable[[], bool] | None = None) -> int:
    """The work's own exit status, or 128 plus the signal that stopped it."""
    import trio  # here, so that `--help` need not wait for it

    from askllm.system.tasks import run_until_signalled

    status = trio.run(run_until_signalled, work, wind_up)
    return status if status >= 0 else 128 - status


def exit_status(work: Callable[[], int]) -> int:
    """Nothing that the machine does to a command ends it in a traceback."""
    stdout = Guarded(sys.stdout, is_needed=True)
    with (
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(Guarded(sys.stderr, is_needed=False)),
    ):
        try:
            status = _of_work(work)
            stdout.flush()
        except Exception:  # on its way here, a failed write may have been grouped or wrapped
            if not stdout.failure:
                raise
        return _of_failed_write(stdout, stdout.failure) if stdout.failure else status


def _of_work(work: Callable[[], int]) -> int:
    try:
        return work()
    except AskError as error:
        return of_error(error)
    except KeyboardInterrupt:  # before Trio has started, as while a pipe is read
        return 128 + signal.SIGINT
    except OSError as error:
        what = error.filename or "a file or stream"
        print_aside(f"askllm: {what} cannot be used: {error.strerror or error}.")
        return IO_ERROR


def _of_failed_write(stdout: Guarded, failure: OSError) -> int:
    if isinstance(failure, BrokenPipeError):  # the reader had enough, as `head` does
        return _BROKEN_PIPE
    if failure.errno == errno.EIO and stdout.was_terminal:
        return _HUNG_UP
    remedy = f", but `askllm show {stdout.job_id}` has the result" if stdout.job_id else ""
    print_aside(f"askllm: stdout cannot be written ({failure.strerror}){remedy}.")
    return IO_ERROR
