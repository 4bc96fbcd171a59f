"""What a change brings in that takes no model to see: secrets, and the marks of a conflict.

A model could not report the secrets anyway, since they are withheld from it.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from attrs import evolve

from askllm.context.attachment import Hazard, Line, Piece
from askllm.context.patch import Change
from askllm.context.secrets import Found, is_never_committed, known_keys, redact, short_digest
from askllm.core.receipt import Omitted
from askllm.core.text import REDACTED

UNSENT = ("generated", "size")  # no model reads such a file, but it is committed all the same

_CONFLICT = re.compile(r"(?:<{7}|>{7}) \S")  # `=======` alone may underline a heading


def is_conflict_marker(line: Line) -> bool:
    return line.mark == "+" and bool(_CONFLICT.match(line.text))


def hazards_in(item: Piece | Omitted, change: Change) -> Iterator[Hazard]:
    """`item` is what became of `change`."""
    if change.deleted:
        return
    if isinstance(item, Piece):
        yield from _in_piece(item)
    elif item.reason in (*UNSENT, "secret"):
        added = [line for line in change.lines if line.mark == "+"]
        # A new file may be empty, and a binary one has no lines to show.
        if added or change.added or change.left_out:
            text = "\n".join(line.text for line in added)
            yield from hazards_in_unsent(item, text, [line.number for line in added])


def hazards_in_unsent(
    item: Omitted, text: str, numbers: Sequence[int] = range(1, sys.maxsize)
) -> Iterator[Hazard]:
    """In added lines that are numbered `numbers`. In data, only a key's known format tells."""
    if item.reason == "secret":
        if is_never_committed(item.path) or any(not one.is_sample for one in redact(text).found):
            yield Hazard(kind="secret-file", path=item.path, digest=text and short_digest(text))
    elif item.reason in UNSENT:
        if _may_conflict(text):
            lines = zip(numbers, text.split("\n"), strict=False)
            yield from _conflicts(item.path, (Line(number, "+", line) for number, line in lines))
        for found in known_keys(text):
            if not found.is_sample:
                yield _secret(item.path, evolve(found, line=numbers[found.line - 1]), "")


def is_same_hazard(one: Hazard, other: Hazard) -> bool:
    """In two versions of a file, where its line may have moved or may not be shown."""
    has_same_code = one.code == other.code or not (one.code and other.code)
    return has_same_code and (one.kind, one.path, one.what) == (other.kind, other.path, other.what)


def _in_piece(piece: Piece) -> Iterator[Hazard]:
    # A piece that came in a request has only what a receipt lists.
    secrets = piece.secrets or [Found(one.kind, one.line) for one in piece.redactions]
    if not (secrets or _may_conflict(piece.body)):
        return
    added = {line.number: line for line in piece.lines if line.mark == "+"}
    yield from _conflicts(piece.path, added.values())
    digests = defaultdict[int, str](str)
    for one in secrets:
        digests[one.line] += one.digest
    for one in secrets:
        line = added.get(one.line)
        if line and not one.is_sample and _is_blanked(line, one.kind, added):
            yield _secret(piece.path, evolve(one, digest=digests[one.line]), line.text)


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
        digest=found.digest,
    )


def _may_conflict(text: str) -> bool:
    return "<<<<<<< " in text or ">>>>>>> " in text


def _conflicts(path: str, added: Iterable[Line]) -> Iterator[Hazard]:
    is_open = False
    for line in filter(is_conflict_marker, added):
        if line.text[0] == "<" or not is_open:
            code = redact(line.text).text
            yield Hazard(kind="conflict", path=path, line=line.number, code=code)
        is_open = line.text[0] == "<"
