"""Which jobs a listing asks for: those that were about a file or a folder."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from askllm.core.job import Brief
from askllm.system.folders import project_of


def in_project(path: Path) -> Path:
    """Where the project's first checkout has it, so that a file is the same in every worktree."""
    real = Path(os.path.realpath(path))
    top = next((up for up in (real, *real.parents) if os.path.lexists(up / ".git")), None)
    return project_of(top) / real.relative_to(top) if top else real


def about(wanted: Path) -> Callable[[Brief], bool]:
    """Whether a job had this file, or one in this folder. `wanted` is as `in_project` gives it."""
    placed, target = cache(in_project), os.path.join(wanted, "")

    def test(brief: Brief) -> bool:
        changed = brief.pin.files if brief.pin else ()
        paths = {*brief.digests, *(path for one in changed for path in (one.old, one.new))}
        root = placed(brief.workspace)
        return any(os.path.join(root, path, "").startswith(target) for path in paths if path)

    return test


def trace_of(wanted: Path) -> str:
    """Text that every brief about it holds, in its paths or its workspace. A worktree's own name
    can be anything, so a whole project has none."""
    return "" if project_of(wanted) == wanted else wanted.name
