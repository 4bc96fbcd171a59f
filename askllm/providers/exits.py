"""How a CLI exits: behind its answer, or too early."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from askllm.core.errors import AskError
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
