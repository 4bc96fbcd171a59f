"""Running a program and talking to it."""

import contextlib
import errno
import logging
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

import trio
from attrs import field, frozen

from askllm.core import limits
from askllm.core.errors import (
    AskError,
    InvalidInputError,
    NotInstalledError,
    TimedOutError,
    UnavailableError,
)
from askllm.system.lines import Lines, without_escapes
from askllm.system.tasks import background_tasks

if sys.platform == "win32":
    from askllm.system.job_object import Group
else:
    from askllm.system.process_group import Group

_log = logging.getLogger(__name__)

_STDERR_BYTES = 16_384
_UNSENT_MESSAGES = 1024  # a program may keep asking us, and never read the replies
# A descendant that left the group can hold a pipe open for ever after the program has gone.
_DRAIN = 1.0


@frozen
class Command:
    """No shell is involved. Neither arguments nor variables are ever logged."""

    argv: tuple[str, ...] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    cwd: Path | None = None
    brief: bool = False  # it ends by itself in a moment, and SIGTERM would cut its work short

    @property
    def name(self) -> str:
        return Path(self.argv[0]).name


class _PlainLines(Lines):
    async def __anext__(self) -> bytes:
        return without_escapes(await super().__anext__())


class Child:
    """A running program. Its stdout is `lines`, less terminal escapes, or raw from `receive`."""

    def __init__(self, group: Group, tasks: trio.Nursery) -> None:
        self._group = group
        self._process = group.leader
        self._stderr = bytearray()
        self._stderr_ended = trio.Event()
        self._outbox, unsent = trio.open_memory_channel[bytes](_UNSENT_MESSAGES)
        self._reading = trio.CancelScope()
        self.lines = _PlainLines(self.receive)
        tasks.start_soon(self._write, unsent)
        tasks.start_soon(self._collect_stderr)
        tasks.start_soon(self._watch_exit)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def stderr(self) -> str:
        """The end of what it has written there."""
        return without_escapes(bytes(self._stderr)).decode(errors="replace").strip()

    async def send(self, data: bytes) -> None:
        """Write to stdin. If the program has gone, its output and exit status say why.

        The writing happens in the background, so a full stdout cannot block us both, and a cancel
        never leaves half a message in front of the next.
        """
        await self._outbox.send(data)

    def send_last(self, data: bytes = b"") -> None:
        """Write, and then close stdin."""
        self._outbox.send_nowait(data)
        self._outbox.close()

    async def receive(self) -> bytes:
        assert self._process.stdout
        gone = self._process.returncode is not None
        with trio.move_on_after(_DRAIN if gone else float("inf")) as self._reading:
            return bytes(await self._process.stdout.receive_some())
        return b""

    async def wait(self) -> int:
        """The exit status, once stderr is complete."""
        status = await self._process.wait()
        with trio.move_on_after(_DRAIN):
            await self._stderr_ended.wait()
        return status

    async def _write(self, unsent: trio.MemoryReceiveChannel[bytes]) -> None:
        assert self._process.stdin
        async for data in unsent:
            with contextlib.suppress(trio.BrokenResourceError, trio.ClosedResourceError):
                await self._process.stdin.send_all(data)
        await self._process.stdin.aclose()

    async def _collect_stderr(self) -> None:
        assert self._process.stderr
        async for data in self._process.stderr:
            self._stderr += data
            del self._stderr[:-_STDERR_BYTES]
        self._stderr_ended.set()

    async def _watch_exit(self) -> None:
        await self._process.wait()
        self._group.kill()
        self._reading.deadline = trio.current_time() + _DRAIN


@asynccontextmanager
async def open_child(command: Command) -> AsyncIterator[Child]:
    """Run `command` for the length of the block. No process of its group outlives the block.

    Leaving it takes as long as the program needs to end, 3 s at most.
    """
    try:
        group = await Group.start(command.argv, command.env, command.cwd, brief=command.brief)
    except (OSError, ValueError) as error:
        raise _start_failure(command, error) from error
    _log.debug("started %s as process %d", command.name, group.leader.pid)
    try:
        async with background_tasks() as tasks:
            yield Child(group, tasks)
    finally:
        await group.aclose()


def _start_failure(command: Command, error: OSError | ValueError) -> AskError:
    if isinstance(error, ValueError):
        return InvalidInputError(f"an argument for {command.name} holds a NUL character")
    if error.errno == errno.E2BIG:
        return InvalidInputError(f"the arguments for {command.name} are too long", "Send less.")
    if command.cwd and not command.cwd.is_dir():
        return InvalidInputError(
            f"the folder {command.cwd} does not exist", "Ask from a folder that does."
        )
    cause = f"{command.argv[0]} cannot be started: {error.strerror}"
    if error.errno in (errno.ENOENT, errno.EACCES, errno.ENOEXEC):
        return NotInstalledError(cause)
    return UnavailableError(cause)


@frozen
class Output:
    status: int
    stdout: str
    stderr: str


async def capture(command: Command, seconds: float = 5) -> Output:
    """Run a short probe, such as `--version`, with no input."""
    stdout = bytearray()
    with trio.move_on_after(seconds):
        async with open_child(command) as child:
            child.send_last()
            while data := await child.receive():
                stdout += data[: limits.LINE_BYTES - len(stdout)]
            text = without_escapes(bytes(stdout)).decode(errors="replace")
            return Output(await child.wait(), text, child.stderr)
    raise TimedOutError(
        f"{command.name} did not answer a probe within its fixed limit of {seconds:g} s",
        f"Run {command.name} by hand to see what it waits for.",
    )
