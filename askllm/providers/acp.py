"""A client of the Agent Client Protocol, which four of the CLIs speak."""

import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Self

import msgspec
import trio

from askllm.core.errors import AskError, BadOutputError, RefusedError, UnavailableError
from askllm.core.question import Question
from askllm.core.reader import Image
from askllm.providers import events
from askllm.providers.acp_reader import not_held
from askllm.providers.failures import classify, ending_for
from askllm.providers.over_rpc import RpcProgram, Turn
from askllm.providers.pool import TIDY_SECONDS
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


def blocks_of(guide: str, prompt: str) -> list[str]:
    return [f"{guide}\n\n", prompt] if guide else [prompt]


def wants_json(question: Question) -> bool:
    return question.is_review or question.output_schema is not None


class AcpTurn(Turn):
    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript)
        self.commentary = 0  # how much of the text came before the last tool call
        self.has_trespassed = False
        self.images = 0  # in its prompt

    def hear_update(self, update: Any) -> None:
        reported = parse_update(update)
        if self._transcript and events.NewMessage() in reported:
            self.commentary = len(self._transcript.text)
        self.hear(reported)

    def hear_error(self, ending: events.Event) -> None:
        self.hear([ending])

    def trespass(self, sign: str) -> None:
        """End the turn of an agent that never browses natively, and still has tools of its own."""
        self.has_trespassed = True
        self.hear([events.Failed(not_held(sign, has_native=False))])


class Agent(RpcProgram):
    """One agent process, which can hold several sessions."""

    turn_type: type[AcpTurn] = AcpTurn

    def __init__(
        self, child: Child, name: str, tasks: trio.Nursery, obstacle: Obstacle | None = None
    ) -> None:
        super().__init__(child, name, tasks, self._answer)
        self.has_trespassed = False
        self._obstacle = obstacle
        self._turns: dict[str, AcpTurn] = {}  # by session

    @classmethod
    @asynccontextmanager
    async def open(
        cls, command: Command, obstacle: Obstacle | None = None, **more: Any
    ) -> AsyncIterator[Self]:
        async with open_child(command) as child, background_tasks() as tasks:
            agent = cls(child, command.name, tasks, obstacle)
            greeting = {"protocolVersion": 1, "clientCapabilities": {}} | more
            await agent.request("initialize", **greeting)
            yield agent

    async def new_session(self, folder: Path, servers: list[Any], **more: Any) -> tuple[str, Any]:
        """Its id, and all that the agent says of it."""
        reply = await self.request("session/new", cwd=str(folder), mcpServers=servers, **more)
        session = convert_to(_Session, reply)
        if not session:
            raise BadOutputError(f"{self.name} opened a session without naming it")
        return session.session_id, reply

    async def load_session(self, folder: Path, servers: list[Any], session_id: str) -> Any:
        """The old turns are replayed before the reply, while nobody listens."""
        if interrupted := self._turns.get(session_id):
            await interrupted.ended.wait()
        where = {"cwd": str(folder), "mcpServers": servers}
        return await self.request("session/load", sessionId=session_id, **where)

    async def close_session(self, session_id: str) -> None:
        await self.interrupt(session_id)
        await self.request("session/close", sessionId=session_id)

    async def leave(self, session_id: str) -> bool:
        """Close it at once, even for a call that was cancelled. False if the agent is deaf."""
        with trio.move_on_after(TIDY_SECONDS, shield=True), suppress(AskError):
            await self.close_session(session_id)
            return True
        return False

    async def prompt(
        self,
        session_id: str,
        texts: Sequence[str],
        transcript: Transcript,
        parse_reply: Callable[[Any], list[events.Event]] | None = None,
        *,
        wants_json: bool,
        images: Sequence[Image] = (),
        **more: Any,
    ) -> None:
        """Stream one turn into `transcript`, to its ending: by `parse_reply`, else `conclude`.

        After a cancel or an error, the agent may still be at work: see `interrupt`.
        """
        await trio.lowlevel.checkpoint_if_cancelled()
        blocks = [{"type": "text", "text": text} for text in texts]
        blocks += [{"type": "image", "mimeType": i.media_type, "data": i.base64} for i in images]
        params = {"sessionId": session_id, "prompt": blocks, **more}
        turn = self._turns[session_id] = self.turn_type(transcript)
        turn.images = len(images)
        self.tasks.start_soon(self._see_through, session_id, turn, params)
        try:
            reply = await turn.outcome()
        finally:
            self.has_trespassed |= turn.has_trespassed
        if not transcript.ending and parse_reply:
            transcript.extend(parse_reply(reply))
        elif not transcript.ending:
            transcript.extend(await self.conclude(session_id, turn, reply, wants_json=wants_json))
        # What it said between its tool calls may hold a draft, which is not the answer.
        if wants_json and turn.commentary and "{" in (last := transcript.text[turn.commentary :]):
            transcript.add(events.FinalMessage(last.lstrip("\n")))

    async def conclude(
        self, session_id: str, turn: AcpTurn, reply: Any, *, wants_json: bool
    ) -> list[events.Event]:
        """For an agent whose reply alone does not tell how the turn went."""
        raise NotImplementedError

    def is_busy(self, session_id: str) -> bool:
        return session_id in self._turns

    async def interrupt(self, session_id: str) -> None:
        """Stop the session's turn, if it still runs, and wait until the agent confirms."""
        turn = self._turns.get(session_id)
        while turn and not turn.ended.is_set():
            await self.peer.notify("session/cancel", {"sessionId": session_id})
            with trio.move_on_after(_CANCEL_AGAIN):  # one that overtakes its turn is ignored
                await turn.ended.wait()

    async def _see_through(self, session_id: str, turn: AcpTurn, params: Any) -> None:
        try:
            turn.end(await self.peer.request("session/prompt", params))
        except RemoteError as error:
            turn.hear_error(ending_for(*_report(error)))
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
        if not notification:
            return
        error = self._trespass(notification.session_id, notification.update)
        if turn := self._turns.get(notification.session_id):
            if error:
                self.has_trespassed = True
                turn.hear([events.Failed(error)])
            turn.hear_update(notification.update)

    def _trespass(self, session_id: str, update: Any) -> AskError | None:
        """The error to end the turn with, if the update shows a tool that should be off."""
        return None

    def _answer(self, method: str, params: Any) -> Any:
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
