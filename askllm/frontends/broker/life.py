"""When the broker leaves: once it is idle, or once it is outdated and has finished its work."""

import contextlib
from collections.abc import Callable, Iterator

import trio

from askllm.system.daemon import Claim

FIRST_CALLER_SECONDS = 10  # its starter needs a moment to connect, however short the idle time
LOOK_EVERY = 3  # at two or three files, which is all that an idle broker does
_FAREWELL_SECONDS = 1  # for the last answer to reach its caller
_LATECOMER_SECONDS = 0.05


class Life:
    def __init__(
        self,
        claim: Claim,
        tasks: trio.Nursery,
        idle_seconds: float,
        *,
        has_work: Callable[[], bool],
        is_outdated: Callable[[], bool],
    ) -> None:
        self.tasks = tasks
        self.retiring = trio.Event()  # it takes no new callers, and does not wait for idle ones
        self._claim = claim
        self._idle_seconds = idle_seconds
        self._has_work = has_work
        self._is_outdated = is_outdated
        self._holds: list[bool] = []
        self._active_at = trio.current_time()
        self._earliest = self._active_at + FIRST_CALLER_SECONDS
        self._is_aside = False
        self._pause = trio.CancelScope()

    @contextlib.contextmanager
    def held(self, *, firmly: bool = True) -> Iterator[None]:
        """The broker stays for the block. If not `firmly`, one that retires leaves all the same."""
        self._holds.append(firmly)
        self._earliest = 0
        try:
            yield
        finally:
            self._holds.remove(firmly)
            self._active_at = trio.current_time()
            self._pause.cancel()

    def retire(self) -> None:
        if not self.retiring.is_set():
            self._step_aside()
            self.retiring.set()
            self._idle_seconds, self._earliest = _FAREWELL_SECONDS, 0
            self._active_at = trio.current_time()
            self._pause.cancel()

    async def run(self) -> None:
        """Returns when it is time to leave."""
        was_busy = False
        while True:
            if not self._claim.can_be_found or self._is_outdated():
                self.retire()
            now, is_busy = trio.current_time(), self._is_busy()
            if is_busy or was_busy:
                self._active_at = now
            was_busy = is_busy
            left = max(self._active_at + self._idle_seconds, self._earliest) - now
            if not is_busy and left <= 0:
                if self._is_aside:
                    return
                self._step_aside()  # and a hook that got in just before is still heard
                left = _LATECOMER_SECONDS
            with trio.move_on_after(
                LOOK_EVERY if is_busy else min(left, LOOK_EVERY)
            ) as self._pause:
                await trio.sleep_forever()

    def _is_busy(self) -> bool:
        is_held = any(self._holds) if self.retiring.is_set() else bool(self._holds)
        return is_held or self._has_work()

    def _step_aside(self) -> None:
        if not self._is_aside:
            self._is_aside = True
            self._claim.step_aside()
