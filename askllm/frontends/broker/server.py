"""The broker's life: claim the socket, serve until idle or told to stop, and leave nothing."""

import contextlib
import logging
import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import trio

from askllm import __version__
from askllm.actors.router import Router
from askllm.actors.supervisor import open_router
from askllm.core.errors import AuthError, RefusedError, UnavailableError
from askllm.core.settings import DEPTH, Settings, positive_number
from askllm.frontends.broker.relay import relay
from askllm.providers.base import Runtime
from askllm.providers.codex.broker import messages
from askllm.providers.codex.broker.client import BROKER_IDLE
from askllm.providers.codex.broker.identity import Identity
from askllm.providers.codex.provider import Codex
from askllm.providers.codex.served import ServedCodex
from askllm.store.database import Database
from askllm.store.sessions import Sessions
from askllm.system import daemon
from askllm.system.decoding import decode_as
from askllm.system.folders import STATE_DIR
from askllm.system.log import describe_bug
from askllm.system.search_path import SearchPath
from askllm.system.tasks import background_tasks
from askllm.system.websocket import Link, LinkClosedError, open_link

_log = logging.getLogger(__name__)

_REQUEST_SECONDS = 60
_FIRST_CALL_SECONDS = 10  # its starter needs a moment to connect, however short the idle time


async def serve(settings: Settings) -> int:
    daemon.require_daemons("The broker", "Codex calls work without it.")
    if settings.is_nested:
        raise RefusedError(
            f"A model that askllm is consulting cannot start the broker ({DEPTH.name} is set)."
        )
    runtime = Runtime(settings, SearchPath(settings), frozenset(Codex.spec.secrets))
    identity = Identity.of(settings, await Codex(runtime).locate())
    if not identity.has_credentials:
        raise AuthError(
            f"The broker needs CODEX_API_KEY, or a login in {identity.login}.",
            "Run `codex login`. A login in a keyring, or a gateway that signs in by a command or "
            "a cloud account, works only without the broker.",
        )
    socket = identity.socket(settings)
    homes = socket.with_suffix(".homes")
    async with contextlib.AsyncExitStack() as stack:
        try:
            listener = await stack.enter_async_context(daemon.claim(socket))
        except OSError as error:
            raise UnavailableError(
                f"The broker cannot listen in {socket.parent}: {error.strerror or error}.",
                f"Point {STATE_DIR.name} at a local folder of your own.",
            ) from error
        if not listener:
            daemon.announce("A broker with these settings is already running.")
            return 0
        stack.enter_context(_cleared(homes))
        providers = [ServedCodex(runtime, identity, homes)]
        router = await stack.enter_async_context(
            open_router(providers, Sessions(Database(None)), settings)
        )
        idle = (positive_number(settings.given(BROKER_IDLE)) or float(BROKER_IDLE.default)) / 1000
        daemon.announce(f"The broker runs as process {os.getpid()}, until idle for {idle:g} s.")
        await Broker(router, identity, idle).run(listener)
    return 0


@contextlib.contextmanager
def _cleared(folder: Path) -> Iterator[None]:
    shutil.rmtree(folder, ignore_errors=True)  # a killed broker's
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class Broker:
    """A connection is a lease: the broker never goes idle under one."""

    def __init__(self, router: Router, identity: Identity, idle_seconds: float) -> None:
        self._router = router
        self._identity = identity
        self._idle_seconds = idle_seconds
        self._started = trio.current_time()
        self._idle_at = self._started + max(idle_seconds, _FIRST_CALL_SECONDS)
        self._life = trio.CancelScope(deadline=self._idle_at)
        self._connections = 0
        self._calls = 0

    async def run(self, listener: trio.SocketListener) -> None:
        async with background_tasks() as connections:
            with self._life:
                await trio.serve_listeners(self._attend, [listener], handler_nursery=connections)

    async def _attend(self, stream: trio.SocketStream) -> None:
        if self._life.cancel_called:  # with no handshake, the client knows that nothing was run
            return
        self._connections += 1
        self._life.deadline = math.inf
        try:
            async with open_link(stream, accept=True) as link:
                await self._answer(link)
        except* (LinkClosedError, trio.TooSlowError):
            pass
        except* Exception as bug:  # one connection's bug must not cost the others their answers
            _log.error("a connection failed: %s", describe_bug(bug))
        finally:
            self._connections -= 1
            if not self._connections:
                self._life.deadline = self._idle_at

    async def _answer(self, link: Link) -> None:
        with trio.fail_after(_REQUEST_SECONDS):
            request = decode_as(messages.REQUESTS, await link.receive())
        match request:
            case messages.Ask() if request.identity == self._identity.name:
                self._calls += 1
                try:
                    await relay(self._router, request, link)
                finally:
                    self._idle_at = trio.current_time() + self._idle_seconds
            case messages.AskStatus():
                await link.send(messages.encode(self._status()))
            case messages.Stop():
                await link.send(messages.encode(self._status()))
                self._life.cancel()
            case _:
                cause = "it serves another version, other credentials or other settings"
                await link.send(messages.encode(messages.Failed("NotServedError", cause)))

    def _status(self) -> messages.Status:
        worker = self._router.workers[Codex.spec.route].statistics()
        return messages.Status(
            pid=os.getpid(),
            version=__version__,
            credentials="API key" if self._identity.api_key else "login",
            uptime_seconds=int(trio.current_time() - self._started),
            calls=self._calls,
            running=worker.running,
            waiting=worker.waiting,
        )
