"""An answer that must fit the caller's JSON schema: checking that, asking for it, and reading it.

Loaded only for a call that has one, since jsonschema is slow to import.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from attrs import evolve
from jsonschema import Draft3Validator, Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from askllm.core import limits
from askllm.core.answer import Answer
from askllm.core.errors import BadOutputError, InvalidInputError
from askllm.core.question import Question
from askllm.core.text import shortened, well_formed
from askllm.features.ask.strict import WRAPPER, at_the_top, is_wrapped, strict_form
from askllm.features.model_json import any_values

_FORM = "Write this reply as JSON alone, with no words around it. {subject} fits this JSON Schema:"
_WRAPPED = f'It is an object with the one key "{WRAPPER}", whose value'
_NOTHING_TO_FETCH = Registry[Any]()  # jsonschema's default one downloads what a $ref names
_QUOTED_CHARS = 300


class Schema:
    """Raises `InvalidInputError` for one that no answer could be checked against."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._text = _as_json(given)
        self._validator = _validator(json.loads(self._text))
        self._strict = strict_form(self._validator)
        self._is_wrapped = bool(self._strict and is_wrapped(self._strict))

    def asked_in(self, question: Question) -> Question:
        """In words too: not every provider enforces one, and none enforces all of it."""
        form = _FORM.format(subject=_WRAPPED if self._is_wrapped else "It")
        enforced = at_the_top(self._strict) if self._strict else None
        return evolve(question, form=f"{form}\n{self._text}", output_schema=enforced)

    def count(self, answer: Answer) -> int:
        """For the second ask."""
        self._read(answer)
        return 1

    def applied_to(self, answer: Answer) -> Answer:
        """With its value, and that as its text. Otherwise partial, so that its words are kept."""
        if answer.status != "complete":
            return answer
        try:
            value = self._read(answer)
        except BadOutputError as flaw:
            return evolve(answer, status="partial", warnings=(flaw.cause, *answer.warnings))
        return evolve(answer, value=value, text=json.dumps(value, ensure_ascii=False))

    def _read(self, answer: Answer) -> Any:
        if answer.status != "complete":  # a whole value ahead of the cut may have been a draft
            raise _misfit("it is cut off")
        try:
            *earlier, last = any_values(answer.text)
            value, error = self._checked(last)
            others = [other for other, wrong in map(self._checked, earlier) if not wrong]
        except RecursionError as cause:
            raise _misfit("it is nested too deeply, or the schema refers only to itself") from cause
        except ValueError as cause:
            raise _misfit(str(cause)) from cause
        if error:
            raise _misfit(f"at {error.json_path}, {error.message}")
        if any(other != value for other in others):
            raise _misfit("it holds several values that differ")
        return value

    def _checked(self, value: Any) -> tuple[Any, ValidationError | None]:
        if self._is_wrapped and isinstance(value, dict) and value.keys() == {WRAPPER}:
            value = value[WRAPPER]
        if self._strict:
            value = self._strict.restore(value)
        return value, best_match(self._validator.iter_errors(value))


def _misfit(why: str) -> BadOutputError:
    return BadOutputError(f"The answer does not fit the schema: {shortened(why, _QUOTED_CHARS)}.")


def _as_json(given: Mapping[str, Any]) -> str:
    try:
        text = well_formed(json.dumps(given, ensure_ascii=False, allow_nan=False))
    except ValueError as error:
        raise InvalidInputError(f"`schema` is not JSON: {error}.", "Fix that.") from error
    if len(text.encode()) > limits.SCHEMA_BYTES:
        raise InvalidInputError(
            f"`schema` has more than {limits.SCHEMA_BYTES:,} bytes.", "Give a smaller one."
        )
    return text


def _validator(schema: dict[str, Any]) -> Validator:
    is_named = isinstance(schema.get("$schema"), str)
    draft = validator_for(schema, Draft202012Validator) if is_named else Draft202012Validator
    if draft is Draft3Validator:  # whose `required` and `type` mean something else
        raise InvalidInputError("`schema` is written in draft 3.", "Use draft 4 or a later one.")
    if schema and not schema.keys() & draft.VALIDATORS.keys():  # then any answer would fit
        raise InvalidInputError(
            "`schema` has no JSON Schema keyword at its top, such as type or properties.",
            "Give the schema itself, not a sample answer or an object around it.",
        )
    try:
        draft.check_schema(schema)
        root = Resource.from_contents(schema, default_specification=DRAFT202012)
        resolver = _NOTHING_TO_FETCH.resolver_with_root(root)
        if missing := next(_unresolved(root, resolver, draft, {id(schema)}), None):
            raise InvalidInputError(
                f"`schema` refers to {missing[:200]}, which is not in it.",
                "Nothing is fetched, so put that part under $defs.",
            )
        validator: Validator = draft(schema, registry=_NOTHING_TO_FETCH)
        validator.is_valid({})  # finds a loop of references at the top
    except SchemaError as error:
        why = shortened(f"at {error.json_path}, {error.message}", _QUOTED_CHARS)
        raise InvalidInputError(f"`schema` is no valid JSON Schema: {why}.", "Fix that.") from error
    except RecursionError as error:
        raise InvalidInputError(
            "`schema` is nested too deeply, or refers only to itself.", "Give a simpler one."
        ) from error
    return validator


def _unresolved(
    resource: Resource[Any], resolver: Any, draft: type[Validator], seen: set[int]
) -> Iterator[str]:
    """A target is checked too, as one under a key such as OpenAPI's `components` was not."""
    node = resource.contents
    references = map(node.get, ("$ref", "$dynamicRef")) if isinstance(node, dict) else ()
    for reference in (one for one in references if one is not None):
        try:
            target = resolver.lookup(reference)
        except (Unresolvable, ValueError, TypeError, AttributeError):
            target = None
        if not (target and isinstance(target.contents, dict | bool)):
            yield repr(reference)
        elif id(target.contents) not in seen:
            seen.add(id(target.contents))
            draft.check_schema(target.contents)
            rules = specification_with(draft.ID_OF(draft.META_SCHEMA) or "", DRAFT202012)
            inner = rules.create_resource(target.contents)
            yield from _unresolved(inner, target.resolver, draft, seen)
    for part in resource.subresources():
        yield from _unresolved(part, resolver.in_subresource(part), draft, seen)
