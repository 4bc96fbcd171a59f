"""Talking to a Claude Code process: one conversation after another, and the reader on its pipe."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from askllm.core.errors import BadOutputError, RefusedError
from askllm.core.reader import Reader
from askllm.providers import events
from askllm.providers.base import Attempt
from askllm.providers.claude import control, wire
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
        self._session: str | None = None
        self._tools: list[str] | None = None  # as it last listed them

    @property
    def running(self) -> bool:
        return self.child.running

    async def initialize(self, *, with_reader: bool) -> None:
        await self.child.send(control.initialize(with_reader=with_reader))
        await self._read_until("control_response")

    async def clear(self) -> None:
        """Forget the last conversation. Before the first, it drops the git status of start-up."""
        session = (await self._say(control.CLEAR)).session_id
        if session in ("", self._session):
            raise BadOutputError("claude did not start a new conversation")
        self._session = session

    async def list_tools(self) -> None:
        """For a conversation that is not cleared first, which lists them too."""
        await self._say(control.NOTHING)

    async def take_turn(self, attempt: Attempt, transcript: Transcript) -> None:
        guard = control.Guard(attempt.browse)
        _refuse(guard.fault_in(self._tools))
        if attempt.reader and not control.has_reader(self._tools):
            transcript.add(events.NoReader("Claude Code did not take the reader's tools"))
        await self.child.send(wire.user_message(attempt.question.prompt, attempt.guide))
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
                else:
                    _refuse(guard.fault_shown_by(line))
                    transcript.extend(wire.parse(raw, ephemeral=attempt.question.ephemeral))

    async def _say(self, message: bytes) -> control.Line:
        """A message that no model is asked about."""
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
