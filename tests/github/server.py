"""The stand-in's HTTP: tokens, pages, outages, the schema's checks, and git's own server."""

import base64
import contextlib
import json
import os
import re
import subprocess
import tempfile
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode

from tests.github import schema
from tests.github.accounts import ACTIONS, Token
from tests.github.api import NOT_FOR_APPS, SECONDARY_LIMIT, Api, RefusedError
from tests.github.repository import GIT_ENV, ID, NAME, Pull, Repository
from tests.mock.loopback import Loopback

_GIT_PATH = re.compile(r"(/[^/]+/[^/]+?)(?:\.git)?(/info/refs|/git-upload-pack)")


class Call(NamedTuple):
    operation: str
    body: Any
    status: int


class Outage(NamedTuple):
    operation: str
    status: int | None
    after: bool
    retry_after: int | None


class GitHub(Loopback):
    def __init__(self, *, enterprise=False, private=True):
        self.operations = schema.operations(enterprise)
        super().__init__(Handler)
        self.prefix = "/api/v3" if enterprise else ""
        self.api_url = self.url + self.prefix
        self.private = private
        self.calls, self.violations, self.outages, self.tokens = [], [], [], {}
        self.lock = threading.Lock()
        self.clock = time.monotonic
        self.closed_until = float("-inf")
        self._scratch = tempfile.TemporaryDirectory()
        self.repository = Repository(Path(self._scratch.name), self.url)
        self.clone_url = f"{self.url}/{NAME}.git"

    def __exit__(self, *exc_info):
        super().__exit__(*exc_info)
        self._scratch.cleanup()
        assert not self.violations, "\n".join(self.violations)

    def token(self, account=ACTIONS, *, writes=True):
        token = f"{'ghs' if account.is_bot else 'ghp'}_madeup{len(self.tokens):030}"
        self.tokens[token] = Token(account, writes)
        return token

    def commit(self, files):
        return self.repository.advance_main(files)

    def open(self, files, *, fork=False, branch=None, title="A change", body=None):
        return Pull(self.repository, files, fork=fork, branch=branch, title=title, body=body)

    def checkout(self, pull, folder, *, event="pull_request", keep_credentials=True):
        """A job's clone and variables. As on GitHub, a fork's `pull_request` can only read."""
        token = self.token(writes=pull.source == NAME or event != "pull_request")
        return pull.check_out(folder, token, event=event, keep_credentials=keep_credentials) | {
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_API_URL": self.api_url,
            "GITHUB_REPOSITORY": NAME,
            "GITHUB_TOKEN": token,
        }

    def fail(self, operation, status=502, *, after=False, times=1, retry_after=None):
        """The next calls fail, before or `after` taking effect. With no status, it hangs up."""
        assert operation in {known.name for known in self.operations}
        self.outages += [Outage(operation, status, after, retry_after)] * times

    def called(self, operation):
        return [call for call in self.calls if call.operation == operation]


