"""What a change brings in that takes no model to see: secrets, and the marks of a conflict.

A model could not report the secrets anyway, since they are withheld from it.
"""

import re
from collections.abc import Iterator

from askllm.context.attachment import Hazard, Line, Piece
from askllm.context.patch import Change
from askllm.context.secrets import Found, redact
from askllm.core.receipt import Omitted
from askllm.core.text import REDACTED

_CONFLICT = re.compile(r"(?:<{7}|>{7}) \S")  # `=======` alone may underline a heading


def is_conflict_marker(line: Line) -> bool:
    return line.mark == "+" and bool(_CONFLICT.match(line.text))


def hazards_in(item: Piece | Omitted, change: Change) -> Iterator[Hazard]:
    """`item` is what became of `change`."""
    if change.deleted:
        return
    if isinstance(item, Piece):
        if item.redactions or "<<<<<<< " in item.body or ">>>>>>> " in item.body:
            added = {line.number: line for line in item.lines if line.mark == "+"}
            yield from _conflicts(item.path, added)
            for one in item.redactions:
                if (line := added.get(one.line)) and _is_blanked(line, one.kind, added):
                    yield _secret(item.path, Found(one.kind, one.line), line.text)
    elif item.reason == "secret":
        yield Hazard(kind="secret-file", path=item.path)
    elif item.reason in ("generated", "size"):  # no model reads it, but it is committed
        added = {line.number: line for line in change.lines if line.mark == "+"}
        yield from _conflicts(item.path, added)
        numbers = list(added)
        for found in redact("\n".join(line.text for line in added.values())).found:
            if found.has_known_format:
                yield _secret(item.path, Found(found.kind, numbers[found.line - 1]), "")


def _is_blanked(line: Line, kind: str, added: dict[int, Line]) -> bool:
    """The same number may be that of a removed line. A private key starts below its heading."""
    below = added.get(line.number + 1, line) if kind == "private key" else line
    return REDACTED in line.text or REDACTED in below.text


def _secret(path: str, found: Found, code: str) -> Hazard:
    return Hazard(
        kind="key" if found.has_known_format else "secret",
        path=path,
        line=found.line,
        what=found.kind,
        code=code,
    )


def _conflicts(path: str, added: dict[int, Line]) -> Iterator[Hazard]:
    is_open = False
    for line in filter(is_conflict_marker, added.values()):
        if line.text[0] == "<" or not is_open:
            code = redact(line.text).text
            yield Hazard(kind="conflict", path=path, line=line.number, code=code)
        is_open = line.text[0] == "<"
