"""An HTTP server that keeps connections alive and sends exactly the replies that a test queues."""

import contextlib
import json
import socket
import struct
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from tests.mock.loopback import Loopback
from tests.mock.requests import Request

DONE = "data: [DONE]\n\n"
USAGE = {"prompt_tokens": 11, "completion_tokens": 3}


def event(**fields):
    return f"data: {json.dumps(fields)}\n\n"


def chunk(content=None, finish=None, **delta):
    choice = {"index": 0, "delta": {"content": content, **delta}, "finish_reason": finish}
    return event(model="served", choices=[choice], usage=None)


@dataclass
class Canned:
    """`then` is "end", "hang" until the client leaves, "break" off, or "close" after the end.

    With no status, the connection is closed ("end") or reset ("break") in place of a reply.
    """

    body: str = ""
    status: int | None = 200
    headers: dict[str, str] = field(default_factory=dict)
    then: str = "end"


def answer(text="ok", **more):
    return Canned(
        chunk(text) + chunk(finish="stop") + event(choices=[], usage=USAGE) + DONE, **more
    )


def refusal(status, message, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Canned(json.dumps({"error": {"message": message}}), status, named)


NO_OLLAMA_DETAILS = {f"/api/{page}": Canned("{}") for page in ("show", "ps", "generate")}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, format, *args):
        pass

    def handle(self):
        self.server.connections += 1
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        self.server.requests.append(Request(self.path, body, dict(self.headers)))
        queue = self.server.replies
        reply = self.server.pages.get(self.path) or (queue.pop(0) if queue else answer())
        if reply.status:
            self._send(reply)
        elif reply.then == "break":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        self.close_connection = not reply.status or reply.then != "end"

    do_GET = do_POST  # noqa: N815

    def _send(self, reply):
        self.send_response_only(reply.status)
        for name, value in ({"Content-Type": "text/event-stream"} | reply.headers).items():
            self.send_header(name, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        data = reply.body.encode()
        frame = b"%x\r\n%s\r\n" % (len(data), data) if data else b""
        self.wfile.write(frame + (b"0\r\n\r\n" if reply.then in ("end", "close") else b""))
        if reply.then == "hang":
            self.rfile.read()


class Gateway(Loopback):
    """Answers "ok" by Chat Completions once `replies` is empty."""

    def __init__(self, tls=None):
        super().__init__(_Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http", "https")
        self.pages = {}  # by path: replies that come each time, and take none from the queue
        self.replies = []
        self.requests = []
        self.connections = 0
