"""What a broker says of itself."""

import json
import os

from askllm.frontends.broker.callers import Visit


async def serve(visit: Visit) -> None:
    await visit.stream.send_all(json.dumps({"pid": os.getpid()}).encode() + b"\n")
