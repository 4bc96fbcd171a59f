"""The broker's backends, one for each identity, and the service that each caller has on them."""

import contextlib
import math
import os
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from pathlib import Path

import trio
from attrs import evolve

from askllm.core.errors import UnavailableError
from askllm.core.settings import Settings
from askllm.providers.base import Provider
from askllm.providers.pool import IDLE_SECONDS
from askllm.service.backend import Backend, open_backend
from askllm.service.config.file import log_mistakes, read_settings
from askllm.service.identity import Identity, anchored, identity_of
from askllm.service.service import Service
from askllm.system import log

MOST_IDLE = 3  # backends that have neither a caller nor a job


class Backends:
    def __init__(self, tasks: trio.Nursery) -> None:
        self.open: dict[Identity, Backend] = {}
        self._tasks = tasks
        self._opening = trio.Lock()
        self._released = trio.Event()

    @contextlib.asynccontextmanager
    async def open_service(
        self, environ: Mapping[str, str], folder: Path | None, only: Sequence[type[Provider]] = ()
    ) -> AsyncIterator[Service]:
        """For one caller. Leaving the block ends its jobs, but for those in the background."""
        share = _Share(self, environ, folder, only)
        with contextlib.closing(Service(*await share.current(), share.folder, share)) as service:
            log_mistakes(service.settings)
            yield service

    async def find(self, identity: Identity) -> Backend:
        """It stays open only if it is held before the next checkpoint."""
        async with self._opening:
            while identity not in self.open:
                if failure := await self._tasks.start(self._keep, identity):
                    raise failure
            self.open[identity].is_superseded = False
            return self.open[identity]

    async def erase(self) -> int:
        """The histories that are in memory, which nobody else can reach. Gives the jobs removed."""
        removed = 0
        with contextlib.ExitStack() as holds:
            backends = [one for one in self.open.values() if not one.history.path]
            for backend in backends:
                holds.enter_context(backend.held())
            for backend in backends:
                removed += (await backend.history.clear())[0]
        return removed

    async def _keep(
        self, identity: Identity, task_status: trio.TaskStatus[UnavailableError | None]
    ) -> None:
        backend = None
        log.listener.set(None)  # the caller that opens it is not to hear of the others
        try:
            async with open_backend(identity.settings, identity.only) as backend:
                self.open[identity], backend.on_release = backend, self._note_release
                backend.is_whole = identity.is_whole
                try:
                    task_status.started(None)
                    while (end := self._end_of(backend)) > trio.current_time():
                        with trio.move_on_at(end):
                            await self._released.wait()
                finally:
                    del self.open[identity]
        except Exception as bug:  # the others live on, and its callers' next call opens another
            failure = log.report_bug(bug, "a backend")
            if not backend:
                task_status.started(failure)

    def _note_release(self) -> None:
        self._released.set()
        self._released = trio.Event()

    def _end_of(self, backend: Backend) -> float:
        if backend.holders:
            return math.inf
        idle = (other for other in self.open.values() if not other.holders)
        newer = sum(other.released_at > backend.released_at for other in idle)
        if (backend.is_superseded or newer >= MOST_IDLE) and not backend.has_only_copies:
            return -math.inf
        return backend.released_at + IDLE_SECONDS


class _Share:
    """One caller's way to the backends."""

    def __init__(
        self,
        backends: Backends,
        environ: Mapping[str, str],
        folder: Path | None,
        only: Sequence[type[Provider]],
    ) -> None:
        self._backends = backends
        self._folder = folder
        self._start = folder or Path(os.devnull)  # in which no relative path finds anything
        self._environ = anchored(environ, self._start)
        self._only = only

    def folder(self) -> Path | None:
        return self._folder if self._folder and os.path.isdir(self._folder) else None

    async def current(self) -> tuple[Backend, Settings]:
        settings = evolve(read_settings(self._environ), folder=self._start)
        return await self._backends.find(identity_of(settings, self._only)), settings

    async def whole(self, settings: Settings) -> Backend:
        return await self._backends.find(identity_of(settings, self._only, whole=True))

    def backends(self) -> Iterable[Backend]:
        return self._backends.open.values()
