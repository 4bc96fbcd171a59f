"""Lines of a file: `path:10-40`, or `path#L10-L40` as editors and code hosts write it."""

import re

Span = tuple[int, int]  # the first line and the last

_RANGE = re.compile(r"(.+)(?::|#L)(\d{1,9})(?:-L?(\d{1,9}))?", re.DOTALL)


def split_range(entry: str) -> tuple[str, Span | None]:
    found = _RANGE.fullmatch(entry)
    return (found[1], (int(found[2]), int(found[3] or found[2]))) if found else (entry, None)
