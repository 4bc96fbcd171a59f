"""Finding PEM blocks: bare, in a diff, in a string or in a comment, whole or cut."""

import re
from collections.abc import Iterator

_ARMOUR = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
# Between two lines of a key: diff markers, quotes, comment signs, escaped newlines, headers.
_GAP = r"(?:\\[nr]|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,100}|[^A-Za-z0-9=\[]){0,200}+"
_LONG = r"[A-Za-z0-9+/]{32,}+=*"
_NEXT_LINE = re.compile(
    rf"{_GAP}({_LONG}|[A-Za-z0-9+/=]{{1,31}}+(?={_GAP}(?:END |=[A-Za-z0-9+/]{{4}}|{_LONG})))"
)
_WHOLE_LINE = re.compile(r"""[^A-Za-z0-9]*+([A-Za-z0-9+/=]++)(?:\\[nr]|[^A-Za-z0-9])*+""")


def private_keys(text: str) -> Iterator[list[tuple[int, int]]]:
    """Where each line of each key is. Its armour may stay: it tells a reviewer what was there."""
    done, begun = 0, False
    for armour in _ARMOUR.finditer(text):
        lines: list[tuple[int, int]] = []
        if armour[1] == "BEGIN":
            at = armour.end()
            while line := _NEXT_LINE.match(text, at):
                if line[1] in ("END", "BEGIN"):
                    break
                lines.append(line.span(1))
                at = line.end()
        elif not begun:
            lines = _lines_before(text, done, armour.start())
        done, begun = armour.end(), armour[1] == "BEGIN"
        if any(end - start >= 32 for start, end in lines):
            yield lines


def _lines_before(text: str, floor: int, at: int) -> list[tuple[int, int]]:
    """The tail of a key whose beginning lies outside the hunk or the range of lines."""
    lines = []
    end = text.rfind("\n", floor, at)
    while end > floor:
        start = max(text.rfind("\n", floor, end) + 1, floor)
        if not (line := _WHOLE_LINE.fullmatch(text, start, end)):
            break
        lines.append(line.span(1))
        end = start - 1
    return lines[::-1]
