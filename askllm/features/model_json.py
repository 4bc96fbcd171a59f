"""The one reader of a model's JSON.

It repairs a slip only where one reading is possible, and it never closes what was left open: a
cut-off review must not turn into a clean one.
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Annotated, Any, Generic, TypeVar, get_args, get_type_hints

import msgspec
from attrs import evolve, frozen

from askllm.core.errors import BadOutputError
from askllm.core.text import well_formed
from askllm.providers.events import WholeText
from askllm.providers.thinking import ThinkingFilter

Text = Annotated[str, msgspec.Meta(min_length=1)]
Shape = TypeVar("Shape", bound=msgspec.Struct)
Fields = dict[str, Any]

_COMMENT = r"//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?"
_TOKEN = re.compile(rf'"(?:[^"\\]++|\\.)*+"?|{_COMMENT}|[\w.+-]++|\S', re.DOTALL)
_SINGLE_QUOTED = re.compile(r"'(?:[^'\\]++|\\.)*+'", re.DOTALL)
_ESCAPE = re.compile(r'\\u[0-9a-fA-F]{4}|\\.|"', re.DOTALL)
_QUOTES = {'"': '\\"', '\\"': '\\"', "\\'": "'"}
_PYTHON = {"True": "true", "False": "false", "None": "null"}
_CLAUSE_END = re.compile(r"[.!?;](?!\S)|\n|\b(?:but|however|except)\b", re.IGNORECASE)
_DEFECT = re.compile(
    r"\b(?:critical|bug|defect|vulnerab|injection|crash|race\b|leak|incorrect|wrong|broken|unsafe)",
    re.IGNORECASE,
)
_DENIAL = re.compile(
    r"\b(?:no|not|none|nothing|never|without|free|fix(?:es|ed)|avoids|prevents)\b|n['’]t\b"
    r"|\b(?:check|look|review|scann|search)\w* .{0,40}?for\b",
    re.IGNORECASE,
)
_LIST_OF_OBJECTS = re.compile(r"\[\s*+\{")
_FENCE = re.compile(r"```\w*")
_ALL_FENCED = re.compile(r"```\w*\s(.*)```", re.DOTALL)
# Within a line of prose, `[1]` is a footnote and `{x}` is code.
_ANY_OPENING = re.compile(r"""^[ \t]*+[\[{]|(?<![\w\])])[\[{]\s*+["'\[{]""", re.MULTILINE)
_BAD_NEWS = re.compile("finding|issue|bug|problem|defect|error|vulnerab|concern", re.IGNORECASE)


@frozen
class Form(Generic[Shape]):
    """What is asked for: an object with one list of entries, which is the substance of it."""

    shape: type[Shape]
    key: str  # of that list
    # Puts right the usual slips in one answer's entries, and adds to the list of warnings.
    repair: Callable[[list[Any], list[str]], list[Any]] = lambda entries, warnings: entries
    # Where entries stand alone, those of several objects are all kept. This tells which are one.
    identity: Callable[[Any], object] | None = None


@frozen
class Payload(Generic[Shape]):
    value: Shape
    count: int  # of its entries
    warnings: tuple[str, ...] = ()  # of what had to be assumed
    gaps: tuple[str, ...] = ()  # of what the answer holds and `value` lacks


def closed_object(**properties: Any) -> Fields:
    """An object's schema as the vendors' strict modes take it: these keys, and all of them."""
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties} | closed


def read_payload(text: str, form: Form[Shape]) -> Payload[Shape]:
    """The answer among prose, fences and drafts. Raises `BadOutputError` if there is none."""
    try:
        return _read(without_thinking(text), form)
    except (ValueError, RecursionError) as flaw:
        cause = f"The answer is not in the form asked for: {str(flaw)[:200]}"
        raise BadOutputError(cause, "Try again, or another model.") from flaw


def any_values(text: str) -> list[Any]:
    """Each outermost value, of whatever shape. Raises `ValueError` unless the last is whole."""
    text = without_thinking(text).strip()
    fenced = _ALL_FENCED.fullmatch(text)
    with contextlib.suppress(ValueError):
        return [_loaded(fenced[1] if fenced else text)]
    values, at, flaw = [], 0, "it holds no JSON"
    while found := _ANY_OPENING.search(text, at):
        repaired, at = _repaired(text, found.start())
        try:
            values.append(_loaded(repaired))
            flaw = ""
        except ValueError:
            flaw = "its JSON is broken or cut off"
    if flaw:
        raise ValueError(flaw)
    return values


def without_thinking(text: str) -> str:
    """A CLI can stand before an open model too. Thinking that never ends leaves no answer."""
    [answer] = ThinkingFilter().apply([WholeText(text.removeprefix("\ufeff"))])
    assert isinstance(answer, WholeText)
    return answer.text


def plain_key(name: str) -> str:
    """One spelling for `startLine`, `start_line` and `Start Line`."""
    return re.sub(r"[\s_-]", "", name).lower()


def reports_a_defect(prose: str) -> bool:
    """Whether a clause names one and does not deny it. In doubt that is better than a pass."""
    clauses = _CLAUSE_END.split(prose)
    return any(_DEFECT.search(clause) and not _DENIAL.search(clause) for clause in clauses)


def _read(text: str, form: Form[Shape]) -> Payload[Shape]:
    read: list[Payload[Shape]] = []
    doubt = None  # about something that may be the real answer, or a part of it
    is_last = False  # whether it comes after all that was read
    flaw = "it holds no whole JSON object"
    values = _values(text, form)
    is_all = len(values) == 1 and not _FENCE.sub("", text.replace(values[0][0], "")).strip()
    for written, value in values:
        if is_all and isinstance(value, list):  # the entries without their object, or the reverse
            is_wrapped = len(value) == 1 and form.key in _keyed(value[0], form.shape)
            value = value[0] if is_wrapped else {form.key: value}
        try:
            read.append(_fitted(value, form))
            is_last &= not read[-1].count
        except ValueError as error:
            flaw = str(error)
            is_answer = re.search(rf"(?i)\b(?:{form.key}|severity)['\"]?\s*:", written)
            is_open = value is None and text.endswith(written)
            if is_answer or is_open or _LIST_OF_OBJECTS.search(written):
                doubt = flaw
                is_last |= bool(is_answer)
    if not read:
        raise ValueError(flaw)
    # An empty draft, or an example, must not hide the entries that stand elsewhere.
    if not (full := [each for each in read if each.count]):
        if doubt:
            raise ValueError(f"beside an empty `{form.key}` it has more, and {doubt}")
        prose = reduce(lambda rest, each: rest.replace(each[0], "\n"), values, text)
        if form.identity and reports_a_defect(prose):
            raise ValueError(f"its words report a defect, but `{form.key}` is empty")
        return read[-1]
    payload = _joined(full, form)
    if is_last:
        return _with_gap(payload, "The answer goes on with JSON that could not be read.")
    if not (form.identity or read[-1].count):
        return _with_gap(payload, f"The answer ends with a second object that has no `{form.key}`.")
    return payload


def _with_gap(payload: Payload[Shape], gap: str) -> Payload[Shape]:
    return evolve(payload, gaps=(*payload.gaps, gap))


def _joined(full: list[Payload[Shape]], form: Form[Shape]) -> Payload[Shape]:
    last = full[-1]
    if all(each.value == last.value for each in full):
        return last
    several = f"The answer holds {len(full)} JSON objects"
    if not form.identity:
        return evolve(last, warnings=(*last.warnings, f"{several}; the last was read."))
    entries: list[Any] = []
    for each in full:
        later = getattr(each.value, form.key)
        repeated = set(map(form.identity, later))
        entries = [*(entry for entry in entries if form.identity(entry) not in repeated), *later]
    warnings = [warning for each in full for warning in each.warnings]
    return Payload(
        msgspec.structs.replace(last.value, **{form.key: tuple(entries)}),
        len(entries),
        (*dict.fromkeys(warnings), f"{several}; the {form.key} of all were kept."),
        tuple(gap for each in full for gap in each.gaps),
    )


def _fitted(value: Any, form: Form[Shape]) -> Payload[Shape]:
    """An entry that does not fit costs the others nothing, and is reported as a gap."""
    if value is None:
        raise ValueError("its JSON is broken or cut off")
    fields = _keyed(value, form.shape)
    if not isinstance(given := fields.get(form.key), list):
        raise ValueError(f"it has no list of `{form.key}`")
    types = get_type_hints(form.shape)
    entry_shape = get_args(types[form.key])[0]
    warnings: list[str] = []
    entries, gaps = [], []
    for number, entry in enumerate(form.repair(given, warnings), 1):
        try:
            entries.append(_converted(_keyed(entry, entry_shape), entry_shape))
        except ValueError as error:
            gaps.append(f"Item {number} of `{form.key}` was left out: {error}.")
    if gaps and not entries:
        raise ValueError(gaps[0])
    for name, extra in fields.items():
        if name in types:
            continue
        is_news = _BAD_NEWS.search(name) and extra and isinstance(extra, str | list | dict)
        if not entries and (is_news or _holds_entries(extra)):
            raise ValueError(f"`{form.key}` is empty, but `{name[:40]}` is not")
        if any("severity" in each for each in _objects_in(extra)):
            gaps.append(f"What the answer lists under `{name[:40]}` was left out.")
    whole = _converted(fields | {form.key: entries}, form.shape)
    return Payload(whole, len(entries), tuple(dict.fromkeys(warnings)), tuple(gaps[:10]))


def _keyed(value: Any, shape: type[msgspec.Struct]) -> Fields:
    """An object under the shape's spelling of its keys. A null stands for a default."""
    if not isinstance(value, dict):
        return {}
    known = {plain_key(field.encode_name): field for field in msgspec.structs.fields(shape)}
    fields = {}
    for name, content in value.items():
        field = known.get(plain_key(name))
        if not field or (field.encode_name != name and field.encode_name in value):
            fields[name] = content
        elif content is not None or field.required:
            words = [word for word in get_args(field.type) if isinstance(word, str)]
            word = isinstance(content, str) and content.strip().lower()
            fields[field.encode_name] = word if word in words else content
    return fields


def _converted(fields: Fields, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(fields, shape, strict=False)  # so that "12" and 12.0 are 12
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from error


def _objects_in(value: Any) -> Iterator[Fields]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _objects_in(inner)


def _holds_entries(value: Any) -> bool:
    """Whether a list of objects, or a lone finding, is anywhere in it."""
    return any(
        "severity" in each
        or any(isinstance(inner, list) and any(_objects_in(inner)) for inner in each.values())
        for each in _objects_in({"": value})
    )


def _values(text: str, form: Form[Any]) -> list[tuple[str, Any]]:
    """Each outermost object or list of objects, as written and as read: None if it is broken."""
    keys = "|".join(field.encode_name for field in msgspec.structs.fields(form.shape))
    # Only our own keys may lack double quotes here, or any code in the prose would open an object.
    opening = rf"""(?:\[\s*+)?\{{\s*+(?://[^\n]{{0,200}}+\s*+)?(?:"|'?(?:{keys})'?\s*+:|\Z)"""
    pattern = re.compile(opening)
    values: list[tuple[str, Any]] = []
    at = 0
    while found := pattern.search(text, at):
        repaired, at = _repaired(text, found.start())
        try:
            value = json.loads(repaired, strict=False, object_pairs_hook=_without_clashes)
            value = json.loads(well_formed(json.dumps(value, ensure_ascii=False)))  # half an emoji
        except (ValueError, RecursionError):
            value = None
        values.append((text[found.start() : at], value))
    return values


def _loaded(text: str) -> Any:
    """NaN and Infinity, which Python reads, are no JSON."""
    value = json.loads(text, strict=False, object_pairs_hook=_without_clashes)
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False, allow_nan=False)))


