"""Logging, to stderr. Log sizes and kinds: never a prompt, an answer or a key."""

import logging
import traceback

from askllm.core.errors import UnavailableError
from askllm.core.settings import Settings, Variable

LEVEL = Variable("GMCPT_LOG_LEVEL", "`debug`, `info`, `warn` or `error`.", "warn")

_log = logging.getLogger(__name__)

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "error": logging.ERROR}


def configure(settings: Settings) -> None:
    level = _LEVELS.get(settings.text(LEVEL).lower(), logging.WARNING)
    # Libraries stay at warnings: below that they log whole messages.
    logging.basicConfig(level=max(level, logging.WARNING), format="[GMCPT] %(message)s")
    logging.getLogger("askllm").setLevel(level)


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
