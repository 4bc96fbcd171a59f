"""Ollama's address, request and streamed reply."""

import ipaddress
from typing import Any
from urllib.parse import urlsplit

import msgspec

from askllm.providers import events
from askllm.providers.chat_api import tool_call
from askllm.providers.conversation import FUNCTIONS, Conversation, Round, arguments_of, encodable
from askllm.providers.events import tokens
from askllm.providers.failures import damaged, failed
from askllm.providers.schemas import without_bounds
from askllm.system.decoding import decode_as, is_damaged

CLOUD = "https://ollama.com:443"

_SCHEME_PORTS = {"http": 80, "https": 443}


def base_url(setting: str) -> str:
    """Read OLLAMA_HOST as Ollama's own client does."""
    setting = setting.strip().strip("\"'").strip()
    if setting == "ollama.com":
        return CLOUD
    scheme, has_scheme, rest = setting.rpartition("://")
    default_port = _SCHEME_PORTS.get(scheme.lower(), 11434) if has_scheme else 11434
    address, _, prefix = rest.partition("/")
    login, at, address = address.rpartition("@")
    host, colon, port = address.rpartition(":")
    if not colon or address.endswith("]") or (":" in host and not host.endswith("]")):
        host, port = address, ""
    host = host.strip("[]") or "127.0.0.1"
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        pass
    else:  # 0.0.0.0 is where a server listens, and people reuse the variable for clients
        loopback = "127.0.0.1" if ip.version == 4 else "::1"
        host = loopback if ip.is_unspecified else host
        host = f"[{host}]" if ip.version == 6 else host
    number = int(port) if port.isdecimal() and len(port) < 6 and int(port) < 2**16 else default_port
    return f"{scheme.lower() or 'http'}://{login}{at}{host}:{number}/{prefix}".rstrip("/")


def request_body(talk: Conversation) -> dict[str, Any]:
    opening = talk.opening_with(
        lambda text, images: {"content": text, "images": [one.data for one in images]}
    )
    messages = [*opening, *(one for each in talk.rounds for one in _messages(each))]
    body: dict[str, Any] = {"model": talk.model, "messages": messages, "stream": True}
    if talk.has_tools:
        body["tools"] = [{"type": "function", "function": function} for function in FUNCTIONS]
    if talk.schema is not None:
        body["format"] = without_bounds(talk.schema)
    return body


def _messages(done: Round) -> list[dict[str, Any]]:
    calls, results = [], []
    for index, (call, reply) in enumerate(done.results):
        function = {"index": index, "name": call.name, "arguments": arguments_of(call)}
        calls.append({"id": call.id, "function": function})
        result = {"role": "tool", "tool_name": call.name, "tool_call_id": call.id}
        images = {"images": [reply.image.data]} if reply.image else {}  # bytes go as base64
        results.append({**result, "content": reply.text, **images})
    thinking = encodable("".join(piece.value for piece in done.reasoning))
    said = {"role": "assistant", "content": done.text, "thinking": thinking, "tool_calls": calls}
    return [said, *results]


class _Message(msgspec.Struct):
    content: str = ""
    thinking: Any = None
    tool_calls: list[dict[str, Any]] = []


class _Line(msgspec.Struct):
    model: str = ""
    message: _Message | None = None
    done: bool = False
    done_reason: str = "stop"
    prompt_eval_count: Any = None
    eval_count: Any = None
    error: Any = None  # an object comes from gateways that imitate Ollama


_DECODER = msgspec.json.Decoder(_Line)


def parse(line: bytes) -> list[events.Event]:
    reply = decode_as(_DECODER, line)
    if not reply:
        if is_damaged(line):
            raise damaged()
        return []
    if reply.error:
        return [failed({"error": reply.error})]
    found: list[events.Event] = []
    if message := reply.message:
        found += [events.Text(message.content), *map(tool_call, message.tool_calls)]
        if message.thinking and isinstance(message.thinking, str):
            found.append(events.Reasoning("thinking", message.thinking))
    if reply.done:
        if reply.model:
            found.append(events.ModelReported(reply.model))
        found.append(tokens(msgspec.structs.asdict(reply), "prompt_eval_count", "eval_count"))
        endings = {"stop": events.Finished(), "length": events.CAPPED}
        found.append(endings.get(reply.done_reason, events.Finished(reply.done_reason)))
    return found


def is_nearby(host: str) -> bool:
    """Whether the server is on this machine or a private network."""
    try:
        name = urlsplit(base_url(host)).hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_private
    except ValueError:
        return False
