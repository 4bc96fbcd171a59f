"""Small shapes of concurrency, and running until the work is done or a signal says stop."""

import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

import trio

T = TypeVar("T")


if sys.platform == "win32":
    _STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
else:
    _STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_WIND_UP_SECONDS = 10


@asynccontextmanager
async def plain_nursery() -> AsyncIterator[trio.Nursery]:
    """A nursery that lets a lone error out unwrapped, so that `except AskError` works around it."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
    except BaseExceptionGroup as group:
        # A cancellation that came with the error is not lost: the next checkpoint raises it again.
        errors = [one for one in group.exceptions if not isinstance(one, trio.Cancelled)]
        error, *more = errors or group.exceptions
        if more:
            raise
    else:
        return
    raise error  # outside the handler, so that the group does not become its context


@asynccontextmanager
async def background_tasks() -> AsyncIterator[trio.Nursery]:
    """A nursery whose tasks are cancelled when the block ends."""
    async with plain_nursery() as nursery:
        yield nursery
        nursery.cancel_scope.cancel()


async def gather(jobs: Iterable[Callable[[], Awaitable[T]]]) -> list[T]:
    """Run all at once, and return their results in order."""
    results: dict[int, T] = {}

    async def run(place: int, job: Callable[[], Awaitable[T]]) -> None:
        results[place] = await job()

    async with plain_nursery() as nursery:
        for place, job in enumerate(jobs):
            nursery.start_soon(run, place, job)
    return [results[place] for place in range(len(results))]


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
