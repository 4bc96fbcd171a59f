"""Reading a request. Every bad field is reported, by name."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from askllm.core.errors import InvalidInputError
from askllm.core.text import decode
from askllm.features.machine.roles import Role
from askllm.features.machine.schema import check_refinements

MAX_BYTES = 2 * 2**20

# The bundle's patterns are JavaScript's, where `.`, `$` and `\S` differ from Python's.
_ONE_LINE = "[^\n\r\u2028\u2029]"
_RELATIVE = rf"^(?!.*\.\.)(?![~/\\])(?![A-Za-z]:[\\/]){_ONE_LINE}*\Z"
_NOT_BLANK = "[^\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]"

_Folder = Annotated[str, Meta(max_length=1024, pattern=_RELATIVE)]
_Writer = Literal["gemini", "codex", "claude", "grok", "ollama", "antigravity"]


class Request(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    schema_version: Annotated[float, Meta(ge=1, le=1)]  # in JSON, 1.0 is 1
    request_id: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._:-]{8,160}\Z")]
    role: Role
    provider: Literal["codex", "claude", "grok", "antigravity"]
    prompt: Annotated[str, Meta(min_length=1, max_length=150_000)]
    model: Annotated[str, Meta(max_length=256, pattern=_NOT_BLANK)] | UnsetType = UNSET
    read_only: Literal[True]
    writer_provider: _Writer | UnsetType = UNSET
    include_dirs: Annotated[tuple[_Folder, ...], Meta(max_length=16)] = ()


_RULES = {
    "schemaVersion": "1",
    "requestId": "8 to 160 letters, digits or any of ._:-",
    "role": "brainstorm, review or verify",
    "provider": "codex, claude, grok or antigravity",
    "prompt": "a string of 1 to 150,000 characters",
    "model": "a name of at most 256 characters, or left out",
    "readOnly": "true",
    "writerProvider": "gemini, codex, claude, grok, ollama or antigravity, or left out",
    "includeDirs": "an array of up to 16 relative paths without `..`, up to 1,024 characters each",
}
_SEE_SCHEMA = "`askllm machine-schema` prints the request's schema."


def read_document(data: bytes) -> Any:
    """The JSON of a request that `parse_request` takes."""
    if len(data) > MAX_BYTES:
        raise InvalidInputError(f"The request is over {MAX_BYTES // 2**20} MiB.", "Send less.")
    if not (text := decode(data)).strip():
        raise InvalidInputError("There is no request.", "Pipe one JSON object into stdin.")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"The request is not JSON: {error}", _SEE_SCHEMA) from error
    parse_request(document)
    return document


def parse_request(document: Any) -> Request:
    if not isinstance(document, Mapping):
        raise InvalidInputError("The request is not a JSON object.", _SEE_SCHEMA)
    faults = list(_field_faults(document)) or [
        f"`provider` and `writerProvider` are the same ({violation.message})"
        for violation in check_refinements("request", document)
    ]
    if faults:
        raise InvalidInputError(f"Invalid request: {'; '.join(faults[:20])}", _SEE_SCHEMA)
    return msgspec.convert(document, Request)


def _field_faults(document: Mapping[str, Any]) -> Iterator[str]:
    for field in msgspec.structs.fields(Request):
        name = field.encode_name
        if name in document:
            try:
                msgspec.convert(document[name], field.type)
            except (msgspec.ValidationError, UnicodeError):
                yield f"`{name}` must be {_RULES[name]}"
        elif field.required:
            yield f"`{name}` is missing, and must be {_RULES[name]}"
    yield from (f"`{str(name)[:80]}` is no field" for name in document if name not in _RULES)
