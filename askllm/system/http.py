"""HTTP requests. httpx is imported on first use, and its errors end here."""

import functools
import importlib
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import msgspec
import trio
from attrs import frozen

from askllm.core import limits
from askllm.core.errors import InvalidInputError, UnavailableError
from askllm.system.lines import Lines
from askllm.system.proxies import proxies_in, proxy_for

if TYPE_CHECKING:
    import ssl

    import httpx

_CONNECT_SECONDS = 15
_DRAIN_SECONDS = 0.1
_EXCERPT_SECONDS = 2
_EXCERPT_BYTES = 2**18
# httpx's 5 s is over before anyone asks again. Routers forget a connection after four minutes.
_KEEP_ALIVE_SECONDS = 120


class UnreachableError(UnavailableError):
    """No connection was made, so nothing was sent. It has a remedy if the fault is on the way."""


@frozen
class Response:
    status: int
    headers: Mapping[str, str]
    _chunks: AsyncIterator[bytes]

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

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ  # for its proxies and certificates
        self._clients: dict[tuple[str | None, bool], httpx.AsyncClient] = {}
        self._requests = 0  # under way
        self._last_use = time.time()

    @asynccontextmanager
    async def request(
        self,
        method: str,
        url: str,
        *,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = False,
    ) -> AsyncIterator[Response]:
        """Send `body` as JSON. Only connecting has a limit here: the call's deadline rules.

        A `repeatable` request does no harm if the server gets it twice.
        """
        import httpx
        import socksio

        content = None if body is None else msgspec.json.encode(body)
        # Compression holds a stream back, and lets one small chunk unpack past every limit.
        plain = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        headers = {**plain, **(headers or {})}
        # httpx times a kept connection by a clock that stops while the machine sleeps.
        if not self._requests and time.time() - self._last_use > _KEEP_ALIVE_SECONDS:
            await self.aclose()
        try:
            proxy = proxy_for(url, proxies_in(self._environ))
            client = self._client(proxy, httpx.URL(url).scheme == "https")
            request = client.build_request(method, url, content=content, headers=headers)
        except (httpx.InvalidURL, ValueError) as error:
            raise InvalidInputError(
                f"no request to {_origin(url)} can be made: {error}",
                "Check the address and the key.",
            ) from error
        request.stream = _body_type()(content or b"")
        self._requests += 1
        try:
            reply = await _send(client, request, repeatable)
            chunks = reply.aiter_bytes()
            patience = 0.0
            try:
                yield Response(reply.status_code, reply.headers, chunks)
                patience = _DRAIN_SECONDS
            finally:
                # Reading to the end keeps the connection for the next call. A cancelled read
                # closes it, and with it httpx's nested generators.
                with trio.move_on_after(patience, shield=True), suppress(httpx.HTTPError):
                    async for _ in chunks:
                        pass
                with trio.move_on_after(1, shield=True):
                    await reply.aclose()
        except (
            httpx.ConnectError,
            httpx.ConnectTimeout,
            httpx.ProxyError,
            socksio.SOCKSError,
        ) as error:
            raise _unreachable(url, proxy, error) from error
        except httpx.HTTPError as error:
            cause = f"the connection to {_origin(url)} broke: {_words(error)}"
            raise UnavailableError(cause) from error
        finally:
            self._requests -= 1
            self._last_use = time.time()

    async def aclose(self) -> None:
        clients, self._clients = self._clients, {}
        with trio.move_on_after(1, shield=True):
            for client in clients.values():
                await client.aclose()

    def _client(self, proxy: str | None, secure: bool) -> "httpx.AsyncClient":
        import httpx

        if (proxy, secure) not in self._clients:
            is_secure_proxy = proxy and proxy.startswith("https:")
            to_proxy = _certificates(self._environ, True) if is_secure_proxy else None
            self._clients[proxy, secure] = httpx.AsyncClient(
                trust_env=False,
                proxy=httpx.Proxy(proxy, ssl_context=to_proxy) if proxy else None,
                verify=_certificates(self._environ, secure),
                timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
                limits=httpx.Limits(keepalive_expiry=_KEEP_ALIVE_SECONDS),
            )
        return self._clients[proxy, secure]


