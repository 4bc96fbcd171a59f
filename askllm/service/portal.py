"""The Trio client in a thread of its own, for callers that do not run Trio."""

import atexit
import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future
from typing import Any, TypeVar

import trio
from attrs import Factory, define, frozen

from askllm.core.errors import UnavailableError
from askllm.core.panel import Progress
from askllm.core.totals import Totals
from askllm.service.client import Client, connect
from askllm.system.tasks import background_tasks

F = TypeVar("F", bound=Callable[..., Any])


@frozen
class Ending:
    """A call's last news."""

    result: Any = None
    error: BaseException | None = None

    def unwrap(self) -> Any:
        if self.error:
            raise self.error
        return self.result


@define(eq=False)
class Call:
    """Of one of the client's methods. The caller's `on_progress` never runs in Trio's thread."""

    method: Callable[..., Awaitable[Any]]
    arguments: tuple[Any, ...]
    options: Mapping[str, Any]
    tell: Callable[[Progress | Ending], object]  # from Trio's thread, so it must not block
    scope: trio.CancelScope = Factory(trio.CancelScope)

    async def run(self, client: Client) -> Ending:
        listening = {"on_progress": self.tell} if self.options.get("on_progress") else {}
        with self.scope:
            try:
                options = {**self.options, **listening}
                return Ending(await self.method(client, *self.arguments, **options))
            except Exception as error:
                return Ending(error=error)
        return Ending(error=UnavailableError("The call was cancelled."))


class Portal:
    """Any thread may use it. It stops when `owner` is dropped, or else as Python exits."""

    def __init__(self, owner: object, environ: Mapping[str, str] | None) -> None:
        self.opened: Future[None] = Future()
        self.ended: Future[None] = Future()
        for future in (self.opened, self.ended):  # so that a waiter's cancel leaves it be
            future.set_running_or_notify_cancel()
        self._environ = dict(os.environ if environ is None else environ)  # noqa: TID251
        self._process = os.getpid()
        self._lock = threading.RLock()  # garbage collection may call `stop` at any point
        self._calls: set[Call] = set()
        self._client: Client | None = None
        self._failure: BaseException | None = None
        self._is_stopped = False
        self._token: trio.lowlevel.TrioToken | None = None
        self._tasks: trio.Nursery | None = None
        _LIVE.add(self)
        # Python waits for any other kind of thread before it runs `atexit`.
        self._thread = threading.Thread(target=self._run, name="askllm", daemon=True)
        self._thread.start()
        weakref.finalize(owner, self.stop)

    @property
    def is_ours(self) -> bool:
        """False in a forked process, which has the object but not its thread."""
        return os.getpid() == self._process

    def usage(self) -> Totals:
        return self._client.usage() if self._client else Totals()

    def check(self) -> None:
        if not self.is_ours:
            raise UnavailableError(
                "This client belongs to the process that this one was forked from.",
                "Call connect() in each process.",
            )
        if self._failure:
            raise self._failure
        if self._is_stopped:
            raise UnavailableError("This client is closed.", "Call connect() for a new one.")

    def start(self, call: Call) -> None:
        """Once it has `opened`. Unless this raises, the call is told of its ending."""
        self.check()  # a fork may have copied the lock while it was held
        with self._lock:
            self.check()
            self._calls.add(call)
            self._soon(functools.partial(self._spawn, call))

    def cancel(self, call: Call) -> None:
        self._soon(call.scope.cancel)

    def stop(self) -> None:
        """Begin to end every call and every process."""
        if self.is_ours:
            with self._lock:
                self._is_stopped = True
                if self._tasks:
                    self._soon(self._tasks.cancel_scope.cancel)

    def close(self) -> None:
        """Stop, and wait for that."""
        self.stop()
        self._thread.join()  # in a forked process it counts as ended

    def _soon(self, action: Callable[[], None]) -> None:
        if self._token and self.is_ours:
            with contextlib.suppress(trio.RunFinishedError):
                self._token.run_sync_soon(action)

    def _run(self) -> None:
        try:
            trio.run(self._serve)
        except BaseException as error:
            self._failure = error
        with self._lock:
            self._is_stopped = True
            unanswered, self._calls = self._calls, set()
        for call in unanswered:
            closed = UnavailableError("The client was closed during this call.", "Ask again.")
            call.tell(Ending(error=self._failure or closed))
        _LIVE.discard(self)
        if not self.opened.done():
            self.opened.set_result(None)
        self.ended.set_result(None)

    async def _serve(self) -> None:
        async with connect(environ=self._environ) as self._client, background_tasks() as tasks:
            with self._lock:
                self._token, self._tasks = trio.lowlevel.current_trio_token(), tasks
                if self._is_stopped:
                    return
            self.opened.set_result(None)
            await trio.sleep_forever()

    def _spawn(self, call: Call) -> None:
        assert self._tasks
        with contextlib.suppress(RuntimeError):  # the nursery is closed, and `_run` tells the call
            self._tasks.start_soon(self._see_through, call)

    async def _see_through(self, call: Call) -> None:
        assert self._client
        ending = await call.run(self._client)
        with self._lock:
            self._calls.remove(call)
        call.tell(ending)


_LIVE: set[Portal] = set()


@atexit.register
def _close_all() -> None:
    for portal in list(_LIVE):
        portal.close()


def documented_as(method: Callable[..., Any]) -> Callable[[F], F]:
    """Gives a function the name, signature and words of the Trio client's method, for `help()`."""

    def decorate(function: F) -> F:
        functools.update_wrapper(function, method, assigned=("__name__", "__qualname__", "__doc__"))
        return function

    return decorate
