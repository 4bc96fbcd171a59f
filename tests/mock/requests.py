"""What a client sent, whichever vendor's format it used."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tests.mock.script import DIRECTIVE, Json


@dataclass
class Request:
    """One request as it arrived. `vendor` is empty unless it asks a model for an answer."""

    path: str
    body: Json
    headers: dict[str, str]
    time: float = field(default_factory=time.time)
    vendor: str = ""
    model: str = ""
    prompt: str = ""
    tool_results: list[str] = field(default_factory=list)
    abandoned: bool = False  # the client left while the reply was delayed or stalled

    def header(self, name: str) -> str:
        return next((text for key, text in self.headers.items() if key.lower() == name), "")

    @property
    def text(self) -> str:
        """Every message of the conversation, joined."""
        return "\n".join(text for _, text in turns(self.body))


def turns(body: Json) -> Iterator[tuple[str, str]]:
    """Flatten any vendor's history into (role, text); a tool's result has the role "tool"."""
    history: Any = body.get("input") or body.get("messages") or body.get("contents") or []
    items: list[Json] = [{"content": history}] if isinstance(history, str) else history
    for item in items:
        content: Any = item.get("content") or item.get("parts") or [item]
        parts: list[Json] = [{"text": content}] if isinstance(content, str) else content
        for part in parts:
            if part.get("type", "").endswith(("_call_output", "tool_result")):
                result = part.get("output") or part.get("content")
                yield "tool", result if isinstance(result, str) else json.dumps(result)
            elif "functionResponse" in part:
                yield "tool", json.dumps(part["functionResponse"].get("response"))
            elif "text" in part:
                yield item.get("role", "user"), part["text"]


def current_turn(body: Json) -> tuple[str, list[str]]:
    """Find the unanswered prompt among the text a CLI adds, and the tool results after it."""
    prompt = ""
    results: list[str] = []
    for role, text in turns(body):
        if role in ("assistant", "model"):
            prompt, results = "", []
        elif role == "tool":
            results.append(text)
        elif text.startswith("<system-reminder>\nMCP server"):  # Grok's, after the prompt
            continue
        elif role == "user" and (DIRECTIVE.search(text) or not DIRECTIVE.search(prompt)):
            prompt, results = text, []
    return prompt, results
