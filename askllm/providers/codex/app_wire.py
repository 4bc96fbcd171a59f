"""The arguments, requests and notifications of `codex app-server`."""

import re
from pathlib import Path
from typing import Any

import msgspec

from askllm.core import errors
from askllm.core.reader import INSTRUCTIONS, SERVER, TOOLS, Reply
from askllm.core.text import well_formed
from askllm.providers import events
from askllm.providers.base import Attempt
from askllm.providers.codex import own_tools
from askllm.providers.codex.config import Table
from askllm.providers.codex.wire import BOUNDED_RETRIES, NO_APPS, message_event, retry_event
from askllm.providers.events import tokens
from askllm.providers.failures import ending_for
from askllm.system.decoding import convert_to

_COUNTS = ("inputTokens", "outputTokens", "cachedInputTokens", "reasoningOutputTokens")
BY_CODE: dict[str, type[errors.AskError]] = {
    "contextWindowExceeded": errors.InvalidInputError,
    "usageLimitExceeded": errors.QuotaError,
    "rateLimitExceeded": errors.QuotaError,
    "apiKeySpendLimitExceeded": errors.QuotaError,
    "projectSpendLimitExceeded": errors.QuotaError,
    "organizationSpendLimitExceeded": errors.QuotaError,
    "sessionBudgetExceeded": errors.QuotaError,
    "serverOverloaded": errors.OverloadedError,
    "flexUnavailable": errors.OverloadedError,
    "modelNotFound": errors.ModelError,
    "unauthorized": errors.AuthError,
    "cyberPolicy": errors.RefusedError,
    "bioPolicy": errors.RefusedError,
    "misalignmentPolicyViolation": errors.RefusedError,
    "inferenceHookDenied": errors.RefusedError,
    "tooManyDenials": errors.RefusedError,
}

_TOOLS = [
    {"type": "function", "name": t.name, "description": t.description, "inputSchema": t.schema}
    for t in TOOLS
]


def arguments(*, native: bool = False, with_api_key: bool) -> list[str]:
    argv = ["app-server", "--disable", "plugins", "-c", "analytics.enabled=false"]
    argv += [*NO_APPS, *BOUNDED_RETRIES]
    argv += ["-c", "thread_unload_delay_secs=0"]  # else each finished thread stays for a minute
    argv += ["--disable", "shell_snapshot"]  # it runs a login shell for each thread, needed or not
    if not native:  # else it unpacks them in its home, where `$name` in a prompt would find them
        argv += ["-c", "skills.bundled.enabled=false"]
    if with_api_key:  # keeps the key out of auth.json
        argv += ["-c", 'cli_auth_credentials_store="ephemeral"']
    return argv


def thread_start(attempt: Attempt, folder: Path, config: Table) -> dict[str, Any]:
    params: dict[str, Any] = {
        "ephemeral": True,
        "cwd": str(folder),
        "model": attempt.model,
        "approvalPolicy": "never",
        "sandbox": "read-only",
        "config": config,
    }
    if attempt.browse != "native":
        params["environments"] = []  # as `own_tools.NO_ENVIRONMENT`, for this thread alone
    if attempt.reader:
        about = {"name": SERVER, "description": "Reads the user's project."}
        params["dynamicTools"] = [{"type": "namespace", **about, "tools": _TOOLS}]
    told = (INSTRUCTIONS if attempt.reader else "", attempt.guide, attempt.question.system)
    if any(told):
        params["developerInstructions"] = well_formed("\n\n".join(filter(None, told))).strip()
    return params


def has_no_environment(started: Any) -> bool:
    match started:
        case {"thread": {"environments": []}}:
            return True
    return False


def turn_start(attempt: Attempt, thread: str) -> dict[str, Any]:
    question = attempt.question
    images = ({"type": "image", "url": image.url} for image in question.images)
    return {
        "threadId": thread,
        "input": [*images, {"type": "text", "text": question.prompt}],
        "outputSchema": question.output_schema,
    }


