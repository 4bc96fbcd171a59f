"""A CLI's rules against reading, as patterns that the reader keeps to in its place.

They are spelt as in Claude Code, as in `Read(./private/**)`.
"""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

_RULE = re.compile(r"Read(?:\((.*)\))?", re.DOTALL)


def patterns(
    rule: str, start: Path, folder: Path, home: Path, project: Path | None = None
) -> Iterator[str]:
    """Gitignore patterns from `folder`. In a rule, `/` is `start` and `//` the root of the disk.

    A relative path starts at `folder`, and also at the `project` whose rule it is.
    """
    if not (found := _RULE.fullmatch(rule.strip())):
        return
    path = (found[1] or "").strip() or "**"
    if path.startswith("!"):  # an exception, without which more is withheld
        return
    if "/" not in (plain := path.removeprefix("./")).rstrip("/") or plain.startswith("**/"):
        yield plain or "**"  # at any depth
        return
    if re.fullmatch(r"[^/~.][^/]*/\*\*", plain):  # Claude Code finds that folder anywhere
        yield f"**/{plain}"
    places = {"//": [Path("/")], "~/": [home], "/": [start], "": [folder, project or folder]}
    mark = next(filter(path.startswith, places))
    for whole in dict.fromkeys(base / path.removeprefix(mark) for base in places[mark]):
        yield from _below(_parts(os.path.abspath(whole)), _parts(os.path.abspath(folder)))
        yield from _below(_parts(os.path.realpath(whole)), _parts(os.path.realpath(folder)))


def _parts(path: str) -> list[str]:
    """Claude Code spells the drive `C:` as the folder `c`."""
    drive, rest = os.path.splitdrive(path)
    return [part for part in (drive.rstrip(":"), *rest.split(os.sep)) if part]


def _below(pattern: Sequence[str], folder: Sequence[str]) -> Iterator[str]:
    """What is left of `pattern` inside `folder`."""
    if not pattern:
        yield "**"
    elif not folder:
        yield "/" + "/".join(pattern)
    elif pattern[0] == "**":
        yield from _below(pattern[1:], folder)
        yield from _below(pattern, folder[1:])
    elif pattern[0] == folder[0] or fnmatch(folder[0].lower(), pattern[0].lower()):
        yield from _below(pattern[1:], folder[1:])
