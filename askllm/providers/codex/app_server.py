"""One `codex app-server` process, which runs each turn in a thread of its own."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import trio

from askllm import __version__
from askllm.core.errors import AskError, UnavailableError
from askllm.core.reader import Reply
from askllm.providers.base import Attempt
from askllm.providers.codex import app_wire
from askllm.providers.codex.config import Table
from askllm.providers.failures import classify
from askllm.providers.over_rpc import RpcProgram, Turn
from askllm.providers.transcript import Transcript
from askllm.system.jsonrpc import RemoteError
from askllm.system.process import Child, Command, open_child
from askllm.system.tasks import background_tasks

START_SECONDS = 8  # less than the pool waits, so that the failure is known
_NO_READER = Reply("The project cannot be read in this turn.", is_error=True)


class AppServer(RpcProgram):
    def __init__(self, child: Child, tasks: trio.Nursery) -> None:
        super().__init__(child, "codex", tasks, self._on_request)
        self.threads: dict[str, Thread] = {}  # those with a turn
        self.has_served = False

    async def greet(self, api_key: str) -> None:
        client = {"name": "askllm", "version": __version__}
        await self.request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        await self.peer.notify("initialized", {})
        if api_key:  # unlike `codex exec`, it does not read CODEX_API_KEY
            await self.request("account/login/start", type="apiKey", apiKey=api_key)
        account = None
        with contextlib.suppress(AskError):  # it has a login then, and failed to look that up
            account = await self.request("account/read")
        match account:  # a company may keep logins in the keyring, or rule this one out
            case {"account": None, "requiresOpenaiAuth": True}:
                raise UnavailableError("its app-server finds no login")

    def _classify(self, error: RemoteError) -> AskError:
        return classify(f"{error.message} {error.data or ''}")

    async def _listen(self) -> None:
        await super()._listen()
        failure = await self._lost_in_mid_turn()
        for thread in self.threads.values():
            thread.turn.end(failure)

    def _on_notification(self, method: str, params: Any) -> None:
        if thread := self._thread_in(params):
            thread.turn.hear(thread.parser.parse(method, params))
            if method == "turn/completed":
                thread.turn.ended.set()

    def _on_request(self, method: str, params: Any) -> Any:
        if method != "item/tool/call":
            return app_wire.decline(method, params)
        if thread := self._thread_in(params):
            return partial(thread.call_reader, str(params.get("tool")), params.get("arguments"))
        return app_wire.tool_result(_NO_READER)

    def _thread_in(self, params: Any) -> "Thread | None":
        return self.threads.get(str(params.get("threadId"))) if isinstance(params, dict) else None


class Thread:
    """`open`, then `run`, then `close` however that ended: left alone, a turn runs on."""

    _server: AppServer
    _id: str

    def __init__(
        self, attempt: Attempt, transcript: Transcript, folder: Path, config: Table
    ) -> None:
        self.transcript = transcript
        self.turn = Turn(transcript)
        self.parser = app_wire.TurnParser(native=attempt.browse == "native")
        self.attempt = attempt
        self._start = app_wire.thread_start(attempt, folder, config)
        self._turn_id: str | None = None
        self._accepted = trio.Event()

    async def open(self, server: AppServer) -> None:
        """Calls no model."""
        native = self.attempt.browse == "native"
        with _promptly():
            if native:  # a folder's skills are cached, unlike its AGENTS.md, and would miss an edit
                await server.request("skills/list", cwds=[self._start["cwd"]], forceReload=True)
            reply = await server.request("thread/start", **self._start)
        self._server, self._id = server, app_wire.id_in(reply, "thread")
        if not (native or app_wire.has_no_environment(reply)):
            raise UnavailableError("its app-server does not confirm that files are out of reach")
        server.has_served = True

    async def run(self) -> None:
        self._server.threads[self._id] = self
        # A task of the server's, since a cancel must neither cut the line short nor lose the id.
        self._server.tasks.start_soon(self._start_turn)
        await self.turn.outcome()

    async def call_reader(self, tool: str, arguments: Any) -> dict[str, Any]:
        reader = self.attempt.reader  # Codex drops an image that the model cannot take
        reply = reader and await reader.call(tool, arguments or {}, takes_images=True)
        return app_wire.tool_result(reply or _NO_READER)

    async def close(self) -> None:
        """Returns once the server has confirmed that the turn is over."""
        server, ended = self._server, self.turn.ended
        try:
            await self._accepted.wait()
            while not ended.is_set():
                # It refuses both when the turn has just ended, and when it has not quite begun.
                with contextlib.suppress(AskError):
                    await server.request("turn/interrupt", threadId=self._id, turnId=self._turn_id)
                with trio.move_on_after(0.1):
                    await ended.wait()
            await server.request("thread/unsubscribe", threadId=self._id)
        finally:
            del server.threads[self._id]

    async def _start_turn(self) -> None:
        try:
            params = app_wire.turn_start(self.attempt, self._id)
            reply = await self._server.request("turn/start", **params)
            self._turn_id = app_wire.id_in(reply, "turn")
        except AskError as error:
            self.turn.end(error)
        self._accepted.set()


@contextlib.asynccontextmanager
async def open_app_server(command: Command, api_key: str) -> AsyncIterator[AppServer]:
    async with open_child(command) as child, background_tasks() as tasks:
        server = AppServer(child, tasks)
        with _promptly():
            await server.greet(api_key)
        yield server


@contextlib.contextmanager
def _promptly() -> Iterator[None]:
    with trio.move_on_after(START_SECONDS) as patience:
        yield
    if patience.cancelled_caught:
        raise UnavailableError(f"codex app-server was not ready within {START_SECONDS} s")
