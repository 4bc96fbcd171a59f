"""One `codex app-server` process, which runs each turn in a thread of its own."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

import trio

from askllm import __version__
from askllm.core.errors import AskError, BadOutputError, UnavailableError
from askllm.providers.base import Attempt
from askllm.providers.codex import app_wire
from askllm.providers.exits import why_gone
from askllm.providers.failures import classify
from askllm.providers.transcript import Transcript
from askllm.system.jsonrpc import Peer, PeerGoneError, RemoteError
from askllm.system.process import Child, Command, open_child
from askllm.system.tasks import background_tasks

_START_SECONDS = 20


class AppServer:
    def __init__(self, child: Child, tasks: trio.Nursery) -> None:
        self.tasks = tasks
        self.turns: dict[str, Turn] = {}  # by thread
        self._child = child
        self._peer = Peer(child.send, self._on_notification, app_wire.decline)
        self._heard = True
        tasks.start_soon(self._listen)

    @property
    def running(self) -> bool:
        return self._heard and self._child.running

    async def greet(self, api_key: str) -> None:
        await self.request("initialize", clientInfo={"name": "askllm", "version": __version__})
        await self._peer.notify("initialized", {})
        if api_key:  # unlike `codex exec`, it does not read CODEX_API_KEY
            await self.request("account/login/start", type="apiKey", apiKey=api_key)

    async def request(self, method: str, **params: Any) -> Any:
        try:
            return await self._peer.request(method, params)
        except RemoteError as error:
            raise classify(f"{error.message} {error.data or ''}") from None
        except PeerGoneError:
            raise await why_gone(self._child, "codex") from None

    async def _listen(self) -> None:
        failure = None
        try:
            await self._peer.listen(self._child.lines)
        except AskError as error:
            failure = error
        self._heard = False
        failure = failure or await why_gone(self._child, "codex")
        if not isinstance(failure, BadOutputError):  # other turns have written to its stderr too
            failure = UnavailableError(failure.cause)
        for turn in self.turns.values():
            turn.end(failure)

    def _on_notification(self, method: str, params: Any) -> None:
        thread = params.get("threadId") if isinstance(params, dict) else None
        if isinstance(thread, str) and (turn := self.turns.get(thread)):
            turn.notice(method, params)


class Turn:
    """`open_thread`, then `run`, then `close` however that ended: left alone, a turn runs on."""

    _server: AppServer
    _thread: str

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._parser = app_wire.TurnParser()
        self._transcript: Transcript | None = None  # while the caller waits
        self._error: AskError | None = None
        self._settled = trio.Event()
        self._id: str | None = None
        self._accepted = trio.Event()
        self._over = trio.Event()

    async def open_thread(self, server: AppServer) -> None:
        """Calls no model."""
        # A folder's skills are cached, unlike its AGENTS.md, and would miss a recent edit.
        folder = str(self._attempt.question.workspace)
        await server.request("skills/list", cwds=[folder], forceReload=True)
        reply = await server.request("thread/start", **app_wire.thread_start(self._attempt))
        self._server, self._thread = server, app_wire.id_in(reply, "thread")

    async def run(self, transcript: Transcript) -> None:
        self._server.turns[self._thread] = self
        self._transcript = transcript
        # A task of the server's, since a cancel must neither cut the line short nor lose the id.
        self._server.tasks.start_soon(self._start)
        try:
            await self._settled.wait()
        finally:
            self._transcript = None
        if self._error:
            raise self._error

    async def close(self) -> None:
        """Returns once the server has confirmed that the turn is over."""
        server, thread = self._server, self._thread
        try:
            await self._accepted.wait()
            while not self._over.is_set():
                # It refuses both when the turn has just ended, and when it has not quite begun.
                with contextlib.suppress(AskError):
                    await server.request("turn/interrupt", threadId=thread, turnId=self._id)
                with trio.move_on_after(0.1):
                    await self._over.wait()
            await server.request("thread/unsubscribe", threadId=thread)
        finally:
            del server.turns[thread]

    def notice(self, method: str, params: Any) -> None:
        """Folded at once, since a queue would grow for as long as the server is the faster."""
        if self._transcript and not self._settled.is_set():
            try:
                self._transcript.extend(self._parser.parse(method, params))
            except AskError as error:  # this turn's, not the listening task's
                self._settle(error)
            if self._transcript.ending:
                self._settle(None)
        if method == "turn/completed":
            self._over.set()

    def end(self, error: AskError) -> None:
        self._settle(error)
        self._over.set()

    def _settle(self, error: AskError | None) -> None:
        if not self._settled.is_set():
            self._error = error
            self._settled.set()

    async def _start(self) -> None:
        try:
            params = app_wire.turn_start(self._attempt, self._thread)
            self._id = app_wire.id_in(await self._server.request("turn/start", **params), "turn")
        except AskError as error:
            self.end(error)
        self._accepted.set()


@contextlib.asynccontextmanager
async def open_app_server(command: Command, api_key: str) -> AsyncIterator[AppServer]:
    async with open_child(command) as child, background_tasks() as tasks:
        server = AppServer(child, tasks)
        with trio.move_on_after(_START_SECONDS) as start:
            await server.greet(api_key)
        if start.cancelled_caught:
            raise UnavailableError(f"codex app-server was not ready within {_START_SECONDS} s")
        yield server
