"""Pauses. A manual one lasts until `resume`; an automatic one ends by itself."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from askllm import __version__
from askllm.pair.project import Project
from askllm.pair.records import read_json, read_record, timestamp, write_json

FAILURES_ALLOWED = 3

_LATEST = 2**37  # seconds; beyond this a date cannot be shown


class Pause(NamedTuple):
    kind: str = "manual"  # or "quota", or "failures"
    reason: str = ""
    reset_hint: str = ""
    at: float = 0.0
    until: float = 0.0
    version: str = ""

    def describe(self) -> str:
        if self.kind == "manual":
            return "codex-pair is paused. `askllm pair resume` ends the pause."
        cause = "the reviewer is out of quota" if self.kind == "quota" else "reviews keep failing"
        hint = f" (resets: {self.reset_hint})" if self.reset_hint else ""
        return (
            f"codex-pair is paused, as {cause}{hint}. Edits are not reviewed until "
            f"{timestamp(self.until)[:16]}Z, or `askllm pair resume`."
        )


def current(project: Project) -> Pause | None:
    path = _file(project)
    if not os.path.lexists(path):
        return None
    found = read_json(path)
    if not isinstance(found, dict) or found.get("kind") not in ("quota", "failures"):
        return Pause(at=path.lstat().st_mtime)
    pause = read_record(path, Pause())
    is_sound = pause and 0 <= pause.at < _LATEST and 0 <= pause.until < _LATEST
    return pause if is_sound else Pause(kind=found["kind"])  # which has expired


def expiry(pause: Pause) -> str:
    """Why this pause is over, or ""."""
    if pause.kind != "manual" and time.time() >= pause.until:
        return "ttl-expired"
    return "plugin-updated" if pause.kind == "failures" and pause.version != __version__ else ""


def lift_if_over(project: Project) -> bool:
    if not ((pause := current(project)) and (reason := expiry(pause))):
        return False
    _clear(project)
    project.write_log(verdict="auto_resumed", reason=reason)
    return True


def pause_by_hand(project: Project) -> None:
    project.prepare()
    _file(project).write_bytes(b"")
    project.write_log(verdict="paused")


def resume(project: Project) -> bool:
    was_paused = current(project) is not None
    _clear(project)
    if was_paused:
        project.write_log(verdict="resumed")
    return was_paused


def pause_for(
    project: Project, kind: str, reason: str, hint: str = "", until: float | None = None
) -> Pause | None:
    """The new pause, or None if there is one already."""
    if current(project):
        return None
    settings, now = project.settings, time.time()
    life = settings.quota_pause_ms if kind == "quota" else settings.failures_pause_ms
    end = min(until or now + life / 1000, _LATEST - 1.0)
    pause = Pause(kind, reason, hint, now, end, __version__)
    write_json(_file(project), {"v": 1} | pause._asdict())
    return pause


def count_failure(project: Project) -> int:
    """How many reviews in a row have now failed."""
    before = read_json(_failures(project))
    count = before + 1 if isinstance(before, int) else 1
    write_json(_failures(project), count)
    return count


def clear_failures(project: Project) -> None:
    _failures(project).unlink(missing_ok=True)


def _clear(project: Project) -> None:
    _file(project).unlink(missing_ok=True)
    clear_failures(project)


def _file(project: Project) -> Path:
    # Outside the versioned folder: people and scripts pause by creating it.
    return project.state.parent / "paused"


def _failures(project: Project) -> Path:
    return project.state / "failures.json"
