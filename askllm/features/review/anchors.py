"""Where on a code host's own diff a finding can be commented on."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from askllm.features.review.result import Place

_HUNK = re.compile(r"@@ -(\d{1,10})(?:,\d+)? \+(\d{1,10})(?:,\d+)? @@")
_PLAIN_START = re.compile(r"[ -Z^-~]{0,40}")  # before any redaction, cut or foreign letter


class Anchor(NamedTuple):
    line: int
    end_line: int
    is_exact: bool  # the very lines that were quoted, so that a fix can stand in their place


def anchor_of(place: Place, patch: str) -> Anchor | None:
    """As much of the place as one hunk shows."""
    ours = dict(place.code)
    for hunk in _hunks(patch, place.removed):
        if not (shown := [n for n in hunk if place.line <= n <= place.end_line]):
            continue
        # askllm numbers a notebook, or a file with CR endings, otherwise than the host does.
        if not all(_start(hunk[n]).startswith(_start(ours.get(n, ""))) for n in shown):
            return None
        # A line of a CRLF file is not the same, and what a suggestion does to one is not stated.
        is_same = "\n".join(hunk[n] for n in shown) == place.quoted
        return Anchor(shown[0], shown[-1], is_same and not place.removed)
    return None


def _start(line: str) -> str:
    found = _PLAIN_START.match(line.lstrip("\ufeff \t"))
    return found[0].rstrip() if found else ""


def _hunks(patch: str, removed: bool) -> Iterator[dict[int, str]]:
    """The removed lines of each, or else those of the new file, by number."""
    own, other = ("-", "+") if removed else ("+", "-")
    hunk: dict[int, str] = {}
    number = 0
    for line in patch.split("\n"):
        if found := _HUNK.match(line):
            yield hunk
            hunk, number = {}, int(found[1 if removed else 2])
        elif not line.startswith((other, "\\")) and line:
            if line.startswith(own) or not removed:
                hunk[number] = line[1:]
            number += 1
    yield hunk
