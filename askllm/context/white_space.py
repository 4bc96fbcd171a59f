"""Whether two versions of a file differ only in white space that cannot matter.

Only the languages named here qualify, and only empty lines, the ends of lines, and the width of
a gap. What may lie in a string must be the same to the letter.
"""

import posixpath
import re
from collections.abc import Iterator

from askllm.context.patch import Change, new_endings
from askllm.context.versions import Versions

_INDENTED = ("py", "pyi")
_BRACED = (
    *("c", "h", "cc", "cpp", "cxx", "hh", "hpp", "cs", "java", "kt", "go", "rs", "swift"),
    *("js", "mjs", "cjs", "ts", "mts", "cts", "css", "json", "proto"),
)
_PYTHON = re.compile(
    r"""\#.*|(?P<long>"{3}|'{3})(?:\\[\s\S]|[^\\])*?(?:(?P=long)|\Z)"""
    r"""|(?P<short>["'])(?:\\[\s\S]|[^\\\n])*?(?:(?P=short)|$)""",
    re.MULTILINE,
)
# Telling where such a string ends takes a parser, so all up to the file's last quote may be in it.
_LONG_STRING = re.compile(r'`|"""|R"|@\$?"|\#/')
_RUST_STRING = re.compile('"')
_LAST_QUOTE = re.compile(r'(?s:.*)(?:[`"]|/\#)')
_MARKUP_OR_DIRECTIVE = re.compile(r'</|/>|import "C"|//go:|// \+build')
_MAY_HOLD_TEXT = re.compile(r"""["'/#\r]""")  # a lone CR may end a line
_GAP = re.compile(r"[ \t]+")
_NEW_ENDINGS = (new_endings("LF", "CRLF"), new_endings("CRLF", "LF"))


def may_be_white_space(change: Change) -> bool:
    """From the hunks alone, so that few files have to be read whole."""
    if _language(change.new) not in (*_INDENTED, *_BRACED) or change.is_link or change.remarks:
        return False
    if change.added or change.deleted or change.old != change.new or change.pinned_note is not None:
        return False
    if change.recoding not in ("", *_NEW_ENDINGS) or not (change.hunks or change.recoding):
        return False
    old, new = ("".join(one.text for one in change.lines if one.mark != mark) for mark in "+-")
    return _GAP.sub("", old) == _GAP.sub("", new)


def is_white_space(change: Change, versions: Versions | None) -> bool:
    """Of a change that may be. Without `versions`, nothing says what its hunks lie in."""
    language = _language(change.new)
    if not versions:
        if language != "json":  # which has no string of several lines
            return False
        lines = change.lines
        versions = Versions(*([one.text for one in lines if one.mark != mark] for mark in "+-"))
    old, new = ("\n".join(lines) for lines in versions)
    if "#!" in (old[:2], new[:2]) and (change.recoding or versions.old[:1] != versions.new[:1]):
        return False
    if language not in (*_INDENTED, "json") and _MARKUP_OR_DIRECTIVE.search(old):
        return False
    return [*_essence(language, old)] == [*_essence(language, new)]


def _language(path: str) -> str:
    return posixpath.splitext(path)[1][1:].lower()


def _essence(language: str, text: str) -> Iterator[str]:
    exact = set[int]()
    line, at = 0, 0
    for start, end in _long_strings(language, text):
        line += text.count("\n", at, start)
        exact.update(range(line, line + text.count("\n", start, end) + 1))
        at = start
    is_continued = False
    for number, whole in enumerate(text.split("\n")):
        code = whole.strip(" \t")
        if number in exact or is_continued or code.endswith("\\"):
            yield whole
        elif code:
            indent = whole[: whole.index(code)] if language in _INDENTED else ""
            yield indent + (code if _MAY_HOLD_TEXT.search(code) else _GAP.sub(" ", code))
        is_continued = code.endswith("\\")


def _long_strings(language: str, text: str) -> Iterator[tuple[int, int]]:
    if language in _INDENTED:
        yield from (found.span() for found in _PYTHON.finditer(text) if "\n" in found[0])
    elif language != "json":
        first = (_RUST_STRING if language == "rs" else _LONG_STRING).search(text)
        if first and (last := _LAST_QUOTE.match(text)):
            yield first.start(), last.end()
