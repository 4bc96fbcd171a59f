"""The broker's protocol: one request to a connection, then replies until the broker closes it.

A `Read` among them is for the client's reader, and the client answers it with a `WasRead`.

`AskStatus` and `Stop` go to brokers of any version, so they and `Status` may only gain fields.
"""

from typing import Any

import msgspec

from askllm.core import errors
from askllm.core.question import Effort
from askllm.core.receipt import Browse

PROTOCOL = 2  # part of a broker's identity, since an older one would pass over `browse`


class NotServedError(errors.UnavailableError):
    """The turn was never begun, so it is safe to run it another way."""


class Message(msgspec.Struct, tag=str.lower, frozen=True):
    pass


class Ask(Message, frozen=True):
    """One attempt. The client has chosen model and effort, and keeps fallback and the deadline."""

    identity: str
    prompt: str
    workspace: str
    model: str
    effort: Effort
    output_schema: dict[str, Any] | None = None
    browse: Browse = "none"
    guide: str = ""


class Read(Message, frozen=True):
    number: int
    tool: str
    arguments: str  # as JSON in ASCII, since a model's text need not be well formed


class WasRead(Message, frozen=True):
    number: int
    text: str
    is_error: bool
    image: tuple[str, bytes] | None


class AskStatus(Message, frozen=True):
    pass


class Stop(Message, frozen=True):
    pass


class Text(Message, frozen=True):
    text: str


class Reset(Message, frozen=True):
    """Withdraws all text so far."""


class Answered(Message, frozen=True):
    text: str
    tokens: tuple[int | None, int | None, int | None, int | None]  # as in `events.Tokens`
    cut_off: str | None = None
    model: str | None = None  # if another answered than the one asked for
    notices: tuple[str, ...] = ()
    timed_out: bool = False


class Failed(Message, frozen=True):
    error_type: str
    cause: str
    remedy: str = ""

    def error(self) -> errors.AskError:
        known = {"NotServedError": NotServedError, **vars(errors)}
        error_type: type[errors.AskError] = known.get(self.error_type, errors.UnavailableError)
        return error_type(self.cause, self.remedy)


class Status(Message, frozen=True):
    pid: int
    version: str
    credentials: str
    uptime_seconds: int
    calls: int
    running: int
    waiting: int


REQUESTS: msgspec.json.Decoder[Ask | AskStatus | Stop] = msgspec.json.Decoder(
    Ask | AskStatus | Stop
)
WAS_READ = msgspec.json.Decoder(WasRead)
Reply = Read | Text | Reset | Answered | Failed | Status
REPLIES: msgspec.json.Decoder[Reply] = msgspec.json.Decoder(Reply)
encode = msgspec.json.encode
