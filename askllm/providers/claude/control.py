"""What passes on Claude Code's pipe besides a turn's words: requests, and which tools it has."""

from typing import Any

import msgspec

from askllm.core.reader import SERVER, TOOLS
from askllm.core.receipt import Browse
from askllm.system.decoding import decode_as

_READER = frozenset(f"mcp__{SERVER}__{tool.name}" for tool in TOOLS)
_ANSWERING = "StructuredOutput"  # how it hands in an answer that has a schema


def said(content: object, **more: object) -> bytes:
    return _encoded({"type": "user", "message": {"role": "user", "content": content}, **more})


def _encoded(message: object) -> bytes:
    return msgspec.json.encode(message) + b"\n"


CLEAR = said("/clear")
NOTHING = said([], shouldQuery=False)  # adds nothing to the conversation, and asks no model


class _Block(msgspec.Struct):
    type: str = ""
    id: str = ""
    name: str = ""
    tool_use_id: str = ""
    is_error: bool | None = None


class _Message(msgspec.Struct):
    content: str | list[_Block] = ""


class Line(msgspec.Struct):
    type: str = ""
    subtype: str = ""
    session_id: str = ""
    uuid: str | None = None
    tools: Any = None
    message: _Message | str | None = None
    request_id: Any = None
    request: Any = None

    @property
    def is_init(self) -> bool:
        return (self.type, self.subtype) == ("system", "init")

    @property
    def is_message(self) -> bool:
        return self.type in ("user", "assistant")

    @property
    def blocks(self) -> list[_Block]:
        content = self.message.content if isinstance(self.message, _Message) else ""
        return [] if isinstance(content, str) else content

    @property
    def mcp_message(self) -> Any:
        match self.request:
            case {"subtype": "mcp_message", "message": message}:
                return message
        return None


_DECODER = msgspec.json.Decoder(Line)


def decode(line: bytes) -> Line:
    return decode_as(_DECODER, line) or Line()


def initialize(*, with_reader: bool) -> bytes:
    """A server named here needs no `--mcp-config`, which a company's own list of them forbids."""
    request = {"subtype": "initialize", **({"sdkMcpServers": [SERVER]} if with_reader else {})}
    return _encoded({"type": "control_request", "request_id": "1", "request": request})


def mcp_response(request: Line, reply: dict[str, Any] | None) -> bytes:
    """It waits for one after a notification too."""
    response = {"mcp_response": reply or {"jsonrpc": "2.0", "result": {}}}
    return _response(request, subtype="success", response=response)


def declined(request: Line) -> bytes:
    return _response(request, subtype="error", error="askllm does not take this request")


def _response(request: Line, **fields: object) -> bytes:
    response = {"request_id": request.request_id, **fields}
    return _encoded({"type": "control_response", "response": response})


def has_reader(tools: list[str] | None) -> bool:
    return not _READER.isdisjoint(tools or ())


class Guard:
    """Watches one turn for signs that Claude Code still has tools of its own."""

    def __init__(self, browse: Browse) -> None:
        self._is_held = browse != "native"
        self._allowed = {_ANSWERING, *(_READER if browse == "filtered" else ())}
        self._tried: dict[str, str] = {}  # other tools that the model has called, by the call's id

    def fault_in(self, tools: Any) -> str | None:
        if not self._is_held:
            return None
        if not isinstance(tools, list):
            return "Claude Code does not say which it has"
        own = sorted(set(map(str, tools)) - self._allowed)
        return f"Claude Code still has {', '.join(own)}" if own else None

    def fault_shown_by(self, line: Line) -> str | None:
        """A model may call any name. That shows nothing, unless the call succeeds."""
        if line.is_init:
            return self.fault_in(line.tools)
        for block in line.blocks if self._is_held else ():
            if block.type == "tool_use" and block.name not in self._allowed:
                self._tried[block.id] = block.name
            elif (name := self._tried.pop(block.tool_use_id, None)) and not block.is_error:
                return f"Claude Code ran {name}"
        return None
