"""Which files may be sent for review."""

import re
from pathlib import Path

from attrs import frozen

from askllm.context.exclusions import Exclusions
from askllm.context.patterns import (
    Admitted,
    PatternError,
    TooManyBracesError,
    Withheld,
    is_valid,
    withholding,
)
from askllm.core.errors import UnavailableError
from askllm.core.settings import Settings
from askllm.pair.front_matter import text_lines
from askllm.pair.git import ask_git, in_repository
from askllm.pair.marker import FOLDER
from askllm.pair.project import Project, is_skipped

REASONS = {
    "secret": "its name is that of a secret file",
    "excluded": ".askllm.toml excludes it",
    "outside": "it is outside the project",
    "ignored": "git ignores it",
    "generated": "it is generated",
    "binary": "it is not text",
    "unreadable": "it cannot be read",
    "size": "it is too large to read",
}


@frozen
class Rules:
    """A file of gitignore patterns."""

    patterns: tuple[str, ...]
    warnings: tuple[str, ...]


def read_rules(file: Path, root: Path) -> Rules:
    """Raises OSError for a file that is there and cannot be read: what it excludes is unknown."""
    if file.exists() and not file.is_file():  # a link to a device would never end
        raise OSError(f"{file} is not a file")
    try:
        lines = text_lines(file.read_bytes())
    except FileNotFoundError:
        return Rules((), ())
    patterns, warnings = [], []
    for number, line in enumerate(lines, 1):
        # Read as git reads them, `  a` and `a # note` would silently match nothing.
        pattern = re.sub(r"(?<!\\)\s+(?:#\s.*)?$", "", line.lstrip())
        if not pattern or pattern.startswith("#"):
            continue
        place = f"{file.parent.name}/{file.name}, line {number}: {line[:60]!r}"
        try:
            withholding(pattern.removeprefix("!") or pattern, root)
        except TooManyBracesError as error:  # to pass over it would send what it withholds
            raise OSError(f"{place} {error}") from error
        except PatternError as error:
            warnings.append(f"{place} {error}, and is ignored.")
            continue
        if not is_valid(pattern.replace("\\", "/")):
            warnings.append(f"{place} is no gitignore pattern, so its brackets are part of a name.")
        patterns.append(pattern)
    return Rules(tuple(patterns), tuple(warnings))


def _both(own: Rules, other: Rules) -> Rules:
    """Withholds whatever either does, so a `!` of the other's must not undo one of our own."""
    if not own.patterns or own == other:
        return Rules(other.patterns, tuple(dict.fromkeys(own.warnings + other.warnings)))
    more = tuple(pattern for pattern in other.patterns if not pattern.startswith("!"))
    return Rules(own.patterns + more, own.warnings + other.warnings)


class Scope:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.exclusions = Exclusions(Settings(project.environ), project.root)
        self.include = read_rules(project.folder / "include", project.root)
        self.ignore = read_rules(project.folder / "ignore", project.root)
        if project.lender:  # its lists are often untracked, and so did not come along
            theirs = project.lender / FOLDER
            if not self.include.patterns:
                self.include = read_rules(theirs / "include", project.root)
            self.ignore = _both(self.ignore, read_rules(theirs / "ignore", project.root))
        self._admitted = Admitted(self.include.patterns, project.root)
        self._withheld = Withheld(self.ignore.patterns, project.root)
        self.warnings = self.include.warnings + self.ignore.warnings

    def exclusion(self, file: str) -> str:
        """Why `file` is left alone, or ""."""
        path = self.project.relative(file)
        for name in dict.fromkeys((path, self.exclusions.target(path))):
            if reason := self._by_name(name):
                return reason
        return REASONS["ignored"] if self._git_ignores(Path(file)) else ""

    def _by_name(self, path: str) -> str:
        if refusal := self.exclusions.refuses(path):
            return REASONS[refusal]
        if is_skipped(path):
            return "it is of a kind that is never reviewed"
        if not self._admitted.matches(path):
            return f"{FOLDER}/include leaves it out"
        return f"{FOLDER}/ignore matches it" if self._withheld.matches(path) else ""

    def _git_ignores(self, file: Path) -> bool:
        if not in_repository(file.parent):
            root = self.project.root
            ignored = Withheld(read_rules(root / ".gitignore", root).patterns, root)
            return ignored.matches(self.project.relative(str(file)))
        question = ("check-ignore", "--", f"./{file.name}")
        listing = ask_git(file.parent, self.project.environ, *question, answers=(0, 1))
        if listing is None and file.exists():
            raise UnavailableError(
                f"git cannot tell whether it ignores {file.name}", "See what `git status` says."
            )
        return bool(listing)
