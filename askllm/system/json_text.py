"""Changing one value in JSON text, and leaving every other character as it is.

Parsing and writing a whole file again would drop its comments and layout, and round its numbers.
"""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple, NoReturn

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_GAP = re.compile(r"[\s,:]*")
_LINE_END = re.compile(r"\r\n|\n|\r")


class _Member(NamedTuple):
    key: str | int  # in an array, its index
    start: int
    value: int
    end: int


def _no_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")


def _integer(digits: str) -> float:
    return int(digits) if len(digits) < 100 else float(digits)  # `int` refuses very long ones


_DECODER = json.JSONDecoder(parse_int=_integer, parse_constant=_no_constant)


def parse(text: str, *, comments: bool) -> Any:
    """With `comments`, trailing commas are allowed too. Raises ValueError."""
    plain = _plain(text) if comments else text
    return _DECODER.decode(plain) if plain.strip() else {}


def inexact_number(text: str) -> str | None:
    """The first number that would change if JavaScript read this text and wrote it back."""
    numbers: list[str] = []
    json.loads(text.strip() or "{}", parse_int=numbers.append, parse_float=numbers.append)
    for number in numbers:
        if len(number) > 100 or re.search(r"[eE][-+]?\d{4}", number):
            return number
        if Decimal(number) != Decimal(repr(float(number))):
            return number
    return None


def put(text: str, path: Sequence[str | int], value: Any) -> str:
    """Set the value at `path`. Missing objects on the way are made, and an array may grow."""
    newline = found[0] if (found := _LINE_END.search(text)) else "\n"
    if not _plain(text).strip():
        text = f"{text.rstrip()}{newline if text.strip() else ''}{{}}{newline}"
    plain = _plain(text)
    step = found[1] if (found := re.search(r'[\r\n]([ \t]+)"', plain)) else "  "

    def written(value: Any, indent: str | None) -> str:
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, ensure_ascii=False, indent=step).replace("\n", newline + indent)

    opening, depth, members, member = _descend(plain, path)
    if member:
        indent = _own_line_indent(plain, member.start)
        return text[: member.value] + written(value, indent) + text[member.end :]
    for key in reversed(path[depth + 1 :]):
        value = {key: value}
    closing = _past_gap(plain, members[-1].end if members else opening + 1)
    place = len(text[:closing].rstrip())  # after any comment on the last member
    name = "" if plain[opening] == "[" else f"{json.dumps(path[depth])}: "
    if not members:
        line = _LINE_END.split(plain[:opening])[-1]
        outer = line[: len(line) - len(line.lstrip(" \t"))]
        added = f"{newline}{outer}{step}{name}{written(value, outer + step)}{newline}{outer}"
        return text[:place] + added + text[closing:]
    indent, last = _own_line_indent(plain, members[-1].start), members[-1].end
    lead = newline + (indent or "") if _LINE_END.search(text, last, closing) or indent else " "
    added = f"{lead}{name}{written(value, indent)}"
    if "," in _blanked(_COMMENT, text[last:closing]):
        return f"{text[:place]}{added},{text[place:]}"
    return f"{text[:last]},{text[last:place]}{added}{text[place:]}"


def delete(text: str, path: Sequence[str | int]) -> str:
    plain, commas = _plain(text), _blanked(_COMMENT, text)
    opening, _, members, member = _descend(plain, path)
    assert member
    start, after = member.start, _past_gap(plain, member.end)
    if len(members) == 1 and not (text[opening + 1 : start] + text[member.end : after]).strip():
        return text[: opening + 1] + text[after:]
    comma, end = commas.find(",", member.end, after), member.end
    if comma >= 0:
        text = text[:comma] + text[comma + 1 :]
    elif len(members) > 1:
        comma = commas.find(",", members[-2].end, start)
        text, start, end = text[:comma] + text[comma + 1 :], start - 1, end - 1
    before = text[:start].rstrip(" \t")
    if re.match(r"[ \t]*[\r\n]", text[end:]):  # its line would be left empty
        before = before.removesuffix("\n").removesuffix("\r")
    return before + text[end:]


def _descend(
    plain: str, path: Sequence[str | int]
) -> tuple[int, int, list[_Member], _Member | None]:
    """The innermost object on `path`: its place, depth and members, and the one that is sought."""
    opening, depth = _past_gap(plain, 0), 0
    while True:
        members = _members(plain, opening)
        named = [member for member in members if member.key == path[depth]]
        if len(named) > 1:
            raise ValueError(f'the key "{path[depth]}" appears twice')
        if not named or depth == len(path) - 1:
            return opening, depth, members, next(iter(named), None)
        opening, depth = named[0].value, depth + 1


def _members(plain: str, opening: int) -> list[_Member]:
    members, end, is_array = list[_Member](), opening + 1, plain[opening] == "["
    while plain[start := _past_gap(plain, end)] not in "}]":
        key, end = (len(members), start) if is_array else _DECODER.raw_decode(plain, start)
        _, end = _DECODER.raw_decode(plain, value := _past_gap(plain, end))
        members.append(_Member(key, start, value, end))
    return members


def _past_gap(plain: str, at: int) -> int:
    gap = _GAP.match(plain, at)
    return gap.end() if gap else at


def _own_line_indent(plain: str, at: int) -> str | None:
    before = plain[:at].rstrip(" \t")
    return plain[len(before) : at] if before.endswith(("\n", "\r")) else None


def _plain(text: str) -> str:
    """Strict JSON of the same length, so that places in it are places in `text`."""
    return _blanked(_LAST_COMMA, _blanked(_COMMENT, text))


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)
