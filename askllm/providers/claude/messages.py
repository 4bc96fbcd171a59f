"""The request and the streamed events of Anthropic's Messages API."""

from collections.abc import Iterable
from typing import Any

from askllm.core import limits
from askllm.core.errors import RefusedError
from askllm.core.question import Effort
from askllm.core.reader import Image
from askllm.providers import events
from askllm.providers.conversation import (
    FUNCTIONS,
    Conversation,
    Round,
    arguments_of,
    as_text,
    encodable,
)
from askllm.providers.failures import damaged, failed
from askllm.providers.schemas import without_bounds
from askllm.system.decoding import ANY_JSON, decode_as

Json = dict[str, Any]

MOST_OUTPUT = 128_000  # the API demands a limit, and thinking counts against it

_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "output_tokens_details.thinking_tokens",
)
CACHE_WRITES = {
    "written": "cache_creation_input_tokens",
    "written_for_an_hour": "cache_creation.ephemeral_1h_input_tokens",
}
_PIECES = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}
_CUT_SHORT = {
    "model_context_window_exceeded": "the model's context window was full",
    "pause_turn": "the API paused the turn",
}


def request_body(talk: Conversation, model: str, effort: Effort | None) -> Json:
    messages: list[Json] = [{"role": one.role, "content": one.content} for one in talk.messages]
    if talk.images:
        prompt = {"type": "text", "text": talk.messages[-1].content}
        messages[-1]["content"] = [*map(image_block, talk.images), prompt]
    for done in talk.rounds:
        messages += _messages(done)
    body: Json = {"model": model, "messages": messages, "max_tokens": MOST_OUTPUT, "stream": True}
    body["thinking"] = {"type": "adaptive"}
    if talk.system:
        body["system"] = talk.system
    if talk.has_tools:
        body["tools"] = [
            {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]}
            for f in FUNCTIONS
        ]
    if talk.rounds:  # a model that has begun to read is likely to send all this again
        body["cache_control"] = {"type": "ephemeral"}
    output: Json = {"effort": effort} if effort else {}
    if talk.schema is not None:
        output["format"] = {"type": "json_schema", "schema": without_bounds(talk.schema)}
    return body | ({"output_config": output} if output else {})


def _messages(done: Round) -> list[Json]:
    """Thinking is signed, so the reply's blocks go back as they came, and in their order."""
    calls, results = [], []
    for call, reply in done.results:
        calls.append(
            {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_of(call)}
        )
        content: list[Json] = [{"type": "text", "text": reply.text or "-"}]
        content += [image_block(reply.image)] if reply.image else []
        result = {"type": "tool_result", "tool_use_id": call.id, "content": content}
        results.append(result | {"is_error": reply.is_error})
    said: list[Json] = []
    for block in (piece.value for piece in done.reasoning):
        if block["type"] == "tool_use":  # one that was not run must not go back
            said, calls = said + calls[:1], calls[1:]
        elif block["type"] != "text" or block["text"].strip():  # blank text is refused
            said.append(encodable(block))
    return [{"role": "assistant", "content": said + calls}, {"role": "user", "content": results}]


def image_block(image: Image) -> Json:
    source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
    return {"type": "image", "source": source}


class MessagesParser:
    """One reply. Only a stop reason ends it."""

    def __init__(self) -> None:
        self._block: Json = {}
        self._pieces: dict[str, list[str]] = {}
        self._calls = 0
        self._room = limits.ANSWER_CHARS  # for pieces
        self._usage: Json = {}

    def __call__(self, line: bytes) -> list[events.Event]:
        event: Any = decode_as(ANY_JSON, line.removeprefix(b"data:"))
        match event:
            case {"type": "content_block_delta", "delta": dict(delta)}:
                return self._more(delta)
            case {"type": "content_block_start", "content_block": dict(block)}:
                return self._begin(block)
            case {"type": "content_block_stop"}:
                return self._end_block()
            case {"type": "message_start", "message": dict(message)}:
                return self._about(message)
            case {"type": "message_delta", "delta": dict(delta)}:
                return [*self._about(event), *self._ending(delta)]
            case {"type": "message", "content": list(blocks)}:  # not streamed
                return [*self._about(event), *self._whole(blocks), *self._ending(event)]
            case {"error": error} if error:
                return [failed(event)]
            case None if line.startswith(b"data:{"):  # it may have held part of the answer
                raise damaged()
        return []

    def _whole(self, blocks: Iterable[Any]) -> list[events.Event]:
        found: list[events.Event] = []
        for block in blocks:
            if isinstance(block, dict):
                found += [*self._begin(block), *self._end_block()]
        return found

    def _about(self, message: Json) -> list[events.Event]:
        """Counts are totals so far, and a later event may leave some out."""
        if isinstance(usage := message.get("usage"), dict):
            self._usage |= {name: count for name, count in usage.items() if count is not None}
        found: list[events.Event] = [events.tokens(self._usage, *_COUNTS, **CACHE_WRITES)]
        if isinstance(model := message.get("model"), str) and model:
            found.append(events.ModelReported(model))
        return found

    def _begin(self, block: Json) -> list[events.Event]:
        self._block, self._pieces = block, {}
        if block.get("type") == "tool_use":
            self._calls += 1
            own_id, name = as_text(block.get("id")), as_text(block.get("name"))
            arguments = as_text(block.get("input") or None)
            return [events.ToolCall(own_id, name, arguments, index=self._calls)]
        return [events.Text(as_text(block.get("text")))] if block.get("type") == "text" else []

    def _more(self, delta: Json) -> list[events.Event]:
        kind = as_text(delta.get("type"))
        if kind == "input_json_delta" and self._block.get("type") == "tool_use":
            piece = as_text(delta.get("partial_json"))
            return [events.ToolCall(arguments=piece, index=self._calls)]
        if not (field := _PIECES.get(kind)):
            return []
        piece = as_text(delta.get(field))
        self._room -= len(piece) + 1
        if self._room > 0:
            self._pieces.setdefault(field, []).append(piece)
        return [events.Text(piece)] if field == "text" else []

    def _end_block(self) -> list[events.Event]:
        block, self._block = self._block, {}
        for field, pieces in self._pieces.items():
            block[field] = as_text(block.get(field)) + "".join(pieces)
        self._pieces = {}
        match block.get("type"):
            case "text":
                block = {"type": "text", "text": as_text(block.get("text"))}
            case "tool_use":
                block = {"type": "tool_use"}  # only its place
            case "thinking" | "redacted_thinking":
                pass
            case _:
                return []
        return [events.Reasoning("content", block)]

    def _ending(self, stop: Json) -> list[events.Event]:
        if not (reason := as_text(stop.get("stop_reason"))):
            return []
        if reason == "refusal":
            details = stop["stop_details"] if isinstance(stop.get("stop_details"), dict) else {}
            why = as_text(details.get("explanation") or details.get("category"))
            cause = "the model declined to answer" + (f": {why}" if why else "")
            return [events.Failed(RefusedError(cause))]
        if reason in ("end_turn", "stop_sequence") or (reason == "tool_use" and self._calls):
            return [events.Finished()]
        if reason == "max_tokens":
            return [events.CAPPED]
        return [events.Finished(_CUT_SHORT.get(reason, f"the API stopped it ({reason[:80]})"))]
