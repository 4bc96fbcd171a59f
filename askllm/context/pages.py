"""The reader's replies, cut into pages, each with an account of whose content it holds."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from attrs import frozen

from askllm.context.visibility import File
from askllm.core.reader import Reply
from askllm.core.receipt import Omitted, Redaction, Sent
from askllm.core.text import well_formed

PAGE_BYTES = 23_000  # which leaves room in 24 KB for the line that says how to go on
PAGE_LINES = 1000
LAST_PAGE = 100
NAMES, MESSAGES = "<file names>", "<commit messages>"  # on a receipt, in the place of a path


class RefusalError(Exception):
    """One line for the model."""


@frozen
class Served:
    reply: Reply
    read: Sequence[Sent] = ()
    refused: Sequence[Omitted] = ()
    redactions: Sequence[Redaction] = ()


class Row(NamedTuple):
    text: str
    path: str = ""  # of the file whose content this is
    redactions: Sequence[Redaction] = ()


def shown(path: str) -> str:
    """On one line, although a name may hold a line break."""
    path = well_formed(path)
    return path if path.isprintable() else json.dumps(path)


def page_of(rows: Iterable[Row], page: int, empty: str, most: int = PAGE_LINES) -> Served:
    """Takes no more of `rows` than it needs."""
    taken: list[Row] = []
    number, room, ending = 1, PAGE_BYTES, []
    for row in _wrapped(rows):
        size = len(row.text.encode()) + 1
        if size > room or len(taken) == most:
            if number == page:
                again = f"repeat the call with page={page + 1}, or " * (page < LAST_PAGE)
                ending = [f"[There is more: {again}ask for less.]"]
                break
            number, room, taken = number + 1, PAGE_BYTES, []
        taken.append(row)
        room -= size
    if taken and number < page:
        raise RefusalError(f"The last page is {number}.")
    return Served(
        Reply("\n".join([*(row.text for row in taken), *ending]) or empty),
        [Sent(row.path, len(row.text.encode()) + 1) for row in taken if row.path],
        redactions=[one for row in taken for one in row.redactions],
    )


def lines_of(file: File, start: int, end: int | None, column: int) -> Served:
    """One page, in the form that an attachment has."""
    total = len(file.lines)
    if not total:
        return Served(Reply("The file is empty."), [Sent(file.path, 0)])
    if start > total:
        raise RefusalError(f"{shown(file.path)} ends at line {total}.")
    last = min(end or total, total)
    rows, room, onward = list[str](), PAGE_BYTES, ""
    for number in range(start, last + 1):
        text = file.lines[number - 1][column - 1 if number == start else 0 :]
        row = f"{number}| {text[:PAGE_BYTES]}\n"
        if (room := room - len(row.encode())) >= 0 and len(rows) < PAGE_LINES:
            rows.append(row)
            continue
        onward = f"start={number}"
        if not rows:
            part = _opening(text)
            rows.append(f"{number}| {part}\n")
            onward += f", column={column + len(part)}"
        break
    body = "".join(rows)
    note = f"[The file has {total} lines. To go on, read with {onward}.]" if onward else ""
    redactions = file.redactions(start, start + len(rows) - 1)
    return Served(Reply(body + note), [Sent(file.path, len(body.encode()))], (), redactions)


def guide_of(file: File, most: int) -> Served:
    text = file.text[:most].encode()[:most].decode(errors="ignore")
    last = min(text.count("\n") + 1, len(file.lines))
    rest = f"\n[To go on, read {file.path} with start={last}.]" if text != file.text else ""
    reply = Reply(f"The project's notes for assistants, from {file.path}:\n{text.rstrip()}{rest}")
    return Served(reply, [Sent(file.path, len(text.encode()))], (), file.redactions(1, last))


def _opening(text: str) -> str:
    return text[:PAGE_BYTES].encode()[: PAGE_BYTES - 20].decode(errors="ignore")


def _wrapped(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        at = 0
        while True:
            part = _opening(row.text[at : at + PAGE_BYTES])
            yield row._replace(text=part)
            if (at := at + len(part)) >= len(row.text):
                break
