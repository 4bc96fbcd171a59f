"""One question to one provider: choose the seat, attach the code, recall the past, and ask."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from attrs import evolve, frozen

from askllm.actors.call import receipt_ahead
from askllm.actors.directory import Directory
from askllm.context.attachment import Attachment
from askllm.core.answer import Answer, Usage
from askllm.core.errors import AskError, InvalidInputError, SessionError, UnavailableError
from askllm.core.job import Turn
from askllm.core.question import Question
from askllm.core.requests import AskRequest, ScopedRequest
from askllm.features.ask.follow_up import (
    browsing_on,
    in_its_session,
    recall,
    replayed,
    speakers_before,
    turns_of_session,
)
from askllm.features.attaching import Prepared, prepare, workspace_of
from askllm.features.costs import estimated_cost
from askllm.features.seating import default_seat, with_alternatives
from askllm.features.second_ask import ask_for_form, in_form
from askllm.features.steps import Steps
from askllm.providers.antigravity.scoped import resolve_scope

if TYPE_CHECKING:
    from askllm.features.ask.schema import Schema

_OF_THE_SCHEMA = re.compile(r"schema|response.format|structured.output|grammar", re.IGNORECASE)


@frozen
class Plan:
    question: Question
    replay: Question | None = None  # for when the session that `question` continues is gone
    dry_run: bool = False
    prepared: Prepared | None = None  # to make a replay of, for a session that the caller named
    schema: "Schema | None" = None


async def run(request: AskRequest, steps: Steps[Plan]) -> Answer:
    schema = _schema_of(request)
    turns = await recall(steps, request.continue_from)
    prepared = await prepare_question(browsing_on(request, turns), steps, turns, schema)
    plan = await _follow_up(steps, turns, prepared) if turns else Plan(prepared.questions[0])
    plan = evolve(plan, dry_run=request.dry_run, prepared=prepared if request.session_id else None)
    plan = evolve(plan, schema=schema)
    # What would be refused never becomes a job. A dry run shows why nothing would be sent.
    steps.directory.check(evolve(plan.question, context=None) if plan.dry_run else plan.question)
    asked = [] if plan.dry_run else [plan.question]
    await steps.begin(
        plan, "ask", prepared.prompt, prepared.attachment, asked, request.continue_from, plan.replay
    )
    return await _ask(steps, turns)


async def run_scoped(request: ScopedRequest, steps: Steps[Plan]) -> Answer:
    """Nothing is attached, and the answer is shown as its text alone."""
    folder = resolve_scope(steps.settings, request.workspace, steps.caller)
    question = Question(
        provider="antigravity", prompt=request.prompt, workspace=folder, effort=request.effort
    )
    code = Attachment(root=folder)
    await steps.begin(Plan(question), "ask-plain", request.prompt, code, [question])
    return await _ask(steps)


async def result(steps: Steps[Plan]) -> Answer:
    question = steps.plan.question
    if steps.plan.dry_run:
        return await dry_answer(steps.directory, question)
    *earlier, last = steps.outcomes(question)
    if schema := steps.plan.schema:
        answer = schema.applied_to(in_form(steps, question, schema.count).unwrap())
    else:
        answer = last.unwrap()
    # A replayed session keeps its id, so that whoever holds that can go on.
    is_replayed = earlier and steps.plan.prepared
    return evolve(answer, session_id=question.session_id) if is_replayed else answer


async def prepare_question(
    request: AskRequest, steps: Steps[Any], turns: list[Turn], schema: "Schema | None" = None
) -> Prepared:
    """An earlier turn's seat, workspace and system prompt are the defaults."""
    system = request.system
    if system is None and request.session_id:
        system = await steps.earlier.system_in(request.session_id)
    elif system is None:
        system = turns[-1].brief.system if turns else ""
    workspace = await workspace_of(request, steps, turns)
    named = request.provider
    if named is None and turns:
        named = next(map(str, turns[-1].speakers), None)
    seat = await default_seat(steps.directory, steps.settings, named, workspace)
    seat = evolve(seat, harness=request.harness or seat.harness)
    seat = await steps.directory.routed(seat, await speakers_before(steps, request, turns))
    question = Question(
        provider=seat.provider,
        prompt=request.prompt,
        workspace=workspace,
        harness=seat.harness,
        system=system,
        model=request.model or seat.model,
        session_id=request.session_id,
        effort=request.effort,
        include_dirs=request.include_dirs,
        preferred=request.preferred,
        sandbox=request.sandbox,
        no_fallback=request.no_fallback,
        timeout=request.timeout,
        browse=request.browse,
    )
    question = schema.asked_in(question) if schema else question
    return await prepare(request, steps, workspace, [question])


