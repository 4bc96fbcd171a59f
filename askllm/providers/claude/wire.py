"""The arguments, input and events of `claude --print`."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from askllm.core.errors import AuthError, RefusedError
from askllm.core.reader import INSTRUCTIONS, SERVER, Image
from askllm.providers import events
from askllm.providers.base import Attempt
from askllm.providers.claude.control import said
from askllm.providers.claude.messages import CACHE_WRITES, image_block
from askllm.providers.events import busiest_model, tokens
from askllm.providers.failures import classify, ending_for
from askllm.providers.one_shot import plain_prompt
from askllm.system.decoding import decode_as

# Otherwise `@path` in a prompt pulls that file in, even from outside the folder.
ENVIRONMENT = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"}
# Where it does not browse natively. These are given as settings too, which outrank the user's.
HELD = ENVIRONMENT | {
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",  # and the status of a repository that it starts in
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "MAX_MCP_OUTPUT_TOKENS": "100000",  # or it saves a page to a file that the model cannot open
}

_WINDOW_FULL = events.Finished("the model's context window was full")
_CUT_OFF = {
    "max_tokens": events.CAPPED,
    "model_context_window_exceeded": _WINDOW_FULL,
    "pause_turn": events.Finished("the model paused its turn"),
}
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens")
_ASKER = "Another assistant or a developer is asking for your independent opinion."
_READ_ONLY = (
    "You can read files but not change them, so put everything you have to say in your reply."
)
_ROLES = {
    "native": f"{_ASKER} {_READ_ONLY}",
    "filtered": f"{_ASKER} {_READ_ONLY} {INSTRUCTIONS}",
    "none": f"{_ASKER} You cannot read or change files, so answer from what you are given.",
}


def environment(attempt: Attempt) -> dict[str, str]:
    effort = attempt.question.effort  # the user's own variable would beat `--effort`
    always = ENVIRONMENT if attempt.browse == "native" else HELD
    return always | ({"CLAUDE_CODE_EFFORT_LEVEL": effort} if effort else {})


def arguments(attempt: Attempt) -> list[str]:
    question, is_native = attempt.question, attempt.browse == "native"
    argv = ["--print", "--input-format", "stream-json", "--output-format", "stream-json"]
    argv += ["--verbose", "--include-partial-messages", "--safe-mode"]
    argv += ["--tools", "Read,Glob,Grep" if is_native else "", "--permission-mode", "dontAsk"]
    argv += ["--append-system-prompt", _ROLES[attempt.browse]]
    if attempt.browse == "filtered":
        argv += ["--allowedTools", f"mcp__{SERVER}"]
    if attempt.model:
        argv += ["--model", attempt.model]
    if question.effort:
        argv += ["--effort", question.effort]
    if question.session_id:
        argv += ["--resume", question.session_id]
        if not is_native:  # or it keeps the system prompt of the first turn, and its words on tools
            argv += ["--system-prompt-snapshot", "off"]
    elif question.ephemeral:
        argv.append("--no-session-persistence")
    if question.output_schema is not None:
        argv += ["--json-schema", json.dumps(question.output_schema)]
    for folder in (question.include_dirs or ()) if is_native else ():
        argv += ["--add-dir", folder]
    return argv


def user_message(prompt: str, guide: str = "", images: Sequence[Image] = ()) -> bytes:
    prompt = plain_prompt(prompt)
    if not (guide or images):
        return said(prompt)
    texts = ({"type": "text", "text": text} for text in (guide, prompt) if text)
    return said([*map(image_block, images), *texts])


class _Delta(msgspec.Struct):
    type: str = ""
    text: str = ""
    stop_reason: str | None = None


class _Message(msgspec.Struct):
    model: str = ""


class _StreamEvent(msgspec.Struct):
    type: str
    delta: _Delta | None = None
    message: _Message | None = None


class _Line(msgspec.Struct):
    type: str
    subtype: str = ""
    session_id: str = ""
    event: _StreamEvent | None = None
    error: Any = None
    error_status: int | None = None
    attempt: int = 1
    retry_delay_ms: float = 0
    is_error: bool = False
    api_error_status: int | None = None
    result: str | None = None
    errors: list[str] = []
    stop_reason: str | None = None
    structured_output: Any = None
    usage: Any = None
    model_usage: Any = msgspec.field(default=None, name="modelUsage")


_DECODER = msgspec.json.Decoder(_Line)


def parse(line: bytes, *, ephemeral: bool = False) -> list[events.Event]:
    match decode_as(_DECODER, line):
        case _Line("system", "init", session_id=session) if session and not ephemeral:
            return [events.SessionOpened(session)]
        case _Line("system", "api_retry") as retry:
            words = "the API cannot be reached"
            if retry.error_status:
                words = f"the API keeps answering {retry.error_status} ({retry.error})"
            elif retry.error in ("authentication_failed", "cloud_credential_error"):
                failure = AuthError(f"its credentials keep failing ({retry.error})")
                return [events.Retrying(failure, retry.attempt)]
            error = classify(words, retry.error_status)
            return [events.Retrying(error, retry.attempt, retry.retry_delay_ms / 1000)]
        case _Line("stream_event", event=_StreamEvent("message_start", message=_Message(model))):
            return [events.NewMessage(), *([events.ModelReported(model)] if model else [])]
        case _Line("stream_event", event=_StreamEvent(delta=_Delta("text_delta", text))):
            return [events.Text(text)]
        case _Line(
            "stream_event",
            event=_StreamEvent(
                delta=_Delta(stop_reason="max_tokens" | "model_context_window_exceeded")
            ),
        ):
            return [events.MessageCapped()]
        case _Line("result") as result:
            return _parse_result(result)
    return []


def _parse_result(line: _Line) -> list[events.Event]:
    words = line.result or " ".join(line.errors) or line.subtype
    if line.stop_reason == "refusal":
        return [events.Failed(RefusedError(words))]
    if line.is_error and "reached its context window limit" in words:  # in mid-answer
        return [_WINDOW_FULL]
    if line.is_error or line.subtype != "success":
        return [ending_for(words, line.api_error_status)]
    found: list[events.Event] = []
    if line.structured_output is not None:
        found.append(events.WholeText(json.dumps(line.structured_output, ensure_ascii=False)))
    elif line.result:
        found.append(events.FinalMessage(line.result))
    found += busiest_model(line.model_usage)
    found.append(tokens(line.usage, *_COUNTS, **CACHE_WRITES))  # `modelUsage` is a session's
    return [*found, _CUT_OFF.get(line.stop_reason or "", events.Finished())]
