"""The reader as an MCP server, for a CLI that carries the messages itself or takes an address."""

import base64
import contextlib
import json
import secrets
from collections.abc import AsyncIterator, Iterator
from typing import Any

import trio
from attrs import field, frozen

from askllm.core.reader import INSTRUCTIONS, SERVER, TOOLS, Reader, Reply
from askllm.system.decoding import ANY_JSON, decode_as
from askllm.system.loopback import Request, listen_on_loopback

_VERSION = "2025-06-18"
_METHOD_NOT_FOUND = -32601
_HINTS = {"readOnlyHint": True, "destructiveHint": False, "openWorldHint": False}
_LISTED = [
    {"name": t.name, "description": t.description, "inputSchema": t.schema, "annotations": _HINTS}
    for t in TOOLS
]
_NO_READER = Reply("The project cannot be read in this turn.", is_error=True)


async def answer(
    reader: Reader | None, message: Any, *, takes_images: bool, guide: str = ""
) -> dict[str, Any] | None:
    """The reply to one JSON-RPC message, or None if it wants none. Between calls, no `reader`."""
    if not (isinstance(message, dict) and "method" in message and "id" in message):
        return None
    params = message["params"] if isinstance(message.get("params"), dict) else {}
    outcome: dict[str, Any]
    match message["method"]:
        case "initialize":
            outcome = {
                "protocolVersion": params.get("protocolVersion", _VERSION),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER, "version": "1"},
                "instructions": f"{INSTRUCTIONS}\n\n{guide}" if guide else INSTRUCTIONS,
            }
        case "ping":
            outcome = {}
        case "tools/list":
            outcome = {"tools": _LISTED}
        case "tools/call":
            tool, arguments = str(params.get("name")), params.get("arguments") or {}
            reply = reader and await reader.call(tool, arguments, takes_images=takes_images)
            outcome = _result(reply or _NO_READER)
        case _:
            error = {"code": _METHOD_NOT_FOUND, "message": "Method not found"}
            return {"jsonrpc": "2.0", "id": message["id"], "error": error}
    return {"jsonrpc": "2.0", "id": message["id"], "result": outcome}


def _result(reply: Reply) -> dict[str, Any]:
    content = [{"type": "text", "text": reply.text}]
    if image := reply.image:
        data = base64.b64encode(image.data).decode()
        content.append({"type": "image", "mimeType": image.media_type, "data": data})
    return {"content": content, "isError": reply.is_error}


@frozen
class Address:
    url: str
    token: str = field(repr=False)  # goes in `Authorization: Bearer`, and in no command line


class ReaderServer:
    """One port on loopback. Each token reaches the reader of one call, while that call runs."""

    def __init__(self, *, takes_images: bool) -> None:
        self._takes_images = takes_images
        self._readers: dict[str, Reader | None] = {}  # by token
        self._guides: dict[str, str] = {}
        self._listed: set[str] = set()
        self._opening = trio.Lock()
        self._port = 0

    async def issue(self, tasks: trio.Nursery) -> Address:
        """It lists the tools until it is revoked, and reads only within `serving`."""
        async with self._opening:
            self._port = self._port or await tasks.start(self._listen)
        token = secrets.token_urlsafe(32)
        self._readers[token] = None
        return Address(f"http://127.0.0.1:{self._port}/mcp", token)

    def revoke(self, address: Address) -> None:
        self._readers.pop(address.token, None)
        self._guides.pop(address.token, None)
        self._listed.discard(address.token)

    def was_listed(self, address: Address) -> bool:
        """Whether the CLI has fetched the tools, without which its model has none."""
        return address.token in self._listed

    @contextlib.contextmanager
    def serving(self, address: Address, reader: Reader) -> Iterator[None]:
        """An address serves one call."""
        self._readers[address.token] = reader
        try:
            yield
        finally:
            self.revoke(address)

    @contextlib.asynccontextmanager
    async def lending(
        self, reader: Reader, tasks: trio.Nursery, guide: str = ""
    ) -> AsyncIterator[Address]:
        """`guide` follows the server's instructions."""
        address = await self.issue(tasks)
        self._guides[address.token] = guide
        with self.serving(address, reader):
            yield address

    async def _listen(self, task_status: trio.TaskStatus[int]) -> None:
        try:
            await listen_on_loopback(self._respond, task_status=task_status)
        finally:
            self._port = 0

    async def _respond(self, request: Request) -> tuple[int, bytes]:
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self._readers:
            return 403, b""  # a 401 would send the CLI looking for an OAuth server
        if request.method != "POST":
            return 405, b""
        message = decode_as(ANY_JSON, request.body)
        if not isinstance(message, dict):
            return 400, b""
        if message.get("method") == "tools/list":
            self._listed.add(token)
        reader, guide = self._readers[token], self._guides.get(token, "")
        reply = await answer(reader, message, takes_images=self._takes_images, guide=guide)
        return (200, json.dumps(reply).encode()) if reply else (202, b"")