def tool_result(reply: Reply) -> dict[str, Any]:
    items = [{"type": "inputText", "text": well_formed(reply.text)}]
    if image := reply.image:
        items.append({"type": "inputImage", "imageUrl": image.url})
    return {"success": not reply.is_error, "contentItems": items}


def decline(method: str, params: Any) -> Any:
    """The answer to one of the server's own requests."""
    approvals = ("item/commandExecution/requestApproval", "item/fileChange/requestApproval")
    return {"decision": "decline"} if method in approvals else None


class _Identified(msgspec.Struct):
    id: str


def id_in(reply: Any, key: str) -> str:
    found = convert_to(_Identified, reply.get(key)) if isinstance(reply, dict) else None
    if not found:
        raise errors.BadOutputError(f"codex began a {key} without naming it")
    return found.id


class _Error(msgspec.Struct, rename="camel"):
    message: str = ""
    additional_details: str | None = None
    codex_error_info: Any = None


class _Turn(msgspec.Struct):
    status: str
    error: _Error | None = None


class _Item(msgspec.Struct):
    type: str
    text: str = ""
    phase: str | None = None
    server: str = ""


class _Params(msgspec.Struct, rename="camel"):
    item_id: str = ""
    delta: str = ""
    item: _Item | None = None
    token_usage: Any = None
    turn: _Turn | None = None
    error: _Error | None = None
    will_retry: bool = False
    to_model: str = ""


class TurnParser:
    """As with `codex exec`, a message replaces those before it, which were commentary."""

    def __init__(self, *, native: bool = False) -> None:
        self.has_trespassed = False
        self._native = native
        self._streaming: str | None = None

    def parse(self, method: str, raw: Any) -> list[events.Event]:
        match method, convert_to(_Params, raw):
            case _, _Params(item=_Item(kind, server=server)) if not self._native and (
                breach := own_tools.ran(kind, server)
            ):
                self.has_trespassed = True
                return [events.Failed(breach)]
            case "item/agentMessage/delta", _Params(item, delta):
                if item == self._streaming:
                    return [events.Text(delta)]
                if delta.strip():
                    self._streaming = item
                    return [events.FinalMessage(delta)]
            case "item/completed", _Params(item=_Item("agentMessage", text, phase)) if text.strip():
                return [message_event(text, phase)]
            case "thread/tokenUsage/updated", _Params(token_usage={"total": total}):
                return [tokens(total, *_COUNTS, written="cacheWriteInputTokens")]
            case "model/rerouted", _Params(to_model=model) if model:
                notice = f"Codex passed the question to {model}."
                return [events.ModelReported(model), events.Notice(notice)]
            case "error", _Params(error=_Error(message, details), will_retry=True):
                self._streaming = None
                count = re.search(r"(\d{1,6})/\d", message)
                return [retry_event(details or message, int(count[1] if count else 1))]
            case "turn/completed", _Params(turn=_Turn(status, error)):
                return [_ending(status, error or _Error())]
            case "turn/completed", _:
                return [events.Failed(errors.BadOutputError("the end of the turn is unreadable"))]
        return []


def _ending(status: str, error: _Error) -> events.Event:
    if status == "completed":
        return events.Finished()
    if status != "failed":
        return events.Finished(f"the turn was {status}")
    words = ": ".join(filter(None, (error.message, error.additional_details)))
    if error_type := BY_CODE.get(str(error.codex_error_info)):
        return events.Failed(error_type(words or error.codex_error_info))
    return ending_for(words, _http_status(error.codex_error_info))


def _http_status(info: Any) -> int | None:
    """As in `{"responseTooManyFailedAttempts": {"httpStatusCode": 429}}`."""
    match list(info.values()) if isinstance(info, dict) else None:
        case [{"httpStatusCode": int(status)}]:
            return status
    return None
