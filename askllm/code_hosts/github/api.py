"""Requests to GitHub: pages, redirects, rate limits, and its errors as ours."""

import contextlib
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urljoin

import msgspec
import trio

from askllm.code_hosts.base import RejectedError, UncertainError
from askllm.code_hosts.remotes import host_in
from askllm.core.errors import (
    AskError,
    AuthError,
    BadOutputError,
    InvalidInputError,
    QuotaError,
    RefusedError,
    UnavailableError,
)
from askllm.core.text import inert, shortened, without_secrets
from askllm.system.http import Http, UnreachableError, retry_delay

T = TypeVar("T")

WAIT_SECONDS = 300  # for rate limits, in all of one review
REQUEST_SECONDS = 60
MOST_PAGES = 100  # of 100 entries
PAUSES = (1, 4)  # before a request that failed is sent again

_MOST_REDIRECTS = 3
_UNSTATED_WAIT = 60  # what GitHub's docs ask for when a limit names no time
_NEXT = re.compile(r'<([^>]*)>\s*;\s*rel="next"')
_SIGN_IN = "Set GH_TOKEN, or run `gh auth login`."
_ENTERPRISE = "Run `gh auth login --hostname {0}`, or set GH_HOST={0} and GH_ENTERPRISE_TOKEN."


class NotFoundError(InvalidInputError):
    """It is not there, or this token may not know of it."""


class _Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


class Api:
    def __init__(self, url: str, token: str, environ: Mapping[str, str]) -> None:
        self.url = url
        self.token = token
        self._http = Http(environ)
        self._patience: float = WAIT_SECONDS

    @property
    def sign_in(self) -> str:
        host = host_in(self.url)
        return _SIGN_IN if host.startswith("api.") else _ENTERPRISE.format(host)

    async def get(self, path: str, shape: type[T]) -> T:
        return _decoded(await self._answered("GET", self.url + path), shape)

    async def pages(self, path: str, shape: type[list[T]]) -> list[T]:
        url, entries = f"{self.url}{path}?per_page=100", []
        for _ in range(MOST_PAGES):
            reply = await self._answered("GET", url)
            entries += _decoded(reply, shape)
            if not (link := _NEXT.search(reply.headers.get("link", ""))):
                return entries
            url = self._followed(url, link[1])
        raise RefusedError(
            f"GitHub lists over {MOST_PAGES} pages for {path}, which is more than askllm reads.",
            "Review the branch with --diff.",
        )

    async def send(self, method: str, path: str, body: Any) -> None:
        await self._answered(method, self.url + path, body)

    async def query(self, query: str, shape: type[T]) -> T:
        """In GraphQL."""
        url = f"{self.url.removesuffix('/v3')}/graphql"
        return _decoded(await self._answered("POST", url, {"query": query}), shape)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def _answered(self, method: str, url: str, body: Any = None) -> _Reply:
        """A write is sent again only if it is known to have had no effect."""
        pauses, redirects, limited = list(PAUSES), 0, 0
        while True:
            try:
                reply = await self._once(method, url, body)
            except UnavailableError as error:
                if method != "GET" and not isinstance(error, UnreachableError):
                    raise UncertainError(error.cause, error.remedy) from error
                if not pauses:
                    raise
                await trio.sleep(pauses.pop(0))
                continue
            moves = (301, 302, 307, 308) if method == "GET" else (307, 308)
            if reply.status in moves and (redirects := redirects + 1) <= _MOST_REDIRECTS:
                url = self._followed(url, reply.headers.get("location", ""))
            elif (delay := _rate_limit(reply, limited)) is not None:
                limited += 1
                await self._wait(delay)
            elif reply.status >= 300:
                raise self._error(method, reply)
            else:
                return reply

    async def _once(self, method: str, url: str, body: Any) -> _Reply:
        headers = {"Accept": "application/vnd.github+json", "User-Agent": "askllm"}
        headers["X-GitHub-Api-Version"] = "2022-11-28"
        headers |= {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with trio.move_on_after(REQUEST_SECONDS) as limit:
            async with self._http.request(
                method, url, body=body, headers=headers, repeatable=method == "GET"
            ) as response:
                content = await (response.read() if response.ok else response.excerpt())
                reply = _Reply(response.status, response.headers, content)
        if limit.cancelled_caught:
            raise UnavailableError(f"GitHub did not answer in {REQUEST_SECONDS} s", "Run it again.")
        if reply.status < 500:
            return reply
        if delay := retry_delay(reply.headers, time.time()):
            await self._wait(delay)
        raise UnavailableError(self._words(reply), "Run it again.")

    def _followed(self, url: str, target: str) -> str:
        """The token goes with every request, so none may leave the API."""
        with contextlib.suppress(ValueError):
            whole = urljoin(url, target)
            if target and whole.startswith("/".join(self.url.split("/")[:3]) + "/"):
                return whole
        raise RefusedError(
            f"{host_in(self.url)} sent askllm on to another server, which must not get the token.",
            "If the API has moved, set GITHUB_API_URL.",
        )

    async def _wait(self, delay: float) -> None:
        if delay > self._patience:
            raise QuotaError(
                f"GitHub's rate limit asks for {delay:.0f} s more, and askllm waits "
                f"{WAIT_SECONDS} s in all",
                "Run it again then." if self.token else self.sign_in,
            )
        self._patience -= delay
        await trio.sleep(delay)

    def _error(self, method: str, reply: _Reply) -> AskError:
        words = self._words(reply)
        if reply.status == 422:
            return RejectedError(words)
        if reply.status not in (401, 403, 404):
            return UnavailableError(words)
        remedy = (
            "The token needs the permission `pull-requests: write`, or the scope `repo`."
            if method != "GET"
            else "The token needs the permission `pull-requests: read` for this repository."
        )
        if reply.status == 401 or not self.token:
            remedy = self.sign_in
        return (NotFoundError if reply.status == 404 else AuthError)(words, remedy)

    def _words(self, reply: _Reply) -> str:
        said: list[Any] = []
        with contextlib.suppress(msgspec.MsgspecError, ValueError):
            fields = msgspec.json.decode(reply.body, type=dict)
            errors = fields.get("errors")
            said = [fields, *(errors if isinstance(errors, list) else ())]
        texts = (str(one.get("message", "") if isinstance(one, dict) else one) for one in said)
        text = without_secrets("; ".join(filter(None, texts)), filter(None, [self.token]))
        text = shortened(" ".join(inert(text).split()), 300)
        return f"GitHub answered {reply.status}{f' ({text})' if text else ''}"


def _rate_limit(reply: _Reply, earlier: int) -> float | None:
    """The seconds to wait, if this is one. `earlier` is how often the request has met one."""
    if reply.status not in (403, 429):
        return None
    headers, reset = reply.headers, reply.headers.get("x-ratelimit-reset", "")
    if (delay := retry_delay(headers, time.time())) is not None:
        return max(delay, 2.0**earlier - 1)
    if headers.get("x-ratelimit-remaining") == "0" and re.fullmatch("[0-9]{1,12}", reset):
        sent = parsedate_tz(headers.get("date", ""))  # the server's clock may differ from ours
        return max(int(reset) - (mktime_tz(sent) if sent else time.time()), 2.0**earlier)
    is_limit = reply.status == 429 or b"rate limit" in reply.body.lower()
    return _UNSTATED_WAIT * 2.0**earlier if is_limit else None


def _decoded(reply: _Reply, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(reply.body, type=shape)
    except (msgspec.MsgspecError, ValueError) as error:
        raise BadOutputError(
            f"The server's answer is not that of GitHub's API: {error}", "Check GITHUB_API_URL."
        ) from error
