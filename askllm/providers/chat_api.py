"""The request and the streamed chunks of the Chat Completions API.

Dozens of servers imitate it, and any field may be null, absent or of another type in one of them.
So chunks are matched by pattern: a strict shape would drop text over a field that we never read.
"""

from typing import Any

from askllm.core.errors import RefusedError
from askllm.providers import events, sse
from askllm.providers.base import Attempt
from askllm.providers.failures import classify, damaged
from askllm.providers.usage import tokens
from askllm.system.decoding import ANY_JSON, decode_as

_NATURAL_ENDS = ("stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete")
_COUNTS = (
    "prompt_tokens",
    "completion_tokens",
    "prompt_tokens_details.cached_tokens",
    "completion_tokens_details.reasoning_tokens",
)
_CAPS = ("length", "max_tokens", "model_length")


def request_body(attempt: Attempt) -> dict[str, Any]:
    question = attempt.question
    body: dict[str, Any] = {
        "model": attempt.model,
        "messages": attempt.messages,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if question.output_schema is not None:
        schema = {"name": "ask_llm_response", "strict": True, "schema": question.output_schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return body


class ChatParser:
    """One reply. Its token counts may follow its ending, in a chunk of their own."""

    def __init__(self) -> None:
        self._refusal = ""
        self._ended = False

    def __call__(self, line: bytes) -> list[events.Event]:
        if line == sse.DONE:
            return self._end("stop")
        chunk = decode_as(ANY_JSON, line.removeprefix(b"data:"))
        if not isinstance(chunk, dict):
            if line.startswith(b"data:{"):  # it may have held part of the answer
                raise damaged()
            return []
        if chunk.get("error") or chunk.get("object") == "error":
            return [_failed(chunk.get("error") or chunk)]
        found: list[events.Event] = []
        if isinstance(model := chunk.get("model"), str) and model:
            found.append(events.ModelReported(model))
        if isinstance(usage := chunk.get("usage"), dict) and usage:
            found.append(tokens(usage, *_COUNTS))
        match chunk.get("choices"):
            case [dict(choice), *_]:
                found += self._parse_choice(choice)
        return found

    def _parse_choice(self, choice: dict[str, Any]) -> list[events.Event]:
        if choice.get("error"):
            return [_failed(choice["error"])]
        found: list[events.Event] = []
        reason = choice.get("finish_reason")
        match choice:
            case {"delta": dict(message)}:
                found.append(events.Text(_text(message.get("content"))))
            case {"message": dict(message)}:  # the server ignored `stream`
                if text := _text(message.get("content")):
                    found.append(events.WholeText(text))
                reason = reason or "stop"
            case _:
                message = {}
        self._refusal += _text(message.get("refusal"))
        return found + self._end(str(reason).lower()) if reason else found

    def _end(self, reason: str) -> list[events.Event]:
        if reason == "error":
            return [_failed("the server failed in the middle of its answer")]
        if self._ended:
            return []
        self._ended = True
        if self._refusal:
            return [events.Failed(RefusedError(self._refusal))]
        if reason in _NATURAL_ENDS:
            return [events.Finished()]
        cause = events.TOKEN_CAP if reason in _CAPS else f"the API stopped it ({reason[:80]})"
        return [events.Finished(cause)]


def _text(content: Any) -> str:
    """Mistral sends a list of parts, with the model's reasoning among them."""
    return "".join(map(_part_text, content)) if isinstance(content, list) else _part_text(content)


def _part_text(part: Any) -> str:
    match part:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
    return ""


def _failed(error: Any) -> events.Failed:
    match error:
        case {"message": str(words), "code": int(status)}:
            return events.Failed(classify(words, status))
        case {"message": str(words)} | str(words):
            return events.Failed(classify(words))
    return events.Failed(classify(str(error)))
