"""Where the platform keeps a user's files: the places of platformdirs, but by a given environment.

Hooks import this, so it uses `os` alone.
"""

import os
import sys
from collections.abc import Mapping

_IN_HOME = {"darwin": "Library/Application Support", "win32": "AppData/Local"}


def home_folder(environ: Mapping[str, str]) -> str:
    return environ.get("HOME") or os.path.expanduser("~")  # noqa: TID251


def with_home(environ: Mapping[str, str], path: str) -> str:
    """`path` with a leading `~` filled in."""
    return home_folder(environ) + path[1:] if path[:2] in ("~", "~/", "~\\") else path


def config_folder(environ: Mapping[str, str]) -> str:
    return _ours_in(environ, "XDG_CONFIG_HOME", ".config")


def state_path(environ: Mapping[str, str]) -> str:
    if chosen := environ.get("ASK_LLM_STATE_DIR", "").strip():
        # Never from the working folder: that is a project, and a clone could bring its consent.
        return os.path.join(home_folder(environ), with_home(environ, chosen))
    return _ours_in(environ, "XDG_STATE_HOME", ".local/state")


def _ours_in(environ: Mapping[str, str], variable: str, usual: str) -> str:
    folder = environ.get(variable, "").strip()
    if not os.path.isabs(folder):
        folder = os.path.join(home_folder(environ), _IN_HOME.get(sys.platform, usual))
        if os.name == "nt":
            folder = environ.get("LOCALAPPDATA") or folder
    return os.path.join(folder, "askllm")