def _repaired(text: str, at: int) -> tuple[str, int]:
    """The value that opens at `at` as plain JSON, and where it ends. An open one stays open."""
    out: list[str] = []
    depth, remark = 0, False
    while found := _TOKEN.search(text, at):
        if found[0] == "'" and out[-1] in ("{", "[", ",", ":"):
            found = _SINGLE_QUOTED.match(text, found.start()) or found
        token, at = found[0], found.end()
        if token.startswith(("//", "/*")):
            remark = True
            continue
        if token[0] in "\"'" and len(token) > 1:
            token = _string(token)
        elif token == ":" and out[-1].isidentifier():
            out[-1] = f'"{out[-1]}"'
        elif token in ("{", "["):
            depth += 1
        elif token in ("}", "]"):
            depth -= 1
            if out[-1] == "," and out[-2] not in ("{", "["):
                out.pop()
            elif out[-1] == "[" and remark:  # `[ /* as above */ ]` is not an empty list
                out.append("...")
        out.append(_PYTHON.get(token, token))
        remark = False
        if not depth:
            return " ".join(out), at
    return "", len(text)


def _string(token: str) -> str:
    """`\\d` is a backslash that was not doubled. Beside a `\\n` or `\\b`, those are in doubt."""
    content = token[1:-1]
    escapes = set(_ESCAPE.findall(content)) - _QUOTES.keys()
    are_literal = all(len(each) == 2 and each[1] not in "\\/bfnrt" for each in escapes)
    doubling = "\\" if are_literal else ""
    mended = _ESCAPE.sub(lambda found: _QUOTES.get(found[0]) or doubling + found[0], content)
    return f'"{mended}"'


def _without_clashes(pairs: list[tuple[str, Any]]) -> Fields:
    fields = dict(pairs)
    if len(fields) < len(pairs) and any(fields[name] != value for name, value in pairs):
        raise ValueError("a key has two values")
    return fields
