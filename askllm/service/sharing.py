"""The broker's backends, one for each identity, and the service that each caller has on them."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

import trio

from askllm.core.settings import Settings
from askllm.providers.base import Provider
from askllm.providers.pool import IDLE_SECONDS
from askllm.service.backend import Backend, open_backend
from askllm.service.config.file import load_settings
from askllm.service.identity import Identity, identity_of
from askllm.service.service import Service


class Backends:
    def __init__(self, tasks: trio.Nursery) -> None:
        self.open: dict[Identity, Backend] = {}
        self._tasks = tasks
        self._opening = trio.Lock()

    @contextlib.asynccontextmanager
    async def open_service(
        self, environ: Mapping[str, str], folder: Path | None, only: Sequence[type[Provider]] = ()
    ) -> AsyncIterator[Service]:
        """For one caller. Leaving the block ends its jobs, but for those in the background."""
        with contextlib.ExitStack() as hold:

            async def current() -> tuple[Backend, Settings]:
                settings = load_settings(environ)
                backend = await self._find(identity_of(settings, only))
                hold.close()
                hold.enter_context(backend.held())
                return backend, settings

            with contextlib.closing(Service(*await current(), lambda: folder, current)) as service:
                yield service

    async def _find(self, identity: Identity) -> Backend:
        async with self._opening:
            if identity not in self.open:
                await self._tasks.start(self._keep, identity)
            return self.open[identity]

    async def _keep(self, identity: Identity, task_status: trio.TaskStatus[None]) -> None:
        async with open_backend(identity.settings, identity.only) as backend:
            self.open[identity] = backend
            try:
                task_status.started()
                while backend.holders or trio.current_time() < backend.released_at + IDLE_SECONDS:
                    await trio.sleep(IDLE_SECONDS / 10)
            finally:
                del self.open[identity]
