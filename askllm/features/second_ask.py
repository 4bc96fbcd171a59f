"""Asking once more, when an answer is whole but not in the form that a program can read."""

import re
from collections.abc import Callable
from typing import Any

from attrs import evolve

from askllm.actors.directory import Directory
from askllm.context.secrets import redact
from askllm.core.answer import Answer
from askllm.core.errors import AskError, BadOutputError
from askllm.core.panel import Outcome, Stage
from askllm.core.question import Question
from askllm.core.text import shortened
from askllm.features.attaching import room_for
from askllm.features.model_json import reports_a_defect, without_thinking
from askllm.features.steps import Steps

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


async def ask_for_form(steps: Steps[Any], question: Question, count: Count, part: int = 0) -> None:
    """Both rounds share the question's time limit. `in_form` gives the outcome."""
    outcome = await steps.ask(question, part)
    # A model that finished a cut-off answer would seem to be done.
    if not (first := outcome.answer) or first.status != "complete":
        return
    try:
        count(first)
    except BadOutputError as flaw:
        provider = steps.directory.find(question.provider, question.harness)
        limit = question.timeout or provider.settings.time_limit(provider.spec.timeout)[0]
        if (time_left := limit - (outcome.duration_ms - outcome.excused_ms) / 1000) > 0:
            again = await _second_question(steps.directory, question, first, flaw)
            await steps.ask(evolve(again, timeout=time_left, needs_form=True), part)


def in_form(
    steps: Steps[Any], question: Question, count: Count, part: int = 0, stage: Stage = "ask"
) -> Outcome:
    """The first answer, or the second if that is in form, with the usage of both."""
    *earlier, last = steps.outcomes(question, part, stage)
    if not (earlier and (first := earlier[-1].answer)):
        return last
    answer = evolve(_better(first, last.result, count), context=last.context)
    return Outcome(last.seat, answer, earlier[-1].duration_ms + last.duration_ms)


def _better(first: Answer, second: Answer | AskError, count: Count) -> Answer:
    if isinstance(second, AskError):
        return _noting(first, f"Asking again for the form failed: {second}")
    usage = first.usage + second.usage
    first = evolve(first, usage=evolve(usage, model=first.model, fell_back=first.usage.fell_back))
    try:
        entries = count(second)
    except BadOutputError:
        cause = "" if second.status == "complete" else f" {second.warnings[0]}"
        return _noting(first, f"Asked again for the form, the model did no better.{cause}")
    said = without_thinking(first.text)
    if not entries and (_BEGUN_ENTRY.search(said) or reports_a_defect(said)):
        return _noting(first, "Asked again for the form, the model dropped what it had reported.")
    note = "The first answer was not in the form asked for, so the model was asked again."
    if not entries and said.strip():  # so that a point that was dropped is not lost
        note += f" It had said: {shortened(' '.join(redact(said).text.split()), _QUOTED_CHARS)}"
    return _noting(evolve(second, usage=usage), note)


async def _second_question(
    directory: Directory, question: Question, first: Answer, flaw: BadOutputError
) -> Question:
    """With the code again, since "I cannot see it" put into form would read as a clean review."""
    if first.session_id and not question.ephemeral:
        question = evolve(question, session_id=first.session_id, prompt="")
        if not directory.find(question.provider, question.harness).spec.replays_sessions:
            question = evolve(question, images=())  # the session has them
    elif question.sandbox == "workspace-write":  # or it would do the work twice
        question = evolve(question, sandbox=None)
    room = await room_for(directory, question) - len(_REQUEST) - len(flaw.cause)
    said = shortened(without_thinking(first.text), min(max(room, _LEAST_CHARS), _MOST_CHARS))
    request = _REQUEST.format(answer=said.strip(), flaw=flaw.cause)
    return evolve(question, prompt=f"{question.prompt}\n\n{request}".lstrip())


def _noting(answer: Answer, warning: str) -> Answer:
    return evolve(answer, warnings=(*answer.warnings, warning))
