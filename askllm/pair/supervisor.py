"""A project's one supervisor: it hears from hooks, schedules reviews, and leaves when idle.

It is a process of its own, which hooks start through `wake`.
"""

import json
import logging
import os
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

import trio
from attrs import frozen

from askllm.core.settings import Settings
from askllm.pair.marker import has_marker
from askllm.pair.project import Project
from askllm.pair.review import Review
from askllm.pair.session import Edit, Session
from askllm.pair.settings import PairSettings
from askllm.system import log
from askllm.system.activation import inherited_listener
from askllm.system.decoding import convert_to
from askllm.system.tasks import background_tasks, run_until_signalled

REVIEWS_AT_ONCE = 3
_log = logging.getLogger("askllm.pair.supervisor")  # `__name__` is "__main__"

_MESSAGE_SECONDS = 5


class Job(NamedTuple):
    session: str
    file: str


class _Burst(NamedTuple):
    began: float
    timer: trio.CancelScope


class Schedule:
    """A review runs after its file has settled, one per file, and a few at a time."""

    def __init__(self, tasks: trio.Nursery, work: Callable[[Job], Awaitable[None]]) -> None:
        self._tasks, self._work = tasks, work
        self._waiting: dict[Job, _Burst] = {}
        self._files: defaultdict[str, trio.Lock] = defaultdict(trio.Lock)
        self._limiter = trio.CapacityLimiter(REVIEWS_AT_ONCE)
        self._unfinished = 0
        self._idle = trio.Event()

    def note_edit(self, job: Job, quiet: float, longest: float) -> None:
        """Run `job` after `quiet` seconds with no edit, or `longest` after its burst's first."""
        now = trio.current_time()
        if job not in self._waiting:
            self._waiting[job] = _Burst(now, trio.CancelScope())
            if not self._unfinished:
                self._idle = trio.Event()
            self._unfinished += 1
            self._tasks.start_soon(self._run, job)
        burst = self._waiting[job]
        burst.timer.deadline = min(now + quiet, burst.began + longest)

    def hurry(self, session: str) -> None:
        for job, burst in self._waiting.items():
            if job.session == session:
                burst.timer.cancel()

    async def wait_idle(self) -> None:
        if self._unfinished:
            await self._idle.wait()

    async def _run(self, job: Job) -> None:
        with self._waiting[job].timer:
            await trio.sleep_forever()
        async with self._files[job.file], self._limiter:
            del self._waiting[job]  # only now: this review covers the edits made while it queued
            await self._work(job)
        self._unfinished -= 1
        if not self._unfinished:
            self._idle.set()


@frozen
class Message:
    """Says only where to look. What is owed is on disk, so a lost or repeated one is harmless."""

    session: str
    hurry: bool
    environ: dict[str, str]


async def _supervise() -> int:
    root = sys.argv[1]
    listener = trio.SocketListener(trio.socket.from_stdlib_socket(inherited_listener()))
    async with listener, background_tasks() as tasks:
        supervisor = Supervisor(root, tasks)
        while stream := await supervisor.next_caller(listener):
            async with stream:
                message = await _read(stream)
            try:
                if message:
                    await supervisor.hear(message)
            except Exception as bug:
                _log.error("a hook's message failed: %s", log.describe_bug(bug))
    return 0


class Supervisor:
    def __init__(self, root: str, tasks: trio.Nursery) -> None:
        self._root = root
        self._schedule = Schedule(tasks, self._review)
        self._environs: dict[str, Mapping[str, str]] = {}
        self._noted: dict[Job, Edit] = {}
        self._idle_seconds = float(_MESSAGE_SECONDS)  # until its starter's message is in

    async def next_caller(self, listener: trio.SocketListener) -> trio.SocketStream | None:
        """None when it is time to leave."""
        async with background_tasks() as watch:

            async def expire() -> None:
                await self._schedule.wait_idle()
                await trio.sleep(self._idle_seconds + 0.05)  # time to see a caller that queues
                watch.cancel_scope.cancel()

            watch.start_soon(expire)
            stream = await listener.accept()
            watch.cancel_scope.cancel()
            return stream
        return None

    async def hear(self, message: Message) -> None:
        self._environs[message.session] = message.environ
        session = self._session(message.session)
        settings = session.project.settings if has_marker(self._root) else PairSettings(idle_ms=0)
        if not session.is_open():
            del self._environs[message.session]
        self._idle_seconds = settings.idle_ms / 1000 if self._environs else 0
        for edit in session.edits():
            job = Job(session.name, edit.file)
            if self._noted.get(job) == edit:
                continue
            if await Review(session, edit).is_excluded():
                session.settle(edit)
                continue
            self._noted[job] = edit
            quiet, longest = settings.debounce_ms / 1000, settings.debounce_max_ms / 1000
            self._schedule.note_edit(job, quiet, longest)
        if message.hurry or not session.is_open():  # with its edits gone, its jobs end at once
            self._schedule.hurry(session.name)

    async def _review(self, job: Job) -> None:
        if job.session not in self._environs:
            self._noted.pop(job, None)
            return
        session = self._session(job.session)
        if not (edit := session.edit(job.file)):
            return
        self._noted[job] = edit
        try:
            try:
                await Review(session, edit).run()
            finally:
                # After a signal the edit stays owed, for the next supervisor.
                await trio.lowlevel.checkpoint_if_cancelled()
                session.settle(edit)
        except Exception as bug:
            _log.error("a verdict could not be stored: %s", log.describe_bug(bug))

    def _session(self, name: str) -> Session:
        return Session(Project(self._root, self._environs[name]), name)


async def _read(stream: trio.SocketStream) -> Message | None:
    data = b""
    with trio.move_on_after(_MESSAGE_SECONDS):
        try:
            async for chunk in stream:
                data += chunk
            # msgspec's own decoder refuses the lone surrogates of a variable that is not UTF-8.
            return convert_to(Message, json.loads(data))
        except (trio.BrokenResourceError, ValueError):
            pass
    return None


if __name__ == "__main__":
    log.configure(Settings(os.environ))
    trio.run(run_until_signalled, _supervise)
