"""Who is at the other end of a connection, and what each role is served with."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import trio
from attrs import field, frozen

from askllm.frontends.broker.life import Life
from askllm.providers.base import Provider
from askllm.service.service import Service
from askllm.service.sharing import Backends


@frozen(kw_only=True, eq=False)
class Visit:
    """One connection, once its first line has been read."""

    role: str
    pid: int
    folder: Path | None
    environ: Mapping[str, str] = field(repr=False)
    more: Mapping[str, Any]  # the role's own fields
    stream: trio.SocketStream
    backends: Backends
    life: Life
    services: list[Service] = field(factory=list)  # those that it has open

    @contextlib.asynccontextmanager
    async def open_service(self, only: Sequence[type[Provider]] = ()) -> AsyncIterator[Service]:
        async with self.backends.open_service(self.environ, self.folder, only) as service:
            self.services.append(service)
            try:
                yield service
            finally:
                self.services.remove(service)
