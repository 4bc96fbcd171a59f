"""What a relay must remember of an MCP connection, so that another server can take it over.

Lines go in and bytes come out, with no I/O. Between the relay and the broker, an empty line is a
heartbeat or its answer, and a line that starts with `NOTICE` is for the host's stderr.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from askllm.core import limits

HEARTBEAT = b"\n"
NOTICE = b"#"

_Message = dict[str, Any]
_Key = int | str

_FREE_TOOLS = ("get-result", "fetch-chunk", "get-usage-stats", "ping")  # they ask no model
_KEPT_REQUESTS, _KEPT_BYTES = 256, 2**16  # that can be sent again, and the size of each
_VERSION = "io.modelcontextprotocol/protocolVersion"
_REPLAY_ID = "askllm-relay-replay"
_ID_SHIFT = 10**9  # each server numbers its own requests from 1
_INTERNAL_ERROR = -32603
_LOST = (
    "askllm's broker {how} during this call, so its answer is lost. It was not sent again, "
    "since it may have reached a model. askllm now serves this window without the broker: "
    "call again, or look in `askllm history` for what had arrived."
)


class _Line:
    """One from the host."""

    def __init__(self, text: bytes, message: _Message) -> None:
        self.text = text + b"\n"  # emptied once it has gone out, unless it may go out again
        self.id = message.get("id")
        self.method = message.get("method")
        self.is_reply = self.method is None and ("result" in message or "error" in message)
        self.is_sent = self.is_cancelled = False
        is_call = self.method == "tools/call" and _params(message).get("name") not in _FREE_TOOLS
        self.is_once_only = is_call or not message  # an unreadable one has no id to fail


class Conversation:
    def __init__(self, notify: Callable[[str], None]) -> None:
        self.for_host = bytearray()
        self.for_server = bytearray()
        self.held_bytes = 0
        self._notify = notify
        self._held: list[_Line] = []
        self._open: dict[_Key, _Line] = {}
        self._opening: _Message | None = None  # the request that sets a server's protocol
        self._is_begun = self._is_initialized = self._has_successor = False

    @property
    def is_waiting(self) -> bool:
        return bool(self._open or self._held)

    @property
    def has_calls_at_stake(self) -> bool:
        return any(not line.text for line in self._open.values())

    def hear_host(self, text: bytes) -> None:
        """A call is held until the broker shows life: one that it never got can go elsewhere."""
        message = _parsed(text)
        line = _Line(text if text.strip() else b" ", message)
        if line.is_reply and self._has_successor:
            number = _key(line.id)
            if not isinstance(number, int) or number < _ID_SHIFT:
                return  # it answers the broker
            line.text = _encoded(message | {"id": number - _ID_SHIFT})
        elif isinstance(line.method, str):
            self._note(line, message)
        if self._has_successor or not (self._held or line.is_once_only):
            self._send(line)
            return
        if not self._held:
            self.for_server += HEARTBEAT
        self._held.append(line)
        self.held_bytes += len(line.text)

    def release(self) -> None:
        """The broker is alive."""
        held, self._held, self.held_bytes = self._held, [], 0
        for line in held:
            self._send(line)

    def hear_server(self, text: bytes) -> None:
        if text.startswith(NOTICE):
            self._notify(text[1:].decode(errors="replace"))
        if not text.startswith(b"{"):
            return
        message = json.loads(text)
        if "method" not in message:
            if message.get("id") == _REPLAY_ID:
                return
            self._settle(message)
        elif self._has_successor and "id" in message:
            text = _encoded(message | {"id": message["id"] + _ID_SHIFT})[:-1]
        elif self._has_successor and message["method"] == "notifications/cancelled":
            message["params"]["requestId"] += _ID_SHIFT
            text = _encoded(message)[:-1]
        self.for_host += text + b"\n"

    def hand_over(self, how: str) -> None:
        """Fail the calls that the broker may have begun, and address the rest to its successor."""
        self._has_successor = True
        self.for_server = bytearray()
        if self._opening:
            self.for_server += _encoded(self._opening | {"id": _REPLAY_ID})
        if self._is_initialized:
            self.for_server += _encoded({"jsonrpc": "2.0", "method": "notifications/initialized"})
        for key, line in list(self._open.items()):
            if not line.text:
                del self._open[key]
                error = {"code": _INTERNAL_ERROR, "message": _LOST.format(how=how)}
                self.for_host += _encoded({"jsonrpc": "2.0", "id": line.id, "error": error})
            elif line.is_sent:
                self.for_server += line.text
        self._held = [line for line in self._held if not line.is_reply]
        self.release()

    def _note(self, line: _Line, message: _Message) -> None:
        params = _params(message)
        if (key := _key(line.id)) is not None:
            self._open[key] = line
            meta = params.get("_meta")
            is_modern = line.method != "initialize" and isinstance(meta, dict) and _VERSION in meta
            if is_modern and not self._is_begun:  # 2026-07-28 has no handshake: any request will do
                asking = {"method": "server/discover", "params": {"_meta": meta}}
                self._opening = {"jsonrpc": "2.0", **asking}
            self._is_begun = True
        elif line.method == "notifications/initialized":
            self._is_initialized = True
        elif line.method == "notifications/cancelled":
            key = _key(params.get("requestId"))
            if key is not None and (request := self._open.pop(key, None)):
                request.is_cancelled = True

    def _send(self, line: _Line) -> None:
        if line.is_cancelled and self._has_successor:
            return
        self.for_server += line.text
        line.is_sent = True
        is_too_much = len(line.text) > _KEPT_BYTES or len(self._open) > _KEPT_REQUESTS
        if line.is_once_only or (is_too_much and line.method != "initialize"):
            line.text = b""

    def _settle(self, reply: _Message) -> None:
        key = _key(reply.get("id"))
        request = None if key is None else self._open.pop(key, None)
        if request and request.method == "initialize" and "result" in reply:
            self._opening = _parsed(request.text)


def _parsed(text: bytes) -> _Message:
    """Empty for a line that the server will refuse, and that may be costly to parse."""
    if len(text) > limits.REQUEST_BYTES + 1:
        return {}
    if len(text) > limits.REQUEST_VALUES:
        structure = re.sub(rb'"(?:[^"\\]++|\\.)*+"?', b"", text)
        if structure.count(b",") + sum(map(structure.count, b"[]{}")) // 2 > limits.REQUEST_VALUES:
            return {}
    try:
        message = json.loads(text.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def _params(message: _Message) -> _Message:
    return params if isinstance(params := message.get("params"), dict) else {}


def _key(request_id: object) -> _Key | None:
    """The SDK takes 7 and "7" for one id."""
    if isinstance(request_id, str):
        return int(request_id) if request_id.isdecimal() and len(request_id) < 20 else request_id
    return request_id if type(request_id) is int else None


def _encoded(message: _Message) -> bytes:
    return json.dumps(message).encode() + b"\n"
