"""Whether the user has agreed that a project's code is sent.

A marker that the user made is that agreement. One that git tracks may have come with a clone.
Until there is consent, nothing else under `.codex-pair/` is read or written either: a clone can
bring forged verdicts. It can also bring links, which would aim our writes at the user's other
files, and no consent covers those.
"""

import os
from pathlib import Path
from typing import NamedTuple

from askllm.pair.git import ask_git, in_repository
from askllm.pair.marker import FOLDER, MARKER
from askllm.pair.project import Project
from askllm.pair.records import h16, is_first_touch, read_record, timestamp, write_record

_REVOKED = "consent was revoked"


class Decision(NamedTuple):
    root: str = ""
    allowed: bool = False
    reviewer: str = ""
    at: str = ""


def objection(project: Project, *, explicit_only: bool = False) -> str:
    """Why nothing may be sent, or "". With `explicit_only`, a marker alone is never enough."""
    if link := link_in(project):
        return f"{project.relative(link)} is a link, and pairing writes through none"
    decision = read_record(_file(project), Decision())
    if decision and decision.root == str(project.root):
        if not decision.allowed:
            return _REVOKED
        # The user agreed to one reviewer, and a pull may have brought another.
        if decision.reviewer != project.settings.reviewer and _doubt(project):
            return f"you allowed {decision.reviewer}, and {MARKER} now names another reviewer"
        return ""
    if os.path.lexists(_file(project)):
        return "the record of your consent is damaged"
    if explicit_only:
        return "this host needs your consent for each project"
    return _doubt(project)


def remedy(project: Project) -> str:
    """For a project that has an objection."""
    if link_in(project):
        return "Delete that link."
    return (
        f"To have each edit sent to {project.settings.reviewer[:60]}, at your cost, "
        "run `askllm pair allow` there."
    )


def decide(project: Project, *, allowed: bool) -> None:
    project.user_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    decision = Decision(str(project.root), allowed, project.settings.reviewer, timestamp())
    write_record(_file(project), decision)
    for told in project.user_folder.glob(f"{project.name}.*.told"):
        told.unlink(missing_ok=True)


def is_news(project: Project, objection: str) -> bool:
    """True once for each objection, unless it is the user's own."""
    project.user_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    told = project.user_folder / f"{project.name}.{h16(objection)}.told"
    return is_first_touch(told) and objection != _REVOKED


def _doubt(project: Project) -> str:
    """Why the marker, or the state beside it, may not be the user's own; or ""."""
    if not in_repository(project.root):
        return ""
    listing = ask_git(project.root, project.environ, "ls-files", "-z", "--", f":(icase){FOLDER}")
    if listing is None:
        return f"git cannot tell whether {MARKER} came with a clone"
    tracked = os.fsdecode(listing).lower().split("\0")
    if FOLDER in tracked or MARKER in tracked:  # the folder itself, if it is a link or a submodule
        return f"git tracks {MARKER}, so it may have come with a clone"
    if any(path.startswith(f"{FOLDER}/state") for path in tracked):
        return f"git tracks {FOLDER}/state, so it may have come with a clone"
    return ""


def link_in(project: Project) -> str:
    """A link where pairing writes, or "". Not asked of git: an archive holds links too."""
    folders = [str(project.state.parent)]
    for path in (str(project.log), *folders):
        if os.path.islink(path):
            return path
    while folders:
        try:
            entries = list(os.scandir(folders.pop()))
        except OSError:  # not made yet, or its conversation has just ended
            continue
        for entry in entries:
            if entry.is_symlink():
                return entry.path
            if entry.is_dir():
                folders.append(entry.path)
    return ""


def _file(project: Project) -> Path:
    return project.user_folder / f"{project.name}.consent-v1.json"
