"""Frozen values as stored JSON. A field that is added later needs a default."""

import json
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from askllm.core.answer import Answer
from askllm.core.errors import AskError, UnavailableError

if TYPE_CHECKING:
    from cattrs import Converter

T = TypeVar("T")


def encode(value: object) -> bytes:
    # A file's name can hold a lone surrogate, and `json.loads` takes it back in this form.
    text = json.dumps(_converter().unstructure(value), ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes, shape: type[T]) -> T | AskError:
    """What was encoded: a `shape`, or an error in its place. Raises ValueError if it is neither."""
    try:
        return _either(json.loads(data), shape)
    except Exception as error:  # cattrs lets out whatever a field's own type raises
        raise ValueError(f"it is no {shape.__name__}") from error


def _either(fields: dict[str, Any], shape: type[T]) -> T | AskError:
    return _error(fields) if "error_kind" in fields else _converter().structure(fields, shape)


def _error(fields: dict[str, Any]) -> AskError:
    named = (error for error in _descendants(AskError) if error.kind == fields["error_kind"])
    return next(named, UnavailableError)(fields["cause"], fields["remedy"])


def _descendants(error: type[AskError]) -> Iterator[type[AskError]]:
    for child in error.__subclasses__():
        yield child
        yield from _descendants(child)


@cache
def _converter() -> "Converter":
    from cattrs import Converter  # here, so that a command that stores nothing starts sooner

    converter = Converter(detailed_validation=False)
    converter.register_unstructure_hook(datetime, datetime.isoformat)
    converter.register_structure_hook(datetime, lambda text, _: datetime.fromisoformat(text))
    converter.register_unstructure_hook(
        AskError, lambda e: {"error_kind": e.kind, "cause": e.cause, "remedy": e.remedy}
    )
    converter.register_structure_hook(AskError, lambda fields, _: _error(fields))
    converter.register_structure_hook(Answer | AskError, lambda fields, _: _either(fields, Answer))
    return converter
