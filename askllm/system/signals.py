"""Running until the work is done or a signal says stop."""

import signal
import sys
from collections.abc import Awaitable, Callable

import trio

from askllm.system.tasks import background_tasks

if sys.platform == "win32":
    _STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    _STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_WIND_UP_SECONDS = 10


async def run_until_signalled(
    work: Callable[[], Awaitable[int]], wind_up: Callable[[], bool] | None = None
) -> int:
    """The work's exit status, or the negated number of the signal that stopped it.

    A signal cancels the work, unless `wind_up` returns True: it has made the work end by itself.
    """
    status = 0
    with trio.open_signal_receiver(*_STOPS) as received:
        async with background_tasks() as tasks:

            async def watch() -> None:
                nonlocal status
                async for number in received:
                    if not status:
                        status, is_ending = -number, wind_up and wind_up()
                        tasks.cancel_scope.relative_deadline = _WIND_UP_SECONDS if is_ending else 0

            tasks.start_soon(watch)
            own = await work()
            status = status or own
        # Hosts send several signals in a row. One left unread would be raised again on leaving.
        for number in _STOPS:
            signal.signal(number, signal.SIG_IGN)
        with trio.move_on_after(0.001):
            async for _ in received:
                pass
    return status
