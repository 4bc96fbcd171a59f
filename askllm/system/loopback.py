"""A small HTTP server on 127.0.0.1, whose replies are JSON."""

import contextlib
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING

import trio
from attrs import frozen

if TYPE_CHECKING:
    import h11

_BODY_BYTES = 2**20
_IDLE_SECONDS = 10


@frozen
class Request:
    method: str
    headers: Mapping[str, str]  # by their names in lower case
    body: bytes


Respond = Callable[[Request], Awaitable[tuple[int, bytes]]]  # gives a status and a body


def past_the_proxy(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables to add for a program, so that it reaches us directly and not by its proxy."""
    hosts = environ.get("NO_PROXY") or environ.get("no_proxy") or ""
    if hosts.strip() != "*":  # which some programs understand only by itself
        hosts = f"{hosts},127.0.0.1".lstrip(",")
    return {"NO_PROXY": hosts, "no_proxy": hosts}


async def listen_on_loopback(respond: Respond, *, task_status: trio.TaskStatus[int]) -> None:
    """Serves until it is cancelled. It starts with its port."""
    (listener,) = await trio.open_tcp_listeners(0, host="127.0.0.1")
    async with listener:
        task_status.started(listener.socket.getsockname()[1])
        await trio.serve_listeners(partial(_converse, respond), [listener])


async def _converse(respond: Respond, stream: trio.SocketStream) -> None:
    """One request. Clients would keep idle connections, and might reuse one just as we close it."""
    import h11

    connection = h11.Connection(h11.SERVER)
    with contextlib.suppress(h11.ProtocolError, trio.BrokenResourceError, trio.TooSlowError):
        if request := await _receive(connection, stream):
            status, body = await respond(request)
            headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
            headers.append(("Connection", "close"))
            events = h11.Response(status_code=status, headers=headers), h11.Data(body)
            data = b"".join(connection.send(one) or b"" for one in (*events, h11.EndOfMessage()))
            with trio.fail_after(_IDLE_SECONDS):
                await stream.send_all(data)


async def _receive(connection: "h11.Connection", stream: trio.SocketStream) -> Request | None:
    import h11

    method, headers, body = "", {}, bytearray()
    with trio.fail_after(_IDLE_SECONDS):
        while len(body) <= _BODY_BYTES:
            match event := connection.next_event():
                case h11.Request():
                    method = event.method.decode()
                    headers = {k.decode(): v.decode("latin-1") for k, v in event.headers}
                case h11.Data():
                    body += event.data
                case h11.EndOfMessage():
                    return Request(method, headers, bytes(body))
                case h11.NEED_DATA:
                    connection.receive_data(await stream.receive_some())
                case _:
                    break
    return None
