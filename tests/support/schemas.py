"""Holding a value to a JSON schema."""

import functools
import json

from jsonschema.validators import validator_for


def validate(value, schema):
    """As `jsonschema.validate`, which spends most of its time checking the schema again."""
    _validator(json.dumps(schema)).validate(value)


@functools.cache
def _validator(text):
    schema = json.loads(text)
    draft = validator_for(schema)
    draft.check_schema(schema)
    return draft(schema)
