"""Taking turns with other daemons, so that no edit is reviewed twice.

The broker, pairing's own daemon and those of other versions may all know of one edit. The locks are
in the project, which is all that they are sure to have in common.
"""

import contextlib
import json
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import trio

from askllm.pair.consent import link_in
from askllm.pair.project import Project
from askllm.pair.records import h16
from askllm.pair.session import Session
from askllm.system import daemon
from askllm.system.locks import is_held, try_lock

_POLL_SECONDS = 0.05
_COUNTING_SECONDS = 2


@contextlib.asynccontextmanager
async def claimed(session: Session, file: str) -> AsyncIterator[None]:
    """Enters once nobody else reviews `file`, or its review is no longer owed."""
    project = session.project
    earlier = await trio.to_thread.run_sync(_hand_over, session)
    with contextlib.ExitStack() as stack:
        if not await trio.to_thread.run_sync(link_in, project):  # then nothing is reviewed
            while session.edit(file):
                if not any(map(is_held, earlier)) and _take(project, h16(file), stack):
                    break
                await trio.sleep(_POLL_SECONDS)
        yield


@contextlib.contextmanager
def counting(project: Project) -> Iterator[None]:
    """Around a change to the project's totals. A holder that is suspended stops nobody."""
    give_up = time.monotonic() + _COUNTING_SECONDS
    with contextlib.ExitStack() as stack:
        while not _take(project, "totals", stack) and time.monotonic() < give_up:
            time.sleep(0.001)
        yield


def _take(project: Project, name: str, stack: contextlib.ExitStack) -> bool:
    """False if another has the lock. A disk without locks must not stop reviews."""
    with contextlib.suppress(OSError):
        if not (lock := try_lock(project.state / f"{name}.lock")):
            return False
        stack.callback(lock.release, remove=True)
    return True


def _hand_over(session: Session) -> list[Path]:
    """The locks of the project's supervisors that an earlier release has left running.

    Those claim nothing, and stopping one would waste what it has paid for. So each is told to do
    this session's reviews now, and to leave when it is idle.
    """
    project = session.project
    locks = list(filter(is_held, project.user_folder.glob(f"{project.name}-*.lock")))
    environ = {**project.environ, "CODEX_PAIR_IDLE_MS": "0"}
    for lock in locks:
        with contextlib.suppress(OSError):
            if connection := daemon.connect(lock.with_suffix(".sock")):
                with connection:
                    message = {"session": session.name, "hurry": True, "environ": environ}
                    connection.sendall(json.dumps(message).encode())
    return locks
