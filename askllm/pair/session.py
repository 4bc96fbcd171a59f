"""One host conversation's part of the state: edits that await review, and verdicts to hand over."""

import contextlib
import os
import time
import zlib
from pathlib import Path
from typing import NamedTuple

from askllm.pair.project import Project
from askllm.pair.records import (
    content_hash,
    h16,
    is_first_touch,
    listed,
    read_json,
    read_record,
    write_json,
    write_record,
)

_MOST_LANDMARKS = 40


class Edit(NamedTuple):
    """A review that is owed. It is on disk until that review has ended."""

    file: str = ""
    tool: str = ""
    host: str = ""
    stamp: str = ""  # tells this edit from a later one of the same file
    landmarks: str = ""  # of the lines that were written, separated by spaces


class Verdict(NamedTuple):
    message: str = ""
    findings: bool = False
    file: str = ""  # empty for a notice, which holds whatever happens to any file
    content_hash: str = ""


def landmark(line: str) -> str:
    """Finds a line again after others have moved it, without keeping its text."""
    return f"{zlib.crc32(line.strip().encode(errors='replace')):x}"


class Session:
    def __init__(self, project: Project, name: str) -> None:
        self.project = project
        self.name = name
        self.folder = project.state / "sessions" / name
        self._edits, self._pending = self.folder / "edits", self.folder / "pending"
        self.prompts = self.folder / "prompts.json"

    def is_open(self) -> bool:
        return self.folder.is_dir()

    def open(self) -> None:
        self.project.prepare()
        for folder in (self.folder.parent, self.folder, self._edits, self._pending):
            if folder.is_file():
                folder.unlink()
            folder.mkdir(exist_ok=True)
        os.utime(self.folder)

    def close(self) -> None:
        import shutil

        shutil.rmtree(self.folder, ignore_errors=True)

    def record_edit(self, file: str, tool: str, host: str, landmarks: tuple[str, ...] = ()) -> None:
        earlier = self.edit(file) or Edit()
        marks = [*earlier.landmarks.split(), *landmarks][-_MOST_LANDMARKS:]
        write_record(
            self._edit_file(file), Edit(file, tool, host, os.urandom(8).hex(), " ".join(marks))
        )

    def edit(self, file: str) -> Edit | None:
        return read_record(self._edit_file(file), Edit())

    def edits(self) -> list[Edit]:
        found = ((path, read_record(path, Edit())) for path in listed(self._edits))
        return [edit for path, edit in found if edit and path == self._edit_file(edit.file)]

    def longest_owed(self) -> float:
        """Seconds since the oldest edit that awaits its review."""
        with contextlib.suppress(OSError, IndexError):
            return time.time() - listed(self._edits)[0].stat().st_mtime
        return 0

    def settle(self, edit: Edit) -> None:
        if self.edit(edit.file) == edit:
            self._edit_file(edit.file).unlink(missing_ok=True)

    def sent_mark(self, edit: Edit) -> Path:
        """It exists from when a model may have the edit, until its verdict is left."""
        return self.folder / f"{h16(edit.stamp)}.sent"

    def post(self, verdict: Verdict) -> None:
        """It replaces an earlier verdict on the same file."""
        if self.is_open():
            write_record(self._pending / f"{h16(verdict.file or verdict.message)}.json", verdict)

    def drain(self) -> list[Verdict]:
        """Each verdict goes to one caller, and to none if its file has changed since."""
        verdicts = []
        for path in listed(self._pending):
            claimed = path.with_suffix(f".{os.getpid()}")
            with contextlib.suppress(OSError):
                path.rename(claimed)
                verdict = read_record(claimed, Verdict())
                claimed.unlink()
                if verdict and content_hash(verdict.file) == verdict.content_hash:
                    verdicts.append(verdict)
        return verdicts

    def is_news(self, text: str) -> bool:
        """True once for each text."""
        return is_first_touch(self.folder / f"{h16(text)}.told")

    def begin_turn(self, since: int = 0) -> None:
        """Now, or at a time that `turn_began` gave."""
        (self.folder / "turn").touch()
        if since:
            os.utime(self.folder / "turn", ns=(since, since))
        (self.folder / "blocks.json").unlink(missing_ok=True)

    def turn_began(self) -> int:
        """In nanoseconds, by the clock that dates the project's files; 0 if no hook saw it."""
        try:
            return (self.folder / "turn").stat().st_mtime_ns
        except OSError:
            return 0

    def blocks(self) -> int:
        """How often the gate has held this turn's end."""
        count = read_json(self.folder / "blocks.json")
        return count if isinstance(count, int) and count >= 0 else 0

    def set_blocks(self, count: int) -> None:
        write_json(self.folder / "blocks.json", count)

    def expect_echo(self, reason: str) -> None:
        """For a host that hands the reason for a block back, as if the user had typed it."""
        write_json(self.folder / "echo.json", h16(reason.partition("\n")[0].strip()))

    def is_echo(self, prompt: str) -> bool:
        """True at most once. Other hooks' reasons may stand beside ours."""
        expected = read_json(self.folder / "echo.json")
        (self.folder / "echo.json").unlink(missing_ok=True)
        return bool(expected) and any(h16(line.strip()) == expected for line in prompt.split("\n"))

    def _edit_file(self, file: str) -> Path:
        return self._edits / f"{h16(file)}.json"


def sessions_of(project: Project) -> list[Session]:
    return [Session(project, folder.name) for folder in project.state.glob("sessions/*/")]


def close_abandoned(project: Project) -> None:
    """A host that crashes sends no SessionEnd."""
    oldest = time.time() - project.settings.session_ttl_ms / 1000
    for session in sessions_of(project):
        with contextlib.suppress(OSError):
            if session.folder.stat().st_mtime < oldest:
                session.close()
