"""A model API that breaks in the way that a prompt names, as `faulty_cli` does."""

import json
import select
import socket
import struct
import time

from tests.mock.server import Handler, MockModels
from tests.providers.faults.faulty_cli import ODD_TEXT, ORDER, SECOND_HALF

_CHUNKED = b"HTTP/1.1 %d X\r\nTransfer-Encoding: chunked\r\nContent-Type: %s\r\n\r\n"


class FaultyModels(MockModels):
    """A request that names no fault is the mock's to answer."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.words = []  # of the orders so far


class _Handler(Handler):
    def respond(self, body):
        if not (order := ORDER.search(json.dumps(body))):
            return super().respond(body)
        self._fault, word = order.groups()
        self.server.words.append(word)
        return self._refuse() if self._fault.startswith("quota") else self._perform(word)

    def _refuse(self):
        self.wfile.write(_CHUNKED % (429, b"application/json"))
        self._send(b'{"error": {"message": "Slow ')
        self._break(self._fault.removeprefix("quota then "))

    def _perform(self, word):
        fault = self._fault
        if fault in ("hang", "early reset"):
            return self._break(fault.removeprefix("early "))
        if fault == "not http":
            self.close_connection = True
            return self.wfile.write(b"SSH-2.0-OpenSSH\r\n\r\n")
        self.wfile.write(_CHUNKED % (502 if fault == "bad gateway" else 200, b"text/html"))
        if fault in ("bad gateway", "web page", "empty body"):
            self._send(b"\n" if fault == "empty body" else b"<html>Sign in to the Wi-Fi</html>")
            return self._send(b"")
        if fault == "unknown events":
            self._send(self._frame(b'{"type":"novel"}') + self._frame(b"[1]") + b": ping\n\n\xff\n")
        self._send(self._text(word))
        if fault == "damaged event":
            self._send(self._frame(b'{"type":"response.output_text.delta","de}'))
        elif fault in ("silence", "reset", "cut in mid-line") or fault.startswith("endless"):
            return self._break(fault)
        self._send(self._text(("ODD" if fault in ODD_TEXT else "") + SECOND_HALF))
        self._send(self._ending("many" if fault == "odd counts" else 9))
        return self._break("endless events") if fault == "no end" else self._send(b"")

    def _break(self, how):
        self.close_connection = True  # after a whole reply, that would race with the next request
        if how in ("hang", "silence"):
            select.select([self.connection], [], [], 600)
        elif how == "reset":
            time.sleep(0.1)  # a reset discards what the client has not read yet
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
        elif how == "cut in mid-line":
            self._send(self._text("lost")[:-9])
        while how.startswith("endless"):
            events = self._frame(b'{"type":"novel"}') * 100
            floods = {"endless line": b"x" * 2**16, "endless answer": self._text("x" * 2**16)}
            self._send(floods.get(how, events))
            time.sleep(0 if how in floods else 0.005)

    def _send(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _frame(self, data):
        return data + b"\n" if self.path == "/api/chat" else b"data: " + data + b"\n\n"

    def _event(self, ollama, responses, chat, anthropic, gemini):
        by_path = {"/api/chat": ollama, "/v1/responses": responses, "/v1/messages": anthropic}
        event = by_path.get(self.path, gemini if self.path.endswith("alt=sse") else chat)
        data = json.dumps(event).encode().replace(b"ODD", ODD_TEXT.get(self._fault, b""))
        return self._frame(data)

    def _text(self, piece):
        return self._event(
            {"message": {"content": piece}},
            {"type": "response.output_text.delta", "delta": piece},
            {"choices": [{"delta": {"content": piece}}]},
            {"type": "content_block_delta", "delta": {"type": "text_delta", "text": piece}},
            {"candidates": [{"content": {"parts": [{"text": piece}]}}]},
        )

    def _ending(self, count):
        return self._event(
            {"done": True, "prompt_eval_count": count, "error": None},
            {"type": "response.completed", "response": {"usage": {"input_tokens": count}}},
            {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": count}},
            {
                "type": "message_delta",
                "delta": {"stop_reason": "end_turn"},
                "usage": {"input_tokens": count},
            },
            {
                "candidates": [{"finishReason": "STOP"}],
                "usageMetadata": {"promptTokenCount": count},
            },
        )
