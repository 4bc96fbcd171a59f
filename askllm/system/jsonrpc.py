"""The calling side of JSON-RPC, one message per line."""

import itertools
import json
from collections.abc import AsyncIterable, Awaitable, Callable
from typing import Any

import msgspec
import trio

from askllm.system.decoding import decode_as
from askllm.system.tasks import background_tasks

_METHOD_NOT_FOUND = -32601


class RemoteError(Exception):
    """The other side answered a request with an error."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.data = data


class PeerGoneError(Exception):
    """The other side left before it answered."""


class _Error(msgspec.Struct):
    code: int = 0
    message: str = ""
    data: Any = None


class _Message(msgspec.Struct):
    id: int | str | None = None
    method: str | None = None
    params: Any = None
    result: Any = None
    error: _Error | None = None


_DECODER = msgspec.json.Decoder(_Message)


class Peer:
    """`on_request` gives the result for one of the other side's requests, or None to decline.

    It may give an async function instead. Other messages are then delivered while that runs.
    """

    def __init__(
        self,
        send: Callable[[bytes], Awaitable[None]],
        on_notification: Callable[[str, Any], None],
        on_request: Callable[[str, Any], Any],
    ) -> None:
        self._send = send
        self._on_notification = on_notification
        self._on_request = on_request
        self._ids = itertools.count(1)
        self._waiting: dict[int | str | None, trio.MemorySendChannel[_Message]] = {}
        self._gone = False

    async def request(self, method: str, params: Any) -> Any:
        if self._gone:
            raise PeerGoneError
        number = next(self._ids)
        self._waiting[number], replies = trio.open_memory_channel[_Message](1)
        try:
            await self._write(id=number, method=method, params=params)
            reply = await replies.receive()
        except trio.EndOfChannel:
            raise PeerGoneError from None
        finally:
            self._waiting.pop(number, None)
        if reply.error:
            raise RemoteError(reply.error.code, reply.error.message, reply.error.data)
        return reply.result

    async def notify(self, method: str, params: Any) -> None:
        await self._write(method=method, params=params)

    async def listen(self, lines: AsyncIterable[bytes], on_noise: Callable[[bytes], None]) -> None:
        """Deliver what arrives, until the other side leaves. A line that is no message is noise."""
        try:
            async with background_tasks() as answering:
                async for line in lines:
                    if message := decode_as(_DECODER, line):
                        await self._deliver(message, answering)
                    else:
                        on_noise(line)
        finally:
            self._gone = True
            for waiter in self._waiting.values():
                waiter.close()

    async def _deliver(self, message: _Message, answering: trio.Nursery) -> None:
        # The other side numbers its own requests, so an id alone does not make a reply.
        if message.method is None:
            if waiter := self._waiting.pop(message.id, None):
                waiter.send_nowait(message)
        elif message.id is None:
            self._on_notification(message.method, message.params)
        elif callable(result := self._on_request(message.method, message.params)):
            answering.start_soon(self._answer_later, message.id, result)
        elif result is not None:
            await self._write(id=message.id, result=result)
        else:
            declined = {"code": _METHOD_NOT_FOUND, "message": "Method not found"}
            await self._write(id=message.id, error=declined)

    async def _answer_later(self, number: int | str, work: Callable[[], Awaitable[Any]]) -> None:
        await self._write(id=number, result=await work())

    async def _write(self, **fields: Any) -> None:
        await self._send(json.dumps({"jsonrpc": "2.0", **fields}).encode() + b"\n")
