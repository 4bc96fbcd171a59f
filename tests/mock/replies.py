"""One scripted answer, in each vendor's format."""

import json
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from tests.mock.script import Json

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 120, 20, 7


@dataclass
class Reply:
    """A scripted answer; each public method yields it as one API's stream of events."""

    model: str
    text: str
    drip: int
    call: tuple[str, Json] | None
    capped: bool = False
    stop_reason: str = "end_turn"
    error_code: str = ""
    first_part: str = ""  # a message of its own before the rest, in the Responses API
    later_calls: list[tuple[str, Json]] = field(default_factory=list)  # in the same message
    after_text: Callable[[], None] | None = None  # runs in place of the stream's ending
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def _pieces(self) -> Iterator[str]:
        for n in range(self.drip):
            time.sleep(0.1 if n else 0)
            size = len(self.text)
            yield self.text[size * n // self.drip : size * (n + 1) // self.drip]
        if self.after_text:
            self.after_text()
            raise ConnectionAbortedError

    def responses(self) -> Iterator[Json]:
        head: Json = {"id": f"resp_{self.id}", "object": "response", "model": self.model}
        head |= {"created_at": int(time.time()), "status": "in_progress", "output": []}
        yield {"type": "response.created", "response": head}
        if self.error_code:
            failed = head | {"status": "failed", "error": {"code": self.error_code, "message": ""}}
            yield {"type": "response.failed", "response": failed}
            return
        if self.first_part:
            part: Json = {"id": f"part_{self.id}", "type": "message", "role": "assistant"}
            part["content"] = [{"type": "output_text", "text": self.first_part}]
            yield {"type": "response.output_item.done", "item": part | {"phase": "partial_answer"}}
        item: Json = {"id": f"item_{self.id}", "status": "completed"}
        if self.call:
            item |= {"type": "function_call", "call_id": f"call_{self.id}", "name": self.call[0]}
            if "/" in self.call[0]:
                item["namespace"], item["name"] = self.call[0].split("/")
            if self.call[1].keys() == {"js"}:  # Codex's freeform tools take text
                item |= {"type": "custom_tool_call", "input": self.call[1]["js"]}
            else:
                item["arguments"] = json.dumps(self.call[1])
        else:
            item |= {"type": "message", "role": "assistant", "content": []}
        yield {"type": "response.output_item.added", "output_index": 0, "item": item}
        if not self.call:
            where = {"item_id": item["id"], "output_index": 0, "content_index": 0}
            for piece in self._pieces():
                yield {"type": "response.output_text.delta", "delta": piece, **where}
            item["content"] = [{"type": "output_text", "text": self.text, "annotations": []}]
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        usage: Json = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
        usage["input_tokens_details"] = {"cached_tokens": CACHED_TOKENS}
        usage["output_tokens_details"] = {"reasoning_tokens": 0}
        done = head | {"status": "completed", "output": [item], "usage": usage}
        if self.capped:
            done |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        yield {"type": f"response.{done['status']}", "response": done}

    def messages(self) -> Iterator[Json]:
        usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage["cache_read_input_tokens"] = CACHED_TOKENS
        head: Json = {"id": f"msg_{self.id}", "type": "message", "role": "assistant"}
        head |= {"model": self.model, "content": [], "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": head}
        for index, (block, deltas) in enumerate(self._blocks()):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        reason = "tool_use" if self.call else "max_tokens" if self.capped else self.stop_reason
        stop = {"stop_reason": reason}
        yield {"type": "message_delta", "delta": stop, "usage": usage}
        yield {"type": "message_stop"}

    def _blocks(self) -> Iterator[tuple[Json, Iterable[Json]]]:
        if not self.call or self.first_part:
            pieces = [self.first_part] if self.call else self._pieces()
            deltas = ({"type": "text_delta", "text": piece} for piece in pieces)
            yield {"type": "text", "text": ""}, deltas
        for n, (name, arguments) in enumerate([self.call, *self.later_calls] if self.call else []):
            block = {"type": "tool_use", "id": f"tu_{self.id}{n}", "name": name, "input": {}}
            yield block, [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}]

    def gemini(self) -> Iterator[Json]:
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        if self.capped:
            usage["candidatesTokenCount"] = 65_536
        usage["cachedContentTokenCount"] = CACHED_TOKENS
        usage["totalTokenCount"] = INPUT_TOKENS + OUTPUT_TOKENS
        for n, piece in enumerate(self._pieces(), 1):
            part: Json = {"text": piece}
            if self.call:
                part = {"functionCall": {"name": self.call[0], "args": self.call[1]}}
            candidate: Json = {"content": {"role": "model", "parts": [part]}, "index": 0}
            if n == self.drip and not self.after_text:
                candidate["finishReason"] = "MAX_TOKENS" if self.capped else "STOP"
            yield {"candidates": [candidate], "usageMetadata": usage, "modelVersion": self.model}

    def chat(self) -> Iterator[Json]:
        def chunk(delta: Json, reason: str | None = None) -> Json:
            return {"model": self.model, "choices": [{"delta": delta, "finish_reason": reason}]}

        if self.call:
            function = {"name": self.call[0], "arguments": json.dumps(self.call[1])}
            yield chunk({"tool_calls": [{"index": 0, "id": self.id, "function": function}]})
        else:
            yield from (chunk({"content": piece}) for piece in self._pieces())
        reason = "tool_calls" if self.call else "length" if self.capped else "stop"
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        yield chunk({}, reason) | {"usage": usage}

    def ollama_message(self, text: str) -> Json:
        if not self.call:
            return {"role": "assistant", "content": text}
        function = {"name": self.call[0], "arguments": self.call[1]}
        return {"role": "assistant", "content": "", "tool_calls": [{"function": function}]}

    def ollama(self) -> Iterator[Json]:
        for piece in self._pieces():
            yield {"model": self.model, "message": self.ollama_message(piece), "done": False}
        total = {"prompt_eval_count": INPUT_TOKENS, "eval_count": OUTPUT_TOKENS}
        last = {"model": self.model, "message": {"role": "assistant", "content": ""}}
        yield last | total | {"done": True, "done_reason": "length" if self.capped else "stop"}
