"""The program that runs tree-sitter. parser_process.py starts it, and says why it is one."""

import faulthandler
import functools
import importlib
import marshal
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from tree_sitter import Language, Node, Parser, Query, QueryCursor

from askllm.context.grammars import LAYOUT, Definition, Grammar, Kind, Role, grammar_of

_DEEPEST = 60  # nodes above a definition
_WRAPPERS = ("decorated_definition", "export_statement", "lexical_declaration")


def serve(seconds: float, idle_seconds: float) -> None:
    """The watchdog is a thread of C, so it ends the process even while the parser is stuck."""
    with open(os.devnull, "w") as nowhere:
        while True:
            faulthandler.dump_traceback_later(idle_seconds, exit=True, file=nowhere)
            size = int.from_bytes(sys.stdin.buffer.read(8))
            if not size:
                return
            faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
            answer = marshal.dumps(_answer(*marshal.loads(sys.stdin.buffer.read(size))))
            sys.stdout.buffer.write(len(answer).to_bytes(8) + answer)
            sys.stdout.buffer.flush()


def _answer(question: str, path: str, text: str, places: list[tuple[int, bool]]) -> Any:
    grammar, data = grammar_of(path), text.encode(errors="replace")
    assert grammar
    root = Parser(_language(grammar)).parse(data).root_node
    if question == "parses":
        return not root.has_error
    if question == "definitions":
        return [tuple(one) for one in _definitions(grammar, root, data)]
    offsets, offset, done = {}, 0, 0
    for at, _ in sorted(places):
        offset += len(text[done:at].encode(errors="replace"))
        offsets[at], done = offset, at
    return [
        _role(root.descendant_for_byte_range(offsets[at], offsets[at] + 1) or root, is_called)
        for at, is_called in places
    ]


def _role(node: Node, is_called: bool) -> tuple[Role, int]:
    """With the line on which a call ends, or else 0."""
    if "comment" in node.type:
        return "comment", 0
    if "string" in node.type or node.type == "jsx_text":
        return "string", 0
    parent = node.parent
    is_defining = parent and re.search("definition|declarat|_item|signature|_elem$", parent.type)
    if parent and is_defining and parent.child_by_field_name("name") == node:
        return "definition", 0
    for call in (parent, parent.parent) if parent and is_called else ():
        if call and call.child_by_field_name("arguments"):
            return "call", call.end_point[0] + 1
    return "call" if is_called else "code", 0


def _definitions(grammar: Grammar, root: Node, data: bytes) -> Iterator[Definition]:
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
            signature=LAYOUT.sub("", text(whole.start_byte, end.end_byte)),
            owner=text(owner.start_byte, owner.end_byte) if owner else outer.name if outer else "",
            is_local=is_local,
        )
        around.append((node.end_byte, one))
        yield one


@functools.cache
def _language(grammar: Grammar) -> Language:
    return Language(getattr(importlib.import_module(grammar.module), grammar.entry)())


@functools.cache
def _query(grammar: Grammar) -> Query:
    return Query(_language(grammar), grammar.definitions)
