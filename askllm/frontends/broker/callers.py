"""Who is at the other end of a connection, and what each role is served with."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import trio
from attrs import field, frozen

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

    def open_service(
        self, only: Sequence[type[Provider]] = ()
    ) -> contextlib.AbstractAsyncContextManager[Service]:
        return self.backends.open_service(self.environ, self.folder, only)
