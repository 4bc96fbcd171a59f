"""Which folder `ask_antigravity` may show to agy. Everything in it can go to Google."""

import os
from pathlib import Path

from askllm.core.errors import InvalidInputError, RefusedError
from askllm.core.settings import Settings, Variable
from askllm.system.folders import working_folder
from askllm.system.user_folders import with_home

PROJECT_ROOT = Variable(
    "AGY_PROJECT_ROOT", "The project that `ask_antigravity` sees. Default: the working folder."
)
EXTRA_ROOTS = Variable(
    "AGY_EXTRA_ROOTS", "More folders that it may be given, separated as in PATH."
)

_PRIVATE = (
    ".ssh",
    ".aws",
    ".gnupg",
    ".kube",
    ".docker",
    ".config/gcloud",
    ".claude",
    ".gemini",
    ".antigravity_cockpit",
    "Library/Keychains",
)


def resolve_scope(settings: Settings, workspace: str | None) -> Path:
    """The real folder that `workspace` means. A file stands for the folder that holds it."""
    if "\0" in (workspace or ""):
        raise InvalidInputError("`workspace` holds a NUL character.", "Give a folder's path.")
    root = _real(settings, working_folder(), settings.given(PROJECT_ROOT))
    folder = _real(settings, root, workspace or "")
    if os.path.isfile(folder):
        folder = folder.parent
    extras = filter(None, map(str.strip, settings.given(EXTRA_ROOTS).split(os.pathsep)))
    roots = [root, *(_real(settings, root, extra) for extra in extras)]
    source = "`workspace`" if workspace else "The project root"
    if not any(map(folder.is_relative_to, roots)):
        raise InvalidInputError(
            f"`workspace` leads to {folder}, outside the project root {root}.",
            f"Name a folder inside it, or add this one to {EXTRA_ROOTS.name}.",
        )
    remedy = "Name a project's folder" + ("." if workspace else f" in {PROJECT_ROOT.name}.")
    for name in _PRIVATE:
        # The usual macOS disk ignores case. A folder above a private one would show it as well.
        private, shown = (
            Path(str(p).casefold()) for p in (_real(settings, root, f"~/{name}"), folder)
        )
        if shown.is_relative_to(private) or private.is_relative_to(shown):
            raise RefusedError(f"{source} is {folder}, which would expose ~/{name}.", remedy)
    if not os.path.isdir(folder):
        raise InvalidInputError(f"{source} is {folder}, which does not exist.", remedy)
    return folder


def _real(settings: Settings, base: Path, path: str) -> Path:
    """No shell has seen a value from a host's configuration or a tool's argument."""
    return Path(os.path.realpath(base / with_home(settings.environ, path)))
