"""Putting a request to its provider, and the outcome as the protocol's result."""

import contextlib
import hashlib
import logging
from pathlib import Path
from typing import Any

import msgspec

from askllm.actors.directory import Directory
from askllm.core.answer import Answer, Usage
from askllm.core.errors import (
    AskError,
    BadOutputError,
    InvalidInputError,
    NotInstalledError,
    RefusedError,
)
from askllm.core.panel import Outcome, Seat
from askllm.core.question import Question
from askllm.core.requests import MachineRequest
from askllm.core.text import inert, well_formed
from askllm.features.ask.wording import METERED, metered_mark
from askllm.features.machine.request import Request, parse_request
from askllm.features.machine.roles import payload_schema, read_role, role_prompt
from askllm.features.machine.schema import FailureKind, Result
from askllm.features.receipts import browsing_note
from askllm.features.second_ask import ask_for_form, in_form
from askllm.features.steps import Steps

_log = logging.getLogger(__name__)

_KINDS: dict[str, FailureKind] = {
    "quota": "rate_limited",
    "auth": "auth_failed",
    "timeout": "timeout",
    "not-installed": "tool_unavailable",
}
# Fixed, so that a result can be logged without leaking whatever a provider quoted.
_MESSAGES: dict[FailureKind, str] = {
    "rate_limited": "The provider's quota or rate limit is used up",
    "auth_failed": "The provider has no valid login or key",
    "unavailable": "The provider gave no answer",
    "timeout": "The call reached its time limit",
    "schema_invalid": "The answer is cut off, or holds no payload that fits the role",
    "tool_unavailable": "The provider's program is missing or cannot run",
}


async def run(given: MachineRequest, steps: Steps[None]) -> Result:
    """A provider's failure is a result. Only a fault in the request is raised."""
    request = parse_request(given.document)
    seat = await steps.directory.routed(Seat(request.provider))
    question = _question(steps.directory, request, seat, steps.caller.place)

    def count(answer: Answer) -> int:
        return read_role(request.role, answer.text).count

    await ask_for_form(steps, question, count)
    outcome = in_form(steps, question, count)
    notes = outcome.answer.warnings if outcome.answer else (str(outcome.error),)
    native = browsing_note(outcome.context.browse if outcome.context else None, request.provider)
    paid = METERED if outcome.answer and metered_mark(outcome.answer.usage) else ""
    for note in filter(None, (*notes, native, paid)):  # the protocol's result has no room for these
        _log.warning("%s", inert(note))
    return result_of(request, outcome)


def _question(directory: Directory, request: Request, seat: Seat, workspace: Path) -> Question:
    question = Question(
        provider=request.provider,
        harness=seat.harness,
        prompt=role_prompt(request.role, well_formed(request.prompt)),
        workspace=workspace,
        model=request.model or None,
        include_dirs=request.include_dirs or None,
        ephemeral=True,
        expects_reader=True,
        output_schema=payload_schema(request.role),
    )
    try:
        directory.find(request.provider)
    except InvalidInputError:  # the fault is in the settings, and the call will report it
        return question
    # Admitted ahead of the call, to tell a bad request from one that the provider turned down.
    with contextlib.suppress(RefusedError, NotInstalledError):
        directory.check(question)
    return question


def result_of(request: Request, outcome: Outcome) -> Result:
    payload, failure = _judge(request, outcome.result)
    answer = outcome.answer if failure in (None, "schema_invalid") else None
    model = answer and answer.model
    fell_back = bool(answer and answer.usage.fell_back)
    session_id = answer and answer.session_id
    return {
        "schemaVersion": 1,
        "requestId": request.request_id,
        "provider": request.provider,
        "actualModel": model,
        "rawResponseSha256": answer and _digest(answer.text),
        "durationMs": outcome.duration_ms,
        "usage": answer and _tokens(answer.usage),
        "fallback": {
            "occurred": fell_back,
            "requestedModel": answer.requested_model if answer and fell_back else model,
            "actualModel": model,
        },
        "session": {"sessionId": session_id, "transcriptPath": None} if session_id else None,
        "quotaSignal": {"kind": "runtime_proxy_required"},
        "status": "failed" if failure else "success",
        "role": request.role,
        "payload": payload,
        "failure": failure and {"kind": failure, "message": _MESSAGES[failure]},
    }


def _judge(request: Request, result: Answer | AskError) -> tuple[Any, FailureKind | None]:
    if isinstance(result, AskError):
        return None, _KINDS.get(result.kind, "unavailable")
    if result.status != "complete":  # an object ahead of the cut may have been only a draft
        return None, "timeout" if result.timed_out else "schema_invalid"
    try:
        payload = read_role(request.role, result.text)
    except BadOutputError as flaw:
        _log.warning("%s", inert(flaw.cause))
        return None, "schema_invalid"
    for warning in payload.warnings:
        _log.warning("%s", inert(warning))
    return msgspec.json.decode(msgspec.json.encode(payload.value)), None  # lists, not tuples


def _digest(text: str) -> str:
    return hashlib.sha256(well_formed(text).encode()).hexdigest()


def _tokens(usage: Usage) -> dict[str, int] | None:
    sent, received = usage.input_tokens, usage.output_tokens
    if sent is None or received is None:
        return None
    return {"inputTokens": sent, "outputTokens": received, "totalTokens": sent + received}
