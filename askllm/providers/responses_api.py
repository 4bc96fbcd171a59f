"""The request and the streamed events of the Responses API, as xAI and OpenAI serve it."""

from typing import Any

import msgspec

from askllm.core.errors import BadOutputError, RefusedError
from askllm.providers import events
from askllm.providers.base import Attempt
from askllm.providers.events import tokens
from askllm.providers.failures import damaged, failed
from askllm.providers.schemas import without_bounds
from askllm.system.decoding import convert_to, decode_as, is_damaged


def request_body(attempt: Attempt) -> dict[str, Any]:
    question = attempt.question
    body: dict[str, Any] = {"model": attempt.model, "input": question.prompt}
    if attempt.history:
        body["input"] = attempt.messages
    if question.output_schema is not None:
        output = {"type": "json_schema", "name": "ask_llm_response", "strict": True}
        body["text"] = {"format": output | {"schema": without_bounds(question.output_schema)}}
    return body | {"store": False, "stream": True}


class _Model(msgspec.Struct):
    id: str


class _Listing(msgspec.Struct):
    data: list[_Model] | None  # Ollama's is null while it has no models


def model_ids(reply: Any) -> list[str]:
    """The ids in a reply from `/models`."""
    listing = convert_to(_Listing, {"data": reply} if isinstance(reply, list) else reply)
    if not listing:
        raise BadOutputError("the list of models cannot be read")
    return [model.id for model in listing.data or ()]


class _Part(msgspec.Struct):
    type: str
    text: str | None = None
    refusal: str | None = None


class _Item(msgspec.Struct):
    content: list[_Part] | None = None


class _Details(msgspec.Struct):
    reason: str | None = None


class _Response(msgspec.Struct):
    model: str | None = None
    status: str | None = None
    output: list[_Item] | None = None
    usage: Any = None
    error: Any = None
    incomplete_details: _Details | None = None


class _Event(msgspec.Struct):
    type: str = ""
    delta: Any = None
    response: _Response | None = None
    error: Any = None
    message: str | None = None
    code: Any = None


_DECODER = msgspec.json.Decoder(_Event)
_WHOLE = msgspec.json.Decoder(_Response)
_COUNTS = (
    "input_tokens",
    "output_tokens",
    "input_tokens_details.cached_tokens",
    "output_tokens_details.reasoning_tokens",
)
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def parse(line: bytes) -> list[events.Event]:
    """One line of server-sent events. The data repeats the event's name, so it is enough."""
    match decode_as(_DECODER, line[5:]) if line.startswith(b"data:") else None:
        case _Event("response.output_text.delta", str(text)):
            return [events.Text(text)]
        case _Event("error", error=error, message=message, code=code):
            return [failed({"error": error or {"message": message, "code": code}})]
        case _Event(kind, response=_Response() as response) if kind in _ENDINGS:
            return _parse_ending(kind, response)
        case _Event("") if whole := decode_as(_WHOLE, line[5:]):  # not streamed
            if whole.error or f"response.{whole.status}" in _ENDINGS:
                return _parse_ending(f"response.{whole.status}", whole)
        case None if line.startswith(b"data:") and is_damaged(line[5:]):
            raise damaged()
    return []


def _parse_ending(kind: str, response: _Response) -> list[events.Event]:
    if response.error or kind == "response.failed":
        return [failed({"error": response.error or ""})]
    parts = [part for item in response.output or () for part in item.content or ()]
    if refusals := [part.refusal or "" for part in parts if part.type == "refusal"]:
        return [events.Failed(RefusedError(" ".join(refusals)))]
    found: list[events.Event] = []
    if text := "".join(part.text or "" for part in parts if part.type == "output_text"):
        found.append(events.WholeText(text))
    if response.model:
        found.append(events.ModelReported(response.model))
    found.append(tokens(response.usage, *_COUNTS))
    if kind == "response.completed" and response.status != "incomplete":
        return [*found, events.Finished()]
    reason = (response.incomplete_details or _Details()).reason or "no reason given"
    if reason == "max_output_tokens":
        return [*found, events.CAPPED]
    return [*found, events.Finished(f"the API stopped it ({reason})")]
