"""The folder that a call works in."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from askllm.context.git import Repository
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.requests import Caller
from askllm.core.settings import Settings, Variable
from askllm.system import user_folders

ROOTS = Variable(
    "ASK_LLM_ROOTS", "More folders in which `workspace` may lie, separated as in PATH."
)


async def resolve_workspace(
    settings: Settings, named: str | os.PathLike[str] | None, caller: Caller
) -> Path:
    """The first of the host's roots is the default, or else the caller's working folder."""
    places = [_real(root) for root in caller.roots if os.path.isdir(root)]
    places = places or [Caller(folder=caller.folder).place]
    if named is None or not (name := os.fspath(named)).strip():
        return places[0]
    chosen = places[0] / expand_home(settings, name)
    if not os.path.isdir(chosen):
        raise InvalidInputError(f"`workspace` is {name[:200]!r}, which is not a folder.")
    chosen = _real(chosen)
    # A host that names its roots has not offered the whole disk by starting us in `/`.
    if caller.folder and not is_too_wide(settings, caller.folder):
        places.append(caller.folder)
    listed = (expand_home(settings, entry) for entry in settings.text(ROOTS).split(os.pathsep))
    if _is_in(chosen, [*places, *filter(Path.is_absolute, listed)]):
        return chosen
    for place in dict.fromkeys(places):
        with contextlib.suppress(AskError):
            if _is_in(chosen, await (await Repository.around(place, settings)).worktrees()):
                return chosen
    raise InvalidInputError(
        f"`workspace` is {chosen}, which is outside {places[0]}: to allow it, set {ROOTS.name}."
    )


def is_too_wide(settings: Settings, folder: Path) -> bool:
    """Whether `folder` holds all of the user's files rather than a project."""
    home = home_folder(settings)
    above_home = folder == home.parent and folder.name in ("home", "Users")
    return folder in (home, folder.parent) or above_home


def home_folder(settings: Settings) -> Path:
    return _real(Path(user_folders.home_folder(settings.environ)))


def expand_home(settings: Settings, path: str) -> Path:
    return Path(user_folders.with_home(settings.environ, path))


def _is_in(folder: Path, places: Sequence[Path]) -> bool:
    return any(folder.is_relative_to(_real(place)) for place in places)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
