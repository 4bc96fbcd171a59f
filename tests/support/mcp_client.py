"""An MCP client that shares no code with the server, and shows the wire as it is."""

import itertools
import json
import subprocess
import tempfile
from contextlib import asynccontextmanager

import trio

from tests.support.schemas import validate


class Result(dict):
    """A tool's result."""

    @property
    def text(self):
        (block,) = self["content"]
        return block["text"]

    @property
    def fields(self):
        assert "structuredContent" in self, self.text
        return self["structuredContent"]

    @property
    def error_kind(self):
        assert self["isError"], self.text
        return self["_meta"]["askllm/errorKind"]


class Server:
    def __init__(self, process, log):
        self.process = process
        self.greeting = None
        self.tools = {}
        self.notifications = []
        self.answers = {}  # the client's result for each method that the server may request
        self._log = log
        self._ids = itertools.count(1)
        self._replies = {}
        self._news = trio.Event()
        self._ended = False
        self._writing = trio.Lock()

    @property
    def stderr(self):
        self._log.seek(0)
        return self._log.read().decode()

    async def send_bytes(self, data):
        async with self._writing:
            await self.process.stdin.send_all(data)

    async def send(self, **message):
        await self.send_bytes(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def begin(self, method, params=None):
        """Send a request without waiting, and give its id."""
        number = next(self._ids)
        await self.send(id=number, method=method, params=params or {})
        return number

    async def reply_to(self, number):
        while number not in self._replies:
            assert not self._ended, f"the server has gone: {self.stderr}"
            await self._news.wait()
        return self._replies.pop(number)

    async def request(self, method, params=None):
        return await self.reply_to(await self.begin(method, params))

    async def cancel(self, number, reason="The user cancelled."):
        params = {"requestId": number, "reason": reason}
        await self.send(method="notifications/cancelled", params=params)

    async def call(self, tool, /, _meta=None, **arguments):
        """Also holds every structured result to the tool's declared schema."""
        params = {"name": tool, "arguments": arguments} | ({"_meta": _meta} if _meta else {})
        result = Result((await self.request("tools/call", params))["result"])
        schema = self.tools.get(tool, {}).get("outputSchema")
        if schema and (not result["isError"] or "structuredContent" in result):
            validate(result.fields, schema)
        return result

    async def ask(self, seat, prompt, **arguments):
        provider, _, harness = seat.partition("@")
        arguments |= {"harness": harness} if harness else {}
        return await self.call("ask-llm", provider=provider, prompt=prompt, **arguments)

    async def handshake(self, host, capabilities):
        hello = {"protocolVersion": "2025-11-25", "capabilities": capabilities}
        hello["clientInfo"] = {"name": host, "version": "1.0.0"}
        self.greeting = (await self.request("initialize", hello))["result"]
        await self.send(method="notifications/initialized")
        listed = (await self.request("tools/list"))["result"]["tools"]
        self.tools = {tool["name"]: tool for tool in listed}

    async def listen(self):
        pending = bytearray()
        async for data in self.process.stdout:
            pending += data
            if b"\n" in data:
                *lines, pending = pending.split(b"\n")
                for line in lines:
                    await self._receive(json.loads(line))  # nothing else may be on stdout
                self._news.set()
                self._news = trio.Event()
        self._ended = True
        self._news.set()

    async def _receive(self, message):
        if "method" not in message:
            self._replies[message["id"]] = message
        elif "id" in message:
            await self.send(id=message["id"], result=self.answers[message["method"]])
        else:
            self.notifications.append(message | {"time": trio.current_time()})


async def _start_afresh(argv, **options):
    pipe = subprocess.PIPE
    return await trio.lowlevel.open_process(argv, stdin=pipe, stdout=pipe, **options)


@asynccontextmanager
async def open_server(argv, env, cwd, host="tests", capabilities=None, forks=None):
    start = forks.open_process if forks and forks.can_start(argv, env) else _start_afresh
    with tempfile.TemporaryFile("a+b") as log:
        process = await start(argv, env=env, cwd=cwd, stderr=log)
        server = Server(process, log)
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(server.listen)
                await server.handshake(host, capabilities or {})
                yield server
                await process.stdin.aclose()
                with trio.fail_after(60):
                    await process.wait()
                nursery.cancel_scope.cancel()
        finally:
            with trio.CancelScope(shield=True):
                process.kill()
                await process.wait()
                await process.stdin.aclose()
                await process.stdout.aclose()
