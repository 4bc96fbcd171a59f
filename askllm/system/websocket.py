"""WebSocket messages over a stream that is already open. Import this module on first use."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio
import trio_websocket

from askllm.system.tasks import background_tasks

HANDSHAKE_SECONDS = 10
_READ_BYTES = 2**16
_MESSAGE_BYTES = 2**32  # the peer is askllm, which has bounded the patch or the result already


class LinkClosedError(Exception):
    """The other side has left, or never finished the handshake."""


class Link:
    def __init__(self, connection: trio_websocket.WebSocketConnection) -> None:
        self._connection = connection

    async def send(self, message: bytes) -> None:
        try:
            await self._connection.send_message(message)
        except trio_websocket.ConnectionClosed:
            raise LinkClosedError from None

    async def receive(self) -> bytes:
        try:
            message = await self._connection.get_message()
        except trio_websocket.ConnectionClosed:
            raise LinkClosedError from None
        return message.encode() if isinstance(message, str) else message


@asynccontextmanager
async def open_link(stream: trio.abc.Stream, *, accept: bool = False) -> AsyncIterator[Link]:
    """Shake hands as the client, or with `accept` as the server. Leaving closes the stream."""
    async with stream, background_tasks() as reader:
        with trio.move_on_after(HANDSHAKE_SECONDS) as handshake:
            watched = _Watched(stream, handshake)
            link = Link(await (_accept if accept else _request)(reader, watched))
        if handshake.cancelled_caught:
            raise LinkClosedError
        yield link


async def _request(reader: trio.Nursery, stream: "_Watched") -> trio_websocket.WebSocketConnection:
    return await trio_websocket.wrap_client_stream(
        reader,
        stream,  # type: ignore[arg-type]  # any stream serves
        "localhost",
        "/",
        message_queue_size=math.inf,  # type: ignore[arg-type]
        max_message_size=_MESSAGE_BYTES,
        receive_buffer_size=_READ_BYTES,
    )


async def _accept(reader: trio.Nursery, stream: "_Watched") -> trio_websocket.WebSocketConnection:
    request = await trio_websocket.wrap_server_stream(
        reader, stream, max_message_size=_MESSAGE_BYTES, receive_buffer_size=_READ_BYTES
    )
    try:
        return await request.accept()
    except trio_websocket.ConnectionClosed:
        raise LinkClosedError from None


class _Watched(trio.abc.Stream):
    """Cancels a scope when the stream ends: trio-websocket would wait on for its handshake."""

    def __init__(self, stream: trio.abc.Stream, scope: trio.CancelScope) -> None:
        self._stream = stream
        self._scope = scope

    async def receive_some(self, max_bytes: int | None = None) -> bytes | bytearray:
        try:
            data = await self._stream.receive_some(max_bytes)
        except (trio.BrokenResourceError, trio.ClosedResourceError):
            data = b""
        if not data:
            self._scope.cancel()
        return data

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        try:
            await self._stream.send_all(data)
        except trio.BrokenResourceError:
            self._scope.cancel()
            raise

    async def wait_send_all_might_not_block(self) -> None:
        await self._stream.wait_send_all_might_not_block()

    async def aclose(self) -> None:
        await self._stream.aclose()
