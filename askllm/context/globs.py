"""From paths, folders and globs to files."""

import contextlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import trio
from pathspec import GitIgnoreSpec

from askllm.context.exclusions import Exclusions, is_outside
from askllm.context.git import Repository
from askllm.context.patterns import PatternError, alternatives, as_git_reads, as_typed, parent
from askllm.context.selection import Span, as_on_disk, split_range
from askllm.context.workspace import expand_home
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Reason
from askllm.core.settings import Settings
from askllm.core.text import decode

_WILDCARD = re.compile(r"[*?\[{]")


class Match(NamedTuple):
    path: str  # a folder that was not entered ends in a slash
    reason: Reason | None = None  # why it is left out
    span: Span | None = None
    named: bool = False  # by itself, not as one of many


async def ignored_by_git(repository: Repository, root: Path) -> set[str] | None:
    """Relative to the workspace `root`. A folder ends in a slash."""
    paths = await repository.paths(
        "ls-files", "--others", "--ignored", "--exclude-standard", "--directory"
    )
    prefix = f"{repository.path_of(root)}/".removeprefix("./")
    # A repository that ignores the whole workspace, as one of dotfiles may, is not its own.
    if any(prefix.startswith(path) for path in paths if path.endswith("/")):
        return None
    return {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}


class Finder:
    """For use in a worker thread."""

    def __init__(
        self, settings: Settings, exclusions: Exclusions, ignored: Collection[str] | None
    ) -> None:
        """`ignored` is git's own list. Without it, the `.gitignore` files are read."""
        self._settings = settings
        self._exclusions = exclusions
        self._ignored = ignored
        self._rules: dict[str, list[tuple[str, GitIgnoreSpec]] | None] = {}
        self._walks: dict[str, list[Match]] = {}

    def find(self, entry: str) -> list[Match]:
        """At least one match, or an error that says why there is none."""
        name, span = self._split(entry)
        path = self._placed(name) if name.strip() and "\0" not in name else None
        shown = f"`files` names {entry[:200]!r}"
        if path and (is_outside(path) or is_outside(self._exclusions.target(path))):
            raise InvalidInputError(
                f"{shown}, which is outside the workspace {self._exclusions.root}: "
                "set `workspace` to a folder that holds it, or copy it there."
            )
        if path is None:
            found = []
        elif os.path.isfile(self._exclusions.root / path) or self._is_special(path):
            return [Match(path, self._hidden(path) or self._hidden_target(path), span, True)]
        elif span and (os.path.isdir(self._exclusions.root / path) or _WILDCARD.search(path)):
            raise InvalidInputError(f"{shown}, but only a single file takes a range of lines.")
        elif os.path.isdir(self._exclusions.root / path):
            found = self._under(path)
        else:
            try:
                found = [match for one in alternatives(path) for match in self._glob(one)]
            except PatternError as error:
                raise InvalidInputError(f"{shown}, which {error}.") from error
        if not found:
            raise InvalidInputError(
                f"{shown}, which matches no file in {self._exclusions.root}: "
                "give one path, folder, glob or path:10-40 to an entry."
            )
        return found

    def _split(self, entry: str) -> tuple[str, Span | None]:
        name, span = split_range(entry)
        if not span or os.path.lexists(self._exclusions.root / entry):
            return entry, None
        if not 0 < span[0] <= span[1]:
            raise InvalidInputError(
                f"`files` names {entry[:200]!r}, but a range counts upwards from 1, as in :10-40."
            )
        return name, span

    def _placed(self, name: str) -> str:
        absolute = os.path.normpath(self._exclusions.root / expand_home(self._settings, name))
        path = self._exclusions.relative(absolute := as_on_disk(absolute))
        # The workspace may be named by way of a link, as /tmp is on macOS.
        return self._exclusions.target(absolute) if is_outside(path) else path

    def _is_special(self, path: str) -> bool:
        absolute = self._exclusions.root / path
        return os.path.lexists(absolute) and not os.path.isdir(absolute)

    def _glob(self, pattern: str) -> list[Match]:
        if os.path.isdir(self._exclusions.root / pattern):  # one of the words in braces
            return [] if is_outside(self._exclusions.target(pattern)) else self._under(pattern)
        parts = pattern.split("/")
        fixed = 0  # a folder may itself be called `[id]`
        while fixed < len(parts) - 1 and os.path.isdir(
            self._exclusions.root.joinpath(*parts[: fixed + 1])
        ):
            fixed += 1
        folder, rest = "/".join(parts[:fixed]) or ".", parts[fixed:]
        if not _WILDCARD.search(rest[0]) and not os.path.lexists(self._exclusions.root / pattern):
            return []
        folder = self._exclusions.target(folder)
        if is_outside(folder):
            return []
        spec = as_git_reads(["/" + "/".join(rest)])
        start = 0 if folder == "." else len(folder) + 1
        deep = any("**" in part for part in rest)

        def matches(path: str) -> bool:
            # To gitignore, `*` also takes all that is in a folder; to a shell it does not.
            return (deep or path.count("/") == len(rest) - 1) and spec.match_file(path)

        return [m for m in self._under(folder) if not m.path[start:] or matches(m.path[start:])]

    def _under(self, folder: str) -> list[Match]:
        folder = self._exclusions.target(folder)
        if folder not in self._walks:
            prefix = "" if folder == "." else f"{folder}/"
            reason = self._hidden(prefix)
            self._walks[folder] = [Match(prefix, reason)] if reason else [*self._walk(prefix)]
        return self._walks[folder]

    def _walk(self, start: str) -> Iterator[Match]:
        folders = [start]
        while folders:
            trio.from_thread.check_cancelled()
            folder, inner = folders.pop(), []
            try:
                with os.scandir(self._exclusions.root / folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError:
                yield Match(folder or "./", "unreadable")
                continue
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                path = folder + entry.name + "/" * is_folder
                if entry.name == ".git":
                    continue
                if reason := self._reason(path):
                    yield Match(path, reason)
                elif is_folder:
                    inner.append(path)
                else:
                    yield Match(path, self._hidden_target(path) if entry.is_symlink() else None)
            folders += reversed(inner)

    def _hidden_target(self, path: str) -> Reason | None:
        target = self._exclusions.target(path)
        return "outside" if is_outside(target) else self._hidden(target)

    def _hidden(self, path: str) -> Reason | None:
        """Why `path`, or a folder above it, is left out."""
        steps = [found.end() for found in re.finditer(r"[^/]+/?", path)]
        reason = next(filter(None, (self._reason(path[:end]) for end in steps)), None)
        return reason and (self._exclusions.forbids(path) or reason)

    def _reason(self, path: str) -> Reason | None:
        if (path.endswith(".git/") and f"/{path}".endswith("/.git/")) or self._is_ignored(path):
            return self._exclusions.forbids(path) or "ignored"
        if path.endswith("/") and self._exclusions.forbids(path) == "excluded":
            return "excluded"
        return None

    def _is_ignored(self, path: str) -> bool:
        rules = self._rules_in(parent(path))
        if rules is None:
            return path in (self._ignored or ())
        for folder, spec in reversed(rules):
            if (verdict := spec.check_file(as_typed(path[len(folder) :])).include) is not None:
                return verdict
        return False

    def _rules_in(self, folder: str) -> list[tuple[str, GitIgnoreSpec]] | None:
        """None where git's list holds, which it does not inside a submodule."""
        if folder not in self._rules:
            place = self._exclusions.root / folder
            if not folder:
                rules = None if self._ignored is not None else list[tuple[str, GitIgnoreSpec]]()
            else:
                rules = [] if os.path.lexists(place / ".git") else self._rules_in(parent(folder))
            if rules is not None and os.path.isfile(place / ".gitignore"):
                rules = [*rules, (folder, _read_rules(os.path.join(place, ".gitignore")))]
            self._rules[folder] = rules
        return self._rules[folder]


def _read_rules(path: str) -> GitIgnoreSpec:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return as_git_reads(decode(file.read(2**20)).splitlines())
    return as_git_reads([])
