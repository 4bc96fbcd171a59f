"""What callers can share: the router with its workers, the history, and the running jobs' tasks."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence

import trio

from askllm.actors.router import Router
from askllm.actors.supervisor import open_router
from askllm.core.settings import Settings
from askllm.providers.base import Provider
from askllm.providers.registry import create_providers
from askllm.service.history import History
from askllm.service.running_job import RunningJob, scrub
from askllm.store.database import Database
from askllm.store.retention import Retention
from askllm.store.sessions import Sessions
from askllm.system.tasks import background_tasks


class Backend:
    def __init__(self, router: Router, history: History, tasks: trio.Nursery) -> None:
        self.router = router
        self.history = history
        self.tasks = tasks
        self.jobs: dict[str, RunningJob] = {}  # of all its callers
        self.holders = 0  # callers and jobs
        self.work = 0  # of the holders, the jobs, also those that still collect
        self._now = trio.lowlevel.current_clock().current_time  # a hold may outlive the loop
        self.released_at = self._now()
        self.on_release: Callable[[], None] = lambda: None
        self.is_whole = False  # its CLIs have all of their callers' variables
        self.is_superseded = False  # its last caller has moved to another
        self.has_only_copies = False  # of background jobs' answers, with the history in memory

    @contextlib.contextmanager
    def held(self, *, by_job: bool = False) -> Iterator[None]:
        self.holders += 1
        self.work += by_job
        try:
            yield
        finally:
            self.holders -= 1
            self.work -= by_job
            self.released_at = self._now()
            if not self.holders:
                self.on_release()


def seat_names(settings: Settings) -> list[str]:
    """Each provider, and each of its routes that has a name."""
    specs = [each.spec for each in create_providers(settings) if not each.spec.answers_for]
    return sorted({name for spec in specs for name in (spec.name, spec.route)})


@contextlib.asynccontextmanager
async def open_backend(
    settings: Settings, only: Sequence[type[Provider]] = ()
) -> AsyncIterator[Backend]:
    """Leaving the block ends every job and every process, and stores what each job has so far."""
    providers = create_providers(settings, only)
    async with (
        contextlib.aclosing(Database.of_user(settings)) as database,
        open_router(providers, Sessions(database, scrub=scrub), settings) as router,
    ):
        history = History(database, Retention.of_user(settings))
        router.on_usage = history.ledger.note
        with contextlib.closing(history.store):
            try:
                async with background_tasks() as tasks:
                    tasks.start_soon(history.ledger.run)
                    yield Backend(router, history, tasks)
            finally:
                await history.ledger.flush()
