"""Which model is tried first, and which after it fails. Every change of model is announced."""

import trio

from askllm.actors.call import Call
from askllm.core.errors import AskError, ModelError, OverloadedError, QuotaError
from askllm.core.question import Message
from askllm.providers.base import Attempt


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

    async def attempt(name: str | None) -> None:
        time_left = call.clock.deadline - trio.current_time()
        await provider.run(Attempt(question, name, history, time_left), call.begin_attempt(name))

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


def _preferred_model(call: Call) -> str | None:
    question, variable = call.question, call.provider.spec.models.preferred
    if not (variable and question.preferred) or question.model or question.session_id is not None:
        return None
    settings = call.provider.settings
    # Someone who chose a default and no preferred model has not asked for our built-in one.
    if settings.given(call.provider.spec.models.default) and not settings.given(variable):
        return None
    return settings.text(variable)
