"""tree-sitter in a process of its own, which ends by itself once nobody asks.

Its time limits are not enough: 40 KB of `f<f<f<` keep the Java parser in one step for over a
minute, with Python's lock held. A process can be ended, and its crash is only a missing answer.
"""

import atexit
import contextlib
import marshal
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from askllm.context.grammars import grammar_of

LARGEST = 1_000_000  # characters
SECONDS = 3.0  # for one file
PROCESSES = 2  # the second starts only while the first is busy

_IDLE_SECONDS = 3.0  # it outlasts the search between the two times that a review needs it
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[3:]; from askllm.context.parser import serve; "
    "serve(*map(float, sys.argv[1:3]))"
)


class _Process:
    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._used_at = 0.0

    def exchange(self, message: bytes) -> bytes:
        """Empty if the process ended first."""
        if time.monotonic() > self._used_at + _IDLE_SECONDS - 1:  # it may be about to end
            self.end()
        with contextlib.suppress(OSError):
            child = self._child = self._child or _started()
            assert child.stdin
            assert child.stdout
            child.stdin.write(len(message).to_bytes(8) + message)
            child.stdin.flush()
            size = int.from_bytes(child.stdout.read(8))
            if size and len(answer := child.stdout.read(size)) == size:
                self._used_at = time.monotonic()
                return answer
        self.end()
        return b""

    def end(self) -> None:
        child, self._child = self._child, None
        if child:
            with contextlib.suppress(OSError), child:
                child.kill()


def _started() -> subprocess.Popen[bytes]:
    # Not the current folder, which is the project under review.
    paths = [str(Path(__file__).parents[2]), *filter(os.path.isabs, sys.path)]
    ours = os.environ  # noqa: TID251 (it is this same Python, and serves every caller)
    env = {name: ours[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in ours}
    argv = sys.executable, "-I", "-S", "-c", _PROGRAM, str(SECONDS), str(_IDLE_SECONDS), *paths
    pipe = subprocess.PIPE
    child = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env)
    threading.Thread(target=child.wait, daemon=True).start()  # so that it leaves no zombie
    return child


_processes = [_Process() for _ in range(PROCESSES)]
_idle = queue.LifoQueue[_Process]()
for _one in _processes:
    _idle.put(_one)
    atexit.register(_one.end)


def ask(question: str, path: str, text: str, places: Sequence[tuple[int, bool]] = ()) -> Any:
    """None if there is no answer. It blocks, so it is for a worker thread."""
    if not grammar_of(path) or len(text) > LARGEST:
        return None
    process = _idle.get()
    try:
        answer = process.exchange(marshal.dumps((question, path, text, list(places))))
    finally:
        _idle.put(process)
    return marshal.loads(answer) if answer else None
