"""One turn: recall its session, try one model and perhaps a fallback, and store the outcome.

Every change of model is announced.
"""

import contextlib
import re
import uuid

import trio
from attrs import evolve

from askllm.actors.call import Call
from askllm.core.errors import (
    AskError,
    AuthError,
    InvalidInputError,
    ModelError,
    OverloadedError,
    QuotaError,
    RefusedError,
    SessionError,
    TimedOutError,
)
from askllm.core.question import Message
from askllm.core.receipt import listed
from askllm.providers import events
from askllm.providers.base import Attempt
from askllm.store.database import StoreError
from askllm.store.sessions import MESSAGES_KEPT, Session, Sessions

_OF_IMAGES = re.compile(r"image|\bvision|multi.?modal|content\W+must be a string", re.IGNORECASE)
_NOT_THE_REQUEST = (AuthError, QuotaError, OverloadedError, TimedOutError, RefusedError)
_UNSEEN_TAG = "</images-withheld>"
_UNSEEN = f"\n\n<images-withheld>You cannot see this message's images. Do not guess.{_UNSEEN_TAG}"


async def take_turn(call: Call, sessions: Sessions) -> None:
    session = await _recall(call, sessions)
    history = session.messages if session else ()
    if len(history) >= MESSAGES_KEPT:
        call.warnings.append(f"Only the session's last {MESSAGES_KEPT} messages were sent.")
    if any(message.content.endswith(_UNSEEN_TAG) for message in history):
        call.warnings.append("Images are not kept in a session: name them again to have them seen.")
    await run_attempts(call, session.model if session else None, history)
    if isinstance(call.transcript.ending, events.Finished) and call.transcript.text.strip():
        await _remember(call, sessions)


async def _recall(call: Call, sessions: Sessions) -> Session | None:
    spec, session_id = call.provider.spec, call.question.session_id
    if not session_id:
        return None
    await call.provider.exits.wait_saved(session_id)
    try:
        session = await sessions.find(spec.route, session_id)
    except StoreError as error:
        if spec.replays_sessions:
            raise
        call.warnings.append(f"The session's model could not be looked up: {error}")
        return None
    if spec.replays_sessions and not session:
        raise SessionError(
            f"session {session_id} is unknown or has expired, so its history is gone",
            'Start a new one with sessionId "".',
        )
    return session


async def _remember(call: Call, sessions: Sessions) -> None:
    question, spec, transcript = call.question, call.provider.spec, call.transcript
    session_id, turn = transcript.session_id, []
    if spec.replays_sessions and question.session_id is not None:
        session_id = question.session_id or str(uuid.uuid4())
        turn = [
            Message("user", question.prompt + _UNSEEN * bool(question.images)),
            Message("assistant", transcript.text),
        ]
    if not (session_id and call.first_choice):
        return
    try:
        await sessions.record(spec.route, session_id, call.first_choice, turn)
    except StoreError as error:
        lost = "This turn" if turn else "The session's model"
        call.warnings.append(f"{lost} was not saved: {error}")
    else:
        transcript.session_id = session_id


async def run_attempts(call: Call, session_model: str | None, history: tuple[Message, ...]) -> None:
    question, provider = call.question, call.provider
    models, settings = await provider.models_for(question), provider.settings
    model = question.model or session_model or settings.text(models.default)
    fallback = question.fallback_model or (models.fallback and settings.text(models.fallback))
    # Only a model that askllm picked may give way to the CLI's own default.
    ours = {
        variable.default
        for variable in (models.default, models.fallback)
        if variable and not settings.given(variable)
    } - {question.model, question.fallback_model}
    guide = await call.guide()

    async def attempt(name: str | None) -> None:
        if call.question.images and name and await _is_known_blind(call, name):
            _drop_images(call, f"{name} takes no images.")
        try:
            await ask(name)
        except AskError as error:
            is_about = _OF_IMAGES.search(error.cause.replace(name or "", ""))
            may_be = call.question.images and not isinstance(error, _NOT_THE_REQUEST)
            if call.transcript.text or not (may_be and is_about):
                raise
            _drop_images(call, call.quote(error))
            await ask(name)

    async def ask(name: str | None) -> None:
        time_left = call.clock.deadline - trio.current_time()
        asked = evolve(call.question, system=question.instructions, form="")
        this = Attempt(asked, name, history, time_left, call.browse, call.reader, guide)
        this = this if provider.has_system_role else this.with_system_in_prompt()
        await provider.run(this, call.begin_attempt(name))

    def announce(error: AskError, substitute: str | None) -> None:
        call.fell_back = True
        successor = substitute or f"{provider.spec.program}'s own default"
        call.warnings.append(f"Fell back from {call.model} to {successor}: {call.quote(error)}")

    call.first_choice = _preferred_model(call) or model
    if call.first_choice != model:
        try:
            return await attempt(call.first_choice)
        except AskError as error:
            if question.no_fallback:
                raise
            announce(error, model)

    current: str | None = model
    while True:
        try:
            return await attempt(current)
        except (QuotaError, OverloadedError) as error:
            if question.no_fallback or not fallback or current == fallback:
                raise
            current, fallback = fallback, None
            announce(error, current)
        except ModelError as error:
            if question.no_fallback or not provider.spec.has_own_default or current not in ours:
                raise
            current, ours = None, set()
            announce(error, current)


async def _is_known_blind(call: Call, model: str) -> bool:
    """A fallback or a session's model is not the one that the attachment was fitted to."""
    with contextlib.suppress(AskError):  # which the attempt reports
        return not await call.provider.sees_images(model)
    return False


def _drop_images(call: Call, cause: str) -> None:
    """Raises if nothing else was attached, since an answer would seem to be about them."""
    question = call.question
    paths = [image.path for image in question.images]
    receipt = question.context and question.context.without(paths, "no-vision")
    if not receipt or (receipt.is_blind and not question.has_piped_diff):
        raise InvalidInputError(
            f"the model cannot be shown {listed(paths)}: {cause}", "Ask one that takes images."
        )
    call.question = evolve(question, prompt=question.prompt + _UNSEEN, images=(), context=receipt)
    call.warnings.append(f"The model answered without seeing {listed(paths)}: {cause}")


def _preferred_model(call: Call) -> str | None:
    question, variable = call.question, call.provider.spec.models.preferred
    if not (variable and question.preferred) or question.model or question.session_id is not None:
        return None
    settings = call.provider.settings
    # Someone who chose a default and no preferred model has not asked for our built-in one.
    if settings.given(call.provider.spec.models.default) and not settings.given(variable):
        return None
    return settings.text(variable)
