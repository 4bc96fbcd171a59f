"""Logging, to stderr. Log sizes and kinds: never a prompt, an answer or a key."""

import contextlib
import logging
import traceback
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from askllm.core.errors import UnavailableError
from askllm.core.settings import Settings, Variable

LEVEL = Variable("GMCPT_LOG_LEVEL", "`debug`, `info`, `warn` or `error`.", "warn")

OF_CONFIG = "askllm.service.config.file"  # the logger of its mistakes

_log = logging.getLogger(__name__)

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "error": logging.ERROR}

# In the broker, who is told what the task at hand logs. A task that it starts inherits this.
listener: ContextVar[Callable[[logging.LogRecord], None] | None] = ContextVar("log", default=None)


def configure(settings: Settings) -> None:
    level, stderr = _level(settings), logging.StreamHandler()
    stderr.setLevel(level)
    # Libraries stay at warnings: below that they log whole messages.
    logging.basicConfig(
        level=max(level, logging.WARNING), format="[GMCPT] %(message)s", handlers=[stderr]
    )
    logging.getLogger("askllm").setLevel(level)


@contextlib.contextmanager
def passed_to(hear: Callable[[logging.LogRecord], None], settings: Settings) -> Iterator[None]:
    """Give a caller what is logged for it, at its own level. A thread may call `hear`."""
    level, ours = _level(settings), logging.getLogger("askllm")
    ours.setLevel(min(level, ours.getEffectiveLevel()))
    ours.addHandler(_PASSING)
    token = listener.set(lambda record: hear(record) if record.levelno >= level else None)
    try:
        yield
    finally:
        listener.reset(token)


def _level(settings: Settings) -> int:
    return _LEVELS.get(settings.text(LEVEL).lower(), logging.WARNING)


class _Passing(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if hear := listener.get():
            hear(record)


_PASSING = _Passing()


def describe_bug(error: BaseException) -> str:
    """An unexpected error's type and place. Its message may quote a prompt, so it stays out."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = traceback.extract_tb(error.__traceback__)
    place = f" in {frames[-1].name}, line {frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{place}"


def report_bug(error: BaseException, during: str) -> UnavailableError:
    """Log it, and give the error that the caller gets in its place."""
    _log.error("%s failed: %s", during, describe_bug(error))
    cause = f"askllm met a bug of its own ({describe_bug(error)})"
    return UnavailableError(cause, "Try again, and please report it.")
