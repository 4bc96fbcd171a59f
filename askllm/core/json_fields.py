"""Values as JSON objects: names in camel case, and absent fields left out. And their schemas."""

from datetime import datetime
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import attrs
from cattrs import Converter
from cattrs.gen import make_dict_unstructure_fn, override

Json = dict[str, Any]

_TYPES = {str: "string", datetime: "string", int: "number", bool: "boolean"}


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def _unstructure_hook(cls: Any) -> Any:
    renames: Json = {f.name: override(rename=_camel_case(f.name)) for f in attrs.fields(cls)}
    unstructure = make_dict_unstructure_fn(cls, _converter, **renames)
    return lambda value: present(unstructure(value))


def timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


_converter = Converter(unstruct_collection_overrides={tuple: list})
_converter.register_unstructure_hook_factory(attrs.has, _unstructure_hook)
_converter.register_unstructure_hook(datetime, timestamp)


def as_json(value: Any) -> Any:
    return _converter.unstructure(value)


def present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def object_schema(required: Json, optional: Json | None = None) -> Json:
    """Each value is whatever `schema_of` takes."""
    properties = {name: schema_of(shape) for name, shape in (required | (optional or {})).items()}
    return {"type": "object", "properties": properties, "required": list(required)}


def schema_of(shape: Any) -> Json:
    """Of what `as_json` makes of a type. `[x]` is an array of x, and a schema stands for itself."""
    if isinstance(shape, dict):
        return shape
    parts = shape if isinstance(shape, list) else get_args(shape)
    if isinstance(shape, list) or get_origin(shape) is tuple:
        return {"type": "array", "items": schema_of(parts[0])}
    if get_origin(shape) is Literal:
        return {"type": "string", "enum": list(parts)}
    if attrs.has(shape):
        types = {_camel_case(field.name): field.type for field in attrs.fields(shape)}
        optional = {n: get_args(t)[0] for n, t in types.items() if NoneType in get_args(t)}
        return object_schema({n: t for n, t in types.items() if n not in optional}, optional)
    return {"type": _TYPES[shape]}
