"""The request and the streamed chunks of the Chat Completions API.

Dozens of servers imitate it, and any field may be null, absent or of another type in one of them.
So chunks are matched by pattern: a strict shape would drop text over a field that we never read.
"""

from collections.abc import Sequence
from typing import Any

from askllm.core.errors import RefusedError
from askllm.core.reader import Image
from askllm.providers import events, sse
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
from askllm.system.decoding import ANY_JSON, decode_as

_NATURAL_ENDS = ("stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete")
_CALLING_ENDS = ("tool_calls", "tool_call", "tool_use", "function_call")
_COUNTS = (
    "prompt_tokens",
    "completion_tokens",
    "prompt_tokens_details.cached_tokens",
    "completion_tokens_details.reasoning_tokens",
)
_MORE = {"written": "prompt_tokens_details.cache_write_tokens", "total": "total_tokens"}
_CAPS = ("length", "max_tokens", "model_length")
_REASONING = ("reasoning", "reasoning_content", "reasoning_details", "thinking")


def request_body(talk: Conversation) -> dict[str, Any]:
    opening = talk.opening_with(_shown)
    body: dict[str, Any] = {
        "model": talk.model,
        "messages": [*opening, *(one for each in talk.rounds for one in _messages(each))],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if talk.has_tools:
        body["tools"] = [{"type": "function", "function": function} for function in FUNCTIONS]
    if talk.schema is not None:
        shape = without_bounds(talk.schema)
        schema = {"name": "ask_llm_response", "strict": True, "schema": shape}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


def _shown(text: str, images: Sequence[Image]) -> dict[str, Any]:
    return {"content": [*map(_image, images), {"type": "text", "text": text}]}


def _image(image: Image) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": image.url}}


def _messages(done: Round) -> list[dict[str, Any]]:
    calls, results = [], []
    for call, reply in done.results:
        function = {"name": call.name, "arguments": call.arguments}
        calls.append({"id": call.id, "type": "function", "function": function, **call.extras})
        results.append({"role": "tool", "tool_call_id": call.id, "content": reply.text})
    said = {"role": "assistant", "content": done.text or None, "tool_calls": calls}
    images = [*map(_image, done.images)]
    shown = [{"role": "user", "content": images}] if images else []  # a tool's message takes none
    return [said | encodable(_reasoning(done)), *results, *shown]


def _reasoning(done: Round) -> dict[str, Any]:
    """In the fields that it came in. DeepSeek, Kimi and OpenRouter refuse a call without it."""
    texts: dict[str, list[str]] = {}
    details: list[dict[str, Any]] = []
    for piece in done.reasoning:
        if isinstance(piece.value, str):
            texts.setdefault(piece.field, []).append(piece.value)
        elif details and _continues(details[-1], piece.value):
            key = "summary" if "summary" in piece.value else "text"
            joined = as_text(details[-1].get(key)) + as_text(piece.value.get(key))
            filled = {name: each for name, each in piece.value.items() if each}
            details[-1] |= filled | {key: joined}
        else:
            details.append(dict(piece.value))
    fields = {field: "".join(pieces) for field, pieces in texts.items()}
    return fields | ({"reasoning_details": details} if details else {})


def _continues(detail: dict[str, Any], piece: dict[str, Any]) -> bool:
    """A signature is of a whole block of text, which streams in pieces."""
    is_same = all(detail.get(key) == piece.get(key) for key in ("type", "index"))
    return is_same and piece.get("type") in ("reasoning.text", "reasoning.summary")


class ChatParser:
    """One reply. Its token counts may follow its ending, in a chunk of their own.

    Some gateways put `finish_reason: "stop"` on the reasoning, or on every chunk. So a stop counts
    only once the answer has begun, and on a chunk with text only if the chunk before had none.
    """

    def __init__(self) -> None:
        self._refusal = ""
        self._ended = False
        self._has_begun = False
        self._has_calls = False
        self._stopped_before = False

    def __call__(self, line: bytes) -> list[events.Event]:
        if line == sse.DONE:
            return self._end("stop")
        chunk = decode_as(ANY_JSON, line.removeprefix(b"data:"))
        if not isinstance(chunk, dict):
            if line.startswith(b"data:{"):  # it may have held part of the answer
                raise damaged()
            return []
        if chunk.get("error") or chunk.get("object") == "error":
            return [failed(chunk)]
        found: list[events.Event] = []
        if isinstance(model := chunk.get("model"), str) and model:
            found.append(events.ModelReported(model))
        if (counts := tokens(chunk.get("usage"), *_COUNTS, **_MORE)) != events.Tokens():
            found.append(counts)
        match chunk.get("choices"):
            case [dict(choice), *_]:
                found += self._parse_choice(choice)
        return found

    def _parse_choice(self, choice: dict[str, Any]) -> list[events.Event]:
        if choice.get("error"):
            return [failed(choice)]
        reason = str(choice.get("finish_reason") or "").lower()
        match choice:
            case {"delta": dict(message)}:
                pass
            case {"message": dict(message)}:  # not streamed
                self._refusal += _text(message.get("refusal"))
                text = _text(message.get("content"))
                whole = [events.WholeText(text)] if text else []
                return [*whole, *self._calls(message), *self._end(reason or "stop")]
            case _:
                message = {}
        self._refusal += _text(message.get("refusal"))
        text = _text(message.get("content"))
        calls = self._calls(message)
        if text or message.get("tool_calls"):
            self._has_begun, self._ended = True, False
        if reason in _NATURAL_ENDS and not self._refusal:
            stopped_before, self._stopped_before = self._stopped_before, True
            is_reasoning = any(map(message.get, _REASONING)) and not text
            if is_reasoning or not self._has_begun or (text and stopped_before):
                reason = ""
        elif text:
            self._stopped_before = False
        return [events.Text(text), *calls, *(self._end(reason) if reason else ())]

    def _calls(self, message: dict[str, Any]) -> list[events.Event]:
        """With the reasoning that has to go back with them."""
        found: list[events.Event] = [
            events.Reasoning(field, message[field])
            for field in ("reasoning", "reasoning_content")
            if isinstance(message.get(field), str)
        ]
        for detail in _objects(message.get("reasoning_details")):
            found.append(events.Reasoning("reasoning_details", detail))
        for call in _objects(message.get("tool_calls")):
            self._has_calls = True
            found.append(tool_call(call))
        return found

    def _end(self, reason: str) -> list[events.Event]:
        if reason == "error":
            return [failed("the server failed in the middle of its answer")]
        if self._ended:
            return []
        self._ended = True
        if self._refusal:
            return [events.Failed(RefusedError(self._refusal))]
        if reason in _NATURAL_ENDS or (self._has_calls and reason in _CALLING_ENDS):
            return [events.Finished()]
        if reason in _CAPS:
            return [events.CAPPED]
        return [events.Finished(f"the API stopped it ({reason[:80]})")]


def tool_call(call: dict[str, Any]) -> events.ToolCall:
    function = call["function"] if isinstance(call.get("function"), dict) else {}
    fields = map(as_text, (call.get("id"), function.get("name"), function.get("arguments")))
    own_id, name, arguments = fields
    signature = {"extra_content": call["extra_content"]} if call.get("extra_content") else {}
    index = call["index"] if type(call.get("index")) is int else None
    return events.ToolCall(own_id, name, arguments, signature, index)  # Gemini demands it back


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _text(content: Any) -> str:
    """Mistral sends a list of parts, with the model's reasoning among them."""
    return "".join(map(_part_text, content)) if isinstance(content, list) else _part_text(content)


def _part_text(part: Any) -> str:
    match part:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
    return ""
