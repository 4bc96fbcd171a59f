"""Telling when a call waits at its server behind our own calls.

Ollama and its like answer one request at a time unless they are set up otherwise, and do not say
so. Eight calls that are sent together would spend their time limits waiting for each other. So a
request that has had no reply is not charged for the time in which the server answers an earlier
one of ours. A server that answers nobody earns no time.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import trio
from attrs import define

_TOGETHER_SECONDS = 1  # requests that leave this close together can arrive in any order


@define(eq=False)
class _Request:
    postpone: Callable[[float], None]
    sent: float
    excused_until: float


class ServerQueue:
    def __init__(self) -> None:
        self._unanswered: set[_Request] = set()

    @contextmanager
    def joined(self, postpone: Callable[[float], None]) -> Iterator[Callable[[bool], None]]:
        """Gives what to call with False for each request sent, and True for each piece of reply."""
        ours = _Request(postpone, trio.current_time(), trio.current_time())

        def note(is_reply: bool) -> None:
            now = trio.current_time()
            if not is_reply:
                ours.sent = ours.excused_until = now
                self._unanswered.add(ours)
                return
            self._unanswered.discard(ours)
            for other in self._unanswered:
                if ours.sent < other.sent + _TOGETHER_SECONDS:
                    other.postpone(now - other.excused_until)
                    other.excused_until = now

        note(False)  # it may have to wait for its model to be loaded
        try:
            yield note
        finally:
            self._unanswered.discard(ours)
            del ours.postpone  # a cycle through the call would keep its prompt in memory
