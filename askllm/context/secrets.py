"""The secret filter: files that are never sent, and values that are blanked in the others.

Fifty patterns over megabytes of diff would take seconds. But every key holds a long unbroken
run of characters that is not made of words, and few lines of code do. `bytes.find` picks those
lines out, and only they meet the patterns. Private keys and passwords have a telltale word.
"""

import hashlib
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from askllm.context.password_arguments import password_arguments
from askllm.context.secret_rules import (
    ASSIGNED,
    KEYS,
    OFTEN_COMMITTED,
    OPENING_QUOTE,
    PLACEHOLDER,
    SAMPLE,
    SECRET_FILES,
    SOURCE_EXTENSIONS,
    TEMPLATE_ENDINGS,
    VALUE_LISTS,
)
from askllm.core.text import REDACTED

_ARMOUR = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
# Between two lines of a key: diff markers, quotes, comment signs, escaped newlines, headers.
_GAP = r"(?:\\[nr]|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,100}|[^A-Za-z0-9=\[]){0,200}+"
_LONG = r"[A-Za-z0-9+/]{32,}+=*"
_NEXT_LINE = re.compile(
    rf"{_GAP}({_LONG}|[A-Za-z0-9+/=]{{1,31}}+(?={_GAP}(?:END |=[A-Za-z0-9+/]{{4}}|{_LONG})))"
)
_WHOLE_LINE = re.compile(r"""[^A-Za-z0-9]*+([A-Za-z0-9+/=]++)(?:\\[nr]|[^A-Za-z0-9])*+""")


@attrs.frozen
class Found:
    kind: str
    line: int
    """Counted from 1, in the text that was filtered."""
    is_sample: bool = False
    digest: str = attrs.field(default="", eq=False)
    """Tells it from another secret, and is too short to stand for it."""

    @property
    def has_known_format(self) -> bool:
        return self.kind == "private key" or any(self.kind == key.kind for key in KEYS)


@attrs.frozen
class Redacted:
    text: str
    """Has the lines of the original, and their diff markers."""
    found: tuple[Found, ...] = ()


class _Span(NamedTuple):
    start: int
    end: int
    kind: str
    """Empty for the further lines of a secret that is already listed."""


_SECRET_FILE = re.compile(rf"(?:^|/)(?:{'|'.join(SECRET_FILES)})(?:\.(?:bak|old|orig)|~)?$")
_OFTEN_COMMITTED = re.compile(rf"(?:^|/)(?:{'|'.join(OFTEN_COMMITTED)})$")
_SOURCE_FILE = re.compile(rf"(?:^|/)(?!(?:{VALUE_LISTS})$)[^/]*\.(?:{SOURCE_EXTENSIONS})$")


def is_secret_file(path: str) -> bool:
    """Whether the name alone says that this file holds credentials."""
    name = path.replace("\\", "/").lower()
    if name.endswith(TEMPLATE_ENDINGS) or not _SECRET_FILE.search(name):
        return False
    return _SOURCE_FILE.search(name) is None


def is_never_committed(path: str) -> bool:
    """Whether this file has no place in a commit, whatever it holds."""
    return is_secret_file(path) and not _OFTEN_COMMITTED.search(path.lower())


def redact(text: str) -> Redacted:
    """Replaces the keys, tokens and passwords in source code or a diff."""
    # One byte for each character, so that offsets carry over.
    plain = text.encode("ascii", "replace")
    spans = _private_key_spans(text)
    for start, end in _lines_with_runs(plain):
        spans += (*_vendor_keys(text, start, end), *_other_keys(text, start, end))
    folded = plain.lower()
    for telltale, kind, pattern in _PASSWORDS:
        for start, end in _lines_with(folded, telltale):
            found = pattern.finditer(text, start, end)
            spans += (_Span(*each.span("value"), kind) for each in found if _is_password(each))
    spans += (_Span(*span, "password") for span in password_arguments(text, folded.decode()))
    return _blank(text, spans)


