"""Making text from outside safe to encode, show and quote, and phrases that results share."""

import contextlib
import re
from collections.abc import Iterable

REDACTED = "[REDACTED]"

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which no UTF-8 encoder accepts."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def decode(data: bytes) -> str:
    """A whole file's text, however it was saved. One line is too little to tell an encoding by."""
    if b"\0" not in data:  # chardet takes 0.1 s and 35 MB to load, which UTF-8 need not pay
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    import chardet

    # In source code the ASCII would outvote the comments. UTF-16 has no lines to pick by byte.
    foreign = (line for line in data.split(b"\n") if not line.isascii())
    sample = data if b"\0" in data else b"\n".join(foreign)
    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=len(sample),
        prefer_superset=True,
        compat_names=False,
    )
    return data.decode(found["encoding"] or "utf-8-sig", "replace")


def inert(text: str) -> str:
    """Text that cannot move a terminal's cursor, restyle it or reorder what it shows."""
    return _CONTROL.sub("\ufffd", _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n"))


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return text


def shortened(text: str, limit: int) -> str:
    """At most `limit` characters. Both ends stay, since a CLI may give the cause first or last."""
    if len(text) <= limit:
        return text
    half = (limit - 3) // 2
    return f"{text[:half]} … {text[-half:]}"


def seconds(milliseconds: float) -> str:
    return f"{milliseconds / 1000:.1f}s"


def counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'' if count == 1 else 's'}"


def warning_notes(warnings: Iterable[str]) -> list[str]:
    return [f"[Warning: {warning}]" for warning in warnings]
