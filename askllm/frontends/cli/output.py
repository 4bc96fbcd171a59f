"""Plain output, for pipes and scripts, and what happens when it cannot be written."""

import contextlib
import errno
import io
import json
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, TextIO

from askllm.core.text import inert
from askllm.frontends.cli.remedies import reworded


class UnwritableError(Exception):
    """No OSError: libraries take those for their own, and Rich would exit with 1."""


class Guarded:
    """Stdout or stderr. After a failed write the rest is dropped, so that nothing fails again at
    exit. Only the loss of a stream that `is_needed` stops the command."""

    def __init__(self, stream: TextIO | None, *, is_needed: bool) -> None:
        if isinstance(stream, io.TextIOWrapper):  # a model's text is not limited to the locale's
            stream.reconfigure(encoding="utf-8", errors="replace")
        self._stream = stream or io.StringIO()
        self._is_closed, self._is_needed = stream is None, is_needed
        self.was_terminal = self._stream.isatty()
        self.failure: OSError | None = None
        self.job_id: str | None = None  # where what was to be written can be had again

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        def write() -> None:
            if self._is_closed and text:
                raise OSError(errno.EBADF, "it is closed")
            self._stream.write(text)

        self._attempt(write)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], None]) -> None:
        if self.failure:
            return
        try:
            action()
        except OSError as error:
            self.failure = error
            with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if self._is_needed:
                raise UnwritableError from error


def on_terminal() -> bool:
    return sys.stdout.isatty()


def print_json(value: Any) -> None:
    # On a terminal, escaping also disarms the control characters that JSON lets through.
    print(json.dumps(value, indent=2, ensure_ascii=on_terminal()))


def print_text(text: str) -> None:
    text = inert(text) if on_terminal() else text
    sys.stdout.write(text if text.endswith("\n") else f"{text}\n")


def print_aside(text: str) -> None:
    """On stderr, where it stays out of what a script reads."""
    print(inert(reworded(text)), file=sys.stderr)


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print_aside(f"askllm: warning: {warning}")
