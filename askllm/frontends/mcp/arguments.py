"""Tool arguments: one struct gives both the flat schema that hosts want and strict decoding."""

import contextlib
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec

from askllm.core import limits
from askllm.core.errors import InvalidInputError
from askllm.core.json_fields import Json


class Arguments(msgspec.Struct, kw_only=True, rename="camel"):
    """The base of every tool's arguments. An optional one is `X | None = None`."""


A = TypeVar("A", bound=Arguments)


def about(description: str) -> msgspec.Meta:
    return msgspec.Meta(description=description)


Prompt = Annotated[str, msgspec.Meta(min_length=1, max_length=limits.PROMPT_CHARS)]
Model = Annotated[str, about("Leave out unless the user names a model.")]
SessionId = Annotated[str, about('"" opens a session; a returned id continues it.')]
IncludeDirs = Annotated[
    list[str], msgspec.Meta(max_length=limits.INCLUDE_DIRS), about("More relative folders to read.")
]
Files = Annotated[list[str], about("Paths, folders, globs or path:10-40 to attach.")]
Diff = Annotated[
    str, about("working (uncommitted), staged, a base such as main, A..B, or REV^! (one commit).")
]
Workspace = Annotated[str, about("Path of the project's folder.")]
DryRun = Annotated[bool, about("Only list what would be sent.")]
# Any word is let through, so that `native` is told where it can be chosen.
Browse = Annotated[
    str,
    msgspec.Meta(extra_json_schema={"enum": ["filtered", "none"]}),
    about("May it read the project?"),
]
Background = Annotated[bool, about("Return a jobId at once.")]

_RENAMED = {"reasoning_effort": "effort", "thinking_depth": "effort"}


def request_fields(arguments: Arguments) -> dict[str, Any]:
    """The arguments that were given, as the fields of a request. `background` is none of those."""
    given = msgspec.structs.asdict(arguments).items()
    return {
        _RENAMED.get(name, name): value
        for name, value in given
        if value is not None and name != "background"
    }


def input_schema(shape: type[Arguments], choices: Mapping[str, list[str]]) -> Json:
    """No `$ref`, no unions, one `type` each: some hosts' models accept nothing more."""
    fields = msgspec.structs.fields(shape)
    properties = {field.encode_name: _flat(msgspec.json.schema(field.type)) for field in fields}
    for name, words in choices.items():
        properties[name]["enum"] = words
    required = [field.encode_name for field in fields if field.required]
    return {"type": "object", "properties": properties} | (
        {"required": required} if required else {}
    )


def _flat(schema: Json) -> Json:
    for option in schema.pop("anyOf", ()):
        if option.get("type") != "null":
            schema |= option
    if "enum" in schema:
        schema["type"] = "string"
    if "items" in schema:
        schema["items"] = _flat(schema["items"])
    return schema


def decode_arguments(tool: str, shape: type[A], given: Mapping[str, Any]) -> A:
    fields = {field.encode_name: field for field in msgspec.structs.fields(shape)}
    given = {name: value for name, value in given.items() if value is not None}
    for name in given.keys() - fields.keys():
        known = ", ".join(fields) or "none"
        raise InvalidInputError(f"{tool} has no argument `{name[:80]}` (it takes {known}).")
    values = {}
    for name, field in fields.items():
        if name in given:
            values[field.name] = _convert(name, field.type, given[name])
        elif field.required:
            raise InvalidInputError(f"`{name}` is required.")
    return shape(**values)


def _convert(name: str, kind: Any, value: Any) -> Any:
    with contextlib.suppress(msgspec.ValidationError):
        return msgspec.convert(value, kind)
    schema = _flat(msgspec.json.schema(kind))
    # Models often send an array, a number or a boolean as its JSON text.
    if isinstance(value, str) and schema["type"] != "string":
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(value, type=kind)
    raise InvalidInputError(f"`{name}` must be {_describe(schema)}.")


def _describe(schema: Json) -> str:
    if "enum" in schema:
        return f"one of {', '.join(schema['enum'])}"
    noun, least, most, unit = {
        "string": ("a string", "minLength", "maxLength", " characters"),
        "array": ("an array", "minItems", "maxItems", " strings"),
        "integer": ("a whole number", "minimum", "maximum", ""),
        "number": ("a number", "minimum", "maximum", ""),
        "boolean": ("true or false", "", "", ""),
        "object": ("an object", "", "", ""),
    }[schema["type"]]
    if least in schema and most in schema:
        return f"{noun} of {schema[least]:,} to {schema[most]:,}{unit}"
    if most in schema:
        return f"{noun} of at most {schema[most]:,}{unit}"
    if least in schema:
        return f"{noun} of {schema[least]:,} or more{unit}"
    return f"{noun} of strings" if schema["type"] == "array" else noun
