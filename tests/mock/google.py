"""Google's sign-in, Code Assist and Gemini API addresses, imitated on loopback.

Gemini CLI has them built in, so this is a proxy that answers for each itself, with a certificate
made for the test. It connects to nothing but the mock of the models.
"""

import contextlib
import http.client
import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

_TIER = {"id": "standard-tier", "name": "Standard"}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, format, *args):
        pass

    def handle(self):
        with contextlib.suppress(OSError):  # the CLI may be ended at any point
            super().handle()

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            _Handler(inner, self.client_address, self.server)
        self.close_connection = True

    def do_GET(self):
        self._reply(200, {"email": "someone@example.com"})

    def do_POST(self):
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
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


class Google(ThreadingHTTPServer):
    refresh_token = "made-up-refresh-token"
    access_token = "made-up-access-token"

    def __init__(self, mock, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.mock = mock
        certificate, key = folder / "google.pem", folder / "google.key"
        argv = ["openssl", "req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj", "/CN=made-up"]
        argv += ["-addext", "subjectAltName=DNS:*.googleapis.com"]
        subprocess.run(
            [*argv, "-out", certificate, "-keyout", key], check=True, capture_output=True
        )
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.variables = {
            "HTTPS_PROXY": f"http://127.0.0.1:{self.server_port}",
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(certificate),
            "METADATA_SERVER_DETECTION": "none",  # or Google's library looks for a cloud's server
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()
