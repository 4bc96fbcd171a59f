"""The protocol's JSON Schemas, and the rules across fields that those cannot state."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

Target = Literal["request", "result", "failure"]

_MISSING = object()

Result = dict[str, Any]
FailureKind = Literal[
    "rate_limited", "auth_failed", "unavailable", "timeout", "schema_invalid", "tool_unavailable"
]


def bundle_line() -> str:
    """The bundle in the form that is hashed: keys sorted, no whitespace."""
    return Path(__file__).with_name("schema.json").read_text(encoding="utf-8").strip()


def schema_bundle() -> dict[str, Any]:
    """`digest`, `request`, `result`, `failure`, `rolePayloads` and `refinements`."""
    bundle: dict[str, Any] = json.loads(bundle_line())
    return bundle


class Condition(msgspec.Struct, frozen=True):
    pointer: str
    equals: str | float | bool | None


class Assertion(msgspec.Struct, frozen=True, rename="camel"):
    left_pointer: str
    operator: Literal["equals", "notEquals"]
    right_pointer: str


class Refinement(msgspec.Struct, frozen=True):
    id: str
    targets: tuple[Target, ...]
    assertion: Assertion
    message: str
    when: Condition | None = None


class RefinementSet(msgspec.Struct, frozen=True):
    version: Literal[1]
    rules: tuple[Refinement, ...]


class Violation(msgspec.Struct, frozen=True):
    id: str
    message: str


def check_refinements(
    target: Target, document: Any, refinements: RefinementSet | Mapping[str, Any] | None = None
) -> list[Violation]:
    """The rules that `document` breaks: ours, or the `refinements` of a bundle that you saved."""
    given = schema_bundle()["refinements"] if refinements is None else refinements
    rules = msgspec.convert(given, RefinementSet).rules
    return [
        Violation(rule.id, rule.message)
        for rule in rules
        if target in rule.targets and not _holds(rule, document)
    ]


def _holds(rule: Refinement, document: Any) -> bool:
    if rule.when and not _same(_at(document, rule.when.pointer), rule.when.equals):
        return True
    left, right = rule.assertion.left_pointer, rule.assertion.right_pointer
    return _same(_at(document, left), _at(document, right)) == (rule.assertion.operator == "equals")


def _same(left: Any, right: Any) -> bool:
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)  # 0 == False


def _at(value: Any, pointer: str) -> Any:
    """Follow a JSON Pointer (RFC 6901)."""
    for token in pointer.split("/")[1:]:
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        if not isinstance(value, Mapping):
            return _MISSING
        value = value.get(token.replace("~1", "/").replace("~0", "~"), _MISSING)
    return value
