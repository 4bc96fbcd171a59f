"""Whether the user has agreed that a project's code is sent.

A marker that the user made is that agreement. One that git tracks may have come with a clone.
A decision holds in each worktree of the repository. Where old ones differ, a refusal wins.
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
from askllm.pair.worktrees import top_of

_POLICY = ".askllm.toml"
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
    decisions = {root: _decision(project, root) for root in project.counterparts}
    if any(not found and os.path.lexists(_file(project, at)) for at, found in decisions.items()):
        return "the record of your consent is damaged"
    made = filter(None, decisions.values())
    decision = decisions[project.root] or min(made, key=lambda one: one.allowed, default=None)
    if decision and not decision.allowed:
        return _REVOKED
    if (
        (lender := project.lender)
        and not decisions[project.root]
        and _lacks_policy(project, lender)
    ):
        return f"{lender} has {_POLICY}, and this worktree has none"
    if decision:
        # The user agreed to one reviewer, and a pull may have brought another.
        if decision.reviewer != project.settings.reviewer and _doubt(project):
            return f"you allowed {decision.reviewer}, and {MARKER} now names another reviewer"
        return ""
    if explicit_only:
        return "this host needs your consent for each project"
    return _doubt(project)


def recipient(project: Project) -> str:
    """Who gets the code, for the user who is asked to agree."""
    if project.settings.names_reviewer:
        return project.settings.reviewer[:60]
    return f"{project.settings.reviewer} (from Codex or Gemini CLI, the best other provider)"


def remedy(project: Project) -> str:
    """For a project that has an objection."""
    if link_in(project):
        return "Delete that link."
    return (
        f"To have each edit sent to {recipient(project)} with your request, at your cost, "
        "run `askllm pair allow` there."
    )


def decide(project: Project, *, allowed: bool) -> None:
    """For all worktrees. The main one keeps a copy, which outlasts this one."""
    project.user_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for at, root in enumerate(project.counterparts):
        if not at or root == project.root or os.path.lexists(_file(project, root)):
            decision = Decision(str(root), allowed, project.settings.reviewer, timestamp())
            write_record(_file(project, root), decision)
        for told in project.user_folder.glob(f"{h16(str(root))}.*.told"):
            told.unlink(missing_ok=True)


def is_news(project: Project, objection: str) -> bool:
    """True once for each objection, unless it is the user's own."""
    project.user_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    told = project.user_folder / f"{project.name}.{h16(objection)}.told"
    return is_first_touch(told) and objection != _REVOKED


def _decision(project: Project, root: Path) -> Decision | None:
    decision = read_record(_file(project, root), Decision())
    return decision if decision and decision.root == str(root) else None


def _lacks_policy(project: Project, lender: Path) -> bool:
    """One that git does not track stays behind, and what it withholds would be sent from here."""
    depth = len(lender.relative_to(top_of(str(lender))).parts) + 1
    pairs = zip((lender, *lender.parents), (project.root, *project.root.parents), strict=False)
    return any(
        os.path.lexists(theirs / _POLICY) and not os.path.lexists(ours / _POLICY)
        for theirs, ours in list(pairs)[:depth]
    )


def _doubt(project: Project) -> str:
    """Why the marker, or the state beside it, may not be the user's own; or ""."""
    doubts = (_doubt_in(root, project) for root in dict.fromkeys((project.root, project.marked)))
    return next(filter(None, doubts), "")


def _doubt_in(root: Path, project: Project) -> str:
    if not in_repository(root):
        return ""
    listing = ask_git(root, project.environ, "ls-files", "-z", "--", f":(icase){FOLDER}")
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
    borrowed = [str(project.folder)] if project.marked != project.root else []
    for path in (*borrowed, str(project.log), *folders):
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


def _file(project: Project, root: Path) -> Path:
    return project.user_folder / f"{h16(str(root))}.consent-v1.json"
