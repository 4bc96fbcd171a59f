"""Making text from outside safe to encode, show and quote."""

import codecs
import re
from collections.abc import Iterable

REDACTED = "[REDACTED]"

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16's, which it begins with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def well_formed(text: str) -> str:
    """Join surrogate pairs and replace lone halves, which no UTF-8 encoder accepts."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def decode(data: bytes) -> str:
    """Text as editors and shells save it: by its byte-order mark, else UTF-8, else Windows-1252."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return data.decode(encoding, "replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        lenient = data.decode(errors="replace")
        damaged = lenient.count("\ufffd")
        intact = len(lenient) - len(lenient.encode("ascii", "ignore")) - damaged
        return lenient if intact > damaged else data.decode("cp1252", "replace")


def decode_settings(data: bytes) -> str:
    """A file that begins with ASCII, so that a zero byte gives away UTF-16 with no mark."""
    if data[:2].count(0) == 1:
        return data.decode("utf-16-le" if data[0] else "utf-16-be", "replace")
    return decode(data)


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
