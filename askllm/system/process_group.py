"""Process groups that cannot outlive this process.

Nothing runs in a process that gets SIGKILL, which is how some hosts stop a server. So each group
has a lifeline: a shell in a session of its own, blocked on a pipe that only we hold. When we die
the pipe closes and the shell ends the group. PR_SET_PDEATHSIG would miss grandchildren, and is
tied to the spawning thread, which Trio retires after ten idle seconds.
"""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self, cast

import trio

assert sys.platform != "win32"

# A CLI that is renewing its login has spent the old token, and must live to save the new one.
GRACE = 3

# A line on its stdin says that the group has been asked to end already: some programs take a
# second SIGTERM as an order to drop everything.
_LIFELINE = f"""
read _ || kill -s "$2" -- "-$1" || exit
tenths={GRACE * 10}
while [ $((tenths -= 1)) -ge 0 ]; do kill -s 0 -- "-$1" || exit; sleep 0.1; done
kill -s KILL -- "-$1"
"""


class Group:
    """A process with three pipes, and everything that it starts."""

    def __init__(self, leader: trio.Process, *, brief: bool) -> None:
        self.leader = leader
        self._brief = brief
        self._lifeline: trio.Process | None = None
        self._killed = False

    @classmethod
    async def start(
        cls, argv: Sequence[str], env: Mapping[str, str], cwd: Path | None, *, brief: bool = False
    ) -> Self:
        """A `brief` program ends by itself, and gets the grace to do so in place of SIGTERM."""
        await trio.lowlevel.checkpoint_if_cancelled()
        with trio.CancelScope(shield=True):
            pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
            leader = await trio.lowlevel.open_process(
                argv, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True
            )
            group = cls(leader, brief=brief)
            facts = [str(leader.pid), "0" if brief else "TERM"]
            try:
                group._lifeline = await trio.lowlevel.open_process(
                    ["/bin/sh", "-c", _LIFELINE, "askllm-lifeline", *facts],
                    stdin=pipe,
                    stdout=nowhere,
                    stderr=nowhere,
                    env={"PATH": os.pathsep.join([os.defpath, env.get("PATH", os.defpath)])},
                    cwd="/",
                    start_new_session=True,
                    # Or the program's next output after our death would end it, by SIGPIPE.
                    pass_fds=[output.fileno() for output in group._outputs],
                )
            except OSError:
                await group.aclose()
                raise
        return group

    def kill(self) -> None:
        """End every member now. Only the first call acts, since group ids are reused."""
        self._signal(signal.SIGKILL)
        self._killed = True
        if self._lifeline:
            self._lifeline.kill()

    async def aclose(self) -> None:
        with trio.CancelScope(shield=True):
            with trio.move_on_after(GRACE):
                await self._ask_to_end()
            self.kill()
            for process in filter(None, (self.leader, self._lifeline)):
                await process.wait()
                for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                    await stream.aclose()

    @property
    def _outputs(self) -> list[trio.lowlevel.FdStream]:
        return cast("list[trio.lowlevel.FdStream]", [self.leader.stdout, self.leader.stderr])

    async def _ask_to_end(self) -> None:
        """Returns once the program has gone, and not only a launcher in front of it.

        The end of its output shows that. An empty group would not, where nothing reaps orphans.
        """
        if not self._signal(0 if self._brief else signal.SIGTERM):
            return
        if self._lifeline and self._lifeline.stdin:
            with contextlib.suppress(trio.BrokenResourceError):
                await self._lifeline.stdin.send_all(b"\n")
        async with trio.open_nursery() as readers:
            for output in self._outputs:
                readers.start_soon(self._drain, output)
        await self.leader.wait()

    async def _drain(self, output: trio.abc.ReceiveStream) -> None:
        # A descendant that left the group may hold the pipe for ever.
        while self.leader.poll() is None or self._signal(0):
            with trio.move_on_after(0.05):
                try:
                    if not await output.receive_some():
                        return
                except trio.BusyResourceError:  # its last reader has yet to see the cancel
                    await trio.sleep_forever()

    def _signal(self, number: int) -> bool:
        """Whether the group has a member left."""
        # macOS answers EPERM for a group of zombies.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if not self._killed:
                os.killpg(self.leader.pid, number)
                return True
        return False
