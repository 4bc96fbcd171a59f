"""Keeping a seat's answer, and using it again while all that it rests on is unchanged.

The key covers what the model was sent and how it was run. What it then read by itself is checked
by reading it again. Whatever goes wrong here costs only the reuse.
"""

import contextlib
import hashlib
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import trio

from askllm.actors.call import receipt_if_unchanged, seat_of
from askllm.context.secrets import redact
from askllm.core.answer import Answer, Usage
from askllm.core.errors import AskError
from askllm.core.panel import Outcome
from askllm.core.question import Question
from askllm.core.reader import Look
from askllm.core.text import well_formed
from askllm.features.steps import Steps
from askllm.store.answers import KeptAnswer
from askllm.store.database import StoreError
from askllm.system.folders import project_of
from askllm.system.tasks import gather

_CHECKED_AT_ONCE = 4
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")


def key_of(steps: Steps[Any], question: Question, gist: str) -> str | None:
    """`gist` stands for the prompt. None where nobody can tell what the model would read."""
    try:
        provider, browse = steps.directory.admit(question)
    except AskError:
        return None
    if browse == "native":
        return None
    spec, settings = provider.spec, provider.settings
    facts = (
        project_of(question.workspace),
        spec.route,
        question.provider,
        question.model or settings.text(spec.models.default),
        question.effort or (spec.effort_choice and settings.text(spec.effort_choice)),
        spec.address and settings.text(spec.address),
        [endpoint for endpoint in settings.endpoints if endpoint.name == spec.name],
        browse,
        question.output_schema,
        gist,
    )
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


async def earlier_outcomes(
    steps: Steps[Any], asked: Sequence[tuple[Question, str | None]]
) -> list[Outcome | None]:
    """For each question with its key, the kept answer if that still holds."""
    try:
        kept = await steps.earlier.answers.find([key for _, key in asked if key])
    except StoreError:
        kept = {}
    turns = trio.CapacityLimiter(_CHECKED_AT_ONCE)

    async def check(question: Question, answer: KeptAnswer | None) -> Outcome | None:
        if answer:
            async with turns:
                with contextlib.suppress(AskError, ValueError):
                    return await _if_unchanged(steps, question, answer)
        return None

    return await gather(partial(check, question, kept.get(key or "")) for question, key in asked)


async def _if_unchanged(steps: Steps[Any], question: Question, kept: KeptAnswer) -> Outcome | None:
    provider, _ = steps.directory.admit(question)
    receipt = await receipt_if_unchanged(
        question, provider, kept.browse, steps.settings, kept.looks
    )
    if not receipt:
        return None
    free = Usage(
        provider=question.provider,
        model=kept.model,
        duration_ms=0,
        input_tokens=0,
        output_tokens=0,
        cached_tokens=0,
        thinking_tokens=0,
    )
    answer = Answer(
        provider=question.provider,
        text=kept.text,
        model=kept.model,
        usage=free,
        warnings=(*question.warnings, *kept.warnings),
        context=receipt,
    )
    return Outcome(seat_of(question), answer, 0)


async def keep(
    steps: Steps[Any], key: str, question: Question, answer: Answer, looks: Sequence[Look]
) -> None:
    browse = answer.context.browse if answer.context else None
    warnings = tuple(well_formed(one) for one in answer.warnings if one not in question.warnings)
    kept = KeptAnswer(answer.text, answer.model, browse or "none", warnings, tuple(looks))
    if await trio.to_thread.run_sync(_passes_the_filter, kept):
        with contextlib.suppress(StoreError):
            await steps.earlier.answers.keep(key, kept)


def _passes_the_filter(kept: KeptAnswer) -> bool:
    """Redacting JSON could break it, so an answer that holds a secret is not kept at all."""
    texts = (kept.text, *kept.warnings, *(f"{one.tool} {one.arguments}" for one in kept.looks))
    written = "\n".join(texts)
    meant = well_formed(_ESCAPE.sub(_unescaped, written))
    return all(redact(text).text == text for text in (written, meant))


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if code[1:] else {"n": "\n", "t": "\t"}.get(code, code)
