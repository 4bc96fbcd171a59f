"""One `codex app-server` process, which runs each turn in a thread of its own."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

import trio

from askllm import __version__
from askllm.core.errors import AskError, UnavailableError
from askllm.providers.base import Attempt
from askllm.providers.codex import app_wire
from askllm.providers.failures import classify
from askllm.providers.over_rpc import RpcProgram, Turn
from askllm.providers.transcript import Transcript
from askllm.system.jsonrpc import RemoteError
from askllm.system.process import Child, Command, open_child
from askllm.system.tasks import background_tasks

_START_SECONDS = 20


class AppServer(RpcProgram):
    def __init__(self, child: Child, tasks: trio.Nursery) -> None:
        super().__init__(child, "codex", tasks, app_wire.decline)
        self.turns: dict[str, tuple[Turn, app_wire.TurnParser]] = {}  # by thread

    async def greet(self, api_key: str) -> None:
        await self.request("initialize", clientInfo={"name": "askllm", "version": __version__})
        await self.peer.notify("initialized", {})
        if api_key:  # unlike `codex exec`, it does not read CODEX_API_KEY
            await self.request("account/login/start", type="apiKey", apiKey=api_key)

    def _classify(self, error: RemoteError) -> AskError:
        return classify(f"{error.message} {error.data or ''}")

    async def _listen(self) -> None:
        await super()._listen()
        failure = await self._lost_in_mid_turn()
        for turn, _ in self.turns.values():
            turn.end(failure)

    def _on_notification(self, method: str, params: Any) -> None:
        thread = params.get("threadId") if isinstance(params, dict) else None
        if isinstance(thread, str) and thread in self.turns:
            turn, parser = self.turns[thread]
            turn.hear(parser.parse(method, params))
            if method == "turn/completed":
                turn.ended.set()


class Thread:
    """`open`, then `run`, then `close` however that ended: left alone, a turn runs on."""

    _server: AppServer
    _id: str

    def __init__(self, attempt: Attempt, transcript: Transcript) -> None:
        self._attempt = attempt
        self._turn = Turn(transcript)
        self._turn_id: str | None = None
        self._accepted = trio.Event()

    async def open(self, server: AppServer) -> None:
        """Calls no model."""
        # A folder's skills are cached, unlike its AGENTS.md, and would miss a recent edit.
        folder = str(self._attempt.question.workspace)
        await server.request("skills/list", cwds=[folder], forceReload=True)
        reply = await server.request("thread/start", **app_wire.thread_start(self._attempt))
        self._server, self._id = server, app_wire.id_in(reply, "thread")

    async def run(self) -> None:
        self._server.turns[self._id] = self._turn, app_wire.TurnParser()
        # A task of the server's, since a cancel must neither cut the line short nor lose the id.
        self._server.tasks.start_soon(self._start_turn)
        await self._turn.outcome()

    async def close(self) -> None:
        """Returns once the server has confirmed that the turn is over."""
        server, ended = self._server, self._turn.ended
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
            del server.turns[self._id]

    async def _start_turn(self) -> None:
        try:
            params = app_wire.turn_start(self._attempt, self._id)
            reply = await self._server.request("turn/start", **params)
            self._turn_id = app_wire.id_in(reply, "turn")
        except AskError as error:
            self._turn.end(error)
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
