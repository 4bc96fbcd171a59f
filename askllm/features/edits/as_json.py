"""Edits as JSON, for a provider that holds its model to a schema."""

import msgspec

from askllm.core.errors import BadOutputError
from askllm.features.edits.result import Edit, Reading
from askllm.features.model_json import Form, closed_object, read_payload

SCHEMA = closed_object(
    edits={
        "type": "array",
        "items": closed_object(
            file={"type": "string"},
            startLine={"type": ["integer", "null"]},
            oldCode={"type": "string", "description": "Copied exactly, without line numbers."},
            newCode={"type": "string"},
            description={"type": ["string", "null"]},
        ),
    }
)


class _Item(msgspec.Struct, rename="camel"):
    file: str
    old_code: str
    new_code: str
    start_line: int | None = None
    description: str | None = None


class _Edits(msgspec.Struct):
    edits: tuple[_Item, ...]


def read(text: str) -> Reading:
    try:
        payload = read_payload(text, Form(_Edits, "edits"))
    except BadOutputError as flaw:
        return Reading((), (f"{flaw.cause.removesuffix('.')}.",))
    edits = tuple(Edit(**msgspec.structs.asdict(item)) for item in payload.value.edits)
    return Reading(edits, (*payload.gaps, *payload.warnings))
