"""Which code a caller named. Lines are `path:10-40`, or `path#L10-L40` as code hosts write it."""

import os
import re
import unicodedata

from attrs import frozen

from askllm.core.receipt import Pin

Span = tuple[int, int]  # the first line and the last

_RANGE = re.compile(r"(.+)(?::|#L)(\d{1,9})(?:-L?(\d{1,9}))?", re.DOTALL)
_BEFORE_AM_PM = re.compile(r"(?<=\d) (?=[AP]M\b)", re.IGNORECASE)


@frozen
class Selection:
    files: tuple[str, ...] = ()  # paths, folders, globs and `path:10-40`
    diff: str | None = None  # working, staged, a revision or A..B
    patch: str | None = None  # the text of a diff that the caller made
    pin: Pin | None = None  # an earlier diff, in place of those two
    target: str | None = None  # as `Compared` has it
    may_leave: bool = False  # `files` may name single files outside the workspace

    def __bool__(self) -> bool:
        return bool(self.files or self.pin) or self.diff is not None or self.patch is not None


def spellings(name: str) -> list[str]:
    """A Mac may store accents apart, and puts a narrow no-break space in a screenshot's time."""
    forms = (name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD")))
    return list(dict.fromkeys((*forms, *(_BEFORE_AM_PM.sub("\u202f", one) for one in forms))))


def as_on_disk(path: str) -> str:
    return next(filter(os.path.lexists, spellings(path)), path)


def split_range(entry: str) -> tuple[str, Span | None]:
    found = _RANGE.fullmatch(entry)
    return (found[1], (int(found[2]), int(found[3] or found[2]))) if found else (entry, None)
