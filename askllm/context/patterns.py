"""Gitignore patterns: as git reads them, and as their writer may have meant them.

People bring the spellings of shells, editors and Windows to a list of what must not be sent, and
git's reading of those silently matches nothing. So a pattern that withholds counts under every
reading, and one that makes an exception under git's alone.
"""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

from pathspec import GitIgnoreSpec, PathSpec

MOST_ALTERNATIVES = 256

_MOST_BRACKETS = 5  # in one pattern, that are tried both ways in every combination
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_BRACKETS = re.compile(r"((?<!\\)\[+[^\]/]*\]+)")
_CHOICE = re.compile(r"([@+?]?)\(([^()]*\|[^()]*|(?<=[@+?]\()[^()]*)\)")
_SEQUENCE = re.compile(r"\{(\d{1,9})\.\.(\d{1,9})\}")
_ELSEWHERE = re.compile(r"[/~$%]|\.\./|[a-z]:/")
_CLASSES = {"digit": "0-9", "lower": "a-z", "upper": "A-Z", "alpha": "a-zA-Z", "alnum": "a-zA-Z0-9"}
_EVERYTHING = ("*", "**", "**/*")


class PatternError(ValueError):
    """Says what is wrong, in words that follow the pattern itself."""


class TooManyBracesError(PatternError):
    pass


class Withheld:
    """A list of what must not be sent. Paths are relative to `folder`, in any letter case."""

    def __init__(self, patterns: Iterable[str], folder: Path) -> None:
        self._lines = [line for pattern in patterns for line in withholding(pattern, folder)]
        self._spec = GitIgnoreSpec.from_lines(self._lines)
        self._folders = {"": False}

    def matches(self, path: str) -> bool:
        path = _folded(path)
        verdict = self._spec.check_file(path)
        if verdict.include:
            return True
        # `!*.md` does not reach into a folder that is withheld, but `!private/notes.md` does.
        if verdict.index is not None and re.search(r"[^!*/]/.", self._lines[verdict.index]):
            return False
        return self._holds(parent(path))

    def _holds(self, folder: str) -> bool:
        if folder not in self._folders:
            verdict = self._spec.check_file(folder)
            is_named = verdict.include and self._lines[verdict.index or 0] not in _EVERYTHING
            self._folders[folder] = is_named or self._holds(parent(folder))
        return self._folders[folder]


class Admitted:
    """A list of all that may be sent, less what its `!` patterns withhold."""

    def __init__(self, patterns: Iterable[str], folder: Path) -> None:
        patterns = [_tidied(_folded(pattern)) for pattern in patterns]
        lines = ["*"] if all(pattern.startswith("!") for pattern in patterns) else []
        has_withheld = False
        for pattern in patterns:
            if pattern.startswith("!"):
                has_withheld = True
                lines += (f"!{line}" for line in withholding(pattern[1:], folder))
            elif has_withheld:
                lines.append(pattern)
            else:
                lines += (line for one in alternatives(pattern) for line in _brackets(one))
        # The last match decides. By git's order, `!docs/` would not undo `*.py` for docs/a.py.
        self._spec = PathSpec.from_lines("gitignore", filter(is_valid, lines))

    def matches(self, path: str) -> bool:
        return self._spec.match_file(_folded(path))


def as_git_reads(lines: Iterable[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(
        filter(is_valid, map(_ranged, lines))
    )  # git too skips a bad line


def is_valid(pattern: str) -> bool:
    if re.search(r"(?<!\\)\[\[", pattern):  # pathspec knows no set within a set
        return False
    try:
        return any(one.include is not None for one in GitIgnoreSpec.from_lines([pattern]).patterns)
    except (ValueError, re.error):
        return False


def withholding(pattern: str, folder: Path) -> list[str]:
    """The gitignore lines that together hold all that `pattern` can mean."""
    pattern = _folded(pattern)
    if not pattern:
        return []
    if pattern.startswith("!"):
        if not pattern.strip("! "):
            raise PatternError("is no gitignore pattern")
        return [*filter(is_valid, [_tidied(pattern), f"\\{pattern}"])]  # a name may begin so
    readings = [pattern]
    for read in (_notations, _choices, _listed, _paths):
        readings = [*dict.fromkeys(new for old in readings for new in (old, *read(old)) if new)]
    readings += [inside for one in readings for inside in _within(one, folder)]
    if pattern.startswith(("../", "..\\")) and not any(one[0] == "/" for one in readings):
        raise PatternError("leads out of this folder")
    lines = (re.sub("^(?=[#!])", r"\\", line) for one in readings for line in _brackets(one))
    if not (valid := [*filter(is_valid, dict.fromkeys(lines))]):
        raise PatternError("is no gitignore pattern")
    return valid


def alternatives(pattern: str) -> list[str]:
    """`*.{ts,tsx}` as two patterns."""
    patterns, done = [pattern], list[str]()
    while patterns:
        if len(patterns) + len(done) > MOST_ALTERNATIVES:
            raise TooManyBracesError("has too many braces")
        one = patterns.pop()
        if found := _BRACES.search(one):
            words = reversed(found[1].split(","))
            patterns += (one[: found.start()] + word.strip() + one[found.end() :] for word in words)
        else:
            done.append(one)
    return done


def as_typed(path: str) -> str:
    """As a pattern would spell it. Bytes that the locale cannot read reach us as surrogates."""
    if path.isascii():
        return path
    try:
        name = path.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return path
    return re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) - 0xDC00), name)  # Latin-1


