"""Asking once more, when an answer is whole but not in the form that a program can read."""

import re
from collections.abc import Callable

import trio
from attrs import evolve

from askllm.actors.router import Router
from askllm.context.secrets import redact
from askllm.core.answer import Answer, Usage
from askllm.core.errors import AskError, BadOutputError
from askllm.core.panel import Outcome
from askllm.core.progress import Listener, Progress
from askllm.core.question import Question
from askllm.core.text import shortened
from askllm.features.attaching import room_for
from askllm.features.model_json import without_thinking

Count = Callable[[Answer], int]
"""How many entries an answer has. Raises `BadOutputError` for one that is not in the form."""

_REQUEST = """\
You have answered this once, with the text between the two lines of equals signs.

==========
{answer}
==========

A program could not read that. {flaw}
Answer again in exactly the form that was asked for, and keep every point that you made."""
_LEAST_CHARS, _MOST_CHARS = 2000, 50_000  # of its own answer that a model is shown
_QUOTED_CHARS = 400
_BEGUN_ENTRY = re.compile(r"""\[\s*\{\s*["']|["']severity["']\s*:""")


def deadline_of(router: Router, question: Question) -> float:
    """When the time for `question` is up, if it is put now."""
    provider = router.directory.find(question.provider, question.harness)
    limit = question.timeout or provider.settings.time_limit(provider.spec.timeout)[0]
    return trio.current_time() + limit


async def consult_for_form(
    router: Router, question: Question, count: Count, listener: Listener | None = None
) -> Outcome:
    """`router.consult` and `in_form`, as one outcome. The seat starts and finishes once."""

    def unfinished(progress: Progress) -> None:
        if listener and progress.kind != "finished":
            listener(progress)

    started = trio.current_time()
    outcome = await router.consult(question, unfinished)
    if first := outcome.answer:
        deadline = deadline_of(router, question) - (trio.current_time() - started)
        answer = await in_form(router, question, first, count, deadline, unfinished)
        outcome = Outcome(outcome.seat, answer, round((trio.current_time() - started) * 1000))
    if listener:
        listener(Progress(outcome.seat, "finished", outcome=outcome))
    return outcome


async def in_form(
    router: Router,
    question: Question,
    first: Answer,
    count: Count,
    deadline: float,
    listener: Listener | None = None,
    spend: Callable[[Usage], None] = lambda usage: None,
) -> Answer:
    """`first`, or a second answer if that is in form and `first` is not, with the usage of both."""
    if first.status != "complete":  # a model that finished a cut-off answer would seem to be done
        return first
    try:
        count(first)
    except BadOutputError as flaw:
        again = await _second_question(router, question, first, flaw)
    else:
        return first
    if (time_left := deadline - trio.current_time()) <= 0:
        return first
    outcome = await router.consult(evolve(again, timeout=time_left), _replacing(listener))
    if isinstance(second := outcome.result, AskError):
        return _noting(first, f"Asking again for the form failed: {second}")
    spend(second.usage)
    first = evolve(first, usage=_sum(first.usage, second.usage))
    try:
        entries = count(second)
    except BadOutputError:
        cause = "" if second.status == "complete" else f" {second.warnings[0]}"
        return _noting(first, f"Asked again for the form, the model did no better.{cause}")
    said = without_thinking(first.text)
    if not entries and _BEGUN_ENTRY.search(said):
        return _noting(first, "Asked again for the form, the model dropped what it had reported.")
    note = "The first answer was not in the form asked for, so the model was asked again."
    if not entries and said.strip():  # so that a point that was dropped is not lost
        note += f" It had said: {shortened(' '.join(redact(said).text.split()), _QUOTED_CHARS)}"
    usage = evolve(first.usage, model=second.usage.model, fell_back=second.usage.fell_back)
    return _noting(evolve(second, usage=usage), note)


async def _second_question(
    router: Router, question: Question, first: Answer, flaw: BadOutputError
) -> Question:
    """With the code again, since "I cannot see it" put into form would read as a clean review."""
    if first.session_id and not question.ephemeral:
        question = evolve(question, session_id=first.session_id, prompt="")
    room = await room_for(router, question) - len(_REQUEST) - len(flaw.cause)
    said = shortened(without_thinking(first.text), min(max(room, _LEAST_CHARS), _MOST_CHARS))
    request = _REQUEST.format(answer=said.strip(), flaw=flaw.cause)
    return evolve(question, prompt=f"{question.prompt}\n\n{request}".lstrip())


def _replacing(listener: Listener | None) -> Listener:
    """The first answer stands until the second begins, so a job that is stopped still has it."""
    has_begun = False

    def hear(progress: Progress) -> None:
        nonlocal has_begun
        if listener and progress.kind in ("text", "reset"):
            if not has_begun:
                listener(Progress(progress.seat, "reset"))
            has_begun = True
            listener(progress)

    return hear


def _noting(answer: Answer, warning: str) -> Answer:
    return evolve(answer, warnings=(*answer.warnings, warning))


def _sum(usage: Usage, other: Usage) -> Usage:
    def both(one: int | None, another: int | None) -> int | None:
        return None if one is None or another is None else one + another

    return evolve(
        usage,
        duration_ms=usage.duration_ms + other.duration_ms,
        input_tokens=both(usage.input_tokens, other.input_tokens),
        output_tokens=both(usage.output_tokens, other.output_tokens),
        cached_tokens=both(usage.cached_tokens, other.cached_tokens),
        thinking_tokens=both(usage.thinking_tokens, other.thinking_tokens),
    )
