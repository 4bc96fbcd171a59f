"""Starting and stopping the service."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager

from askllm.actors.tree import open_router
from askllm.providers.base import Provider
from askllm.providers.registry import create_providers
from askllm.service.client import Client
from askllm.service.config import load_settings
from askllm.service.history import History
from askllm.service.running_job import scrub
from askllm.service.service import open_runner
from askllm.store.database import Database
from askllm.store.retention import Retention
from askllm.store.sessions import Sessions


def connect(*, environ: Mapping[str, str] | None = None) -> AbstractAsyncContextManager[Client]:
    """Run the workers for the length of the block, under Trio. No process outlives it.

    `environ` stands in for `os.environ`, both as askllm's settings and for the CLIs it starts.
    """
    return open_client(environ=environ)


@asynccontextmanager
async def open_client(
    *, environ: Mapping[str, str] | None = None, only: Sequence[type[Provider]] = ()
) -> AsyncIterator[Client]:
    """`connect`, for askllm's own front ends. `only` replaces the providers."""
    settings = load_settings(os.environ if environ is None else environ)
    providers = create_providers(settings, only)
    async with (
        aclosing(Database.of_user(settings)) as database,
        open_router(providers, Sessions(database, scrub=scrub), settings) as router,
        open_runner(router, History(database, Retention.of_user(settings))) as jobs,
    ):
        yield Client(router, settings, jobs)
