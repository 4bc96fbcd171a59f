"""From one file's change to what may be sent of it."""

import posixpath
import re

from askllm.context.attachment import Piece, numbered
from askllm.context.exclusions import MARKER_LINES, Exclusions, signed_by_generator
from askllm.context.patch import Change
from askllm.context.secret_rules import SOURCE_EXTENSIONS
from askllm.context.secrets import redact
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Omitted, Reason, Redaction
from askllm.core.text import REDACTED, well_formed

# A line from the body of a PEM block, bare or as a string in code.
_KEY_BODY = re.compile(r"""[\s"'`+#*]*[A-Za-z0-9+/]{60,76}={0,2}(?:\\n)?[\s"'`,+\\]*""")
_KEY_TAIL = re.compile(r"""[\s"'`+#*]*[A-Za-z0-9+/]{2,76}={0,2}(?:\\n)?[\s"'`,+\\]*""")
_HEX = re.compile(r"[\W0-9a-fA-Fn]*")
_SOURCE = re.compile(rf"\.(?:{SOURCE_EXTENSIONS})$", re.IGNORECASE)


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def withheld(exclusions: Exclusions, change: Change) -> Reason | None:
    old, new = posixpath.normpath(change.old), posixpath.normpath(change.new)
    return (
        exclusions.refuses(new)
        or (exclusions.forbids(old) if old != new else None)
        or change.barred
    )


def hides_itself(
    change: Change, reason: Reason, exclusions: Exclusions, before: Exclusions | None
) -> bool:
    """Whether the change brings in what keeps it from review. `before` has the base's rules."""
    if change.deleted or reason not in ("excluded", "secret", "generated", "binary"):
        return False
    if reason == "binary":
        return change.was_text or (change.added and is_source(change.new))
    if reason == "generated" and change.added:  # by its header, or code under a generator's name
        return is_source(change.new) or not exclusions.refuses(change.new)
    if reason == "excluded" and before:
        try:
            if not (before.forbids(change.old) or before.forbids(change.new)):
                return True
        except InvalidInputError:  # the base's rules cannot be read, so all are new
            return True
    return bool(
        change.hunks and exclusions.refuses(change.new) and not exclusions.refuses(change.old)
    )


def withheld_deletions(
    exclusions: Exclusions, changes: list[Change]
) -> list[tuple[Reason, set[str]]]:
    """The lines of each deleted file that may not be sent, as the filter would leave them."""
    return [
        (reason, set(_filtered([line.text for line in change.lines])[0]) - {""})
        for change in changes
        if change.deleted and (reason := exclusions.forbids(change.old))
    ]


def unless_moved(new: Piece | Omitted, gone: list[tuple[Reason, set[str]]]) -> Piece | Omitted:
    """Git misses a rename to an untracked file, or among very many. Most old lines make it one."""
    if isinstance(new, Piece) and gone:
        texts = {line.text for line in new.lines}
        for reason, lines in gone:
            if 2 * len(lines & texts) > len(lines):
                return Omitted(new.path, reason)
    return new


def piece_of(exclusions: Exclusions, change: Change, room: int) -> Piece | Omitted:
    path = well_formed(change.new)
    if reason := withheld(exclusions, change) or _unfit(change, room):
        return Omitted(path, reason)
    runs, redactions = [], []
    for hunk in change.hunks:
        lines = list(hunk)
        # Each side is filtered as the text that it is, since a secret may span lines.
        for other in "-+":
            places = [place for place, line in enumerate(hunk) if line.mark != other]
            texts, found = _filtered([hunk[place].text for place in places])
            for place, text in zip(places, texts, strict=True):
                if text != hunk[place].text:
                    lines[place] = hunk[place]._replace(text=text)
            redactions += [Redaction(path, hunk[places[at]].number, kind) for at, kind in found]
        runs.append(lines)
    note = change.note
    if change.is_link and runs:  # its one line is where it points
        note, runs = f"{note} to {runs[-1][-1].text}", []
    return Piece(
        path=path,
        kind="diff",
        body=numbered(*runs),
        note=note,
        redactions=tuple(dict.fromkeys(redactions)),
        policy=exclusions.policy(posixpath.normpath(change.new)),
    )


def _unfit(change: Change, room: int) -> Reason | None:
    lines = change.lines
    if change.unreadable:
        return "unreadable"
    if change.binary:
        return "binary"
    # A change that adds the mark to an old file must not hide behind it.
    marks = " +-" if change.added or change.deleted else " "
    opening = (line for line in lines[: 2 * MARKER_LINES] if line.number <= MARKER_LINES)
    if signed_by_generator(line.text for line in opening if line.mark in marks):
        return "generated"
    return "size" if change.cut or sum(len(line.text) for line in lines) > room else None


def _filtered(texts: list[str]) -> tuple[list[str], list[tuple[int, str]]]:
    """The lines without their secrets, and the index and kind of each secret."""
    if not texts:
        return [], []
    clean = redact("\n".join(texts))
    texts, found = clean.text.split("\n"), [(one.line - 1, one.kind) for one in clean.found]
    # A hunk may begin inside a private key, below the line that says what it is.
    body = 0
    while body < len(texts) and _KEY_BODY.fullmatch(texts[body][:200]):
        body += 1
    if _HEX.fullmatch("".join(texts[:body])):  # checksums
        body = 0
    if "PRIVATE KEY" in "".join(texts[body + 1 : body + 2]):
        body += bool(_KEY_TAIL.fullmatch(texts[body][:200]))
    if body:
        return [REDACTED] * body + texts[body:], [(0, "part of a key"), *found]
    return texts, found
