"""What a command and the broker say to each other. Each message is a list of values.

    command: Offer, and a request or a Fetch        broker: READY
    command: GO, and perhaps later STOP             broker: Job, Progress and Logged values
                                                    broker: Ending, and the result or the error

Nothing begins before GO, so until then a command may give up and do the work itself. From then on
the broker speaks every `BEAT_SECONDS`, if only with an empty list.
"""

import json
import pkgutil
from typing import Any

from attrs import frozen

from askllm.core.job import Job
from askllm.core.requests import Caller
from askllm.core.totals import Totals
from askllm.store import codec
from askllm.system.pipelines import FileId

READY, GO, STOP = "ready", "go", "stop"
BEAT_SECONDS = 1


@frozen
class Offer:
    caller: Caller
    outputs: tuple[FileId, ...]  # the files that the command's output goes to


@frozen
class Fetch:
    """For a job that only the broker's memory holds."""

    job_id: str
    cancel: bool
    seconds: float  # to wait for its end


@frozen
class Logged:
    logger: str
    level: int
    text: str


@frozen
class Ending:
    job: Job | None  # without its result; None for a refusal
    is_on_disk: bool
    totals: Totals  # of this connection


def pack(*values: object) -> bytes:
    """A line for each: its class, and itself as the store would keep it."""
    return b"\n".join(_name(value) + b" " + codec.encode(value) for value in values)


def unpack(message: bytes) -> list[Any]:
    """Both ends are the same copy of askllm, run by the same user."""
    values = []
    for line in message.splitlines():
        name, _, data = line.partition(b" ")
        is_ours = name.startswith(b"askllm.")
        values.append(
            codec.decode(data, pkgutil.resolve_name(name.decode())) if is_ours else json.loads(data)
        )
    return values


def _name(value: object) -> bytes:
    return f"{type(value).__module__}:{type(value).__qualname__}".encode()
