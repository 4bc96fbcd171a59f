"""OpenAI's and Anthropic's own hosts, imitated behind a proxy on loopback.

A CLI that has `Vendors.variables` and no other address believes that it talks to OpenAI or
Anthropic. Nothing is passed on. As with the real ones, a refresh token works only once.
"""

import base64
import json
import threading
import time

from tests.mock.proxy import Proxy, Tunnel
from tests.mock.requests import Request

HOSTS = (
    "api.openai.com",
    "auth.openai.com",
    "chatgpt.com",
    "api.anthropic.com",
    "platform.claude.com",
)
ACCOUNT = "made-up-account"
FIRST_REFRESH_TOKEN = "made-up-refresh-0"
_OPENAI_PATHS = {"api.openai.com": "/v1/responses", "chatgpt.com": "/backend-api/codex/responses"}


def access_token(seconds, serial=0):
    """One that expires in so many seconds. Codex reads its claims."""
    account = {"chatgpt_account_id": ACCOUNT, "chatgpt_plan_type": "pro"}
    claims = {"exp": int(time.time()) + seconds, "jti": str(serial)}
    claims["https://api.openai.com/auth"] = account
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.x"


class _Handler(Tunnel):
    def do_GET(self):  # noqa: N802
        if not self.path.endswith("/accounts/check"):
            return super().do_GET()
        account = {"id": ACCOUNT, "workspace_backend_origin": "https://chatgpt.com"}
        account["account_routing_override"] = "NO_CONSTRAINT"
        return self._json(200, {"accounts": [account]})

    def respond(self, body):
        if self.path.endswith("/oauth/token"):
            self.server.requests.append(Request(self.path, body, dict(self.headers)))
            return self._json(*self.server.refresh(body.get("refresh_token")))
        if self.path == _OPENAI_PATHS.get(self.headers["Host"]):
            self.path = "/openai/v1/responses"
        return super().respond(body)

    def do_POST(self):  # noqa: N802
        if self.headers.get("Content-Encoding") != "zstd":
            return super().do_POST()
        self.rfile.read(int(self.headers["Content-Length"]))  # Python 3.11 cannot unpack it
        return self.respond({"stream": True})


class Vendors(Proxy):
    """`refreshing` is set once a token is spent, and the next is sent `refresh_seconds` later."""

    def __init__(self, folder):
        super().__init__(_Handler, HOSTS, folder)
        self.refresh_seconds = 0
        self.refreshing = threading.Event()
        self.refreshes = 0
        self.refused = 0
        self._spending = threading.Lock()

    @property
    def refresh_token(self):
        """The only one that still works."""
        return f"made-up-refresh-{self.refreshes}"

    def refresh(self, token):
        with self._spending:
            if token != self.refresh_token:
                self.refused += 1
                return 400, {"error": "invalid_grant"}
            self.refreshes += 1
            fresh = access_token(86_400, self.refreshes)
            tokens = {"access_token": fresh, "id_token": fresh, "refresh_token": self.refresh_token}
        self.refreshing.set()
        time.sleep(self.refresh_seconds)
        return 200, tokens | {"expires_in": 86_400, "scope": "user:inference user:profile"}
