"""A team's defaults: `[review]` in `.askllm.toml`, as it was before the change under review."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import trio
from attrs import evolve

from askllm.context.diff import Diff
from askllm.context.policy import FILE_NAME
from askllm.context.rule_versions import rules_before
from askllm.core.errors import InvalidInputError
from askllm.core.gate import IGNORABLE, SEVERITIES
from askllm.core.requests import ReviewRequest
from askllm.system.toml_file import parse_toml, read_source

_BUILT_IN = {"min_confidence": 0, "ignore": (), "max_parts": 20}

Table = Mapping[str, Any]


class _Key(NamedTuple):
    title: str  # as an argument
    wanted: str
    takes: Callable[[Any], bool]


_KEYS = {
    "fail_on": _Key(
        "`failOn`", f"one of {', '.join(SEVERITIES)} or never", (*SEVERITIES, "never").__contains__
    ),
    "min_confidence": _Key(
        "The least confidence",
        "a whole number from 0 to 100",  # 0.8 would be taken for less than 1 in 100
        lambda value: type(value) in (int, float) and value in range(101),
    ),
    "ignore": _Key(
        "`ignore`",
        f"a list of some of {', '.join(IGNORABLE)}",
        lambda value: isinstance(value, list | tuple) and all(one in IGNORABLE for one in value),
    ),
    "focus": _Key("`focus`", "text in quotes", lambda value: isinstance(value, str)),
    "max_parts": _Key(
        "`maxParts`", "a whole number from 1 up", lambda value: type(value) is int and value > 0
    ),
}


def check_arguments(request: ReviewRequest) -> None:
    for name, value in _given(request).items():
        if not (key := _KEYS[name]).takes(value):
            raise InvalidInputError(f"{key.title} must be {key.wanted}.")


async def with_defaults(request: ReviewRequest, diff: Diff) -> tuple[ReviewRequest, list[str]]:
    """And warnings. Arguments win, and then the file that is nearest to the workspace."""
    root, earlier = diff.reader.exclusions.root, await rules_before(diff)
    values: dict[str, Any] = dict(_BUILT_IN)
    warnings = []
    for source in (folder / FILE_NAME for folder in reversed((root, *root.parents))):
        is_theirs = request.pr and source in earlier  # the pull request may be checked out
        text = None if is_theirs else await trio.to_thread.run_sync(read_source, source)
        now = _checked(source, _table(source, text))
        then = _earlier(source, earlier[source], now) if source in earlier else now
        if then != now and not (diff.compared and not diff.compared.uncommitted):
            warnings.append(
                f"[review] in {FILE_NAME} is read as it was before this change. "
                "To try other values now, give them as arguments."
            )
        values |= then
    values |= _given(request)
    values["min_confidence"] = int(values["min_confidence"])
    if values.get("fail_on") == "never":
        values["fail_on"] = None
    return evolve(request, **values), warnings


def _given(request: ReviewRequest) -> dict[str, Any]:
    return {name: value for name in _KEYS if (value := getattr(request, name)) is not None}


def _earlier(source: Path, text: str | None, now: Table) -> Table:
    """A mistake must not stop the review of its own fix, nor cost the keys that were right."""
    table: Table = {}
    try:
        table = _table(source, text)
        return _checked(source, table)
    except InvalidInputError as error:
        if not now:
            raise InvalidInputError(f"In the base of this change: {error}") from error
    return {**now, **{k: v for k, v in table.items() if k in _KEYS and _KEYS[k].takes(v)}}


def _table(source: Path, text: str | None) -> Table:
    table = parse_toml(text or "", source).get("review", {})
    return table if isinstance(table, dict) else {"review": table}


def _checked(source: Path, table: Table) -> Table:
    for name, value in table.items():
        if name not in _KEYS:
            raise InvalidInputError(
                f"{source} has the key {name[:80]!r} in [review].", f"Use {', '.join(_KEYS)}."
            )
        if not _KEYS[name].takes(value):
            raise InvalidInputError(
                f"{source} has a wrong `{name}` in [review].", f"Make it {_KEYS[name].wanted}."
            )
    return table
