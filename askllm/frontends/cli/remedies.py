"""Errors and warnings name a call's arguments as the tools do. A command has its own names."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_WORKSPACE = {"workspace": "--workspace"}
_CODE = _WORKSPACE | {"files": "--file", "diff": "--diff", "reasoningEffort": "--effort"}
_ASKING = _CODE | {"sessionId": "--session", "continueFrom": "--continue"}
_MENTIONS = {"files": "the prompt"}  # whose @path is the only way to attach a file

NAMES: Mapping[str, Mapping[str, str]] = {
    "ask": _ASKING | {"system": "--system", "schema": "--schema"},
    "compare": _CODE | {"continueFrom": "--continue"},
    "brainstorm": _CODE,
    "review": _CODE
    | {"minConfidence": "--min-confidence", "maxParts": "--max-parts", "failOn": "--fail-on"}
    | {"paths": "--path", "intent": "--intent", "ignore": "--ignore", "fresh": "--fresh"}
    | {"sinceLast": "--since-last", "pr": "--pr", "post": "--post"},
    "diff": _WORKSPACE | {"files": "files to `askllm review --file`", "diff": "`askllm diff`"},
    "repl": _WORKSPACE | _MENTIONS | {"sessionId": "/session"},
    "show": _ASKING,  # a job that failed says how to ask again
}
WITHOUT_FLAGS = _MENTIONS | {"workspace": "the working folder"}

# A name in camel case is no English word, so it needs no quotes.
_ARGUMENT = re.compile(r"`(\w+)`|\b([a-z]+[A-Z]\w+)\b")
_in_use: ContextVar[Mapping[str, str] | None] = ContextVar("names", default=None)


@contextmanager
def named_as(names: Mapping[str, str] | None) -> Iterator[None]:
    token = _in_use.set(names)
    try:
        yield
    finally:
        _in_use.reset(token)


def reworded(message: str) -> str:
    names = _in_use.get() or {}
    return _ARGUMENT.sub(lambda found: names.get(found[1] or found[2], found[0]), message)
