"""The folder that a call works in."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from askllm.context.git import Repository
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.settings import Settings, Variable
from askllm.system import user_folders
from askllm.system.folders import working_folder

ROOTS = Variable(
    "ASK_LLM_ROOTS", "More folders in which `workspace` may lie, separated as in PATH."
)


async def resolve_workspace(
    settings: Settings,
    named: str | os.PathLike[str] | None = None,
    roots: Sequence[Path] = (),
    *,
    folder: Path | None = None,
) -> Path:
    """`roots` are the host's, and the first of them is the default. `folder` is the caller's."""
    places = [_real(root) for root in roots if os.path.isdir(root)] or [folder or working_folder()]
    if named is None or not (name := os.fspath(named)).strip():
        return places[0]
    chosen = places[0] / expand_home(settings, name)
    if not os.path.isdir(chosen):
        raise InvalidInputError(f"`workspace` is {name[:200]!r}, which is not a folder.")
    chosen = _real(chosen)
    with contextlib.suppress(AskError):
        # A host that names its roots has not offered the whole disk by starting us in `/`.
        if not is_too_wide(settings, current := folder or working_folder()):
            places.append(current)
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
