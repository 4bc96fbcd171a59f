"""A record of what a model was shown by the reader, and a test of whether it would see the same."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from askllm.context.reader import ProjectReader
from askllm.core.reader import Look, Reply


class RecordingReader(ProjectReader):
    looks: list[Look] | None = None  # where to keep the record, if anybody wants one

    async def call(self, tool: str, arguments: Any, *, takes_images: bool = False) -> Reply:
        reply = await super().call(tool, arguments, takes_images=takes_images)
        if self.looks is not None:
            given = json.dumps(arguments, default=repr)
            self.looks.append(Look(tool, given, takes_images, _digest(reply)))
        return reply

    async def shows_the_same(self, looks: Iterable[Look]) -> bool:
        """Each is made again, so a search that would now find more counts as changed."""
        for look in dict.fromkeys(looks):
            arguments = json.loads(look.arguments)
            reply = await self.call(look.tool, arguments, takes_images=look.takes_images)
            if _digest(reply) != look.digest:
                return False
        return True


def _digest(reply: Reply) -> str:
    image = reply.image.data if reply.image else b""
    return hashlib.sha256(ascii(reply.text).encode() + image).hexdigest()[:32]
