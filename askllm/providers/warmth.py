"""Whether processes are kept, and what a kept one must have in common with a new one."""

import hashlib
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Literal

import msgspec

from askllm.core.settings import Settings, Variable
from askllm.system.decoding import decode_as
from askllm.system.files import content_of
from askllm.system.process import Command
from askllm.system.user_folders import home_folder

WARM = Variable(
    "ASK_LLM_WARM",
    "Which providers keep a process ready: those `used` so far, `all` from the start, or `off`.",
    "used",
)

# A version manager's shim hides an upgrade, and a keychain a new login. Age bounds both.
OLDEST_SECONDS = 1800

_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])


def warmth(settings: Settings) -> Literal["used", "all", "off"]:
    match settings.text(WARM).lower():
        case "off" | "0" | "false" | "no" | "none":
            return "off"
        case "all":
            return "all"
    return "used"


def home(command: Command, variable: str = "HOME", within_home: str = "") -> Path:
    """The folder that `variable` names for the command, or else that one in its user's home."""
    chosen = command.env.get(variable)
    return Path(chosen or Path(home_folder(command.env), within_home))


def fingerprint(command: Command, read_at_start: Iterable[Path] = ()) -> object:
    """Changes with the command, the installed program, the folder, the date and those files."""
    # A folder that was deleted and made again has the old name, but the process is not in it.
    folder = _status(command.cwd)[:2] if command.cwd else ()
    files = [hashlib.sha256(content_of(path)).digest() for path in read_at_start]
    return command, _status(Path(command.argv[0])), folder, date.today(), files


def json_fields(path: Path, *names: str) -> object:
    """Changes with those fields of a file whose other fields the CLI keeps rewriting."""
    fields = decode_as(_FIELDS, content_of(path)) or {}
    return [hashlib.sha256(bytes(fields.get(name, b""))).digest() for name in names]


def _status(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    # ctime, because npm gives every file that it installs the same mtime.
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
