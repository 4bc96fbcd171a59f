"""The arguments and events of `agent --print`."""

import re

import msgspec

from askllm.core import errors
from askllm.core.errors import AskError
from askllm.core.models import provider_of
from askllm.core.question import Question
from askllm.core.text import inert
from askllm.providers import events
from askllm.providers.events import tokens
from askllm.providers.failures import classify
from askllm.system.decoding import decode_as

_OWN_WORDS: tuple[tuple[type[AskError], str, str], ...] = (
    (errors.ModelError, "cannot use this model", ""),
    (errors.QuotaError, "can only use auto", "A named model needs a paid Cursor plan."),
    (errors.RefusedError, "workspace trust", "Run `agent` in that folder once, and trust it."),
    (errors.UnavailableError, r"failed to (?:reach the cursor api|load models: \[unavailable)", ""),
)
_LISTED_MODEL = re.compile(r"^[ \t]*(\w\S*) - \S", re.MULTILINE)


def arguments(question: Question, model: str) -> list[str]:
    """Never `--force`, which approves writes, nor `--trust`, which starts a project's hooks."""
    argv = ["--print", "--output-format", "stream-json", "--stream-partial-output"]
    argv += ["--mode", "ask", "--model", model]
    if question.session_id:
        argv += ["--resume", question.session_id]
    for folder in question.include_dirs or ():
        argv += ["--add-dir", folder]
    return argv


class _Part(msgspec.Struct):
    text: str = ""


class _Message(msgspec.Struct):
    content: list[_Part] = []


class _Line(msgspec.Struct):
    type: str
    subtype: str = ""
    session_id: str = ""
    model: str = ""
    message: _Message | None = None
    timestamp_ms: float | None = None
    model_call_id: str | None = None
    is_error: bool = False
    result: str | None = None
    usage: object = None


_DECODER = msgspec.json.Decoder(_Line)
# Cursor documents no counts, and both spellings are reported.
_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "reasoningTokens")
_SNAKE_COUNTS = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens")


def parse(line: bytes, *, family: str, ephemeral: bool = False) -> list[events.Event]:
    event = decode_as(_DECODER, line)
    if not event:  # it prints some refusals as plain text
        words = line.decode(errors="replace").strip()
        error = None if words.startswith("{") else recognise(words)
        return [events.Failed(error)] if error else []
    found: list[events.Event] = []
    if event.usage and isinstance(event.usage, dict):
        found.append(
            tokens(event.usage, *(_COUNTS if _COUNTS[0] in event.usage else _SNAKE_COUNTS))
        )
    match event:
        case _Line("system", "init", session, label):
            if provider_of(label) not in (None, family):
                return [events.Failed(errors.ModelError(f"it chose {label}, no {family} model"))]
            found += [events.SessionOpened(session)] if session and not ephemeral else []
            found += [events.ModelReported(label, is_id=False)] if label else []
        # Any other assistant event repeats what these have already said.
        case _Line("assistant", message=_Message(parts), timestamp_ms=float(), model_call_id=None):
            found += (events.Text(part.text) for part in parts)
        case _Line("tool_call", "started"):
            found.append(events.NewMessage())
        case _Line("result", "success" | "", is_error=False, result=text):
            found += [events.Recap(text or ""), events.Finished()]
        case _Line("result", subtype, result=text):
            found.append(events.Failed(recognise(text or "") or classify(text or subtype)))
    return found


def recognise(words: str) -> AskError | None:
    """A failure in words that are Cursor's alone."""
    for error_type, signal, remedy in _OWN_WORDS:
        if re.search(signal, words, re.IGNORECASE):
            return error_type(words, remedy)
    return None


def model_ids(listing: str) -> list[str]:
    return _LISTED_MODEL.findall(inert(listing))
