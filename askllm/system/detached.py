"""How every daemon is started. Hooks import this, so it imports no Trio."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

_LOG_BYTES = 2**20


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
