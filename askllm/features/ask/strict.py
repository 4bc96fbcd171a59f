"""A caller's schema in the subset that the vendors' strict modes share, and the way back.

They want an object at the top, every object closed, and every property required. So another top is
wrapped, and an optional property may be null. What they do not know, such as a pattern or a bound,
is left to validation. References are written out, since not all of them follow one.
"""

import json
from collections.abc import Callable
from typing import Any

from attrs import frozen
from jsonschema import Draft202012Validator
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from askllm.features.model_json import closed_object

WRAPPER = "value"

_DEEPEST = 9  # objects and arrays; OpenAI takes ten, and a recursive schema has no end
_MOST_NODES = 2000
_MOST_BYTES = 60_000  # Claude Code takes it as one argument
# With these, a value may need parts that `properties` and `items` do not name.
_BEYOND = {"patternProperties", "prefixItems", "if", "dependentSchemas", "dependencies"}
_BEYOND |= {"$dynamicRef", "$recursiveRef", "unevaluatedProperties"}
_SHAPING = {"type", "properties", "required", "items", "enum", "const", "anyOf", "oneOf", "allOf"}
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_NULL = {"type": "null"}


@frozen
class Strict:
    schema: dict[str, Any]
    restore: Callable[[Any], Any] = lambda value: value  # drops the nulls that mean "left out"


class _InexpressibleError(Exception):
    pass


def strict_form(validator: Validator) -> Strict | None:
    """None if it would forbid answers that the caller means to get, as with a map of any keys."""
    try:
        strict = _Translation(validator).of(validator.schema, 0)
    except (_InexpressibleError, RecursionError):
        return None
    return strict if len(json.dumps(strict.schema)) <= _MOST_BYTES else None


def is_wrapped(strict: Strict) -> bool:
    return strict.schema.get("type") != "object"


def at_the_top(strict: Strict) -> dict[str, Any]:
    return closed_object(**{WRAPPER: strict.schema}) if is_wrapped(strict) else strict.schema


class _Translation:
    def __init__(self, validator: Validator) -> None:
        self._validator = validator
        root = DRAFT202012.create_resource(validator.schema)
        self._resolver = Registry[Any]().resolver_with_root(root)
        self._nodes = 0

    def of(self, node: Any, depth: int) -> Strict:
        self._nodes += 1
        if not isinstance(node, dict) or depth > _DEEPEST or self._nodes > _MOST_NODES:
            raise _InexpressibleError
        if _BEYOND & node.keys() or (depth and isinstance(node.get("$id"), str)):
            raise _InexpressibleError
        strict = self._undescribed(node, depth)
        about = {"description": node["description"]} if node.get("description") else {}
        return Strict(strict.schema | about, strict.restore)

    def _undescribed(self, node: dict[str, Any], depth: int) -> Strict:
        pointers = node.keys() & {"$ref", "allOf", "anyOf", "oneOf"}
        if pointers and len(node.keys() & (_SHAPING | pointers)) > 1:
            raise _InexpressibleError
        match node:
            case {"$ref": str(reference)}:
                if not reference.startswith("#/"):
                    raise _InexpressibleError
                return self.of(self._resolver.lookup(reference).contents, depth)
            case {"allOf": [only]}:
                return self.of(only, depth)
            case {"anyOf": choices} | {"oneOf": choices}:
                return _either([self.of(choice, depth) for choice in choices])
            case {"const": value}:
                return _one_of([value])
            case {"enum": values}:
                return _one_of(values)
            case {"type": [*types]}:
                return _either([self._undescribed(node | {"type": one}, depth) for one in types])
            case {"type": "array", "items": items}:
                return _list_of(self.of(items, depth + 1))
            case {"type": "string" | "number" | "integer" | "boolean" | "null" as name}:
                return Strict({"type": name})
            case {"properties": properties} if properties:
                return self._object(node, depth + 1)
        raise _InexpressibleError

    def _object(self, node: dict[str, Any], depth: int) -> Strict:
        given, required = node["properties"], set(node.get("required", ()))
        if node.get("additionalProperties", False) is not False or required - given.keys():
            raise _InexpressibleError
        parts = {name: self.of(each, depth) for name, each in given.items()}
        optional = given.keys() - required
        padded = {n for n in optional if not self._validator.evolve(schema=given[n]).is_valid(None)}

        def restore(value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            return {
                name: parts[name].restore(each) if name in parts else each
                for name, each in value.items()
                if not (each is None and name in padded)
            }

        shapes = {name: part.schema for name, part in parts.items()}
        shapes |= {name: _either([parts[name], Strict(_NULL)]).schema for name in padded}
        return Strict(closed_object(**shapes), restore)


def _one_of(values: list[Any]) -> Strict:
    by_type: dict[str, list[Any]] = {}
    for value in values:
        if type(value) not in _TYPES:
            raise _InexpressibleError
        by_type.setdefault(_TYPES[type(value)], []).append(value)
    shapes = (_NULL if t == "null" else {"type": t, "enum": some} for t, some in by_type.items())
    return _either([Strict(shape) for shape in shapes])


def _list_of(item: Strict) -> Strict:
    def restore(value: Any) -> Any:
        return [item.restore(each) for each in value] if isinstance(value, list) else value

    return Strict({"type": "array", "items": item.schema}, restore)


def _either(choices: list[Strict]) -> Strict:
    if not choices:
        raise _InexpressibleError
    if len(choices) == 1:
        return choices[0]

    def restore(value: Any) -> Any:
        fitting = (one for one in choices if Draft202012Validator(one.schema).is_valid(value))
        return next((one.restore(value) for one in fitting), value)

    return Strict({"anyOf": [choice.schema for choice in choices]}, restore)
