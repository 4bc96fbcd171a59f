"""A project's `.askllm.toml`. It can only narrow, so every one from a folder upwards applies."""

import difflib
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from attrs import frozen

from askllm.core.errors import InvalidInputError, RefusedError
from askllm.core.receipt import BROWSES, Browse
from askllm.system.toml_file import parse_toml, read_toml, source_of

if TYPE_CHECKING:
    from askllm.context.patterns import Withheld

FILE_NAME = ".askllm.toml"

# What to take in place of the disk, by absolute path. None stands for a file that is not there.
PolicyFiles = Mapping[Path, bytes | None]

_KEYS = ("providers", "exclude", "browse", "review")
_REVIEW_KEYS = ("fail_on", "min_confidence", "ignore", "focus", "max_parts")
_NAME = re.compile(r"[\w.-]+(@[\w-]+)?")


@frozen
class Rules:
    """One file."""

    source: Path
    providers: tuple[str, ...] | None
    exclude: "Withheld | None"
    browse: Browse = "native"  # the most that it allows


@frozen
class Policy:
    rules: tuple[Rules, ...] = ()

    def joined(self, other: "Policy") -> Self:
        """For text that comes from two folders."""
        return type(self)((*self.rules, *(one for one in other.rules if one not in self.rules)))

    def within(self, folder: Path, files: PolicyFiles | None = None) -> Self:
        """This policy, narrowed by the file in `folder` if there is one."""
        source = folder / FILE_NAME
        if files and source in files:
            if (data := files[source]) is None:
                return self
            rules = parse_rules(source, data)
        elif os.path.lexists(source):
            rules = _rules(source, read_toml(source))
        else:
            return self
        return type(self)((*self.rules, rules))

    @property
    def narrowest_browse(self) -> Rules | None:
        return min(self.rules, key=lambda rules: BROWSES.index(rules.browse), default=None)

    def forbidding(self, names: tuple[str, ...]) -> Rules | None:
        """The file that lists a seat under none of its `names`."""
        for rules in self.rules:
            if rules.providers is not None and not set(names).intersection(rules.providers):
                return rules
        return None

    def permit(self, names: tuple[str, ...]) -> None:
        if rules := self.forbidding(names):
            allowed = ", ".join(rules.providers or ()) or "nobody"
            raise RefusedError(
                f"{names[0]} may not be asked from this project: {rules.source} allows {allowed}."
            )

    def check_spelling(self, known: Collection[str]) -> None:
        """A name unlike any that we know may be an endpoint that a colleague has set up."""
        for rules in self.rules:
            for name in (entry.partition("@")[0] for entry in rules.providers or ()):
                if name not in known and (alike := difflib.get_close_matches(name, known, 1, 0.8)):
                    raise _mistake(rules.source, f"lists {name!r}, which should be {alike[0]!r}")

    def excludes(self, path: str) -> bool:
        """`path` is absolute, and below every file of this policy."""
        for rules in self.rules:
            folder = os.path.join(rules.source.parent, "")
            if rules.exclude and rules.exclude.matches(path.removeprefix(folder)):
                return True
        return False


def read_policy(workspace: Path, files: PolicyFiles | None = None) -> Policy:
    """Read afresh each time, so that an edit holds from the next call on."""
    policy, folder = Policy(), Path(os.path.realpath(workspace))
    for place in reversed((folder, *folder.parents)):
        policy = policy.within(place, files)
    return policy


def parse_rules(source: Path, data: bytes) -> Rules:
    return _rules(source, parse_toml(source_of(data), source))


def _rules(source: Path, table: dict[str, Any] | None) -> Rules:
    if table is None:
        raise _mistake(source, "is a link that leads nowhere")
    for key in table:
        if key not in _KEYS:
            raise _mistake(source, f"has the key {key[:80]!r}, but takes {', '.join(_KEYS)}")
    _check_review(source, table.get("review", {}))
    return Rules(source, _providers(source, table), _exclude(source, table), _browse(source, table))


def _check_review(source: Path, table: object) -> None:
    """Its values are a review's affair. But an `exclude` that lands in it would hide nothing."""
    if not isinstance(table, dict):
        raise _mistake(source, "must give `review` as a table, under the line [review]")
    for key in table:
        if key in _KEYS:
            raise _mistake(source, f"has `{key}` below [review], but it belongs above that line")
        if key not in _REVIEW_KEYS:
            takes = ", ".join(_REVIEW_KEYS)
            raise _mistake(source, f"has the key {key[:80]!r} in [review], which takes {takes}")


def _browse(source: Path, table: dict[str, Any]) -> Browse:
    for browse in BROWSES[:-1]:
        if table.get("browse") == browse:
            return browse
    if "browse" not in table:
        return "native"
    raise _mistake(source, 'must give `browse` as "filtered" or "none"')


def _providers(source: Path, table: dict[str, Any]) -> tuple[str, ...] | None:
    if "providers" not in table:
        return None
    names = tuple(name.lower() for name in _strings(source, table, "providers"))
    for name in names:
        if not _NAME.fullmatch(name):
            raise _mistake(source, f"lists {name[:80]!r}, which is not provider[@harness]")
    return names


def _exclude(source: Path, table: dict[str, Any]) -> "Withheld | None":
    if not (patterns := _strings(source, table, "exclude")):
        return None
    from askllm.context.patterns import PatternError, Withheld, withholding

    for pattern in patterns:
        try:
            withholding(pattern, source.parent)
        except PatternError as error:
            raise _mistake(source, f"has {pattern[:80]!r} in `exclude`, which {error}") from error
    return Withheld(patterns, source.parent)


def _strings(source: Path, table: dict[str, Any], key: str) -> list[str]:
    value = table.get(key, [])
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise _mistake(source, f"must give `{key}` as a list of strings")
    return [item.strip() for item in value]


def _mistake(source: Path, fault: str) -> InvalidInputError:
    return InvalidInputError(f"{source} {fault}, so nobody is asked until it is fixed.")
