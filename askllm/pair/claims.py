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
from askllm.system.locks import SILENT_SECONDS, Lock, Pulse, is_held, last_beat, try_lock
from askllm.system.tasks import background_tasks

_POLL_SECONDS = 0.05
_BEAT_SECONDS = 1
_COUNTING_SECONDS = 2


@contextlib.asynccontextmanager
async def claimed(session: Session, file: str) -> AsyncIterator[None]:
    """Enters once nobody else reviews `file`, or its review is no longer owed.

    A suspended holder loses its lock, and leaves the block when it wakes.
    """
    project, path = session.project, session.project.state / f"{h16(file)}.lock"
    earlier = await trio.to_thread.run_sync(_hand_over, session)
    pulse, locks = Pulse(_POLL_SECONDS), list[Lock]()
    try:
        if not await trio.to_thread.run_sync(link_in, project):  # then nothing is reviewed
            while session.edit(file) and (any(map(is_held, earlier)) or not _take(path, locks)):
                if pulse.has_stopped(last_beat(path)):
                    path.unlink(missing_ok=True)
                await trio.sleep(_POLL_SECONDS)
        with trio.CancelScope() as holding:
            async with background_tasks() as tasks:
                for lock in locks:
                    tasks.start_soon(_keep, lock, holding)
                yield
    finally:
        _release(locks)


async def _keep(lock: Lock, holding: trio.CancelScope) -> None:
    """A lock can also go with its folder, and then nobody has taken the review over."""
    while True:
        if lock.is_in_place:
            lock.beat()
        suspect_at = trio.current_time() + SILENT_SECONDS / 2
        await trio.sleep(_BEAT_SECONDS)
        if trio.current_time() > suspect_at and not lock.is_in_place:
            holding.cancel()


@contextlib.contextmanager
def counting(project: Project) -> Iterator[None]:
    """Around a change to the project's totals. A holder that is suspended stops nobody."""
    give_up, locks = time.monotonic() + _COUNTING_SECONDS, list[Lock]()
    while not _take(project.state / "totals.lock", locks) and time.monotonic() < give_up:
        time.sleep(0.001)
    try:
        yield
    finally:
        _release(locks)


def _take(path: Path, locks: list[Lock]) -> bool:
    """False if another has the lock. A disk without locks must not stop reviews."""
    with contextlib.suppress(OSError):
        if not (lock := try_lock(path)):
            return False
        locks.append(lock)
    return True


def _release(locks: list[Lock]) -> None:
    for lock in locks:
        lock.release(remove=True)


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
