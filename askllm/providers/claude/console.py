"""Talking to a Claude Code process: one conversation after another, and the reader on its pipe."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from askllm.core.errors import AskError, BadOutputError, RefusedError, SessionError
from askllm.core.reader import Reader
from askllm.providers import events
from askllm.providers.base import Attempt
from askllm.providers.claude import control, sessions, wire
from askllm.providers.one_shot import why_gone
from askllm.providers.reader_mcp import answer
from askllm.providers.transcript import Transcript
from askllm.system.process import Child, Command, open_child
from askllm.system.tasks import background_tasks

UNHELD_REMEDY = (
    "Update askllm, or go back to an earlier Claude Code. "
    "ASK_LLM_BROWSE=native lets it read with its own tools, unfiltered."
)
_READS_AT_ONCE = 16


class Console:
    def __init__(self, child: Child) -> None:
        self.child = child
        self.session: str | None = None  # the conversation that it holds
        self._has_turns = False
        self._last_message: str | None = None  # its id, in that conversation
        self._failure: AskError | None = None  # to start
        self._tools: list[str] | None = None  # as it last listed them

    @property
    def running(self) -> bool:
        return self.child.running

    async def initialize(self, *, with_reader: bool) -> None:
        """A failure is raised at its first use, so that nobody waits for it to exit."""
        await self.child.send(control.initialize(with_reader=with_reader))
        try:
            await self._read_until("control_response")
        except AskError as error:
            self._failure = error

    async def begin(self, *, is_native: bool) -> None:
        """Ready it for a new conversation. A native one must not get start-up's git status."""
        if not (self._has_turns or is_native):
            await self.list_tools()
            return
        earlier, self.session = self.session, None
        self.session = (await self._say(control.CLEAR)).session_id
        if self.session in ("", earlier):
            raise BadOutputError("claude did not start a new conversation")

    async def go_on(self, own_folder: Path) -> None:
        """Ready it for another turn. It reads a session only as it starts, so it may be behind."""
        if self._has_turns and self.session:
            saved = await trio.to_thread.run_sync(sessions.last_message, own_folder, self.session)
            if not saved or saved != self._last_message:
                raise SessionError("the session has changed since this process's last turn")
        await self.list_tools()

    async def list_tools(self) -> None:
        """For a conversation that is not cleared first, which lists them too."""
        self.session = (await self._say(control.NOTHING)).session_id

    async def take_turn(
        self, attempt: Attempt, transcript: Transcript, on_reply: Callable[[], None] | None = None
    ) -> None:
        """`on_reply` is called once, when the model begins to answer."""
        guard = control.Guard(attempt.browse)
        _refuse(guard.fault_in(self._tools))
        if attempt.reader and not control.has_reader(self._tools):
            transcript.add(events.NoReader("Claude Code did not take the reader's tools"))
        self._has_turns, self._last_message = True, None
        question = attempt.question
        await self.child.send(wire.user_message(question.prompt, attempt.guide, question.images))
        room = trio.Semaphore(_READS_AT_ONCE)

        async def serve(request: control.Line) -> None:
            await self._answer(request, attempt.reader)
            room.release()

        async with background_tasks() as reads:
            while not transcript.ending:
                raw = await self._next_line()
                line = control.decode(raw)
                if line.type == "control_request":
                    await room.acquire()
                    reads.start_soon(serve, line)
                    continue
                _refuse(guard.fault_shown_by(line))
                transcript.extend(wire.parse(raw, ephemeral=attempt.question.ephemeral))
                if line.is_message:
                    self._last_message = line.uuid
                if on_reply and line.type == "stream_event":
                    on_reply()
                    on_reply = None

    async def _say(self, message: bytes) -> control.Line:
        """A message that no model is asked about."""
        if self._failure:
            raise self._failure
        self._tools = None
        await self.child.send(message)
        return await self._read_until("result")

    async def _read_until(self, kind: str) -> control.Line:
        while True:
            line = control.decode(raw := await self._next_line())
            if line.type == "control_request":
                await self._answer(line, None)
            elif line.is_init:
                self._tools = line.tools
            elif line.type == "result":  # it may say why it cannot start, or cannot resume
                Transcript().extend(wire.parse(raw))
            if line.type == kind:
                return line

    async def _answer(self, request: control.Line, reader: Reader | None) -> None:
        if (message := request.mcp_message) is None:
            await self.child.send(control.declined(request))
        else:
            reply = await answer(reader, message, takes_images=True)
            await self.child.send(control.mcp_response(request, reply))

    async def _next_line(self) -> bytes:
        if (line := await anext(self.child.lines, None)) is None:
            raise await why_gone(self.child, "claude")
        return line


def _refuse(fault: str | None) -> None:
    if fault:
        raise RefusedError(f"its own tools cannot be turned off: {fault}", UNHELD_REMEDY)


@asynccontextmanager
async def open_console(command: Command, *, with_reader: bool) -> AsyncIterator[Console]:
    async with open_child(command) as child:
        console = Console(child)
        await console.initialize(with_reader=with_reader)
        yield console
