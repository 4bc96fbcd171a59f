"""Any schema is rewritten within the vendors' rules, and what fits the rewriting fits it."""

import contextlib
import json
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

import askllm
from askllm.core.question import Question
from askllm.features.ask.schema import Schema

NAMES = st.sampled_from(["a", "b", "value", "type", "minimum"])
PLAIN = {"string": "x", "integer": 3, "number": 1.5, "boolean": True, "null": None}
TYPES, VALUES = st.sampled_from(list(PLAIN)), st.sampled_from(list(PLAIN.values()))
# All that both OpenAI's and Anthropic's strict modes document, in the shapes that they allow.
SHAPES = [
    {"type"},
    {"type", "enum"},
    {"type", "items"},
    {"anyOf"},
    {"type", "properties", "required", "additionalProperties"},
]
BLANK = Question(provider="p", prompt="", workspace=Path())


@st.composite
def objects(draw, inner):
    properties = draw(st.dictionaries(NAMES, inner, min_size=1, max_size=3))
    required = draw(st.lists(st.sampled_from(sorted(properties)), unique=True))
    return {"type": "object", "properties": properties, "required": required}


SCHEMAS = st.recursive(
    st.fixed_dictionaries({"type": TYPES | st.lists(TYPES, min_size=1, unique=True)})
    | st.fixed_dictionaries({"enum": st.lists(VALUES, min_size=1, max_size=3)})
    | st.fixed_dictionaries({"const": VALUES})
    | st.just({"$ref": "#/$defs/shared"}),
    lambda inner: (
        objects(inner)
        | st.fixed_dictionaries({"type": st.just("array"), "items": inner})
        | st.fixed_dictionaries({"anyOf": st.lists(inner, min_size=1, max_size=2)})
    ),
    max_leaves=6,
).map(lambda schema: schema | {"$defs": {"shared": {"properties": {"n": {"type": "integer"}}}}})
_KEYWORDS = """type properties required items enum const anyOf oneOf allOf $ref $schema $id id
    additionalProperties description pattern default a"""
KEYWORDS = st.sampled_from(_KEYWORDS.split())
WORDS = st.sampled_from(
    [
        *("object", "array", "string", "#", "#/properties", "#/default", "#/a", "(", None, True, 0),
        *(f"http://json-schema.org/draft-0{number}/schema#" for number in (3, 4, 7)),
    ]
)
ANYTHING = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=3)
)


def fitting(strict, data):
    """As a model that is held to it would answer. Every part that is visited is checked."""
    assert strict.keys() in SHAPES
    match strict:
        case {"anyOf": choices}:
            return fitting(data.draw(st.sampled_from(choices)), data)
        case {"enum": values}:
            return data.draw(st.sampled_from(values))
        case {"items": items}:
            return [fitting(items, data) for _ in range(data.draw(st.integers(0, 2)))]
        case {"properties": properties}:
            assert (strict["required"], strict["additionalProperties"]) == ([*properties], False)
            return {name: fitting(each, data) for name, each in properties.items()}
    return PLAIN[strict["type"]]


def answered(schema, value):
    usage = askllm.Usage(provider="p", model="m", duration_ms=0)
    text = json.dumps(value)
    return schema.applied_to(askllm.Answer(provider="p", text=text, model="m", usage=usage))


@given(SCHEMAS, st.data())
def test_an_answer_that_fits_the_strict_form_fits_the_callers_schema(wanted, data):
    schema = Schema(wanted)
    strict = schema.asked_in(BLANK).output_schema
    assert strict["type"] == "object"
    answer = answered(schema, fitting(strict, data))
    assert answer.status == "complete", answer.warnings
    assert Draft202012Validator(wanted).is_valid(answer.value)


@example({"$schema": "http://json-schema.org/draft-03/schema#", "type": "other"}, 1)
@example({"items": {"$ref": "#/a"}, "a": {"type": "other"}}, [1])
@example({"items": {"$ref": "#/a"}, "a": {"$ref": "#/nowhere"}}, [1])
@given(st.dictionaries(KEYWORDS, ANYTHING, max_size=4), ANYTHING)
def test_anything_else_is_refused_in_words_or_can_be_asked_for(wanted, value):
    with contextlib.suppress(askllm.InvalidInputError):
        schema = Schema(wanted)
        assert json.dumps(wanted) in schema.asked_in(BLANK).form
        answer = answered(schema, value)
        assert answer.status == "complete" or "does not fit" in answer.warnings[0]
