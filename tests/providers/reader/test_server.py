"""The reader's MCP server on loopback, met by an independent HTTP client."""

import base64
from functools import partial
from urllib.parse import urlsplit

import httpx
import pytest
import trio

from askllm.core.reader import INSTRUCTIONS, Image, Reply
from askllm.providers.reader_mcp import Address, ReaderServer
from askllm.system.loopback import past_the_proxy

CALL = {"name": "read", "arguments": {"path": "é.py"}}


class Echo:
    def __init__(self, name):
        self.name = name
        self.entered, self.may_answer = trio.Event(), trio.Event()

    async def call(self, tool, arguments, *, takes_images=False):
        self.entered.set()
        if self.name == "slow":
            await self.may_answer.wait()
        image = Image("image/png", b"\x89PNG") if takes_images else None
        return Reply(f"{self.name} {tool} {arguments['path']}", image=image)


async def send(address, verb="POST", **body):
    async with httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as client:
        headers = {"Authorization": f"Bearer {address.token}"}
        return await client.request(verb, address.url, headers=headers, **body)


async def result(address, method, **params):
    reply = await send(address, json={"id": 0, "method": method, "params": params})
    return reply.json()["result"]


async def test_an_address_lists_at_once_reads_during_its_call_and_is_then_gone(nursery):
    server = ReaderServer(takes_images=True)
    address = await server.issue(nursery)
    assert (await result(address, "initialize"))["instructions"] == INSTRUCTIONS
    assert not server.was_listed(address)
    tools = (await result(address, "tools/list"))["tools"]
    assert [tool["name"] for tool in tools] == ["read", "search", "list", "history"]
    assert server.was_listed(address)
    assert (await result(address, "tools/call", **CALL))["isError"]

    with server.serving(address, Echo("one")):
        text, image = (await result(address, "tools/call", **CALL))["content"]
    assert text["text"] == "one read é.py"
    assert base64.b64decode(image["data"]) == b"\x89PNG"
    assert (await send(address, json={"id": 0, "method": "ping"})).status_code == 403


async def test_each_token_has_its_own_reader_and_a_slow_one_holds_up_no_other(nursery):
    server, slow, texts = ReaderServer(takes_images=False), Echo("slow"), []

    async def read(reader):
        async with server.lending(reader, nursery, reader.name) as address:
            told = (await result(address, "initialize"))["instructions"]
            assert told == f"{INSTRUCTIONS}\n\n{reader.name}"
            (content,) = (await result(address, "tools/call", **CALL))["content"]
            texts.append(content["text"])

    async with trio.open_nursery() as calls:
        calls.start_soon(read, slow)
        await slow.entered.wait()
        await read(Echo("quick"))
        slow.may_answer.set()
    assert texts == ["quick read é.py", "slow read é.py"]


async def test_what_is_not_a_request_of_ours(nursery):
    server = ReaderServer(takes_images=False)
    async with server.lending(Echo("one"), nursery) as address:
        assert (await send(Address(address.url, "guessed"), json={})).status_code == 403
        assert (await send(address, "GET")).status_code == 405
        assert (await send(address, content=b"{\xff")).status_code == 400
        assert (await send(address, json={"method": "notifications/x"})).status_code == 202
        unknown = await send(address, json={"id": 1, "method": "server/discover"})
        assert unknown.headers["connection"] == "close"
        assert unknown.json()["error"]["code"] == -32601
        too_long = b'{"id": 1, "method": "ping"}'.ljust(2**21)
        headers = {"Authorization": f"Bearer {address.token}"}
        post = partial(httpx.post, address.url, content=too_long, headers=headers, trust_env=False)
        with pytest.raises(httpx.TransportError):
            await trio.to_thread.run_sync(post)
        port = urlsplit(address.url).port
        for noise in (b"", b"\x16\x03\x01\n\n", b"HEAD / HTTP/1.1\r\nHost: x\r\n\r\n"):
            async with await trio.open_tcp_stream("127.0.0.1", port) as stream:
                await stream.send_all(noise)
        assert await result(address, "ping") == {}


@pytest.mark.parametrize(
    ("environ", "hosts"),
    [({}, "127.0.0.1"), ({"no_proxy": "a.test"}, "a.test,127.0.0.1"), ({"NO_PROXY": "*"}, "*")],
)
def test_loopback_is_added_to_the_users_exceptions(environ, hosts):
    assert past_the_proxy(environ) == {"NO_PROXY": hosts, "no_proxy": hosts}
