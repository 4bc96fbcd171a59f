"""The other worktrees of a git repository, from git's files, since every hook asks.

Anyone can write a `.git` file that names a repository. So a worktree counts only if the repository
names it too, which takes the right to write there.
"""

import os

_POINTER = "gitdir: "
_MOST_BYTES = 8192


def top_of(folder: str) -> str:
    """The nearest folder from `folder` upwards that has a `.git`, or ""."""
    while not os.path.lexists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return ""
    return folder


def worktrees_of(top: str) -> list[str]:
    """All of its repository's, itself among them and the main one first; or none, if it has one."""
    if not (shared := top and _repository_of(top)):
        return []
    listing = os.path.join(shared, "worktrees")
    try:
        entries = [os.path.join(listing, name) for name in sorted(os.listdir(listing))]
    except OSError:
        return []
    tops = [os.path.dirname(shared), *map(_worktree_named_by, entries)]
    return [one for one in dict.fromkeys(tops) if one and _repository_of(one) == shared]


def same_place(folder: str, top: str, worktrees: list[str]) -> list[str]:
    """`folder`, which is below `top`, in each of `worktrees`."""
    return [worktree + folder[len(top) :] for worktree in worktrees]


def counterparts(folder: str) -> list[str]:
    """`folder` as each worktree of its repository has it. It is always among them."""
    top = top_of(folder)
    return same_place(folder, top, worktrees_of(top)) or [folder]


def _repository_of(top: str) -> str:
    git = os.path.join(top, ".git")
    if os.path.islink(git):
        return ""
    if os.path.isdir(git):
        return git
    if not (pointer := _line_of(git)).startswith(_POINTER):
        return ""
    entry = os.path.realpath(os.path.join(top, pointer.removeprefix(_POINTER)))
    listing = os.path.dirname(entry)
    is_listed = os.path.basename(listing) == "worktrees" and _worktree_named_by(entry) == top
    return os.path.dirname(listing) if is_listed else ""


def _worktree_named_by(entry: str) -> str:
    named = _line_of(os.path.join(entry, "gitdir"))  # its `.git`, perhaps by a relative path
    return os.path.realpath(os.path.dirname(os.path.join(entry, named))) if named else ""


def _line_of(path: str) -> str:
    try:
        if not os.path.isfile(path):  # reading a pipe might never end
            return ""
        with open(path, "rb") as file:
            return os.fsdecode(file.read(_MOST_BYTES)).replace("\0", "").rstrip("\r\n")
    except OSError:
        return ""
