"""Looking jobs up, whichever process ran them."""

import contextlib
import copy
import math
import os
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import trio
from attrs import evolve

from askllm.core.errors import AskError, InvalidInputError, UnavailableError
from askllm.core.job import Brief, Job, Origin, Outline, Turn
from askllm.core.panel import Panel
from askllm.core.settings import Settings
from askllm.core.text import well_formed
from askllm.features.brainstorm.result import Brainstorm
from askllm.features.review.record import outline_of
from askllm.features.review.result import Review
from askllm.service.job_filter import about, in_project, trace_of
from askllm.service.registry import KINDS
from askllm.store.answers import Answers
from askllm.store.database import HISTORY, DamagedError, Database, StoreError, file_of_user
from askllm.store.jobs import JobStore
from askllm.store.ledger import Ledger
from askllm.store.memories import Memories
from askllm.store.retention import KEPT_IN_MEMORY, Retention
from askllm.store.sessions import Sessions
from askllm.system.folders import project_of
from askllm.system.locks import Pulse

_MOST_TURNS = 200
_POLL_EVERY = 0.2


class History:
    def __init__(self, database: Database, retention: Retention | None = None) -> None:
        shapes = {name: kind.shape for name, kind in KINDS.items()}
        self.store = JobStore(database, shapes, retention=retention, outline=_outline)
        self.answers = Answers(database, self.store.retention)
        self.memories = Memories(database, self.store.retention)
        self.ledger = Ledger(database)
        self._database = database
        self._unsaved: dict[str, Job] = {}  # so that their pages can still be fetched
        self._folder: Callable[[], Path | None] = lambda: None
        self._earlier: Sequence[History] = ()

    @property
    def path(self) -> Path | None:
        """None if it is in memory."""
        return self._database.path

    def seen_from(self, folder: Callable[[], Path | None], earlier: Sequence["History"]) -> Self:
        """For one caller. `earlier` hold, in memory, its jobs from before its config changed."""
        view = copy.copy(self)
        view._folder, view._earlier = folder, earlier
        return view

    def keep_if_unsaved(self, job: Job) -> None:
        self._unsaved.pop(job.id, None)
        if job.warnings:
            self._unsaved[job.id] = job
            if len(self._unsaved) > KEPT_IN_MEMORY:
                del self._unsaved[next(iter(self._unsaved))]

    async def find(self, job_id: str, *, with_result: bool = True) -> Job:
        job_id = well_formed(job_id)
        for one in (self, *self._earlier):
            job = one._unsaved.get(job_id) or await one.store.find(job_id, with_result=with_result)
            if job:
                return job
        folder = self._folder()
        latest = ", ".join(job.id for job in await self.recent(folder, 3)) if folder else ""
        days, megabytes = self.store.retention.days, self.store.retention.size / 10**6
        kept = f"jobs are kept for {days:g} days within {megabytes:g} MB"
        if math.inf in (days, megabytes):
            kept = "it may have been erased"
        if not self._database.path:
            kept = f"with {HISTORY.name}=0 jobs go when askllm exits"
        exists = f"this project's latest are {latest}" if latest else "this project has none"
        raise InvalidInputError(f"There is no job {job_id[:80]!r}: {kept}, and {exists}.")

    async def wait_for(self, job_id: str, deadline: float) -> None:
        """Until another process's job has ended. With no deadline, that process must show life."""
        pulse = Pulse(_POLL_EVERY)
        with trio.move_on_at(deadline):
            while (await self.find(job_id, with_result=False)).status == "running":
                if deadline == math.inf and pulse.has_stopped(await self.store.last_beat(job_id)):
                    raise UnavailableError(
                        f"The process that runs {job_id} does not answer, and may be suspended.",
                        "Resume it, or if it is the broker, run `askllm broker stop`. "
                        f"`askllm show {job_id}` has what has arrived.",
                    )
                await trio.sleep(_POLL_EVERY)

    async def recent(
        self,
        folder: Path | None,
        limit: int,
        search: str = "",
        *,
        branch: str | None = None,
        path: Path | None = None,
    ) -> list[Job]:
        """The newest jobs of `folder`'s project, or of all, that hold each word of `search`, are
        reviews of `branch`, and were about the file or folder at `path`."""
        path = path and in_project(path)
        project, words = folder and project_of(folder), search.casefold().split()

        def matches(job: Job, brief: Brief) -> bool:
            text = " ".join((brief.prompt, *map(str, job.seats), said(job))).casefold()
            return all(word in text for word in words)

        unsaved = [
            evolve(job, result=None, outline=_outline(job.result))
            for job in self._unsaved.values()
            if project in (None, job.project) and not (words or branch or path)
        ]
        stored: list[Job] = []
        with contextlib.suppress(StoreError) if unsaved else contextlib.nullcontext():
            stored = await self.store.recent(
                project,
                limit,
                matches if words else None,
                branch=branch,
                asked=about(path) if path else None,
                trace=trace_of(path) if path else "",
            )
        jobs = {job.id: job for job in (*stored, *unsaved)}.values()
        return sorted(jobs, key=lambda job: job.started_at, reverse=True)[:limit]

    async def conversations(self, jobs: Sequence[Job]) -> list[list[Job]]:
        """The whole conversation of each of these, once, in their order."""
        found: list[list[Job]] = []
        seen: set[str] = set()
        for job in (job for job in jobs if job.id not in seen):
            turns = []
            with contextlib.suppress(StoreError):
                turns = await self.store.conversation(job.id)
            found.append([one for one in turns if one.id not in seen] or [job])
            seen.update(one.id for one in turns)
        return found

    async def latest(self, folder: Path, us: Origin) -> Job:
        """This terminal's last job in `folder`'s project, or else the project's."""
        own = await self._own(folder, us, lambda job: True)
        for job in [own] if own else await self.recent(folder, 1):
            return job
        raise InvalidInputError("This project has no jobs.", "`askllm history --all` lists others.")

    async def latest_answer(self, folder: Path, us: Origin) -> Job:
        """The same, of the jobs that a conversation can go on from."""
        if job := await self._own(folder, us, can_go_on):
            return job
        for job in await self.store.recent(project_of(folder), 1, lambda job, _: can_go_on(job)):
            return job
        raise InvalidInputError("This project has no answer to go on from: ask afresh.")

    async def _own(self, folder: Path, us: Origin, keep: Callable[[Job], bool]) -> Job | None:
        """A new terminal has asked nothing yet, and takes over from the earlier ones."""
        project = project_of(folder)
        for origin, alike in ((us, False), (us, True), (None, False)):
            if job := await self.store.latest_from(project, origin, keep, alike=alike):
                return job
        return None

    async def recall(self, job_id: str) -> list[Turn]:
        """The conversation that ends with this job, oldest first, as far back as it is stored."""
        job = await self.find(job_id)
        if job.status == "running":
            raise InvalidInputError(f"Job {job.id} is still running: wait for its result first.")
        if not can_go_on(job):
            raise InvalidInputError(f"Job {job.id} has no answer to go on from: ask afresh.")
        if not (brief := await self.store.brief(job.id)):
            raise InvalidInputError(f"Job {job.id} was not saved, so it cannot be carried on.")
        return [*await self.turns_before(brief), _turn(job, brief)]

    async def turns_before(self, last: Brief) -> list[Turn]:
        turns: list[Turn] = []
        earlier = last.follows
        while earlier and len(turns) + 1 < _MOST_TURNS:
            try:
                before, brief = await self.store.find(earlier), await self.store.brief(earlier)
            except DamagedError:  # the replay says that its first turns are missing
                break
            if not (before and brief):
                break
            turns.insert(0, _turn(before, brief))
            earlier = brief.follows
        return turns

    async def latest_in(self, session_id: str) -> str | None:
        return await self.store.latest_turn(session_id, datetime.now(UTC))

    async def system_in(self, session_id: str) -> str:
        """The system prompt of the session's last turn, as far as that is stored."""
        with contextlib.suppress(StoreError):
            if (job := await self.latest_in(session_id)) and (brief := await self.store.brief(job)):
                return brief.system
        return ""

    async def is_followed(self, job_id: str) -> bool:
        return await self.store.is_followed(job_id)

    async def clear(self) -> tuple[int, int]:
        """Erase all that is stored. Gives the number of jobs removed, and of those that run on."""
        counts = await self.store.clear()
        self._unsaved.clear()
        await Sessions(self._database).clear()
        await self.answers.clear()
        await self.memories.clear()
        await self.ledger.clear()
        await self._database.compact()
        return counts


