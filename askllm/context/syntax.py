"""What a file defines, where it uses a name, and whether it parses.

tree-sitter answers for the languages in grammars.py. For any other, and for a file that is too
large or too strange to parse, definitions are told by their first lines, as git's hunk header is.
"""

import bisect
import functools
import importlib
import posixpath
import re
import time
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import TYPE_CHECKING, Literal, NamedTuple

from askllm.context.grammars import GRAMMARS, Grammar

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

LARGEST = 1_000_000  # characters that are parsed

_SECONDS = 2  # of CPU for one file: recovering from errors can take quadratic time
_CHUNK = 1024  # bytes that the parser gets between two looks at the clock
_DEEPEST = 60  # nodes above a definition
_MOST_INDENTS = 200  # Python's scanner keeps its levels in a buffer of fixed size
_LONGEST_LINE = 400  # that is looked at without a parser
_LONGEST_SIGNATURE = 30  # lines, without a parser
_MOST_MENTIONS = 500  # of one name in one file

_WRAPPERS = ("decorated_definition", "export_statement", "lexical_declaration")
_LAYOUT = re.compile(r"(?:#|//) .*|,(?=\s*[)\]>}])|\s+")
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

Kind = Literal["function", "type", "value", "import", "block"]
Role = Literal["call", "code", "definition", "string", "comment"]


class Definition(NamedTuple):
    """Lines count from 1, and each range holds its end."""

    name: str
    kind: Kind  # a `block`, such as Rust's `impl`, adds to a type that is defined elsewhere
    first: int  # with its decorators
    signature_end: int
    last: int
    signature: str  # without its layout: to compare, not to show
    owner: str = ""  # the definition that it belongs to
    is_local: bool = False  # to a function


class Mention(NamedTuple):
    name: str
    line: int
    column: int  # from 0
    role: Role
    receiver: str | None  # `a` in `a.name`; "" if that is no word; None for a bare name
    last: int  # the line on which a call ends


def parses(path: str, text: str) -> bool | None:
    """None if there is no parser for it, or the file is beyond the parser."""
    root = _parse(path, text)
    return None if root is None else not root.has_error


def definitions(path: str, text: str) -> list[Definition]:
    """In the order in which they begin, nested ones too."""
    root, grammar = _parse(path, text), _grammar(path)
    if root is None or grammar is None:
        return guessed_definitions(text)
    return list(_definitions(grammar, root, _encoded(text)))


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
    root, lines = _parse(path, text) if exact else None, text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    found = []
    for name, at in places:
        row = bisect.bisect_right(starts, at) - 1
        line, column, last = lines[row], at - starts[row], row + 1
        before = line[max(0, column - 80) : column]
        after = line[column + len(name) : column + len(name) + 80]
        role: Role = "call" if _CALLED.match(after) else "code"
        if root is not None and column < _LONGEST_LINE:
            offset = len(_encoded(line[:column]))
            node = root.descendant_for_point_range((row, offset), (row, offset + 1))
            role, last = _role(node, role, last) if node else (role, last)
        elif _COMMENT.search(before):
            role = "comment"
        elif (one := _guessed(lines, row + 1)) and one.name == name:
            role = "definition"
        receiver = _RECEIVER.search(before) if before.endswith((".", "::", "->")) else None
        found.append(Mention(name, row + 1, column, role, receiver[1] if receiver else None, last))
    return found


def _whole_words(text: str, name: str) -> Iterator[int]:
    at, count = -1, 0
    while count < _MOST_MENTIONS and (at := text.find(name, at + 1)) >= 0:
        beside = text[max(0, at - 1) : at] + text[at + len(name) : at + len(name) + 1]
        if not any(sign.isalnum() or sign == "_" for sign in beside):
            count += 1
            yield at


def _role(node: "Node", seeming: Role, line: int) -> tuple[Role, int]:
    if "comment" in node.type:
        return "comment", line
    if "string" in node.type or node.type == "jsx_text":
        return "string", line
    parent = node.parent
    is_defining = parent and re.search("definition|declarat|_item|signature|_elem$", parent.type)
    if parent and is_defining and parent.child_by_field_name("name") == node:
        return "definition", line
    for call in (parent, parent.parent) if parent and seeming == "call" else ():
        if call and call.child_by_field_name("arguments"):
            return seeming, call.end_point[0] + 1
    return seeming, line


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
    return Definition(name, kind, number, end, end, _LAYOUT.sub("", signature))


def _definitions(grammar: Grammar, root: "Node", data: bytes) -> Iterator[Definition]:
    from tree_sitter import QueryCursor

    def text(start: int, end: int) -> str:
        return data[start : min(end, start + 4000)].decode(errors="replace")

    cursor = QueryCursor(_query(grammar))
    cursor.set_max_start_depth(_DEEPEST)
    matches = ({key: nodes[0] for key, nodes in each.items()} for _, each in cursor.matches(root))
    around: list[tuple[int, Definition]] = []  # with the byte at which each ends
    for parts in sorted(matches, key=lambda parts: parts["name"].start_byte):
        kind: Kind = next(k for k in ("function", "type", "value", "import", "block") if k in parts)
        node, name = parts[kind], parts["name"]
        while around and around[-1][0] <= name.start_byte:
            around.pop()
        outer = around[-1][1] if around else None
        is_local = bool(outer and (outer.is_local or outer.kind == "function"))
        value = node.child_by_field_name("value") or node.child_by_field_name("right")
        if kind == "value" and value and value.type in grammar.functions:
            kind, body = "function", value.child_by_field_name("body")
        elif kind == "value" and is_local:
            continue
        else:
            body = value or node.child_by_field_name("body") or parts.get("body")
        whole = node
        while kind != "import" and (parent := whole.parent) and parent.type in _WRAPPERS:
            whole = parent
        before_body = body.prev_sibling if body else None
        while before_body and "comment" in before_body.type:
            before_body = before_body.prev_sibling
        end = before_body or node
        owner = parts.get("owner")
        one = Definition(
            name=text(name.start_byte, name.end_byte),
            kind=kind,
            first=whole.start_point[0] + 1,
            signature_end=end.end_point[0] + 1,
            last=node.end_point[0] + 1,
            signature=_LAYOUT.sub("", text(whole.start_byte, end.end_byte)),
            owner=text(owner.start_byte, owner.end_byte) if owner else outer.name if outer else "",
            is_local=is_local,
        )
        around.append((node.end_byte, one))
        yield one


def _parse(path: str, text: str) -> "Node | None":
    if not (grammar := _grammar(path)) or len(text) > LARGEST:
        return None
    if len(set(re.findall(r"\n[ \t]+", text))) > _MOST_INDENTS:
        return None
    from tree_sitter import Parser

    data, deadline = _encoded(text), time.thread_time() + _SECONDS

    def read(at: int, _: object) -> bytes:
        return data[at : at + _CHUNK] if time.thread_time() < deadline else b""

    tree = Parser(_language(grammar)).parse(read)
    return tree.root_node if time.thread_time() < deadline else None


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def _grammar(path: str) -> Grammar | None:
    return GRAMMARS.get(posixpath.splitext(path)[1].lower())


@functools.cache
def _language(grammar: Grammar) -> "Language":
    from tree_sitter import Language

    return Language(getattr(importlib.import_module(grammar.module), grammar.entry)())


@functools.cache
def _query(grammar: Grammar) -> "Query":
    from tree_sitter import Query

    return Query(_language(grammar), grammar.definitions)
