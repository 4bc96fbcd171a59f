"""Globs from a model. A regular expression made of `*a*a*a*a*b` could hold the GIL for hours."""

import fnmatch
import re
from collections.abc import Callable, Iterable

import trio


def has_wildcard(path: str) -> bool:
    return any(sign in path for sign in "*?[{")


def glob_matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    """For a worker thread. A glob without a slash matches at any depth."""
    parsed = [_steps(glob) for glob in globs]

    def matches(path: str) -> bool:
        trio.from_thread.check_cancelled()
        return any(_matches(steps, path.split("/")) for steps in parsed)

    return matches


def _steps(glob: str) -> list[Callable[[str], object] | None]:
    """None stands for `**`."""
    glob = glob if has_wildcard(glob) else f"{glob}/**"  # a word from braces may be a folder
    glob = re.sub(r"(?<![^/])\*\*(?=[^/*])", "**/*", glob if "/" in glob else f"**/{glob}")
    return [None if part == "**" else _name_matcher(part) for part in glob.split("/")]


def _name_matcher(part: str) -> Callable[[str], object]:
    # fnmatch's patterns do not backtrack.
    return lambda name: name == part or fnmatch.fnmatchcase(name, part)


def _matches(steps: list[Callable[[str], object] | None], names: list[str]) -> bool:
    places = {0}  # how many names the steps so far can have taken
    for step in steps:
        if step:
            places = {at + 1 for at in places if at < len(names) and step(names[at])}
        else:
            places = set(range(min(places), len(names) + 1))
        if not places:
            return False
    return len(names) in places
