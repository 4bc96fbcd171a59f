"""The reader's server for `codex exec`, whose instructions also carry the project's guide.

Its only other way to take text beside the prompt is an argument, which any local user can read.
"""

import contextlib
import json
from collections.abc import AsyncIterator

import trio

from askllm.core.reader import Reader
from askllm.providers.reader_mcp import Address, ReaderServer
from askllm.system.loopback import Request


class GuidedReaderServer(ReaderServer):
    def __init__(self) -> None:
        super().__init__(takes_images=True)  # Codex drops one that the model cannot take
        self._guides: dict[str, str] = {}  # by the header that has the token

    @contextlib.asynccontextmanager
    async def lending(
        self, reader: Reader, tasks: trio.Nursery, guide: str = ""
    ) -> AsyncIterator[Address]:
        async with super().lending(reader, tasks) as address:
            self._guides[header := f"Bearer {address.token}"] = guide
            try:
                yield address
            finally:
                del self._guides[header]

    async def _respond(self, request: Request) -> tuple[int, bytes]:
        status, body = await super()._respond(request)
        if body and (guide := self._guides.get(request.headers.get("authorization", ""))):
            reply = json.loads(body)
            if "instructions" in reply.get("result", ()):
                reply["result"]["instructions"] += f"\n\n{guide}"
                return status, json.dumps(reply).encode()
        return status, body
