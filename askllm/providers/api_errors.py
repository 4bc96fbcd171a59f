"""Reading an HTTP API's error, down to the cause that a gateway has wrapped in one of its own."""

from typing import Any

from attrs import frozen

from askllm.providers import events
from askllm.providers.failures import classify, message_in
from askllm.system.decoding import ANY_JSON, decode_as

_MOST_GATEWAYS = 3
_SAYS_NOTHING = ("error", "invalid_request_error", "invalid-argument", "none", "null")


@frozen
class Report:
    words: str
    status: int | None  # as its JSON gives it
    upstream_status: int | None  # of the service behind a gateway, which tells more than a 502


def read_error(body: Any, depth: int = 0) -> Report | None:
    """None if `body` is in no known shape."""
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return None
    error = body["error"] if isinstance(body.get("error"), dict) else body
    words, code = message_in(body) or "", error.get("code")
    status = int(str(code)) if str(code) in map(str, range(400, 600)) else None
    # Often only these tell the kind, or which field was refused.
    labels = [None if status else code, None if code else error.get("type"), error.get("param")]
    for label in labels:
        if isinstance(label, str) and label.lower() not in _SAYS_NOTHING and label not in words:
            words = f"{words} ({label})".lstrip()
    upstream = None
    metadata: Any = error.get("metadata") or body.get("metadata")  # OpenRouter's
    if isinstance(metadata, dict) and (raw := metadata.get("raw")) and depth < _MOST_GATEWAYS:
        inner = decode_as(ANY_JSON, raw.encode(errors="replace")) if isinstance(raw, str) else raw
        cause = read_error(inner, depth + 1) or Report(" ".join(str(raw).split()), None, None)
        name = f" from {metadata['provider_name']}" if metadata.get("provider_name") else ""
        words = f"{words.removesuffix('.')}{name}: {cause.words}"
        upstream = cause.upstream_status or cause.status
    return Report(words, status, upstream) if words else None


def failed(body: Any) -> events.Failed:
    """For an error in mid-stream, where there is no HTTP status."""
    if report := read_error(body):
        return events.Failed(classify(report.words, report.upstream_status or report.status))
    return events.Failed(classify(str(body.get("error", body) if isinstance(body, dict) else body)))
