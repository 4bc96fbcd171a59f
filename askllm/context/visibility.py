"""What one seat may see of a project: which paths, and what of a file's text."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from attrs import frozen

from askllm.context.attachment import Piece
from askllm.context.exclusions import Exclusions, is_outside
from askllm.context.files import whole_text
from askllm.context.patterns import Admitted, PatternError, Withheld, withholding
from askllm.context.secrets import Found, redact
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Omitted, Reason, Redaction
from askllm.core.text import REDACTED, well_formed

_DEPENDENCIES = ("node_modules", "vendor")
_IN_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


@frozen
class File:
    """Its text has passed the secret filter, whole: a range may begin in the middle of a key."""

    path: str
    text: str
    secrets: tuple[Found, ...] = ()

    @classmethod
    def of(cls, path: str, data: bytes) -> "File":
        """Raises LeftOutError for what is binary or too large."""
        clean = redact(whole_text(data))
        return cls(well_formed(path), clean.text, clean.found)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.removesuffix("\n").split("\n") if self.text else []

    def redactions(self, first: int, last: int) -> list[Redaction]:
        found = [one for one in self.secrets if first <= one.line <= last]
        if REDACTED in self.lines[first - 1] and not (found and found[0].line == first):
            found[:0] = [one for one in self.secrets if one.line < first][-1:]
        return [Redaction(self.path, one.line, one.kind) for one in found]


class OwnRules(Withheld):
    """What a seat's CLI has been told not to read."""

    def __init__(self, rules: Iterable[str], root: Path) -> None:
        super().__init__((rule for rule in rules if _is_pattern(rule, root)), root)

    def forbid(self, piece: Piece) -> bool:
        """They hold for what askllm looked up, and not for what the user chose to send."""
        return piece.related in ("uses", "surroundings", "rules") and self.matches(piece.path)


class Visibility:
    """Judges by names alone, so that a verdict does not tell whether a file exists."""

    def __init__(
        self,
        exclusions: Exclusions,
        seat: tuple[str, ...] = (),
        omitted: Iterable[Omitted] = (),
        *,
        admitted: Sequence[str] = (),
        withheld: Sequence[str] = (),
        own_rules: Sequence[str] = (),
    ) -> None:
        """`omitted` is from the call's receipt: only a diff can tell that a file was `.env`.

        `admitted` and `withheld` are the call's own gitignore patterns, and `own_rules` its CLI's.
        An exception in one list does not reach into another.
        """
        self._admitted = Admitted(admitted, exclusions.root) if admitted else None
        self._withheld = [Withheld(withheld, exclusions.root)] if withheld else []
        self._withheld += [OwnRules(own_rules, exclusions.root)] if own_rules else []
        self.exclusions = exclusions
        self._seat = seat
        self._omitted = {
            composed(one.path).lower(): one.reason
            for one in omitted
            if one.reason in ("secret", "excluded")
        }

    def under(self, exclusions: Exclusions) -> "Visibility":
        """For the same seat, by other rules."""
        return Visibility(exclusions, self._seat)

    def withholds(self, path: str) -> Reason | None:
        """A folder ends in a slash. Unlike an attachment, a generated file may be seen."""
        if is_outside(path):
            return "outside"
        try:
            reason = self.exclusions.refuses(path)
            policy = self.exclusions.policy(f"{path}_" if path.endswith("/") else path)
        except InvalidInputError:  # its folder's rules cannot be read
            return "excluded"
        if reason and reason != "generated":
            return reason
        is_closed = any(rules.browse == "none" for rules in policy.rules)
        if is_closed or (self._seat and policy.forbidding(self._seat)):
            return "excluded"
        if any(patterns.matches(path) for patterns in self._withheld):
            return "excluded"
        if self._admitted and not (path.endswith("/") or self._admitted.matches(path)):
            return "excluded"
        return self._omitted.get(composed(path).lower()) if self._omitted else None

    def dependency_folder(self, path: str) -> str | None:
        """The outermost folder of installed packages that is or holds `path`, as a prefix."""
        folder = ""
        for part in path.split("/"):
            folder += f"{part}/"
            marks = (os.path.join(self.exclusions.root, folder, one) for one in _IN_AN_ENVIRONMENT)
            if part in _DEPENDENCIES or any(map(os.path.exists, marks)):
                return folder
        return None


def _is_pattern(rule: str, root: Path) -> bool:
    """A CLI passes over a rule that is none."""
    try:
        return bool(withholding(rule, root))
    except PatternError:
        return False


def composed(path: str) -> str:
    return unicodedata.normalize("NFC", well_formed(path))
