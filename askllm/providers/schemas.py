"""An answer's JSON schema, in the form that every server takes."""

from collections.abc import Mapping
from typing import Any

# Anthropic's and Bedrock's models, and so the gateways before them, refuse a schema with these.
_BOUNDS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"minLength", "maxLength", "minItems", "maxItems", "uniqueItems"}
    | {"minProperties", "maxProperties", "minContains", "maxContains"}
)
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_VALUES = ("const", "enum", "default", "examples", "required", "dependentRequired")


def without_bounds(schema: Any) -> Any:
    """Whoever reads the answer checks them. A property may itself be called `minimum`."""
    if isinstance(schema, list | tuple):
        return [without_bounds(each) for each in schema]
    if not isinstance(schema, Mapping):
        return schema
    plain = {}
    for keyword, value in schema.items():
        if keyword in _BY_NAME:
            plain[keyword] = {name: without_bounds(each) for name, each in value.items()}
        elif keyword not in _BOUNDS:
            plain[keyword] = value if keyword in _VALUES else without_bounds(value)
    return plain
