"""Edits as JSON, for a provider that holds its model to a schema."""

import json
import re
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from askllm.core.text import well_formed
from askllm.system.decoding import convert_to
from askllm.workflows.edits.edit import Edit, Reading
from askllm.workflows.payloads import closed_object

SCHEMA = closed_object(
    edits={
        "type": "array",
        "items": closed_object(
            file={"type": "string"},
            startLine={"type": ["integer", "null"]},
            oldCode={"type": "string"},
            newCode={"type": "string"},
            description={"type": ["string", "null"]},
        ),
    }
)

_OPENING = re.compile(r'\{\s*"edits"\s*:')
_TRIES = 20  # each may read all of the text


class _Item(msgspec.Struct, rename="camel"):
    file: str
    old_code: str
    new_code: str
    start_line: int | None = None
    description: str | None = None


def read(text: str) -> Reading | None:
    """None if `text` holds no list of edits. Prose or a fence may surround it."""
    for opening in islice(_OPENING.finditer(text), _TRIES):
        with suppress(ValueError, RecursionError):
            items = json.JSONDecoder().raw_decode(text, opening.start())[0]["edits"]
            if isinstance(items, list):
                return _reading(items)
    return None


def _reading(items: list[Any]) -> Reading:
    edits, problems = [], []
    for number, raw in enumerate(items, 1):
        if item := convert_to(_Item, raw):
            edits.append(
                Edit(
                    file=well_formed(item.file),
                    old_code=well_formed(item.old_code),
                    new_code=well_formed(item.new_code),
                    start_line=item.start_line,
                    description=item.description and well_formed(item.description),
                )
            )
        else:
            problems.append(f"Item {number} of the answer is not an edit, and was left out.")
    return Reading(tuple(edits), tuple(problems))
