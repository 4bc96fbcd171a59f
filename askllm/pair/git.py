"""Short questions to git, without Trio, which `context.git` needs and a hook cannot afford."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from askllm.system.git_safety import SAFE_OPTIONS, git_environment

_SECONDS = 5


def ask_git(
    folder: Path, environ: Mapping[str, str], *arguments: str, answers: tuple[int, ...] = (0,)
) -> bytes | None:
    """The output; or None if git is missing, is slow, or exits with a status not in `answers`."""
    argv, env = ["git", *SAFE_OPTIONS, *arguments], git_environment(environ, folder)
    try:
        done = subprocess.run(
            argv, cwd=folder, env=env, input=b"", capture_output=True, timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode in answers else None


def in_repository(folder: Path) -> bool:
    return any(os.path.lexists(place / ".git") for place in (folder, *folder.parents))


def dirty_paths(root: Path, environ: Mapping[str, str]) -> set[Path] | None:
    """What differs from HEAD below `root`. A nested repository is listed as one folder."""
    top = ask_git(root, environ, "rev-parse", "--show-toplevel")
    flags = ("--porcelain=v1", "-z", "--untracked-files=all", "--no-renames")
    status = ask_git(root, environ, "status", *flags, "--", ".") if top else None
    if top is None or status is None:
        return None
    folder = Path(os.fsdecode(top.removesuffix(b"\n")))
    return {folder / os.fsdecode(entry[3:]) for entry in status.split(b"\0") if entry}