class Handler(BaseHTTPRequestHandler):
    server: GitHub
    disable_nagle_algorithm = True

    def log_message(self, format, *args):
        pass

    def do_GET(self):
        path, _, query = self.path.partition("?")
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            with self.server.lock, contextlib.suppress(ConnectionError):
                if found := _GIT_PATH.fullmatch(path):
                    self._git(f"{found[1]}.git{found[2]}", query, data)
                elif path == ("/api/graphql" if self.server.prefix else "/graphql"):
                    self._viewer(json.loads(data)["query"])
                else:
                    self._rest(path, dict(parse_qsl(query)), data)
        except Exception:
            self._violated(f"the stand-in cannot answer: {traceback.format_exc()}")
            self._send(500, b"")

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET  # noqa: N815

    def _violated(self, *faults):
        self.server.violations += [f"{self.command} {self.path}: {fault}" for fault in faults]

    def _send(self, status, data, headers=None):
        self.send_response(status)
        for name, value in ((headers or {}) | {"Content-Length": len(data)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def _git(self, path, query, data):
        """Git takes a token only as basic authentication."""
        kind, _, secret = self.headers.get("Authorization", "").partition(" ")
        words = base64.b64decode(secret).decode().split(":") if kind.lower() == "basic" else []
        if len(self.headers.get_all("Authorization", [])) > 1:
            return self._send(400, b'Duplicate header: "Authorization"')
        if (self.server.private or kind) and not self.server.tokens.keys() & words:
            return self._send(401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        env = GIT_ENV | {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.repository.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        allowed = ["-c", "uploadpack.allowAnySHA1InWant=true", "-c", "uploadpack.allowFilter=true"]
        backend = ["git", *allowed, "http-backend"]
        done = subprocess.run(backend, input=data, env=env, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self._send(int(headers.pop("Status", "200")[:3]), body, headers)

    def _viewer(self, query):
        """The one GraphQL query that it knows, by which an App's token learns its own name."""
        assert re.fullmatch(r"(query)?\{viewer\{login\}\}", "".join(query.split())), query
        account = self.server.tokens[self.headers["Authorization"].split()[1]].account
        self._send(200, json.dumps({"data": {"viewer": {"login": account.login}}}).encode())

    def _route(self, path):
        if path.startswith(f"{self.server.prefix}/"):
            path = path.removeprefix(self.server.prefix)
            path = path.replace(f"/repositories/{ID}/", f"/repos/{NAME}/")
            for operation in self.server.operations:
                if operation.method == self.command and (at := operation.pattern.fullmatch(path)):
                    return operation, {name: unquote(v) for name, v in at.groupdict().items()}
        return None, {}

    def _rest(self, path, query, data):
        operation, parameters = self._route(path)
        if not operation:
            self._violated("there is no such operation")
            return self._send(404, b'{"message": "Not Found"}')
        body = json.loads(data) if data else None
        outage = next((o for o in self.server.outages if o.operation == operation.name), None)
        headers = {}
        try:
            self._check(operation, parameters | query, body)
            account = self._account(operation)
            if not outage or outage.after:
                api = Api(self.server.repository, account, parameters | query, body)
                status, reply = api.run(operation.name)
            if outage:
                return self._fail(outage, body)
            if isinstance(reply, list):
                reply, headers = self._page(reply, path, query)
        except RefusedError as refusal:
            status, reply = refusal.status, refusal.body
        reply = operation.completed(status, reply)
        self._violated(*(f"the reply: {fault}" for fault in operation.reply_faults(status, reply)))
        self.server.calls.append(Call(operation.name, body, status))
        data = b"" if reply is None else json.dumps(reply).encode()
        return self._send(status, data, headers | {"Content-Type": "application/json"})

    def _check(self, operation, parameters, body):
        faults = list(operation.request_faults(parameters, body))
        if not self.headers.get("User-Agent"):
            faults.append("there is no User-Agent")
        if self.headers.get("X-GitHub-Api-Version", "2022-11-28") != "2022-11-28":
            faults.append("not every edition has that version of the API")
        if self.server.clock() < self.server.closed_until:
            faults.append("it came sooner than Retry-After allows")
        if faults:
            self._violated(*faults)
            raise RefusedError(422, "Invalid request.")

    def _account(self, operation):
        kind, _, secret = self.headers.get("Authorization", "").partition(" ")
        if not kind:
            if self.command != "GET" or operation.name.startswith("users/"):
                raise RefusedError(401, "Requires authentication")
            if self.server.private:
                raise RefusedError(404, "Not Found")
            return None
        token = self.server.tokens.get(secret)
        if not token or kind.lower() not in ("bearer", "token"):
            raise RefusedError(401, "Bad credentials")
        if self.command != "GET" and not token.writes:
            personal = "Resource not accessible by personal access token"
            raise RefusedError(403, NOT_FOR_APPS if token.account.is_bot else personal)
        return token.account

    def _fail(self, outage, body):
        self.server.outages.remove(outage)
        self.server.calls.append(Call(outage.operation, body, outage.status))
        if outage.retry_after is not None:
            self.server.closed_until = self.server.clock() + outage.retry_after
            data = json.dumps({"message": SECONDARY_LIMIT}).encode()
            self._send(outage.status, data, {"Retry-After": outage.retry_after})
        elif outage.status:
            self._send(outage.status, b"<html>Unicorn!</html>", {"Content-Type": "text/html"})

    def _page(self, items, path, query):
        """GitHub's links name the repository by its id."""
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        last = -(-len(items) // size)
        pages = {"prev": page - 1} if page > 1 else {}
        pages |= {"next": page + 1, "last": last} if page < last else {}
        pages |= {"first": 1} if page > 1 else {}
        url = self.server.url + path.replace(f"/repos/{NAME}/", f"/repositories/{ID}/")
        links = [f'<{url}?{urlencode(query | {"page": n})}>; rel="{r}"' for r, n in pages.items()]
        return items[(page - 1) * size : page * size], {"Link": ", ".join(links)} if links else {}
