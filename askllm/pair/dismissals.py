"""Pairing's findings against the dismissals that reviews honour."""

import contextlib
import os
from collections.abc import Iterable
from functools import cached_property, partial

from askllm.core.errors import AskError
from askllm.features.review import dismissals
from askllm.features.review.memory import Dismissal, in_file, place_of
from askllm.features.review.result import ReviewFinding
from askllm.pair.project import Project
from askllm.service.config.file import load_settings
from askllm.store import codec
from askllm.store.database import Database, StoreError
from askllm.system.folders import project_of


class Dismissals:
    """A finding is given as the ledger keeps it. What cannot be read dismisses nothing."""

    def __init__(self, project: Project) -> None:
        self._root = root = project.root
        self._top = next((up for up in (root, *root.parents) if os.path.lexists(up / ".git")), root)
        self._database = Database.of_user(load_settings(project.environ))

    def cover(self, stored: str) -> bool:
        finding = self._finding(stored)
        return bool(finding and any(one.covers(finding) for one in self._all))

    def add(self, stored: Iterable[str], reason: str) -> bool:
        """False if they cannot be kept."""
        findings = list(map(self._finding, stored))
        if not (findings and all(findings) and self._database.path):
            return False
        new = [Dismissal.of(one, reason) for one in findings if one]
        try:
            self._database.blocking(
                partial(dismissals.keep, project_of(self._root), new), writes=True
            )
        except StoreError:
            return False
        self._all.extend(new)
        return True

    @cached_property
    def _all(self) -> list[Dismissal]:
        found = []
        with contextlib.suppress(AskError):
            found += dismissals.on_disk(self._top)
        if (path := self._database.path) and os.path.exists(path):
            with contextlib.suppress(StoreError):
                read = partial(dismissals.of_user, project_of(self._root))
                found += self._database.blocking(read)
        return found

    def _finding(self, stored: str) -> ReviewFinding | None:
        with contextlib.suppress(ValueError):
            finding = codec.decode(stored.encode(errors="surrogatepass"), ReviewFinding)
            if isinstance(finding, ReviewFinding) and finding.wordings:
                file = self._root / place_of(finding).file
                return in_file(finding, os.path.relpath(file, self._top).replace(os.sep, "/"))
        return None
