"""Typed answers: their shapes, and how one is picked out of what a model wrote."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeVar

import msgspec

from askllm.core.findings import Severity
from askllm.core.text import well_formed

Text = Annotated[str, msgspec.Meta(min_length=1)]


class Finding(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: Text
    severity: Severity
    confidence: Annotated[int, msgspec.Meta(ge=0, le=100)]
    title: Text
    evidence: Text
    recommendation: Text
    file: Text | None
    line: Annotated[int, msgspec.Meta(gt=0, le=2**53 - 1)] | None


class ReviewPayload(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    summary: str
    findings: tuple[Finding, ...]


Shape = TypeVar("Shape")

_OPENING = re.compile(r'\{\s*"')
_STRING_OR_BRACE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}]', re.DOTALL)


def closed_object(**properties: Any) -> dict[str, Any]:
    """An object's schema as the vendors' strict modes take it: these keys, and all of them."""
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties} | closed


def first_fitting(text: str, shape: type[Shape]) -> Shape | None:
    """The first top-level JSON object in `text` that fits `shape`, among prose and fences."""
    for candidate in top_level_objects(text):
        try:
            return parse(candidate, shape)
        except ValueError:
            continue
    return None


def parse(
    candidate: str, shape: type[Shape], tidy: Callable[[dict[str, Any]], Any] | None = None
) -> Shape:
    """Raises a ValueError that says what does not fit, and where. `tidy` mends each object."""
    try:
        # Models put raw tabs and newlines into strings that quote code, and cut emoji in half.
        document = json.loads(candidate, strict=False, parse_float=_number, object_hook=tidy)
        loose = json.dumps(document, ensure_ascii=False)
        return msgspec.json.decode(well_formed(loose), type=shape)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ValueError(str(error)) from error


def _number(text: str) -> float:
    """To JSON Schema, 90.0 is an integer."""
    number = float(text)
    return int(number) if number.is_integer() else number


def top_level_objects(text: str) -> Iterator[str]:
    """Each outermost `{"...}`. What lies inside one that never closes is not top-level."""
    at = 0
    while opening := _OPENING.search(text, at):
        depth = 0
        for token in _STRING_OR_BRACE.finditer(text, opening.start()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                break
        else:
            return
        at = token.end()
        yield text[opening.start() : at]
