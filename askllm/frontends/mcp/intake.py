"""What a host's line must be before the SDK gets it.

For a line that it cannot parse, the SDK says only "Parse error", and often not to which request.
"""

import codecs
import json
import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import accumulate

import mcp_types as types
import msgspec
from attrs import frozen

from askllm.core import limits
from askllm.system.lines import Lines, LineTooLongError

_log = logging.getLogger(__name__)

_STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?')  # the last may be unclosed
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_ESCAPE = re.compile(
    rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)
_DROPPED = b"\n"  # stands for a line too long to hold; no real line has this in it
_TOO_LONG = (
    f"The request is over {limits.REQUEST_BYTES // 2**20} MiB. "
    "Send less, and name code with `files` or `diff`."
)


class _Identified(msgspec.Struct):
    id: int | str | None = None


@frozen
class Refusal:
    reply: str  # a line for the host


class _Requests(Lines):
    async def __anext__(self) -> bytes:
        try:
            return await super().__anext__()
        except LineTooLongError:
            return _DROPPED


def request_lines(receive: Callable[[], Awaitable[bytes | bytearray]]) -> Lines:
    """A line is held somewhat past a request's limit, so that its refusal can name its id."""
    return _Requests(receive)


def screened(line: bytes) -> str | Refusal:
    if line == _DROPPED or len(line) > limits.REQUEST_BYTES:
        return _refusal(line, _TOO_LONG)
    if excess := _excess(line):
        return _refusal(line, f"{excess} Send the arguments that the tool's schema lists.")
    return _without_half_emoji(line).decode("utf-8-sig", "replace")


def _without_half_emoji(line: bytes) -> bytes:
    """A host in JavaScript sends half an emoji when it has cut a string."""
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], line)


def _excess(line: bytes) -> str | None:
    structure = _STRINGS.sub(b"", line)
    brackets = structure.translate(None, _NOT_BRACKETS)
    depths = accumulate(1 if mark in b"[{" else -1 for mark in brackets)
    if any(depth > limits.REQUEST_NESTING for depth in depths):
        return f"The request nests more than {limits.REQUEST_NESTING} levels deep."
    if structure.count(b",") + len(brackets) // 2 > limits.REQUEST_VALUES:
        return f"The request holds more than {limits.REQUEST_VALUES:,} values."
    return None


def _refusal(line: bytes, message: str) -> Refusal:
    _log.warning("%s", message)
    error = {"code": types.INVALID_REQUEST, "message": message}
    return Refusal(json.dumps({"jsonrpc": "2.0", "id": _id_of(line), "error": error}) + "\n")


def _id_of(line: bytes) -> int | str | None:
    """msgspec passes over the other fields without building them."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        plain = _without_half_emoji(line).removeprefix(codecs.BOM_UTF8)
        return msgspec.json.decode(plain, type=_Identified).id
    return None
