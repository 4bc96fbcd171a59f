"""Putting a request to its provider."""

import contextlib
import logging
from pathlib import Path

from askllm.actors.router import Router
from askllm.core.errors import InvalidInputError, NotInstalledError, RefusedError
from askllm.core.question import Question
from askllm.core.text import inert, well_formed
from askllm.workflows.machine.request import Request
from askllm.workflows.machine.result import Result, result_of
from askllm.workflows.machine.roles import payload_schema, read_role, role_prompt
from askllm.workflows.second_ask import consult_for_form

_log = logging.getLogger(__name__)


async def dispatch(router: Router, request: Request, workspace: Path) -> Result:
    """A provider's failure is a result. Only a fault in the request is raised."""
    question = _question(router, request, workspace)
    outcome = await consult_for_form(
        router, question, lambda answer: read_role(request.role, answer.text).count
    )
    notes = outcome.answer.warnings if outcome.answer else (str(outcome.error),)
    for note in notes:  # a result has no room for causes and remedies
        _log.warning("%s", inert(note))
    return result_of(request, outcome)


def _question(router: Router, request: Request, workspace: Path) -> Question:
    question = Question(
        provider=request.provider,
        prompt=role_prompt(request.role, well_formed(request.prompt)),
        workspace=workspace,
        model=request.model or None,
        include_dirs=request.include_dirs or None,
        ephemeral=True,
        output_schema=payload_schema(request.role),
    )
    try:
        router.directory.find(request.provider)
    except InvalidInputError:  # the fault is in the settings, and the call will report it
        return question
    # Admitted ahead of the call, to tell a bad request from one that the provider turned down.
    with contextlib.suppress(RefusedError, NotInstalledError):
        router.check(question)
    return question
