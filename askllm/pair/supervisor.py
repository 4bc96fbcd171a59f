"""A project's supervisor, a task of the daemon: it hears from hooks, and schedules reviews.

Whatever may be slow runs in a thread, since the daemon serves other projects too.
"""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

import trio
from attrs import evolve, field, frozen

from askllm.pair.claims import claimed
from askllm.pair.marker import has_marker
from askllm.pair.project import Project
from askllm.pair.review import OpenService, Review
from askllm.pair.session import Edit, Session
from askllm.pair.settings import PairSettings
from askllm.system.log import describe_bug
from askllm.system.tasks import background_tasks

REVIEWS_AT_ONCE = 3

_log = logging.getLogger(__name__)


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
    environ: Mapping[str, str] = field(repr=False)


class Supervisor:
    """Once `retiring` is set, it leaves as soon as it owes nothing."""

    def __init__(self, root: str, open_service: OpenService, retiring: trio.Event) -> None:
        self._root, self._open_service, self._retiring = root, open_service, retiring
        self._inbox: dict[str, Message] = {}
        self._woken = trio.Event()
        self._environs: dict[str, Mapping[str, str]] = {}
        self._noted: dict[Job, Edit] = {}
        self._idle_seconds = 0.0

    def tell(self, message: Message) -> None:
        """It replaces its session's unread message, so a flood of hooks makes no queue."""
        if (unread := self._inbox.get(message.session)) and unread.hurry:
            message = evolve(message, hurry=True)
        self._inbox[message.session] = message
        self._woken.set()

    async def run(self) -> None:
        """Until its sessions have ended, or it is idle. It returns with no message unread."""
        while self._inbox:  # again, if one came while the nursery was closing
            async with background_tasks() as tasks:
                schedule = Schedule(tasks, self._review)
                while self._inbox:
                    try:
                        await self._hear(self._inbox.pop(next(iter(self._inbox))), schedule)
                    except Exception as bug:
                        _log.error("a hook's message failed: %s", describe_bug(bug))
                    if not self._inbox:
                        await self._rest(schedule)

    async def _rest(self, schedule: Schedule) -> None:
        """Until there is a message, or it is time to leave."""
        self._woken = trio.Event()

        async def expire() -> None:
            await schedule.wait_idle()
            with trio.move_on_after(self._idle_seconds):
                await self._retiring.wait()
            self._woken.set()

        async with background_tasks() as watch:
            watch.start_soon(expire)
            await self._woken.wait()

    async def _hear(self, message: Message, schedule: Schedule) -> None:
        self._environs[message.session] = message.environ
        session = self._session(message.session)
        settings, edits = await trio.to_thread.run_sync(self._look_at, session)
        if not (is_open := session.is_open()):
            del self._environs[message.session]
        self._idle_seconds = settings.idle_ms / 1000 if self._environs else 0
        for edit in edits:
            job = Job(session.name, edit.file)
            if self._noted.get(job) == edit:
                continue
            if await Review(session, edit).is_excluded():
                session.settle(edit)
                continue
            self._noted[job] = edit
            schedule.note_edit(job, settings.debounce_ms / 1000, settings.debounce_max_ms / 1000)
        if message.hurry or not is_open:  # with its edits gone, its jobs end at once
            schedule.hurry(session.name)

    def _look_at(self, session: Session) -> tuple[PairSettings, list[Edit]]:
        settings = session.project.settings if has_marker(self._root) else PairSettings(idle_ms=0)
        return settings, session.edits()

    async def _review(self, job: Job) -> None:
        if job.session not in self._environs:
            self._noted.pop(job, None)
            return
        session = self._session(job.session)
        try:
            async with claimed(session, job.file):
                if not (edit := session.edit(job.file)):
                    return
                self._noted[job] = edit
                try:
                    await Review(session, edit).run(self._open_service)
                except Exception:
                    session.settle(edit)
                    raise
                session.settle(edit)  # after a signal it stays owed, for the next daemon
        except Exception as bug:
            _log.error("a verdict could not be stored: %s", describe_bug(bug))

    def _session(self, name: str) -> Session:
        return Session(Project(self._root, self._environs[name]), name)
