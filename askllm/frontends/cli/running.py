"""Running a command's work against the service."""

import os
from collections.abc import Awaitable, Callable

from askllm.core.settings import Settings
from askllm.frontends.cli import exits
from askllm.providers.warmth import WARM
from askllm.service.client import Client
from askllm.service.connection import connect
from askllm.system import log


def with_client(work: Callable[[Client], Awaitable[int]], *, lasting: bool = False) -> int:
    """Only `lasting` work keeps processes warm: a single question would never use them."""
    log.configure(Settings(os.environ))  # first, since reading config.toml may log
    environ = None if lasting else {**os.environ, WARM.name: "off"}

    async def main() -> int:
        async with connect(environ=environ) as client:
            return await work(client)

    return exits.of_async(main)
