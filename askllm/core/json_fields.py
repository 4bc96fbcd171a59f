"""Values as JSON objects: names in camel case, and absent fields left out."""

from datetime import datetime
from typing import Any

import attrs
from cattrs import Converter
from cattrs.gen import make_dict_unstructure_fn, override

Json = dict[str, Any]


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
    properties = required | (optional or {})
    return {"type": "object", "properties": properties, "required": list(required)}


def array_of(items: Json) -> Json:
    return {"type": "array", "items": items}


def one_of(*words: str) -> Json:
    return {"type": "string", "enum": list(words)}


STRING: Json = {"type": "string"}
NUMBER: Json = {"type": "number"}
BOOLEAN: Json = {"type": "boolean"}
