"""News of a call that is still running."""

from collections.abc import Callable
from typing import Literal

from attrs import frozen

from askllm.core.panel import Outcome, Seat


@frozen
class Progress:
    """`text` adds to the seat's answer so far, and `reset` withdraws all of it."""

    seat: Seat
    kind: Literal["started", "text", "reset", "finished"]
    text: str = ""
    outcome: Outcome | None = None  # with `finished`
    part: int = 0  # of the work, where a seat is asked about several
    round: int = 0  # counts up when the seat is asked again, which begins with a `reset`


Listener = Callable[[Progress], None]
"""Called on the event loop, so it must not block."""