async def erase(settings: Settings) -> tuple[int, int]:
    """`History.clear` for the user's file, which still holds the past once history is off."""
    path = file_of_user(settings)
    async with contextlib.aclosing(Database(path if os.path.exists(path) else None)) as database:
        return await History(database).clear()


def said(job: Job) -> str:
    """What the models said in a job, or "" if it failed."""
    return "" if isinstance(job.result, AskError) else KINDS[job.kind].said(job.result)


def _outline(result: object) -> Outline | None:
    return outline_of(result) if isinstance(result, Review) else None


def can_go_on(job: Job) -> bool:
    """Whether it has ended with something to talk about, such as askllm's own findings."""
    if job.status == "running":
        return False
    if isinstance(job.result, Review) and job.result.findings:
        return job.result.status != "dry-run"
    return job.status != "failed" and bool(job.seats)


def _turn(job: Job, brief: Brief) -> Turn:
    result = job.result.panel if isinstance(job.result, Brainstorm) else job.result
    speakers = job.seats
    if isinstance(result, Panel):
        speakers = tuple(outcome.seat for outcome in result.outcomes if outcome.answer)
    elif isinstance(result, Review):  # it may have none, and only askllm's own findings
        speakers = tuple(report.seat for report in result.seats if report.reviewed)
    return Turn(job, brief, said(job), speakers)
