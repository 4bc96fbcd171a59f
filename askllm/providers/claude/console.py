"""A Claude Code process that takes one conversation after another."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from askllm.core.errors import BadOutputError
from askllm.providers.claude import wire
from askllm.providers.exits import why_gone
from askllm.system.process import Child, Command, open_child


class Console:
    def __init__(self, child: Child) -> None:
        self.child = child
        self._session: str | None = None

    @property
    def running(self) -> bool:
        return self.child.running

    async def initialize(self) -> None:
        await self.child.send(wire.INITIALIZE)
        while not wire.is_control_response(await self._next_line()):
            pass

    async def clear(self) -> None:
        """Forget the last conversation. Before the first, it drops the git status of start-up."""
        await self.child.send(wire.CLEAR)
        while (session := wire.session_after_clear(await self._next_line())) is None:
            pass
        if session in ("", self._session):
            raise BadOutputError("claude did not start a new conversation")
        self._session = session

    async def _next_line(self) -> bytes:
        if (line := await anext(self.child.lines, None)) is None:
            raise await why_gone(self.child, "claude")
        return line


@asynccontextmanager
async def open_console(command: Command) -> AsyncIterator[Console]:
    async with open_child(command) as child:
        console = Console(child)
        await console.initialize()
        yield console
