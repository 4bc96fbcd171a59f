"""The search for related code, on two cores and within a time limit that loses no finished work."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import trio
from attrs import Factory, define

from askllm.context.parser_process import PROCESSES
from askllm.context.trees import in_thread
from askllm.system.tasks import plain_nursery

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_FEW = 20  # items. For no more, starting a second parser costs more than it saves.


@define
class TimeLimit:
    """Each step ends early enough to leave the next ones time for what it has found."""

    seconds: float
    is_reached: bool = False
    _started: float = Factory(trio.current_time)

    @contextlib.contextmanager
    def until(self, share: float) -> Iterator[None]:
        """Ends the block once that share of the time is gone."""
        with trio.move_on_at(self._started + share * self.seconds) as scope:
            yield
        self.is_reached |= scope.cancelled_caught

    async def each(
        self, function: Callable[[_Item], _Result], items: Sequence[_Item], share: float
    ) -> list[tuple[_Item, _Result]]:
        """Those that were done in time, in order. A thread for each parser keeps them all busy."""
        waiting, done = enumerate(items), dict[int, tuple[_Item, _Result]]()

        def work() -> None:
            for at, item in waiting:
                trio.from_thread.check_cancelled()
                done[at] = item, function(item)

        with self.until(share):
            async with plain_nursery() as nursery:
                for _ in range(PROCESSES if len(items) > _FEW else 1):
                    nursery.start_soon(in_thread, work)
        return [done[at] for at in range(len(items)) if at in done]
