"""What every run of git needs, so that a cloned project cannot make it run anything.

Hooks use this too, so it keeps to the standard library.
"""

import os
from collections.abc import Mapping
from pathlib import Path

# Unlike `.git`, a folder that poses as a bare repository can be cloned, settings and all.
SAFE_OPTIONS = ("-c", "core.fsmonitor=false", "-c", "safe.bareRepository=explicit")

_KEPT_VARIABLES = ("GIT_CONFIG", "GIT_CEILING_DIRECTORIES", "GIT_EXEC_PATH", "GIT_LFS")
_PLACES = ("GIT_DIR", "GIT_WORK_TREE")


def git_environment(
    environ: Mapping[str, str], folder: Path, start: Path | None = None
) -> dict[str, str]:
    """Without the variables that would aim git at a repository that is not `folder`'s.

    `start` is the working folder that goes with `environ`, if that is not this process's.
    """
    env = {
        name: value
        for name, value in environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)
    }
    # A relative entry would let the project supply its own `git`.
    folders = f"{env.get('PATH', '')}{os.pathsep}{os.defpath}".split(os.pathsep)
    path = os.pathsep.join(filter(os.path.isabs, folders))
    named = _named_repository(environ, folder, start or Path())
    return env | named | {"PATH": path, "GIT_OPTIONAL_LOCKS": "0"}


def _named_repository(environ: Mapping[str, str], folder: Path, start: Path) -> dict[str, str]:
    """A shell may keep a repository apart from its files."""
    named = {name: os.path.realpath(start / environ[name]) for name in _PLACES if environ.get(name)}
    if "GIT_DIR" not in named or not os.path.exists(named["GIT_DIR"]):
        return {}
    here = Path(os.path.realpath(folder))
    if tree := named.get("GIT_WORK_TREE"):
        return named if here.is_relative_to(tree) else {}
    # Hooks set it alone, and git would then take any subfolder for the top.
    has_its_own = any(os.path.lexists(up / ".git") for up in (here, *here.parents))
    return {} if has_its_own or not here.is_relative_to(os.path.realpath(start)) else named
