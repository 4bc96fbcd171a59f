"""Where programs are looked for.

A host started from a desktop passes on a bare PATH, without the folders in which npm, nvm or
Homebrew put the CLIs. The login shell knows them.
"""

import contextlib
import os
import re
import shutil
import sys
from pathlib import Path

import trio

from askllm.core.errors import AskError
from askllm.core.settings import DEPTH, Settings, Variable
from askllm.system.process import Command, capture
from askllm.system.shims import DEFAULT_EXTENSIONS, find_with_extension
from askllm.system.user_folders import home_folder

OVERRIDE = Variable("ASK_LLM_PATH", "The whole PATH on which providers are found and run.")
SHELL = Variable("SHELL", "The login shell whose PATH is added to the inherited one.", "/bin/zsh")

_MARK = "<askllm-path>"
# By way of sh, since in fish and nushell PATH is a list.
_PRINT_PATH = f"""/bin/sh -c 'echo "{_MARK}"; echo "$PATH"; echo "{_MARK}"'"""


class SearchPath:
    """Resolved once, by whoever needs it first."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._resolving = trio.Lock()
        self._value: str | None = settings.given(OVERRIDE) or None

    async def value(self) -> str:
        if self._value is None:
            async with self._resolving:
                if self._value is None:
                    self._value = await _resolve(self._settings)
        return self._value

    async def find(self, program: str) -> str | None:
        """Looked up afresh each time, so a program installed later needs no restart."""
        path = await self.value()
        if sys.platform == "win32":
            extensions = self._settings.environ.get("PATHEXT", DEFAULT_EXTENSIONS)
            return find_with_extension(program, path.split(os.pathsep), extensions)
        return shutil.which(program, path=path)


async def _resolve(settings: Settings) -> str:
    folders = settings.environ.get("PATH", os.defpath).split(os.pathsep)
    if sys.platform == "win32":
        folders = [folder.strip('"') for folder in folders]
    else:
        folders += await _login_folders(settings) or _usual_folders(settings)
    # A relative entry would let the project under review supply its own `codex`.
    return os.pathsep.join(dict.fromkeys(filter(os.path.isabs, folders)))


async def _login_folders(settings: Settings) -> list[str]:
    argv = (settings.text(SHELL), "-i", "-l", "-c", _PRINT_PATH)
    with contextlib.suppress(AskError):
        output = await capture(Command(argv, {**settings.environ, DEPTH.name: "1"}))
        if found := re.search(f"{_MARK}\n(.+)\n{_MARK}", output.stdout):
            return found[1].split(os.pathsep)
    return []


def _usual_folders(settings: Settings) -> list[str]:
    home = Path(home_folder(settings.environ))
    versions = {
        tuple(map(int, re.findall(r"\d+", folder.parent.name))): folder
        for folder in home.glob(".nvm/versions/node/v*/bin")
    }
    folders = [versions[max(versions)]] if max(versions, default=()) >= (20,) else []
    folders += [home / ".volta/bin", home / ".local/share/fnm", home / ".local/bin"]
    folders += [Path("/opt/homebrew/bin"), Path("/usr/local/bin")]
    return [str(folder) for folder in folders if os.path.isdir(folder)]
