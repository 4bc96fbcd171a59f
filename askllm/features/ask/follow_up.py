"""Carrying a job's conversation on: in its own session where that is possible, else by replay."""

import os
from pathlib import Path

from attrs import evolve

from askllm.actors.admission import listed_as
from askllm.actors.router import Router
from askllm.core.answer import Answer
from askllm.core.errors import AskError, InvalidInputError, SessionError
from askllm.core.job import Job
from askllm.core.panel import Panel, Seat
from askllm.core.progress import Listener
from askllm.core.question import Question
from askllm.core.settings import Settings
from askllm.features.ask.replay import Turn, replayed
from askllm.features.attaching import Prepared
from askllm.features.brainstorm.result import Brainstorm
from askllm.features.review.result import Review
from askllm.service.history import History, can_go_on, said
from askllm.service.plans import asking
from askllm.service.work import Work
from askllm.store.database import DamagedError
from askllm.system.folders import project_of, working_folder

_MOST_TURNS = 200


async def recall(history: History, job_id: str) -> list[Turn]:
    """The conversation that ends with this job, oldest first, as far back as it is stored."""
    job = await history.find(job_id)
    if job.status == "running":
        raise InvalidInputError(f"Job {job.id} is still running: wait for its result first.")
    if not can_go_on(job):
        raise InvalidInputError(f"Job {job.id} has no answer to go on from: ask afresh.")
    if not (brief := await history.store.brief(job.id)):
        raise InvalidInputError(f"Job {job.id} was not saved, so it cannot be carried on.")
    turns = [Turn(job, brief, said(job))]
    while (earlier := turns[0].brief.follows) and len(turns) < _MOST_TURNS:
        try:
            before, brief = await history.store.find(earlier), await history.store.brief(earlier)
        except DamagedError:  # the replay says that its first turns are missing
            break
        if not (before and brief):
            break
        turns.insert(0, Turn(before, brief, said(before)))
    return turns


def speakers(job: Job) -> list[Seat]:
    """The seats that answered. A review may have none, and only askllm's own findings."""
    result = job.result.panel if isinstance(job.result, Brainstorm) else job.result
    if isinstance(result, Panel):
        return [outcome.seat for outcome in result.outcomes if outcome.answer]
    if isinstance(result, Review):
        return [report.seat for report in result.seats if report.reviewed]
    return list(job.seats)


def folder_of(turn: Turn) -> Path:
    """Where it was asked. Once that worktree or subfolder is gone, another of its project."""
    if os.path.isdir(turn.brief.workspace):
        return turn.brief.workspace
    here = working_folder()
    return here if project_of(here) == turn.job.project else turn.brief.workspace


async def replayed_to_all(
    router: Router, settings: Settings, turns: list[Turn], prepared: Prepared
) -> Prepared:
    """A panel's seats keep no sessions, so each is told the conversation, to fit its window."""
    questions = []
    for question in prepared.questions:
        _permit(router, turns, question)
        one = evolve(prepared, questions=(question,))
        questions.append(await replayed(router, settings, turns, one))
    receipts = [question.context for question in questions if question.context]
    fullest = max(receipts, key=lambda receipt: len(receipt.sent), default=prepared.context)
    return evolve(prepared, questions=tuple(questions), context=fullest)


async def carrying_on(
    router: Router, settings: Settings, history: History, turns: list[Turn], prepared: Prepared
) -> Work[Answer]:
    (question,), last = prepared.questions, turns[-1].job
    if question.session_id:
        raise InvalidInputError("`continueFrom` and `sessionId` exclude each other: give one.")
    _permit(router, turns, question)
    replay = await replayed(router, settings, turns, prepared)
    native = _in_its_session(router, question, turns[-1])
    # A session that has moved on holds turns that are no part of this conversation.
    if not native or await history.store.is_followed(last.id):
        return evolve(asking(router, replay, prepared.prompt), follows=last.id)

    async def perform(listener: Listener) -> Answer:
        try:
            return await router.ask(native, listener)
        except SessionError:
            gone = f"The session of job {last.id} is gone, so its conversation was replayed."
            return await router.ask(evolve(replay, warnings=(gone, *replay.warnings)), listener)

    # A repeat of this call finds the job followed, and so comes to the replay.
    work = asking(router, native, prepared.prompt)
    return evolve(work, perform=perform, follows=last.id, identity=(replay,))


def _permit(router: Router, turns: list[Turn], question: Question) -> None:
    spec = router.directory.find(question.provider, question.harness).spec
    for workspace in {turn.brief.workspace for turn in turns}:  # the answers quote its code
        router.directory.policy(workspace).permit(listed_as(question.provider, spec))


def _in_its_session(router: Router, question: Question, turn: Turn) -> Question | None:
    answer = turn.job.result
    if not (isinstance(answer, Answer) and answer.session_id and answer.status == "complete"):
        return None
    native = evolve(question, session_id=answer.session_id)
    try:
        harness = router.check(native).spec.harness
    except AskError:
        return None
    here = (question.provider, harness, question.workspace, question.session_id)
    return native if here == (answer.provider, answer.harness, turn.brief.workspace, None) else None
