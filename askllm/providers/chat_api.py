"""The request and the streamed chunks of the Chat Completions API.

Dozens of servers imitate it, and any field may be null, absent or of another type in one of them.
So chunks are matched by pattern: a strict shape would drop text over a field that we never read.
"""

from typing import Any

from askllm.core.errors import RefusedError
from askllm.providers import events, sse
from askllm.providers.base import Attempt
from askllm.providers.events import tokens
from askllm.providers.failures import damaged, failed
from askllm.providers.schemas import without_bounds
from askllm.system.decoding import ANY_JSON, decode_as

_NATURAL_ENDS = ("stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete")
_COUNTS = (
    "prompt_tokens",
    "completion_tokens",
    "prompt_tokens_details.cached_tokens",
    "completion_tokens_details.reasoning_tokens",
)
_CAPS = ("length", "max_tokens", "model_length")
_REASONING = ("reasoning", "reasoning_content", "reasoning_details", "thinking")


def request_body(attempt: Attempt) -> dict[str, Any]:
    question = attempt.question
    body: dict[str, Any] = {
        "model": attempt.model,
        "messages": attempt.messages,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if question.output_schema is not None:
        shape = without_bounds(question.output_schema)
        schema = {"name": "ask_llm_response", "strict": True, "schema": shape}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


class ChatParser:
    """One reply. Its token counts may follow its ending, in a chunk of their own.

    Some gateways put `finish_reason: "stop"` on the reasoning, or on every chunk. So a stop counts
    only once the answer has begun, and on a chunk with text only if the chunk before had none.
    """

    def __init__(self) -> None:
        self._refusal = ""
        self._ended = False
        self._has_begun = False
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
        if (counts := tokens(chunk.get("usage"), *_COUNTS)) != events.Tokens():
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
                return [*([events.WholeText(text)] if text else []), *self._end(reason or "stop")]
            case _:
                message = {}
        self._refusal += _text(message.get("refusal"))
        text = _text(message.get("content"))
        if text:
            self._has_begun, self._ended = True, False
        if reason in _NATURAL_ENDS and not self._refusal:
            stopped_before, self._stopped_before = self._stopped_before, True
            is_reasoning = any(map(message.get, _REASONING)) and not text
            if is_reasoning or not self._has_begun or (text and stopped_before):
                reason = ""
        elif text:
            self._stopped_before = False
        return [events.Text(text), *(self._end(reason) if reason else ())]

    def _end(self, reason: str) -> list[events.Event]:
        if reason == "error":
            return [failed("the server failed in the middle of its answer")]
        if self._ended:
            return []
        self._ended = True
        if self._refusal:
            return [events.Failed(RefusedError(self._refusal))]
        if reason in _NATURAL_ENDS:
            return [events.Finished()]
        if reason in _CAPS:
            return [events.CAPPED]
        return [events.Finished(f"the API stopped it ({reason[:80]})")]


def _text(content: Any) -> str:
    """Mistral sends a list of parts, with the model's reasoning among them."""
    return "".join(map(_part_text, content)) if isinstance(content, list) else _part_text(content)


def _part_text(part: Any) -> str:
    match part:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
    return ""
