"""Google's sign-in, Code Assist and Gemini API addresses, imitated behind the proxy."""

import contextlib
import http.client
import json
from urllib.parse import parse_qs

from tests.mock.proxy import Proxy, Tunnel

_TIER = {"id": "standard-tier", "name": "Standard"}
# What the CLI's router asks of a small model. Without an answer it tries for 15 s.
_ROUTE = {
    "complexity_reasoning": "",
    "complexity_score": 100,
    "reasoning": "",
    "model_choice": "pro",
}


class _Handler(Tunnel):
    def do_GET(self):  # noqa: N802
        self._reply(200, {"email": "someone@example.com"})

    def do_POST(self):  # noqa: N802
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        google, path = self.server, self.path.partition("?")[0]
        if "/models/" in path:
            key = {"x-goog-api-key": self.headers["x-goog-api-key"]}
            self._reply(200, self._ask_mock(self.path, data, key), "text/event-stream")
        elif path == "/token":
            if parse_qs(data.decode()).get("refresh_token") == [google.refresh_token]:
                self._reply(200, {"access_token": google.access_token, "expires_in": 3600})
            else:
                self._reply(400, {"error": "invalid_grant"})
        elif self.headers["Authorization"] != f"Bearer {google.access_token}":
            self._reply(401, {"error": {"code": 401, "status": "UNAUTHENTICATED"}})
        elif path.endswith(":streamGenerateContent"):  # Code Assist wraps the API's messages
            body = json.loads(data)
            inner = f"/v1beta/models/{body['model']}:streamGenerateContent"
            stream = self._ask_mock(inner, json.dumps(body["request"]), {})
            events = (event.removeprefix(b"data: ") for event in stream.split(b"\n\n") if event)
            wrapped = b"".join(b'data: {"response": %s}\n\n' % event for event in events)
            self._reply(200, wrapped, "text/event-stream")
        elif path.endswith(":generateContent"):
            content = {"role": "model", "parts": [{"text": json.dumps(_ROUTE)}]}
            self._reply(200, {"response": {"candidates": [{"content": content}]}})
        elif path.endswith(":loadCodeAssist"):
            self._reply(200, {"currentTier": _TIER, "cloudaicompanionProject": "made-up"})
        else:
            self._reply(200, {"expires_in": 3600, "scope": "openid"} if "token" in path else {})

    def _ask_mock(self, path, data, headers):
        connection = http.client.HTTPConnection(*self.server.mock.server_address)
        with contextlib.closing(connection):
            connection.request("POST", path, data, headers)
            return connection.getresponse().read()

    def _reply(self, status, body, content_type="application/json"):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._start(status, content_type, {"Content-Length": len(data)})
        self.wfile.write(data)


class Google(Proxy):
    """The model's part of each request goes on to `mock`."""

    refresh_token = "made-up-refresh-token"
    access_token = "made-up-access-token"

    def __init__(self, mock, folder):
        super().__init__(_Handler, ["*.googleapis.com"], folder)
        self.mock = mock