async def dry_answer(directory: Directory, question: Question) -> Answer:
    """A receipt and no text. Raises for a seat that would be refused."""
    provider, browse = directory.admit(evolve(question, context=None))
    return Answer(
        provider=question.provider,
        text="",
        model="",
        usage=Usage(provider=question.provider, model="", duration_ms=0),
        warnings=question.warnings,
        context=await receipt_ahead(question, provider, browse, directory.settings),
        dry_run=True,
        estimate=await estimated_cost(directory, [question]),
    )


def _schema_of(request: AskRequest) -> "Schema | None":
    if request.schema is None:
        return None
    from askllm.features.ask.schema import Schema

    return Schema(request.schema)


async def _follow_up(steps: Steps[Plan], turns: list[Turn], prepared: Prepared) -> Plan:
    """In the provider's own session where that is possible, else by replay."""
    (question,), last = prepared.questions, turns[-1]
    if question.session_id:
        raise InvalidInputError("`continueFrom` and `sessionId` exclude each other: give one.")
    replay = await replayed(steps, turns, prepared, question)
    native = in_its_session(steps.directory, question, last)
    # A session that has moved on holds turns that are no part of this conversation.
    if not native or await steps.earlier.is_followed(last.job.id):
        return Plan(replay)
    keeps_no_images = steps.directory.check(native).spec.replays_sessions
    if keeps_no_images and replay.images != native.images:
        return Plan(replay)
    return Plan(evolve(native, tree=replay.tree), replay)


async def _ask(steps: Steps[Plan], turns: Sequence[Turn] = ()) -> Answer:
    plan = steps.plan
    if not plan.dry_run and isinstance(await _put(steps, plan.question), SessionError):
        await _replay(steps, turns)
    async with with_alternatives(steps.directory, plan.question.workspace):
        return await result(steps)


async def _put(steps: Steps[Plan], question: Question) -> AskError | None:
    """Gives the error, if that is what came of it."""
    if not (schema := steps.plan.schema):
        return (await steps.ask(question)).error
    await ask_for_form(steps, question, schema.count)
    error = in_form(steps, question, schema.count).error
    # Each vendor has limits of its own on a schema. The answer is validated all the same.
    is_refusal = isinstance(error, InvalidInputError | UnavailableError)
    if error and is_refusal and question.output_schema and _OF_THE_SCHEMA.search(error.cause):
        warnings = (*question.warnings, f"The schema was given in words alone: {error.cause}")
        return await _put(steps, evolve(question, output_schema=None, warnings=warnings))
    return error


async def _replay(steps: Steps[Plan], turns: Sequence[Turn]) -> None:
    """For a session that is gone, or that began in a folder where the CLI no longer starts."""
    plan, replay = steps.plan, steps.plan.replay
    if plan.prepared and (turns := await turns_of_session(steps, plan.question)):
        alone = evolve(plan.question, session_id=None, ephemeral=True)
        replay = await replayed(steps, turns, plan.prepared, alone)
    if replay:
        gone = f"The session of job {turns[-1].job.id} is gone, so its conversation was replayed."
        await _put(steps, evolve(replay, warnings=(gone, *replay.warnings)))
