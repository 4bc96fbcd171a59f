"""Finding the projects that have opted in: above a folder, or in a conversation's registry.

A marker also holds at the same place in the repository's other worktrees.

A conversation's working folder may be in none of the projects that it edits. So the registry has a
folder for each conversation, and in it a symbolic link to each root.
"""

import os
import sys
import time

from askllm.pair.worktrees import counterparts, same_place, top_of, worktrees_of

FOLDER = ".codex-pair"
MARKER = f"{FOLDER}/context.md"
REGISTRY_VARIABLE = "CODEX_PAIR_SESSION_REGISTRY_ROOT"
REGISTRY_MEANING = "Where pairing lists each conversation's projects. Default: the temp folder."

_MOST_FOLDERS = 20


def holds_marker(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, MARKER))


def has_marker(folder: str) -> bool:
    """Its own, or another worktree's."""
    return holds_marker(folder) or any(map(holds_marker, counterparts(folder)))


def find_root(start: str, home: str) -> str | None:
    """The nearest folder from `start` upwards that has a marker. The search ends at `home`."""
    folder, home = os.path.realpath(start), os.path.realpath(home)
    top, worktrees = None, list[str]()
    for _ in range(_MOST_FOLDERS):
        if holds_marker(folder):
            return folder
        if top is None or len(folder) < len(top):  # it has left that repository
            worktrees = worktrees_of(top := top_of(folder))
        if any(map(holds_marker, same_place(folder, top, worktrees))):
            return folder
        parent = os.path.dirname(folder)
        if folder in (home, parent):
            break
        folder = parent
    return None


def roots_of(session: str) -> list[str]:
    """The projects in which a conversation has worked."""
    folder = _folder(session)
    try:
        names = sorted(os.listdir(folder)) if _is_ours(_top()) else []
        return [os.readlink(os.path.join(folder, name)) for name in names]
    except OSError:
        return []


def register_root(session: str, root: str, name: str) -> None:
    os.makedirs(_top(), 0o700, exist_ok=True)
    if _is_ours(_top()) and root not in roots_of(session):
        os.makedirs(_folder(session), exist_ok=True)
        try:  # noqa: SIM105
            os.symlink(root, os.path.join(_folder(session), name))
        except FileExistsError:  # by a hook that runs beside this one
            pass


def forget_roots(session: str) -> None:
    if _is_ours(_top()):
        _remove(_folder(session))


def forget_old_roots(seconds: float) -> None:
    """A host that crashes sends no SessionEnd."""
    if _is_ours(_top()):
        for entry in list(os.scandir(_top())):
            if entry.stat().st_mtime < time.time() - seconds:
                _remove(entry.path)


def _top() -> str:
    base = os.environ.get(REGISTRY_VARIABLE) or os.environ.get("TMPDIR") or "/tmp"
    return os.path.join(base, f"codex-pair-sessions-v1-{_user()}")


def _folder(session: str) -> str:
    # In hexadecimal, any id is a safe name. Its end is the part that differs.
    return os.path.join(_top(), "s" + session.encode(errors="replace")[-100:].hex())


def _is_ours(folder: str) -> bool:
    """Another user may have made it first, in a shared /tmp."""
    return os.path.isdir(folder) and os.lstat(folder).st_uid == _user()


def _user() -> int:
    if sys.platform == "win32":
        return 0
    return os.getuid()


def _remove(folder: str) -> None:
    import shutil

    shutil.rmtree(folder, ignore_errors=True)