async def load_library() -> None:
    """Import httpx on a thread, where it holds up no other task's time limit."""
    for name in ("httpx", "httpcore", "truststore"):  # the first client would import the others
        await trio.to_thread.run_sync(importlib.import_module, name)


@functools.cache
def _body_type() -> "Callable[[bytes], httpx.AsyncByteStream]":
    import httpx

    class Body(httpx.AsyncByteStream):
        """httpx's own is a generator, which a cancelled or broken send leaves unclosed."""

        def __init__(self, content: bytes) -> None:
            self._content = content

        def __aiter__(self) -> AsyncIterator[bytes]:
            post, chunks = trio.open_memory_channel[bytes](1)
            with post:
                post.send_nowait(self._content)
            return chunks

    return Body


def _certificates(environ: Mapping[str, str], needed: bool) -> "ssl.SSLContext":
    """The system's. Only on Linux does truststore add those that OpenSSL's variables name."""
    import ssl

    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    file, folder = (environ.get(name) or None for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    if needed and (file or folder):
        try:
            context.load_verify_locations(file, folder)
        except OSError as error:
            raise InvalidInputError(
                f"SSL_CERT_FILE names {file}, which cannot be read: {error.strerror}",
                "Name a file of certificates in PEM format, or unset the variable.",
            ) from error
    return context


async def _send(
    client: "httpx.AsyncClient", request: "httpx.Request", repeatable: bool
) -> "httpx.Response":
    """Send again if a kept connection turns out to be dead, unless the server may have acted.

    Each failure discards one kept connection, so this ends with a new one at the latest.
    """
    import httpx

    is_new = is_sent = False
    socket: Any = None

    async def trace(step: str, details: Mapping[str, Any]) -> None:
        nonlocal is_new, is_sent, socket
        if step.endswith(".connect_tcp.started"):
            is_new = True
        elif step == "http11.send_request_body.complete":
            is_sent = True
        elif step == "socks.connect_tcp.complete":
            socket = details["return_value"]
        elif step == "socks.setup_socks5_connection.failed":  # httpcore would leave it open
            with trio.CancelScope(shield=True):
                await socket.aclose()

    request.extensions["trace"] = trace
    while True:
        try:
            return await client.send(request, stream=True)
        except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
            if is_new or (is_sent and not repeatable):
                raise


def _unreachable(url: str, proxy: str | None, error: BaseException) -> UnreachableError:
    import ssl

    through = f" through the proxy {_origin(proxy)}" if proxy else ""
    lead = f"{_origin(url)} cannot be reached{through}"
    reason: BaseException | None = error
    while reason and not isinstance(reason, ssl.SSLError):  # httpx's own has no words for TLS
        reason = reason.__cause__ or reason.__context__
    if isinstance(reason, ssl.SSLCertVerificationError):
        return UnreachableError(
            f"{lead}: its certificate is not trusted ({getattr(reason, 'verify_message', reason)})",
            "Check the address. Add a private authority's certificate to the system's store, or "
            "name its file in SSL_CERT_FILE.",
        )
    if isinstance(reason, ssl.SSLError):
        remedy = "Check whether the address should begin with http://."
        return UnreachableError(f"{lead}: TLS failed ({reason.reason})", remedy)
    remedy = "Check the *_PROXY variables, or name the host in NO_PROXY." if proxy else ""
    if proxy and proxy.startswith("socks"):
        remedy += " A SOCKS proxy must speak version 5."
    return UnreachableError(f"{lead}: {_words(error)}", remedy)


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


def _origin(url: str) -> str:
    """Host and port alone: the rest of an address may hold a password."""
    return url.partition("://")[2].partition("/")[0].rpartition("@")[2] or "that address"


def _words(error: BaseException) -> str:
    return str(error) or type(error).__name__
