"""The user's folders, and the project that a folder belongs to."""

import contextlib
import os
import re
import stat
import sys
import tempfile
import zlib
from pathlib import Path

from askllm.core.errors import InvalidInputError, UnavailableError
from askllm.core.settings import Settings, Variable
from askllm.system.user_folders import state_path

STATE_DIR = Variable(
    "ASK_LLM_STATE_DIR",
    "Where askllm stores things. A relative path starts at your home folder.",
)

_CHECKOUT = re.compile(r"^\s*worktree\s*=\s*(.+)", re.MULTILINE)


def state_folder(settings: Settings) -> Path:
    """Not created here: see `make_private`."""
    return Path(state_path(settings.environ))


def make_private(folder: Path) -> Path:
    """Create `folder`, or tighten it, so that only its owner can enter."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if sys.platform != "win32":  # there, a folder inherits the profile's owner-only access list
        status = folder.stat()
        if status.st_uid != os.getuid():
            raise PermissionError(f"{folder} belongs to another user")
        if status.st_mode & 0o077 and not status.st_mode & stat.S_ISVTX:  # never a shared /tmp
            folder.chmod(stat.S_IMODE(status.st_mode) & 0o700)
    return folder


def empty_folder(settings: Settings) -> Path:
    """Where a CLI starts, so that it loads nothing of a project by itself.

    Always the same one, since a CLI may resume a session only where it began.
    """
    with contextlib.suppress(OSError):
        return make_private(make_private(state_folder(settings)) / "empty").resolve()
    try:
        return spare_folder(state_folder(settings))
    except OSError as error:
        raise UnavailableError(
            f"there is no folder to start it in: {error}",
            f"Point {STATE_DIR.name} at a folder that you can write to.",
        ) from error


def spare_folder(unwritable: Path) -> Path:
    """A temporary one in its place, and always the same."""
    name = f"askllm-empty-{zlib.crc32(os.fsencode(unwritable)):08x}"
    return make_private(Path(tempfile.gettempdir(), name)).resolve()


def working_folder() -> Path:
    """This process's, so only for a front end."""
    try:
        return Path.cwd()  # noqa: TID251
    except OSError as error:
        raise InvalidInputError(
            "The working folder no longer exists.", "Start askllm from one that does."
        ) from error


def project_of(folder: Path) -> Path:
    """The same for every subfolder and worktree of a repository. Outside one, `folder` itself.

    Git's files are read, since starting git would slow every call.
    """
    folder = Path(os.path.realpath(folder))
    top = next((up for up in (folder, *folder.parents) if os.path.lexists(up / ".git")), None)
    if not top or not (pointer := _text_of(top / ".git")).startswith("gitdir: "):
        return top or folder
    own = top / pointer.removeprefix("gitdir: ")
    if not os.path.isdir(own):
        return top
    shared = own / _text_of(own / "commondir")
    if checkout := _CHECKOUT.search(_text_of(shared / "config")):  # a submodule's
        return Path(os.path.realpath(shared / checkout[1].strip().strip('"')))
    shared = Path(os.path.realpath(shared))
    return shared.parent if shared.name == ".git" else shared


def _text_of(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).replace("\0", "").strip() if path.is_file() else ""
    except (OSError, ValueError):
        return ""
