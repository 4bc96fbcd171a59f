"""A CLI that takes one prompt on stdin, reports one turn in lines, and exits."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from askllm.core.errors import AskError
from askllm.providers.events import Parser
from askllm.providers.failures import ended_early
from askllm.providers.pool import Owner
from askllm.providers.transcript import Transcript
from askllm.system.process import Child, Command, open_child

_EXIT_SECONDS = 2


class Exits:
    """A CLI may save its session only as it exits. The session's next turn waits for that, and so
    does the end of the service; the caller does not."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._unsaved: dict[str, trio.Event] = {}

    async def wait_saved(self, session_id: str) -> None:
        if session_id in self._unsaved:
            await self._unsaved[session_id].wait()

    @asynccontextmanager
    async def open_child(self, command: Command, transcript: Transcript) -> AsyncIterator[Child]:
        life, answered, gone = trio.CancelScope(), trio.Event(), trio.Event()

        async def hold(task_status: trio.TaskStatus[Child]) -> None:
            try:
                with life:
                    async with open_child(command) as child:
                        task_status.started(child)
                        await answered.wait()
                        await exit_status(child)
            finally:
                gone.set()
                if self._unsaved.get(transcript.session_id or "") is gone:
                    del self._unsaved[transcript.session_id or ""]

        try:
            yield await self._owner.tasks.start(hold)
            life.shield = bool(transcript.session_id)
        finally:
            if transcript.session_id and not gone.is_set():
                self._unsaved[transcript.session_id] = gone
            answered.set()
            if not life.shield:
                life.cancel()


async def exit_status(child: Child) -> int | None:
    """None if the program does not exit promptly."""
    with trio.move_on_after(_EXIT_SECONDS):
        return await child.wait()
    return None


async def why_gone(child: Child, program: str) -> AskError:
    """For a program whose output has ended while more was expected."""
    return ended_early(program, await exit_status(child), child.stderr)


async def run_once(
    command: Command, stdin: bytes, parse: Parser, transcript: Transcript, behind: Exits
) -> None:
    """Returns as soon as the turn has ended, and the program exits `behind` it."""
    async with behind.open_child(command, transcript) as child:
        child.send_last(stdin)
        await read_turn(child, command.name, parse, transcript)


async def read_turn(child: Child, program: str, parse: Parser, transcript: Transcript) -> None:
    async for line in child.lines:
        transcript.extend(parse(line))
        if transcript.ending:
            return
    raise await why_gone(child, program)


def plain_prompt(prompt: str, marks: str = "/") -> str:
    """Keep a CLI from running the prompt as a command: `/init` would write a file.

    `marks` are the characters that begin one. JavaScript trims a byte-order mark like a space.
    """
    is_command = re.match(rf"[\s\ufeff]*+[{re.escape(marks)}]", prompt)
    return f"Request:\n{prompt}" if is_command else prompt
