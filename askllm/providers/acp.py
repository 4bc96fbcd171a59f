"""A client of the Agent Client Protocol, which Gemini CLI and the Grok Build CLI speak."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec
import trio

from askllm.core.errors import AskError, BadOutputError, RefusedError, UnavailableError
from askllm.providers import events
from askllm.providers.failures import classify, ending_for
from askllm.providers.over_rpc import RpcProgram, Turn
from askllm.providers.transcript import Transcript
from askllm.system.decoding import convert_to
from askllm.system.jsonrpc import PeerGoneError, RemoteError
from askllm.system.process import Child, Command, open_child
from askllm.system.tasks import background_tasks

ACP_COUNTS = ("inputTokens", "outputTokens", "cachedReadTokens")

Obstacle = Callable[[bytes], AskError | None]  # spots a line that asks for a person at a terminal

_RETRY = re.compile(r"\[Retry (\d{1,6})/\d+\] (.*)\. Retrying in (\d{1,9})s", re.DOTALL)
_CANCEL_AGAIN = 0.25
_CUT_OFF = {
    "max_turn_requests": "the CLI stopped the turn, for repeating itself or for its length",
    "cancelled": "the CLI cancelled the turn",
}


class _Content(msgspec.Struct):
    text: str = ""


class _Update(msgspec.Struct):
    kind: str = msgspec.field(name="sessionUpdate")
    content: _Content | list[Any] | None = None
    meta: dict[str, Any] | None = msgspec.field(default=None, name="_meta")


class _Notification(msgspec.Struct, rename="camel"):
    session_id: str
    update: Any


class _Session(msgspec.Struct, rename="camel"):
    session_id: str


def parse_update(raw: Any) -> list[events.Event]:
    match convert_to(_Update, raw):
        case _Update("agent_message_chunk", _Content(text)):
            return [events.Text(text)]
        case _Update("usage_update"):
            return [events.MessageEnded()]
        case _Update("tool_call"):
            return [events.NewMessage()]
        case _Update("agent_thought_chunk", meta={"retry": True}):
            return [events.MessageWithdrawn()]
        case _Update("agent_thought_chunk", _Content(text)) if retry := _RETRY.match(text):
            return [events.Retrying(classify(retry[2]), int(retry[1]), float(retry[3]))]
    return []


def parse_stop(reason: str) -> events.Event:
    if reason == "refusal":
        return events.Failed(RefusedError("the model declined to answer"))
    if reason == "end_turn":
        return events.Finished()
    if reason == "max_tokens":
        return events.CAPPED
    return events.Finished(_CUT_OFF.get(reason, f"the turn ended with {reason!r}"))


class Agent(RpcProgram):
    """One agent process, which can hold several sessions."""

    def __init__(
        self, child: Child, name: str, tasks: trio.Nursery, obstacle: Obstacle | None = None
    ) -> None:
        super().__init__(child, name, tasks, _decline)
        self._obstacle = obstacle
        self._turns: dict[str, Turn] = {}  # by session

    async def new_session(self, folder: Path, **more: Any) -> str:
        reply = await self.request("session/new", cwd=str(folder), mcpServers=[], **more)
        session = convert_to(_Session, reply)
        if not session:
            raise BadOutputError(f"{self.name} opened a session without naming it")
        return session.session_id

    async def load_session(self, folder: Path, session_id: str) -> None:
        """The old turns are replayed before the reply, while nobody listens."""
        if interrupted := self._turns.get(session_id):
            await interrupted.ended.wait()
        await self.request("session/load", sessionId=session_id, cwd=str(folder), mcpServers=[])

    async def prompt(self, session_id: str, text: str, transcript: Transcript, **more: Any) -> Any:
        """Stream one turn into `transcript`, and return the reply that ends it.

        None if the transcript has its ending already. After a cancel or an error, the agent may
        still be at work: see `interrupt`.
        """
        await trio.lowlevel.checkpoint_if_cancelled()
        params = {"sessionId": session_id, "prompt": [{"type": "text", "text": text}], **more}
        turn = self._turns[session_id] = Turn(transcript)
        self.tasks.start_soon(self._see_through, session_id, turn, params)
        return await turn.outcome()

    def is_busy(self, session_id: str) -> bool:
        return session_id in self._turns

    async def interrupt(self, session_id: str) -> None:
        """Stop the session's turn, if it still runs, and wait until the agent confirms."""
        turn = self._turns.get(session_id)
        while turn and not turn.ended.is_set():
            await self.peer.notify("session/cancel", {"sessionId": session_id})
            with trio.move_on_after(_CANCEL_AGAIN):  # one that overtakes its turn is ignored
                await turn.ended.wait()

    async def _see_through(self, session_id: str, turn: Turn, params: Any) -> None:
        try:
            turn.end(await self.peer.request("session/prompt", params))
        except RemoteError as error:
            turn.hear([ending_for(*_report(error))])
        except PeerGoneError:
            turn.end(await self._lost_in_mid_turn())
        finally:
            del self._turns[session_id]
            turn.end(UnavailableError(f"{self.name} was stopped before it finished"))

    def _classify(self, error: RemoteError) -> AskError:
        return classify(*_report(error))

    def _on_noise(self, line: bytes) -> None:
        if error := self._obstacle and self._obstacle(line):
            raise error

    def _on_notification(self, method: str, params: Any) -> None:
        notification = convert_to(_Notification, params) if method == "session/update" else None
        if notification and (turn := self._turns.get(notification.session_id)):
            turn.hear(parse_update(notification.update))


@asynccontextmanager
async def open_agent(
    command: Command, obstacle: Obstacle | None = None, **more: Any
) -> AsyncIterator[Agent]:
    async with open_child(command) as child, background_tasks() as tasks:
        agent = Agent(child, command.name, tasks, obstacle)
        await agent.request("initialize", protocolVersion=1, clientCapabilities={}, **more)
        yield agent


def _decline(method: str, params: Any) -> Any:
    if method == "session/request_permission":
        return {"outcome": {"outcome": "cancelled"}}
    return None


def _report(error: RemoteError) -> tuple[str, int | None]:
    """The error's words, and the HTTP status behind it if there was one."""
    data = error.data if isinstance(error.data, dict) else {"details": error.data}
    details = data.get("details") or data.get("message")
    words = f"{error.message}: {details}" if isinstance(details, str) else error.message
    status = data.get("http_status", error.code)
    return words, status if isinstance(status, int) and status > 0 else None
