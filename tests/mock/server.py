"""The HTTP server."""

from __future__ import annotations

import contextlib
import json
import re
import select
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from itertools import islice
from typing import Any

from tests.mock.loopback import Loopback
from tests.mock.replies import INPUT_TOKENS, Reply
from tests.mock.requests import Request, current_turn
from tests.mock.script import DIRECTIVE, Json, answer_text, error_body, tool_calls

XAI_MODELS = ["grok-4.7", "grok-4.6", "grok-build"]
OLLAMA_MODELS = ["qwen3.8:27b", "llama4:8b"]
GEMINI_MODELS = [
    {"name": "models/gemini-3.8-flash", "supportedGenerationMethods": ["generateContent"]},
    {"name": "models/gemini-embedding-001", "supportedGenerationMethods": ["embedContent"]},
]


class Handler(BaseHTTPRequestHandler):
    server: MockModels
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # a client may hang up mid-answer
            super().handle()

    def _start(self, status: int, content_type: str, headers: Json | None = None) -> None:
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("Content-Type", content_type)
        self.send_header("Connection", "close")
        self.end_headers()

    def _json(self, status: int, body: object, headers: Json | None = None) -> None:
        data = json.dumps(body).encode()
        self._start(status, "application/json", {"Content-Length": len(data), **(headers or {})})
        self.wfile.write(data)

    def _wait(self, request: Request, seconds: float) -> None:
        if seconds and select.select([self.connection], [], [], seconds)[0]:
            request.abandoned = True
            raise ConnectionAbortedError

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        self.server.requests.append(Request(self.path, {}, dict(self.headers)))
        if self.headers.get("Upgrade"):  # 426 sends a WebSocket client straight to HTTP
            return self._json(426, {"error": "no WebSockets"})
        traits = {"object": "model", "api_backend": "responses", "supportsReasoningEffort": True}
        listed = [{"id": model} | traits for model in XAI_MODELS]
        pages = {
            "/v1/models": {"object": "list", "data": listed},
            "/openai/v1/models": {"data": [{"id": "gpt-6-astra"}]},
            "/openrouter/v1/models": {"data": [{"id": "openai/gpt-6-astra"}]},
            "/v1beta/models": {"models": GEMINI_MODELS},
            "/api/tags": {"models": [{"name": m, "model": m} for m in OLLAMA_MODELS]},
            "/api/version": {"version": "0.0.0"},
        }
        self._json(200 if path in pages else 404, pages.get(path, {"error": "not found"}))

    def do_POST(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        if len(data := self.rfile.read(size)) == size:  # else the client has left
            self.respond(json.loads(data or "{}"))

    def respond(self, body: Any) -> None:
        request = Request(self.path, body, dict(self.headers), model=body.get("model", ""))
        path, stream = self.path.partition("?")[0], bool(body.get("stream"))
        if found := re.search(r"/models/(.+):(streamG|g)enerateContent$", path):
            request.vendor, request.model, stream = "gemini", found[1], found[2] != "g"
        elif path.endswith("/responses"):
            request.vendor = "openai" if path.startswith("/openai/") else "xai"
        elif path == "/v1/messages":
            request.vendor = "anthropic"
        elif path == "/openrouter/v1/chat/completions":
            request.vendor = "openrouter"
        elif path == "/api/chat":
            request.vendor, stream = "ollama", body.get("stream", True)
        request.prompt, request.tool_results = current_turn(body)
        self.server.requests.append(request)
        if request.vendor:
            self._answer(request, stream)
        elif path == "/api/show" and request.model in OLLAMA_MODELS:
            self._json(200, {"capabilities": ["completion", "tools"]})
        elif path.endswith((":countTokens", "/count_tokens")):
            self._json(200, {"totalTokens": INPUT_TOKENS, "input_tokens": INPUT_TOKENS})
        else:
            self._json(404, {"error": "not found"})

    def _answer(self, request: Request, stream: bool) -> None:
        vendor, model = request.vendor, request.model
        if refusal := self.server.refuse(request):
            return self._json(*refusal)
        directives = self.server.script(request)
        script: dict[str, str] = dict(DIRECTIVE.findall(directives))
        self._wait(request, float(script.get("delay", 0)))
        if vendor == "ollama" and model not in OLLAMA_MODELS:
            script["missing"] = model
        for kind in ("auth", "missing", "quota", "rate"):
            if kind in script and script[kind] in model:
                return self._json(*error_body(vendor, kind, model))
        results = request.tool_results
        text = answer_text(script, results)
        call = next(islice(tool_calls(vendor, directives), len(results), None), None)
        drip = int(script.get("drip", 1)) if stream and not call else 1
        reply = Reply(model, text, drip, call, capped="cap" in script)
        if "together" in script:
            reply.later_calls = [*tool_calls(vendor, directives)][len(results) + 1 :]
        reply.stop_reason = script.get("stop", "end_turn")
        reply.error_code = script.get("failed", "")
        reply.first_part = script.get("part", "")
        if "stall" in script or "hangup" in script:
            reply.after_text = lambda: self._wait(request, 300 if "stall" in script else 0)
        speak = {"anthropic": reply.messages, "gemini": reply.gemini, "ollama": reply.ollama}
        speak["openrouter"] = reply.chat
        events = speak.get(vendor, reply.responses)()
        if not stream and vendor == "anthropic":
            whole = {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
            return self._json(200, next(events)["message"] | whole)
        if not stream:
            *_, last = events
            if vendor == "ollama":
                last["message"] = reply.ollama_message(text)
            return self._json(200, last.get("response", last))
        self._start(200, "application/x-ndjson" if vendor == "ollama" else "text/event-stream")
        for n, event in enumerate(events):
            data = json.dumps(event if vendor in speak else event | {"sequence_number": n})
            name = f"event: {event['type']}\n" if "type" in event else ""
            frame = f"{data}\n" if vendor == "ollama" else f"{name}data: {data}\n\n"
            self.wfile.write(frame.encode())


class MockModels(Loopback):
    def __init__(self, handler: type[Handler] = Handler) -> None:
        super().__init__(handler)
        self.requests: list[Request] = []
        self.script: Callable[[Request], str] = lambda request: request.prompt
        self.refuse: Callable[[Request], tuple[Any, ...] | None] = lambda request: None

    def asked(self, vendor: str | None = None) -> list[Request]:
        """The requests for an answer, less those in which Grok asks for a session's title."""
        return [
            request
            for request in self.requests
            if request.vendor
            and vendor in (None, request.vendor)
            and [tool.get("name") for tool in request.body.get("tools", ())] != ["session_title"]
        ]
