"""HTTP requests. httpx is imported on first use, and its errors end here."""

import importlib
import ipaddress
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import msgspec
import trio
from attrs import frozen

from askllm.core import limits
from askllm.core.errors import InvalidInputError, UnavailableError
from askllm.system.lines import Lines

if TYPE_CHECKING:
    import httpx

_CONNECT_SECONDS = 15
_DRAIN_SECONDS = 0.1
_EXCERPT_SECONDS = 2
_EXCERPT_BYTES = 2**18
# httpx's 5 s is over before anyone asks again. Routers forget a connection after four minutes.
_KEEP_ALIVE_SECONDS = 120
# A stale connection fails within a round trip. After longer, a model may have been at work.
_STALE_SECONDS = 2


class UnreachableError(UnavailableError):
    """No connection was made, so nothing was sent."""


@frozen
class Response:
    status: int
    headers: Mapping[str, str]
    _chunks: AsyncIterator[bytes]
    resent: bool = False  # the request first went out on a kept connection, which broke

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def lines(self) -> Lines:
        return Lines(self._receive)

    async def read(self) -> bytes:
        body = bytearray()
        while len(body) < limits.LINE_BYTES and (data := await self._receive()):
            body += data
        return bytes(body)

    async def excerpt(self) -> bytes:
        """The start of an error's body. One that stalls or breaks must not hide the status."""
        import httpx

        body = bytearray()
        with trio.move_on_after(_EXCERPT_SECONDS), suppress(httpx.HTTPError):
            while len(body) < _EXCERPT_BYTES:
                if not (data := await self._receive()):
                    return bytes(body)
                body += data
        return bytes(body).rpartition(b" ")[0]  # half a key would escape redaction

    async def _receive(self) -> bytes:
        return await anext(self._chunks, b"")


class Http:
    """One worker's connections. Redirects are not followed, so a key reaches one address only."""

    def __init__(self) -> None:
        self._clients: dict[tuple[bool, bool], httpx.AsyncClient] = {}

    @asynccontextmanager
    async def request(
        self, method: str, url: str, *, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[Response]:
        """Send `body` as JSON. Only connecting has a limit here: the call's deadline rules."""
        import httpx

        from askllm.system.http_body import Body

        content = None if body is None else msgspec.json.encode(body)
        # Compression holds a stream back, and lets one small chunk unpack past every limit.
        plain = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        headers = {**plain, **(headers or {})}
        try:
            client = self._client(url)
            request = client.build_request(method, url, content=content, headers=headers)
        except (httpx.InvalidURL, ValueError, OSError, ImportError) as error:
            raise InvalidInputError(
                f"no request to {_origin(url)} can be made: {error}",
                "Check the address, the key, the *_PROXY variables and SSL_CERT_FILE.",
            ) from error
        request.stream = Body(content or b"")
        try:
            reply, resent = await _send(client, request)
            chunks = reply.aiter_bytes()
            patience = 0.0
            try:
                yield Response(reply.status_code, reply.headers, chunks, resent)
                patience = _DRAIN_SECONDS
            finally:
                # Reading to the end keeps the connection for the next call. A cancelled read
                # closes it, and with it httpx's nested generators.
                with trio.move_on_after(patience, shield=True), suppress(httpx.HTTPError):
                    async for _ in chunks:
                        pass
                with trio.move_on_after(1, shield=True):
                    await reply.aclose()
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise UnreachableError(f"{_origin(url)} cannot be reached: {_words(error)}") from error
        except httpx.HTTPError as error:
            cause = f"the connection to {_origin(url)} broke: {_words(error)}"
            raise UnavailableError(cause) from error

    async def aclose(self) -> None:
        clients, self._clients = self._clients, {}
        with trio.move_on_after(1, shield=True):
            for client in clients.values():
                await client.aclose()

    def _client(self, url: str) -> "httpx.AsyncClient":
        import ssl

        import httpx

        address = urlsplit(url)
        kind = local, secure = _is_loopback(address.hostname or ""), address.scheme == "https"
        if kind not in self._clients:
            self._clients[kind] = httpx.AsyncClient(
                trust_env=not local,  # HTTP_PROXY would capture loopback too
                # Loading certificates blocks for 30 ms. An empty context trusts nobody.
                verify=secure or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
                limits=httpx.Limits(keepalive_expiry=_KEEP_ALIVE_SECONDS),
            )
        return self._clients[kind]


async def load_library() -> None:
    """Import httpx on a thread, where it holds up no other task's time limit."""
    for name in ("httpx", "httpcore"):  # httpx would import the second with its first client
        await trio.to_thread.run_sync(importlib.import_module, name)


async def _send(
    client: "httpx.AsyncClient", request: "httpx.Request"
) -> tuple["httpx.Response", bool]:
    """Send again if a kept connection turns out to be dead, which only using it can show.

    Each failure discards one kept connection, so this ends with a new one at the latest.
    """
    import httpx

    is_new = resent = False

    async def trace(step: str, details: Mapping[str, Any]) -> None:
        nonlocal is_new
        is_new = is_new or ".connect_tcp." in step

    request.extensions["trace"] = trace
    while True:
        started = trio.current_time()
        try:
            return await client.send(request, stream=True), resent
        except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
            if is_new or trio.current_time() - started > _STALE_SECONDS:
                raise
            resent = True


def retry_delay(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds that a server asks us to wait. `now` is the time since the epoch."""
    from email.utils import mktime_tz, parsedate_tz

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", text := headers.get(name, "").strip()):
            return float(text) * unit
    with suppress(ValueError, OverflowError):
        if moment := parsedate_tz(headers.get("retry-after", "")):
            sent = parsedate_tz(headers.get("date", ""))  # the server's clock may differ from ours
            return max(0, mktime_tz(moment) - (mktime_tz(sent) if sent else now))
    return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _origin(url: str) -> str:
    """Host and port alone: the rest of an address may hold a password."""
    return url.partition("://")[2].partition("/")[0].rpartition("@")[2] or "that address"


def _words(error: Exception) -> str:
    return str(error) or type(error).__name__
