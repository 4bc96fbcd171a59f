"""askllm for asyncio programs.

    async with askllm.aio.connect() as llm:
        answer = await llm.ask("Is this lock needed?", provider="codex")

Cancelling a call stops its model, and so does an exception from `on_progress`, which runs in the
calling task. Either is raised by the call, and the client can be used again.
"""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from askllm.core.panel import Progress
from askllm.core.totals import Totals
from askllm.service.client import Client as _TrioClient
from askllm.service.portal import Call, Ending, Portal, documented_as

__all__ = ["Client", "connect"]

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _awaited(
    method: Callable[Concatenate[_TrioClient, _P], Awaitable[_R]],
) -> Callable[Concatenate["Client", _P], Coroutine[Any, Any, _R]]:
    @documented_as(method)
    async def awaited(self: "Client", /, *arguments: Any, **options: Any) -> Any:
        portal, loop = self._portal, asyncio.get_running_loop()
        news: asyncio.Queue[Progress | Ending] = asyncio.Queue()

        def tell(latest: Progress | Ending) -> None:
            try:
                loop.call_soon_threadsafe(news.put_nowait, latest)
            except RuntimeError:  # the loop was closed under the call
                portal.cancel(call)

        call = Call(method, arguments, options, tell)
        await asyncio.wrap_future(portal.opened)
        try:
            portal.start(call)
            while not isinstance(latest := await news.get(), Ending):
                if inspect.isawaitable(heard := options["on_progress"](latest)):
                    await heard
        except BaseException:
            portal.cancel(call)
            raise
        return latest.unwrap()

    return awaited


class Client:
    """What `connect()` gives. It is tied to no one event loop."""

    def __init__(self, *, environ: Mapping[str, str] | None = None) -> None:
        self._portal = Portal(self, environ)

    ask = _awaited(_TrioClient.ask)
    ask_many = _awaited(_TrioClient.ask_many)
    review = _awaited(_TrioClient.review)
    providers = _awaited(_TrioClient.providers)

    @documented_as(_TrioClient.usage)
    def usage(self) -> Totals:
        return self._portal.usage()

    async def aclose(self) -> None:
        """End every call, and every process that askllm started."""
        self._portal.stop()
        try:
            if self._portal.is_ours:
                await asyncio.wrap_future(self._portal.ended)
        finally:  # even if this is cancelled, no process may outlive it
            self._portal.close()

    async def __aenter__(self) -> Self:
        try:
            await asyncio.wrap_future(self._portal.opened)
            self._portal.check()
        except BaseException:
            await self.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


def connect(*, environ: Mapping[str, str] | None = None) -> Client:
    """A client, which lasts until its `async with` block ends, `aclose()`, or Python's exit.

    `environ` stands in for `os.environ`, both as askllm's settings and for the CLIs it starts.
    """
    return Client(environ=environ)
