"""A request's body. This module imports httpx, so it is itself imported on first use."""

from collections.abc import AsyncIterator

import httpx
import trio


class Body(httpx.AsyncByteStream):
    """httpx's own is a generator, which a cancelled or broken send leaves unclosed."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    def __aiter__(self) -> AsyncIterator[bytes]:
        post, chunks = trio.open_memory_channel[bytes](1)
        with post:
            post.send_nowait(self._content)
        return chunks
