"""The request and the streamed events of the Responses API, as xAI and OpenAI serve it."""

from collections.abc import Sequence
from typing import Any

import msgspec

from askllm.core.errors import BadOutputError, RefusedError
from askllm.core.reader import Image
from askllm.providers import events
from askllm.providers.conversation import (
    FUNCTIONS,
    Conversation,
    Round,
    as_text,
    encodable,
)
from askllm.providers.events import tokens
from askllm.providers.failures import damaged, failed
from askllm.providers.schemas import without_bounds
from askllm.system.decoding import convert_to, decode_as, is_damaged


def request_body(talk: Conversation) -> dict[str, Any]:
    items = [*talk.opening_with(_shown), *(item for each in talk.rounds for item in _items(each))]
    given = talk.messages[0].content if len(items) == 1 and not talk.images else items
    body: dict[str, Any] = {"model": talk.model, "input": given}
    if talk.has_tools:
        # Strict, the default, would make the model give every optional argument.
        body["tools"] = [{"type": "function", **each, "strict": False} for each in FUNCTIONS]
        body["include"] = ["reasoning.encrypted_content"]  # the server keeps none between rounds
    if talk.schema is not None:
        output = {"type": "json_schema", "name": "ask_llm_response", "strict": True}
        body["text"] = {"format": output | {"schema": without_bounds(talk.schema)}}
    return body | {"store": False, "stream": True}


def _shown(text: str, images: Sequence[Image]) -> dict[str, Any]:
    return {"content": [*map(_image, images), {"type": "input_text", "text": text}]}


def _image(image: Image) -> dict[str, Any]:
    return {"type": "input_image", "image_url": image.url}


def _items(done: Round) -> list[dict[str, Any]]:
    items: list[dict[str, Any]] = [encodable(each.value) for each in done.reasoning]
    if done.text:
        items.append({"role": "assistant", "content": done.text})
    for call, _ in done.results:
        function = {"name": call.name, "arguments": call.arguments}
        items.append({"type": "function_call", "call_id": call.id, **function})
    for call, reply in done.results:
        items.append({"type": "function_call_output", "call_id": call.id, "output": reply.text})
    if images := [*map(_image, done.images)]:
        items.append({"role": "user", "content": images})
    return items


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
    type: Any = None
    id: Any = None
    call_id: Any = None
    name: Any = None
    arguments: Any = None
    summary: Any = None
    encrypted_content: Any = None
    phase: Any = None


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
    item: Any = None


_DECODER = msgspec.json.Decoder(_Event)
_WHOLE = msgspec.json.Decoder(_Response)
_MORE = {"written": "input_tokens_details.cache_write_tokens", "total": "total_tokens"}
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
        case _Event("response.output_item.added", item={"type": "function_call"}):
            return [events.ToolCall()]  # so that the text before it is known to be no answer
        case _Event("response.output_item.done", item=item) if done := convert_to(_Item, item):
            return [*_calls([done])]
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


def _calls(items: list[_Item]) -> list[events.ToolCall | events.Reasoning]:
    """With the reasoning that can go back: by its id alone, the server would not find it."""
    found: list[events.ToolCall | events.Reasoning] = []
    for item in items:
        if item.type == "function_call":
            own_id, name, arguments = map(as_text, (item.call_id, item.name, item.arguments))
            found.append(events.ToolCall(own_id, name, arguments or "{}"))
        elif item.type == "reasoning" and (item.encrypted_content or item.content):
            content = [{"type": part.type, "text": part.text} for part in item.content or ()]
            fields = {"id": item.id, "encrypted_content": item.encrypted_content}
            fields["content"] = content
            kept = {name: value for name, value in fields.items() if value}
            whole = {"type": "reasoning", "summary": item.summary or [], **kept}
            found.append(events.Reasoning("reasoning", whole))
    return found


def _parse_ending(kind: str, response: _Response) -> list[events.Event]:
    if response.error or kind == "response.failed":
        return [failed({"error": response.error or ""})]
    items = response.output or []
    if any(item.phase == "final_answer" for item in items):
        items = [item for item in items if item.phase != "commentary"]
    parts = [part for item in items for part in item.content or ()]
    if refusals := [part.refusal or "" for part in parts if part.type == "refusal"]:
        return [events.Failed(RefusedError(" ".join(refusals)))]
    found: list[events.Event] = []
    if text := "".join(part.text or "" for part in parts if part.type == "output_text"):
        found.append(events.WholeText(text))
    calls = _calls(response.output or [])
    if any(isinstance(each, events.ToolCall) for each in calls):  # some servers do not repeat them
        found.append(events.WholeCalls(tuple(calls)))
    if response.model:
        found.append(events.ModelReported(response.model))
    found.append(tokens(response.usage, *_COUNTS, **_MORE))
    if kind == "response.completed" and response.status != "incomplete":
        return [*found, events.Finished()]
    reason = (response.incomplete_details or _Details()).reason or "no reason given"
    if reason == "max_output_tokens":
        return [*found, events.CAPPED]
    return [*found, events.Finished(f"the API stopped it ({reason})")]
