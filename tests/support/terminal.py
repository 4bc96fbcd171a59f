"""Running askllm on a pseudo-terminal."""

import contextlib
import os
import pty
import re

from tests.support import quick
from tests.support.world import ASKLLM


def run_on_terminal(world, *arguments, columns=100):
    """The exit status, and all that was written, with escape sequences."""
    quick.leave(quick.PROCESSES)
    ours, theirs = pty.openpty()
    env = {"TERM": "xterm-256color", "COLUMNS": str(columns), "LINES": "40"}
    streams = [theirs, os.dup(theirs), os.dup(theirs)]
    written = b""
    with world.running([*ASKLLM, *arguments], streams, **env) as process:
        with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
            while data := screen.read(65536):
                written += data
        return process.wait_blocking(), written.decode()


def unstyled(text):
    return re.sub(r"\x1b\[[0-?]*[@-~]", "", text)


def as_seen(written, height=40):
    """The scrollback and the screen that are left, for the few controls that askllm sends."""
    lines, row, column = [""], 0, 0
    top = 0  # of the screen: the cursor cannot go above it
    for up, control, text in re.findall(
        r"\x1b\[(\d+)A|(\x1b\[[0-?]*[@-~]|\r|\n)|([^\x1b\r\n]+)", written
    ):
        if up:
            row = max(top, row - int(up))
        elif control == "\x1b[J":
            assert (row, column) != (top, 0), "tmux would copy the screen to its scrollback"
            lines[row:] = [lines[row][:column]]
        elif control == "\x1b[K":
            lines[row] = lines[row][:column]
        elif control in ("\r", "\n"):
            row, column = row + (control == "\n"), 0
            lines += [""] * (row + 1 - len(lines))
            top = max(top, row + 1 - height)
        elif text:
            lines[row] = lines[row][:column] + text + lines[row][column + len(text) :]
            column += len(text)
    return "\n".join(line.rstrip() for line in lines).strip("\n")
