"""A project that has a marker: where its files are, which are never reviewed, and its log."""

import contextlib
import json
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from askllm.pair.marker import FOLDER, MARKER, holds_marker
from askllm.pair.records import h16, timestamp
from askllm.pair.settings import PairSettings, read_settings
from askllm.pair.worktrees import counterparts
from askllm.system.files import write_atomically
from askllm.system.user_folders import state_path

STATE_VERSION = "v1"  # a new layout gets a new folder, so that two releases can share a project

_SKIPPED_FOLDERS = frozenset({FOLDER, ".git", ".venv", "__pycache__", "dist", "node_modules"})
_SKIPPED_NAMES = frozenset({"go.sum", "package-lock.json", "pnpm-lock.yaml"})
_SKIPPED_ENDINGS = (
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".ico", ".woff", ".woff2", ".ttf", ".otf", ".eot"),
    *(".pdf", ".zip", ".tar", ".gz", ".lock", ".snap", ".map", ".min.js", ".min.css"),
)
_REASON_BYTES = 3500
_KEPT_LINES = 1000


class Project:
    """As one event sees it: the marker is read once, and `environ` is that event's."""

    def __init__(self, root: str | Path, environ: Mapping[str, str]) -> None:
        self.root = Path(root)
        self.environ = environ
        self.name = h16(str(root))
        self.folder = self.root / FOLDER
        self.log = self.folder / "log.jsonl"
        self.state = self.folder / "state" / STATE_VERSION

    @cached_property
    def counterparts(self) -> list[Path]:
        """The root as each worktree of its repository has it, the main one first."""
        return list(map(Path, counterparts(str(self.root))))

    @cached_property
    def lender(self) -> Path | None:
        """The first worktree that has a marker, unless that is this one. Its rules hold here."""
        first = next((one for one in self.counterparts if holds_marker(str(one))), self.root)
        return None if first == self.root else first

    @cached_property
    def marked(self) -> Path:
        """The root that holds the marker in force. The state and the log are always this one's."""
        return self.root if holds_marker(str(self.root)) else self.lender or self.root

    @property
    def marker(self) -> Path:
        return self.marked / MARKER

    @cached_property
    def settings(self) -> PairSettings:
        return read_settings(self.marker.read_bytes(), self.environ)

    @cached_property
    def user_folder(self) -> Path:
        """For what a clone must not be able to bring along."""
        return Path(state_path(self.environ), "pair")

    def relative(self, file: str) -> str:
        return Path(os.path.relpath(file, self.root)).as_posix()

    def prepare(self) -> None:
        """Make the state folder, and keep it out of git."""
        if not self.state.is_dir():
            for damaged in (self.state.parent, self.state):
                if damaged.is_file():
                    damaged.unlink()
            self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.state.parent / ".gitignore").write_text("*\n")
            if self.marked != self.root and not os.path.lexists(self.folder / ".gitignore"):
                (self.folder / ".gitignore").write_text("*\n")

    def write_log(self, **fields: Any) -> None:
        """Adds a record, less the fields that are None. A failure to write stops no review.

        The log is for people. It gets trimmed, so nothing is decided from it.
        """
        if reason := fields.get("reason", "").encode(errors="replace"):
            fields["reason"] = reason[:_REASON_BYTES].decode(errors="ignore")
        record = {"timestamp": timestamp()} | {k: v for k, v in fields.items() if v is not None}
        line = f"{json.dumps(record)}\n".encode()
        with contextlib.suppress(OSError):
            with open(self.log, "a+b", buffering=0, opener=_privately) as log:
                if size := log.seek(0, os.SEEK_END):
                    log.seek(-1, os.SEEK_END)
                # One write, so that lines from two processes never mix.
                log.write(b"\n" + line if size and log.read(1) != b"\n" else line)
            if size + len(line) > self.settings.max_log_bytes:
                lines = self.log.read_bytes().splitlines(keepends=True)
                if len(lines) > _KEPT_LINES:
                    write_atomically(self.log, b"".join(lines[-_KEPT_LINES:]))


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def is_skipped(path: str) -> bool:
    """Whether a file is never worth a review, judged by its path from the project's root."""
    *folders, name = path.lower().split("/")
    is_in_skipped = not _SKIPPED_FOLDERS.isdisjoint(folders)
    return is_in_skipped or name in _SKIPPED_NAMES or name.endswith(_SKIPPED_ENDINGS)
