"""Edits as Markdown blocks, for a model that cannot be held to a schema."""

import re
from itertools import pairwise

from askllm.features.edits.result import Edit, Reading

INSTRUCTIONS = """\
Answer the request above with edits that someone else will apply. Edit only files that you've read.
Write every change as one block of exactly this form:

**FILE: path/in/the/project:number of the first old line**
````
OLD:
whole lines, copied exactly but without line numbers, enough of them to occur only once in the file
NEW:
the lines that take their place
````

Leave OLD empty for a new file, and NEW empty to delete lines. Make the fence longer than any run of
backticks inside it. If nothing needs to change, say why and write no block."""

_OPENING = re.compile(
    r"^[ \t#>*\d.-]*+FILE:(?P<place>[^\n]*+)\n\s*+(?P<fence>`{3,}+)[^\n]*+\nOLD:[ \t]*+$",
    re.MULTILINE,
)
_PLACE = re.compile(r"(.*?)(?::(\d{1,9})(?:-\d+)?)?")
_FENCE = re.compile(r" {0,3}(`{3,}+)([^`]*+)")
# A form that Gemini sometimes writes instead. Each part is a heading, code and an end mark.
_PART = re.compile(r"^(/old/|\\new\\) \* (.{1,4096}?) 'start:' (\d{1,9})[ \t]*+\n", re.MULTILINE)
_PART_END = re.compile(r"^// 'end:' \d", re.MULTILINE)


def read(text: str) -> Reading:
    text = text.replace("\r\n", "\n")
    openings = list(_OPENING.finditer(text))
    if not openings and _PART.search(text):
        return _read_parts(text)
    ends = [*(opening.start() for opening in openings), len(text)][1:]
    edits, problems = [], []
    for opening, end in zip(openings, ends, strict=True):
        place = _PLACE.fullmatch(opening["place"].strip(" \t*`"))
        assert place
        file = place[1].strip(" `")
        lines = text[opening.end() + 1 : end].split("\n")
        close, is_certain = _closing_line(lines, len(opening["fence"]))
        dividers = [n for n, line in enumerate(lines[:close]) if line.rstrip() == "NEW:"]
        if close is None or not dividers:
            problems.append(f"An edit of {file} is incomplete, and was left out.")
            continue
        edits.append(
            Edit(
                file=file,
                start_line=int(place[2]) if place[2] else None,
                old_code="\n".join(lines[: dividers[0]]).rstrip(),
                new_code="\n".join(lines[dividers[0] + 1 : close]).rstrip(),
                check=None if is_certain and len(dividers) == 1 else "unclear",
            )
        )
    if (unread := len(re.findall(r"^\*\*FILE:", text, re.MULTILINE)) - len(openings)) > 0:
        problems.append(f"{unread} edit(s) have no OLD part in a code fence, and were left out.")
    return Reading(tuple(edits), tuple(problems))


def _read_parts(text: str) -> Reading:
    _, *pieces = _PART.split(text)
    parts = [pieces[at : at + 4] for at in range(0, len(pieces), 4)]
    edits = []
    for (old, file, line, before), (new, same_file, _, after) in pairwise(parts):
        codes = [_PART_END.split(code, maxsplit=1) for code in (before, after)]
        if (old, new, file) == ("/old/", "\\new\\", same_file) and all(code[1:] for code in codes):
            old_code, new_code = (code[0].rstrip() for code in codes)
            edits.append(
                Edit(file=file, start_line=int(line), old_code=old_code, new_code=new_code)
            )
    unread = len(parts) - 2 * len(edits)
    problem = f"{unread} old or new part(s) make no whole edit of one file, and were left out."
    return Reading(tuple(edits), (problem,) if unread else ())


def _closing_line(lines: list[str], width: int) -> tuple[int | None, bool]:
    """The last line that could close the block, and whether it is the only one that could.

    Models nest fences of one width. One that names a language can only open, so it pairs with the
    next bare one; any other bare fence may be the edit's own text or the end of the block.
    """
    closers, nested = [], False
    for number, line in enumerate(lines):
        fence = _FENCE.fullmatch(line)
        if not fence or len(fence[1]) < width:
            continue
        if fence[2].strip():
            nested = True
        elif nested:
            nested = False
        else:
            closers.append(number)
    return (closers[-1] if closers else None), len(closers) == 1
