"""Requests that end before their body is sent."""

import gc
import warnings

import trio

from askllm.system.http import Http


async def test_a_request_given_up_while_sending_leaves_nothing_unclosed():
    (listener,) = await trio.open_tcp_listeners(0, host="127.0.0.1")
    url = f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
    http = Http({})

    async def send():
        async with http.request("POST", url, body="x" * 2**25):
            pass

    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        async with listener, trio.open_nursery() as tasks:
            tasks.start_soon(send)
            async with await listener.accept() as server:
                while b"xxx" not in await server.receive_some():
                    pass
                tasks.cancel_scope.cancel()
        await http.aclose()
        gc.collect()
    assert [str(complaint.message) for complaint in complaints] == []
