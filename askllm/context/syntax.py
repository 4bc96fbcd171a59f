"""What a file defines, where it uses a name, and whether it parses.

tree-sitter answers for the languages in grammars.py. For any other, and for a file that is too
large or too strange to parse, definitions are told by their first lines, as git's hunk header is.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from askllm.context import parser_process
from askllm.context.grammars import LAYOUT, Definition, Kind, Role

__all__ = ["Definition", "Mention", "definitions", "guessed_definitions", "mentions", "parses"]

LARGEST = parser_process.LARGEST

_LONGEST_LINE = 400  # that is looked at without a parser
_LONGEST_SIGNATURE = 30  # lines, without a parser
_MOST_MENTIONS = 500  # of one name in one file

_BY_KEYWORD = re.compile(
    r"\s*(?:[a-z]+(?:\(\w+\))? +){0,4}?(?:(?P<type>class|struct|enum|interface|trait|module|object"
    r"|record|protocol|type)|(?P<value>#\s*define|const)|defp?|fn|fun|func|function|sub|proc)"
    r" +(?:\([^()]*\) *)?(?:\w+[.:])?(?P<name>[^\W\d]\w*)(?![\w *]*[\w*] *\()"
)
_BY_SHAPE = re.compile(
    r"\s*(?!(?:return|else|new|throw|await|yield|case|if|for|while|not|assert|echo|raise|do)\b)"
    r"(?:\w[\w:<>,\[\]?]*+[ *&]++)+(?:\w+::)?(?P<name>[^\W\d]\w*) ?\([^;]*$"
    r"|(?:\w+::)?(?P<bare>[^\W\d]\w*) ?\([^;]*\) *\{|(?:export )?(?P<constant>[A-Z][A-Z\d_]+) *="
)
_COMMENT = re.compile(r"^\s*(?:#(?!\s*include)|/?\*\s|/\*|--)|(?:^|\s)(?://|# )")
_RECEIVER = re.compile(r"(\w*)[)\]?!]*(?:(?<!\.)\.|::|->)$")
_CALLED = re.compile(r"(?:::)?(?:<[^()]*>)?[ !]?\(")


class Mention(NamedTuple):
    name: str
    line: int
    column: int  # from 0
    role: Role
    receiver: str | None  # `a` in `a.name`; "" if that is no word; None for a bare name
    last: int  # the line on which a call ends


def parses(path: str, text: str) -> bool | None:
    """None if there is no parser for it, or the file is beyond the parser."""
    verdict: bool | None = parser_process.ask("parses", path, text)
    return verdict


def definitions(path: str, text: str) -> list[Definition]:
    """In the order in which they begin, nested ones too."""
    rows = parser_process.ask("definitions", path, text)
    return guessed_definitions(text) if rows is None else [Definition(*row) for row in rows]


def guessed_definitions(text: str) -> list[Definition]:
    """By the look of first lines, and by indentation. It serves for a fragment too."""
    lines = [line[:_LONGEST_LINE] for line in text.split("\n")]
    found: list[Definition] = []
    around: list[tuple[int, int]] = []  # each open one's indentation, and its place in `found`
    previous = 0
    for number, line in enumerate([*lines, "."], 1):
        if not (code := line.strip()) or (around and number <= found[-1].signature_end):
            previous = number if code else previous
            continue
        indent = len(line) - len(line.lstrip())
        while around and indent <= around[-1][0] and code != "{":
            depth, place = around.pop()
            closes = depth == indent and (code[0] in "})]" or code == "end")
            found[place] = found[place]._replace(last=number if closes else previous)
        previous = number
        if one := _guessed(lines, number):
            if around:
                owner = found[around[-1][1]]
                one = one._replace(owner=owner.name, is_local=owner.kind == "function")
            around.append((indent, len(found)))
            found.append(one)
    return found


def mentions(path: str, text: str, names: Iterable[str], *, exact: bool = True) -> list[Mention]:
    """Where `names` stand as whole words. Without `exact`, each line is judged by its looks."""
    places = [(name, at) for name in names for at in _whole_words(text, name)]
    if not places:
        return []
    lines, positions = text.split("\n"), _positions(text, (at for _, at in places))
    found = [_by_looks(lines, name, *positions[at]) for name, at in places]
    offsets = [(at, one.role == "call") for (_, at), one in zip(places, found, strict=True)]
    roles = parser_process.ask("roles", path, text, offsets) if exact else None
    if roles is None:
        return [_in_its_line(lines, one) for one in found]
    pairs = zip(found, roles, strict=True)
    return [one._replace(role=role, last=last or one.line) for one, (role, last) in pairs]


def _positions(text: str, offsets: Iterable[int]) -> dict[int, tuple[int, int]]:
    """The line and the column of each."""
    found, number, start, done = {}, 1, 0, 0
    for at in sorted(offsets):
        if breaks := text.count("\n", done, at):
            number, start = number + breaks, text.rfind("\n", done, at) + 1
        found[at], done = (number, at - start), at
    return found


def _by_looks(lines: list[str], name: str, number: int, column: int) -> Mention:
    line, end = lines[number - 1], column + len(name)
    before = line[max(0, column - 80) : column]
    role: Role = "call" if _CALLED.match(line[end : end + 80]) else "code"
    receiver = _RECEIVER.search(before) if before.endswith((".", "::", "->")) else None
    return Mention(name, number, column, role, receiver[1] if receiver else None, number)


def _in_its_line(lines: list[str], mention: Mention) -> Mention:
    if _COMMENT.search(lines[mention.line - 1][: min(mention.column, _LONGEST_LINE)]):
        return mention._replace(role="comment")
    one = _guessed(lines, mention.line)
    return mention._replace(role="definition") if one and one.name == mention.name else mention


def _whole_words(text: str, name: str) -> Iterator[int]:
    at, count = -1, 0
    while count < _MOST_MENTIONS and (at := text.find(name, at + 1)) >= 0:
        beside = text[max(0, at - 1) : at] + text[at + len(name) : at + len(name) + 1]
        if not any(sign.isalnum() or sign == "_" for sign in beside):
            count += 1
            yield at


def _guessed(lines: list[str], number: int) -> Definition | None:
    line = lines[number - 1][:_LONGEST_LINE] if number <= len(lines) else ""
    kind: Kind
    if found := _BY_KEYWORD.match(line):
        name = found["name"]
        kind = "type" if found["type"] else "value" if found["value"] else "function"
    elif found := _BY_SHAPE.match(line):
        name = found["name"] or found["bare"] or found["constant"]
        kind = "value" if found["constant"] else "function"
    else:
        return None
    end, text = number, line
    while text.count("(") > text.count(")") and end < min(len(lines), number + _LONGEST_SIGNATURE):
        end, text = end + 1, f"{text}\n{lines[end][:_LONGEST_LINE]}"
    signature = found[0] if kind == "value" else text.partition("{")[0]
    return Definition(name, kind, number, end, end, LAYOUT.sub("", signature))
