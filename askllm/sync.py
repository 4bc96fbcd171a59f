"""askllm for scripts and notebooks: each call blocks until it has its result.

    with askllm.sync.connect() as llm:
        print(llm.ask("Is this lock needed?", provider="codex").text)

Ctrl-C stops the model, and so does an exception from `on_progress`, which runs in the caller's
thread. Either is raised by the call, and the client can be used again.
"""

from collections.abc import Awaitable, Callable, Mapping
from queue import Empty, SimpleQueue
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from askllm.core.panel import Progress
from askllm.core.totals import Totals
from askllm.service.client import Client as _TrioClient
from askllm.service.portal import Call, Ending, Portal, documented_as

__all__ = ["Client", "connect"]

_P = ParamSpec("_P")
_R = TypeVar("_R")

_WAKE_SECONDS = 0.1  # an interrupt on Windows, or a notebook's, does not end a wait


def _blocking(
    method: Callable[Concatenate[_TrioClient, _P], Awaitable[_R]],
) -> Callable[Concatenate["Client", _P], _R]:
    @documented_as(method)
    def blocking(self: "Client", /, *arguments: Any, **options: Any) -> Any:
        news: SimpleQueue[Progress | Ending] = SimpleQueue()
        call = Call(method, arguments, options, news.put)
        try:
            self._portal.start(call)
            while not isinstance(latest := _next(news), Ending):
                options["on_progress"](latest)
        except BaseException:
            self._portal.cancel(call)
            raise
        return latest.unwrap()

    return blocking


def _next(news: SimpleQueue[_R]) -> _R:
    while True:
        try:
            return news.get(timeout=_WAKE_SECONDS)
        except Empty:
            continue


class Client:
    """What `connect()` gives. Several threads may share it."""

    def __init__(self, *, environ: Mapping[str, str] | None = None) -> None:
        self._portal = Portal(self, environ)
        self._portal.opened.result()
        self._portal.check()

    ask = _blocking(_TrioClient.ask)
    ask_many = _blocking(_TrioClient.ask_many)
    review = _blocking(_TrioClient.review)
    providers = _blocking(_TrioClient.providers)

    @documented_as(_TrioClient.usage)
    def usage(self) -> Totals:
        return self._portal.usage()

    def close(self) -> None:
        """End every call, and every process that askllm started."""
        self._portal.close()

    def __enter__(self) -> Self:
        self._portal.check()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(*, environ: Mapping[str, str] | None = None) -> Client:
    """A client, which lasts until its `with` block ends, `close()` is called, or Python exits.

    `environ` stands in for `os.environ`, both as askllm's settings and for the CLIs it starts.
    """
    return Client(environ=environ)
