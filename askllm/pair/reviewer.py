"""Putting one file to the reviewer."""

import random
from collections.abc import Callable, Mapping

import trio
from attrs import evolve

from askllm.context.attachment import Attachment, Line, Piece, numbered
from askllm.context.secrets import redact
from askllm.core import models
from askllm.core.answer import Answer, Usage
from askllm.core.errors import (
    BadOutputError,
    InvalidInputError,
    ModelError,
    TimedOutError,
    UnavailableError,
)
from askllm.core.panel import Seat
from askllm.core.question import EFFORTS, Question
from askllm.core.requests import ReviewRequest
from askllm.features.attaching import attach
from askllm.features.review.prompt import SCHEMA, instructions, read_opinion
from askllm.features.seating import question_for
from askllm.features.second_ask import ask_for_form, in_form
from askllm.features.steps import Steps
from askllm.pair import journal
from askllm.pair.cache import Reply
from askllm.pair.marker import MARKER
from askllm.pair.project import Project
from askllm.providers.claude.provider import ALLOW_NESTED
from askllm.providers.codex import wire as codex
from askllm.providers.codex.broker.client import BROKER
from askllm.providers.warmth import WARM

_FOCUS = (
    "the one source file, which a coding assistant has just edited; marks show what changed since "
    "the last commit. Does it break a rule that the project states? Does the change add complexity "
    "that it does not need, stray from its purpose, or rest on an assumption that nothing states? "
    "A missed defect costs more here than a false alarm. Grade as high what gives wrong behaviour, "
    "opens a security hole or breaks a project rule; as medium what will likely go wrong in real "
    "use; as low the rest."
)
_PARTIAL = " You see only parts of the file: claim nothing about the lines that are left out."
_RETRY_SECONDS = (1, 2.5)


def environment(project: Project) -> Mapping[str, str]:
    """The hook's, as the router should see it."""
    # Reviews are far apart, and a reviewer that the marker names is wanted under any host.
    changes = {WARM.name: "off", ALLOW_NESTED.name: "1"}
    forbidden = project.environ.get(BROKER.name, "").strip().lower() in ("0", "false")
    if project.settings.broker is not None and not forbidden:
        changes[BROKER.name] = str(int(project.settings.broker))
    return {**project.environ, **changes}


def addressed(steps: Steps[None], project: Project) -> Question:
    """A question with no prompt yet, whose model, effort and limit are those in force."""
    settings, directory = project.settings, steps.directory
    try:
        seat = Seat.parse(settings.reviewer)
        spec = directory.find(seat.provider, seat.harness).spec
    except InvalidInputError as error:
        raise InvalidInputError(error.cause, f"Mend `reviewer` in {MARKER}.") from error
    model = settings.model or seat.model or steps.settings.given(spec.models.default) or None
    limit = settings.timeout_ms
    template = Question(
        provider=seat.provider,
        prompt="",
        workspace=project.root,
        effort=next((one for one in EFFORTS if one == settings.reasoning_effort), None),
        fallback_model=settings.fallback_model,
        timeout=limit / 1000 if limit else steps.settings.time_limit(spec.timeout)[0],
        ephemeral=True,
        output_schema=SCHEMA,
    )
    if spec.name == "codex":
        model = model or models.PAIR_CODEX
        template = evolve(template, effort=codex.effort(template, steps.settings))
    return question_for(directory, evolve(seat, model=model), template)


async def question_about(
    steps: Steps[None], project: Project, view: Piece, partial: bool
) -> Question:
    pieces = [view]
    if context := project.settings.context:
        texts = redact(context).text.split("\n")
        lines = tuple(Line(number, " ", text) for number, text in enumerate(texts, 1))
        pieces.append(Piece(path=MARKER, kind="file", body=numbered(lines)))
    focus = _FOCUS + _PARTIAL * partial
    prompt = instructions(
        ReviewRequest(focus=focus), of_change=False, guide=MARKER if context else ""
    )
    question, sent = await attach(
        steps.directory,
        evolve(addressed(steps, project), prompt=prompt),
        Attachment(root=project.root, pieces=tuple(pieces)),
    )
    # Without the file, or without the rules, "no findings" would mean nothing.
    if sent.omitted:
        raise InvalidInputError(
            f"{question.provider} cannot be sent {sent.receipt.name_omitted()}.",
            "Lower `maxFileBytes`, shorten the marker, or name another `reviewer`.",
        )
    return question


async def ask(
    steps: Steps[None], project: Project, question: Question, spend: Callable[[Usage], None]
) -> Answer:
    """One deadline covers the first try, the one retry and a second ask for the form."""
    assert question.timeout
    deadline = trio.current_time() + question.timeout

    def count(answer: Answer) -> int:
        return read_opinion(answer.text).count

    await ask_for_form(steps, question, count)
    lacks_ours = False
    if error := in_form(steps, question, count).error:
        lacks_ours = isinstance(error, ModelError) and question.model == models.PAIR_CODEX
        lacks_ours &= models.PAIR_CODEX not in _models_named(steps, project)
        delay = 0 if lacks_ours else random.uniform(*_RETRY_SECONDS)
        time_left = deadline - trio.current_time() - delay
        if time_left > 0 and (lacks_ours or isinstance(error, UnavailableError)):
            facts = {"reason": error.cause, "model": question.model, "delayMs": round(delay * 1000)}
            journal.append(project, verdict="retried", **facts)
            await trio.sleep(delay)
            model = None if lacks_ours else question.model
            question = evolve(question, timeout=time_left, model=model)
            await ask_for_form(steps, question, count)
    for outcome in steps.outcomes(question):
        if outcome.answer:
            spend(outcome.answer.usage)
    answer = in_form(steps, question, count).unwrap()
    return evolve(answer, usage=evolve(answer.usage, fell_back=True)) if lacks_ours else answer


def _models_named(steps: Steps[None], project: Project) -> tuple[str | None, ...]:
    settings = project.settings
    in_seat = Seat.parse(settings.reviewer).model
    return settings.model, in_seat, steps.settings.given(models.CODEX.default)


def reply_of(answer: Answer) -> Reply:
    """Raises for an answer that is not a whole review."""
    if answer.status != "complete":
        cause = answer.warnings[0]
        raise TimedOutError(cause) if answer.timed_out else BadOutputError(cause)
    payload = read_opinion(answer.text)
    return Reply(
        opinion=payload.value,
        warnings=tuple(redact(each).text for each in (*payload.gaps, *payload.warnings)),
        is_whole=not payload.gaps,
        model=answer.model,
        fell_back=answer.usage.fell_back,
        duration_ms=answer.usage.duration_ms,
    )
