"""Freeing what calls leave behind.

Python looks for cycles by the number of new objects, not by their size. A call makes few objects,
and one traceback in a cycle keeps its whole prompt and answer.
"""

import gc

SWEEP_CHARS = 4_000_000


class Sweeper:
    def __init__(self) -> None:
        self._chars = 0

    def note(self, chars: int) -> None:
        """This much text is soon of no more use."""
        self._chars += chars
        if self._chars > SWEEP_CHARS:
            self._chars = 0
            gc.collect()