def known_keys(text: str) -> tuple[Found, ...]:
    """Only the secrets of a known format, which are quicker to find."""
    spans = _private_key_spans(text)
    for start, end in _lines_with_runs(text.encode("ascii", "replace")):
        spans += _vendor_keys(text, start, end)
    return _blank(text, spans).found


def short_digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:6]


def _lines_with(text: bytes, needle: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    while (at := text.find(needle, end)) >= 0:
        start, end = _line_around(text, at)
        yield start, end


def _line_around(text: bytes, at: int) -> tuple[int, int]:
    end = text.find(b"\n", at)
    return text.rfind(b"\n", 0, at) + 1, len(text) if end < 0 else end


def _blank(text: str, spans: list[_Span]) -> Redacted:
    pieces: list[str] = []
    found: list[Found] = []
    done, line = 0, 1
    # The sort is stable: of two rules that match at one place, the more specific names the kind.
    for start, end, kind in sorted(spans, key=lambda span: span.start):
        if start >= done:
            line += text.count("\n", done, start)
            pieces += (text[done:start], REDACTED)
            if kind:
                is_sample = "private key" not in kind and bool(SAMPLE.search(text, start, end))
                found.append(Found(kind, line, is_sample, short_digest(text[start:end])))
            elif found:
                more = short_digest(found[-1].digest + text[start:end])
                found[-1] = attrs.evolve(found[-1], digest=more)
        done = max(done, end)
    return Redacted("".join([*pieces, text[done:]]), tuple(found))


# Keys and tokens

_NAME_CHARS = 120  # looked at in the line above a value
_SHORTEST_RUN = b"x" * 16
_RUN_CHARACTERS = (string.ascii_letters + string.digits + "_-+/").encode()
_RUNS = bytes(b" x"[byte in _RUN_CHARACTERS] for byte in range(256))
_LONG_NAME = re.compile(rb"(?:[A-Z]?[a-z]{2,}+|a_|[A-Z]{1,12}+(?:_|\b)|[_/+-])++(?![A-Za-z0-9])")

# Each branch starts with a literal, which lets `re` skip ahead. Its empty group names the rule.
_BRANCHES = [(prefix, key) for key in KEYS for prefix in key.prefixes.split()]
_KEY = re.compile("|".join(f"{re.escape(prefix)}{key.rest}()" for prefix, key in _BRANCHES))
_NAMED = re.compile(
    rf"""(?:secret|token|credential|password|bearer|basic|[?&]sig|(?-i:(?<!PUBLIC|_CACHE)_KEY)
    |(?:api|access|auth|private|signing|master|encryption|subscription)[_-]?key)
    (?:s|[_-]?(?:access[_-]?)?key(?:_base)?)?
    (?:[_-]?(?:value|prod(?:uction)?|live|staging|dev|test|v?\d))?
    (?=(?:{ASSIGNED}|[ \t]{{1,40}})(?:{OPENING_QUOTE})?(?P<value>[\w+/.~%-]{{16,}}+=*))
    |https?://(?=(?P<user>[\w-]{{20,}}+)@)""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_NAMES = re.compile("secret|token|credential|password|key|bearer|basic|sig=|://")
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}")
_UNSPEAKABLE = re.compile(r"^[^aeiouy]+$|[^aeiouy]{5}|q[^u]|j[^aeious]", re.IGNORECASE)
_TYPE_NAME = re.compile("P(?:rivate|ublic)Key|Token|Secret|Credential|Password")
_HEXADECIMAL = re.compile(r"[0-9a-fA-F-]{24,}")
_DIGITS = re.compile(r"\d+")
_HUNK_HEADING = re.compile(r"@@ [-+, \d]+ @@ ((?=.*[G-Zg-z])[A-Za-z0-9+/]{64,76})\r?$")


def _lines_with_runs(text: bytes) -> Iterator[tuple[int, int]]:
    runs, end = text.translate(_RUNS), 0
    while (at := runs.find(_SHORTEST_RUN, end)) >= 0:
        name = _LONG_NAME.match(text, at)
        if name and not runs.startswith(b"x", name.end()):
            end = name.end()
        else:
            start, end = _line_around(text, at)
            yield start, end


def _vendor_keys(text: str, start: int, end: int) -> Iterator[_Span]:
    for match in _KEY.finditer(text, start, end):
        prefix, key = _BRANCHES[(match.lastindex or 1) - 1]
        if not key.wordlike or _looks_random(match[0].removeprefix(prefix)):
            yield _Span(*match.span(), key.kind)


def _other_keys(text: str, start: int, end: int) -> Iterator[_Span]:
    # A formatter moves a long value to the line below its name.
    above = max(text.rfind("\n", 0, max(start - 1, 0)) + 1, start - _NAME_CHARS)
    if _NAMES.search(text[above:end].lower()):
        for match in _NAMED.finditer(text, above, end):
            group = "value" if match["value"] else "user"
            is_call = text.startswith("(", match.end(group))
            if match.start(group) >= start and _looks_random(match[group]) and not is_call:
                yield _Span(*match.span(group), "secret value")
    # git heads a hunk with an earlier line of the file, which may be a line of a private key.
    if heading := _HUNK_HEADING.match(text, start, end):
        yield _Span(*heading.span(1), "private key")


def _looks_random(value: str) -> bool:
    """Tells `q7Zk2...` from `settings.OAUTH2_TOKEN`: a name is made of words."""
    if len(set(value)) < 8 or _TYPE_NAME.search(value):
        return False
    if _HEXADECIMAL.fullmatch(value):
        return True
    words = [word for word in _WORD.findall(value) if not _UNSPEAKABLE.search(word)]
    if len(_DIGITS.findall(value)) >= 3:
        return sum(map(len, words)) < 0.8 * len(value)
    if sum(map(value.count, "_-./")) * 8 > len(value):
        return False
    return sum(map(len, words)) < 0.7 * len(value)


# Passwords


def _assignment(name: str) -> re.Pattern[str]:
    return re.compile(
        rf"""{name}{ASSIGNED}(?P<quote>{OPENING_QUOTE})?
        (?P<value>(?(quote)[^\s"'`]|[^\s"'`()\[\].,;<]){{8,200}}+)
        (?(quote)["'`]|(?=[\s;"']|</|$))""",
        re.IGNORECASE | re.VERBOSE,
    )


_PASSWORDS = (
    (
        b"://",
        "password in a URL",
        re.compile(
            r"://(?P<user>[^\s/:@]{0,200}+):(?!\d+,)(?P<value>[^\s/\"'`]{4,200})@(?=[\w\[${])"
        ),
    ),
    (b"pass", "password", _assignment("pass(?:word|wd|phrase)?")),
    (b"pwd", "password", _assignment("pwd")),
    (
        b"secret",  # Django's and Flask's hold signs, and so no long run
        "secret value",
        re.compile(
            rf"""secret(?:[_-]?key)?{ASSIGNED}{OPENING_QUOTE}(?=[^"']{{0,200}}?[!@#$%^&*])
            (?P<signs>)(?P<value>[\w!@#$%^&*()=+-]{{20,200}}+)["']""",
            re.ASCII | re.IGNORECASE | re.VERBOSE,
        ),
    ),
)
_NAME = re.compile(r"[A-Za-z_./:-]+\d{0,3}|[a-z]+\d*(?:_[a-z]+\d*)+|[A-Z]+\d*(?:_[A-Z]+\d*)+")


def _is_password(match: re.Match[str]) -> bool:
    value, groups = match["value"], match.groupdict()
    if "signs" in groups:
        return len(_DIGITS.findall(value)) >= 2
    if PLACEHOLDER.search(value):
        return False
    if "user" in groups:
        return value != groups["user"]
    if groups["quote"]:
        return not re.fullmatch(r"[A-Za-z_./:-]+", value) or _looks_random(value)
    # Without quotes it may as well be a variable.
    return not _NAME.fullmatch(value) or _looks_random(value)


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


def _private_key_spans(text: str) -> list[_Span]:
    spans: list[_Span] = []
    for first, *rest in private_keys(text):
        spans += (_Span(*first, "private key"), *(_Span(*line, "") for line in rest))
    return spans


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
