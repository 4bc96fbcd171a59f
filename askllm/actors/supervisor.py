"""The whole supervision tree, and restarting an actor that crashes."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

import trio

from askllm.actors.router import Router
from askllm.actors.worker import Worker
from askllm.core.settings import Settings
from askllm.providers.base import Provider
from askllm.store.sessions import Sessions
from askllm.system.log import describe_bug
from askllm.system.tasks import background_tasks

_log = logging.getLogger(__name__)

FIRST_PAUSE = 0.1
LONGEST_PAUSE = 10.0
HEALTHY_AFTER = 60.0


@asynccontextmanager
async def open_router(
    providers: Sequence[Provider], sessions: Sessions, settings: Settings
) -> AsyncIterator[Router]:
    """Leaving the block cancels every call, and returns once every process has gone."""
    workers = [Worker(provider, sessions) for provider in providers]
    router = Router(workers, settings)
    async with background_tasks() as tree:
        tree.start_soon(router.run)
        for route, worker in router.workers.items():
            tree.start_soon(supervise, f"the {route} worker", worker.run)
        yield router


async def supervise(name: str, run: Callable[[], Awaitable[None]]) -> None:
    """The pause doubles with each crash, until a run has lasted long enough to count as healthy."""
    pause = FIRST_PAUSE
    while True:
        started = trio.current_time()
        try:
            return await run()
        except Exception as bug:
            if trio.current_time() - started >= HEALTHY_AFTER:
                pause = FIRST_PAUSE
            _log.error("%s crashed and restarts in %g s: %s", name, pause, describe_bug(bug))
        await trio.sleep(pause)
        pause = min(pause * 2, LONGEST_PAUSE)