def parent(path: str) -> str:
    return path[: path.rstrip("/").rfind("/") + 1]


def _folded(text: str) -> str:
    """On macOS, other spellings of a path open the same file."""
    return unicodedata.normalize("NFC", as_typed(text)).lower()


def _ranged(pattern: str) -> str:
    """Git knows `[[:digit:]]`, which pathspec takes only as `[0-9]`."""
    return re.sub(r"\[:(\w+):\]", lambda name: _CLASSES.get(name[1], name[0]), pattern)


def _tidied(pattern: str) -> str:
    """`./private` and `private\\notes` can mean only one thing."""
    return re.sub(r"\\(?=\w)", "/", re.sub(r"^(!?)\.[/\\]", r"\1/", _ranged(pattern)))


def _notations(pattern: str) -> Iterator[str]:
    """Without what was pasted along with it, and as Windows or a regular expression spells it."""
    pattern = re.sub(r"[\u200b\ufeff]|\s+#\s.*|(?::|#l)\d+(?:-l?\d+)?$", "", pattern)
    yield (pattern := pattern.strip("\"'`\u2018\u2019\u201c\u201d"))
    yield _tidied(pattern)
    yield pattern.replace("\\", "/")
    if re.search(r"^\^|\$$|\\\.", pattern):
        glob = re.sub(r"(?<!\\)\.[*+]", "**", pattern.removesuffix("$")).replace("\\.", ".")
        yield re.sub(r"^\^", "/", re.sub(r"^(?=\.)", "*", glob))


def _choices(pattern: str) -> list[str]:
    """`{a,b}`, `{1..3}`, `{a}`, `(a|b)` and `@(a|b)`."""

    def numbers(found: re.Match[str]) -> str:
        first, last = sorted(map(int, found.groups()))
        width = len(found[1]) if found[1].startswith("0") else 1
        shown = range(first, last + 1)[: MOST_ALTERNATIVES + 1]
        return "{" + ",".join(f"{number:0{width}}" for number in shown) + "}"

    def words(found: re.Match[str]) -> str:
        return "{" + found[2].replace("|", ",") + "," * (found[1] == "?") + "}"

    found = alternatives(_CHOICE.sub(words, _SEQUENCE.sub(numbers, pattern)))
    return [*found, *(re.sub(r"(?<!\{)\{([^{}]+)\}", r"\1", one) for one in found)]


def _listed(pattern: str) -> list[str]:
    """Several in one string. A space parts them only if none is a plain word of a name."""
    if _BRACES.search(pattern) or _CHOICE.search(pattern):
        return []
    parts = [part.strip() for part in re.split(r"[,;|\n](?![^\[]*\])", pattern)]
    words = pattern.split()
    return parts + (words if all(re.search(r"[*/.]", word) for word in words) else [])


def _paths(pattern: str) -> Iterator[str]:
    """`./a//b`, `src/**.sql`, and `.sql` for every file that ends so."""
    plain = posixpath.normpath(pattern).replace("//", "/")
    if plain == ".":
        yield "/*"
        return
    plain = "/" * pattern.startswith("./") + plain + "/" * pattern.endswith("/")
    yield plain
    yield re.sub(r"(?<=[^/*])\*\*", "*/**", re.sub(r"\*\*(?=[^/*])", "**/*", plain))
    if plain.endswith("/*"):
        yield f"{plain}/**"
    if re.fullmatch(r"\.\w+", pattern):
        yield f"*{pattern}"


def _within(pattern: str, folder: Path) -> Iterator[str]:
    """A path that begins above `folder`, perhaps as it is on a colleague's machine."""
    if _ELSEWHERE.match(pattern) or not os.path.lexists(folder / folder.name):
        for found in re.finditer(rf"(?<![^/]){re.escape(_folded(folder.name))}(?=/.)", pattern):
            yield pattern[found.end() :]


def _brackets(pattern: str) -> Iterator[str]:
    """`[id]` is one of two letters to git, and a folder's name to a web framework."""

    def literal(text: str) -> str:
        return re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", text)

    yield from (pattern, literal(pattern))
    parts = _BRACKETS.split(pattern)
    if 1 < len(parts) // 2 <= _MOST_BRACKETS:
        ways = ((part, literal(part)) if at % 2 else (part,) for at, part in enumerate(parts))
        yield from map("".join, product(*ways))
