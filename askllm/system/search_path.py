"""Where programs are looked for.

A host started from a desktop passes on a bare PATH, without the folders in which npm, nvm or
Homebrew put the CLIs. The login shell knows them.
"""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import trio

from askllm.core.errors import AskError
from askllm.core.settings import DEPTH, Settings, Variable
from askllm.system.process import Command, capture
from askllm.system.user_folders import home_folder
from askllm.system.windows_programs import DEFAULT_EXTENSIONS, find_with_extension

OVERRIDE = Variable("ASK_LLM_PATH", "The whole PATH on which providers are found and run.")
SHELL = Variable("SHELL", "The login shell, whose PATH is tried for a missing program.", "/bin/zsh")

_MARK = "<askllm-path>"
# By way of sh, since in fish and nushell PATH is a list.
_PRINT_PATH = f"""/bin/sh -c 'echo "{_MARK}"; echo "$PATH"; echo "{_MARK}"'"""


class SearchPath:
    """The login shell can take seconds, so it is asked once, and only if it may be needed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._asking = trio.Lock()
        self._inherited = settings.environ.get("PATH", os.defpath).split(os.pathsep)
        self._whole: str | None = settings.given(OVERRIDE) or None
        if sys.platform == "win32":
            self._whole = self._whole or _joined([name.strip('"') for name in self._inherited])

    async def value(self) -> str:
        """The PATH to give a program that `find` has found."""
        return self._whole or _joined(self._inherited + _usual_folders(self._settings))

    async def find(self, *programs: str) -> str | None:
        """One of them. Looked up afresh each time, so one installed later needs no restart."""
        if self._whole is None:
            inherited = _joined(self._inherited)
            found = self._first(programs, inherited)
            if found and all(shutil.which(name, path=inherited) for name in _interpreters(found)):
                return found
        return self._first(programs, await self.complete())

    async def complete(self) -> str:
        """Add the login shell's folders, as a command that signs in may run anything in them."""
        async with self._asking:
            if self._whole is None:
                more = await _login_folders(self._settings) or _usual_folders(self._settings)
                self._whole = _joined(self._inherited + more)
        return self._whole

    def _first(self, programs: Sequence[str], path: str) -> str | None:
        if sys.platform == "win32":
            extensions = self._settings.environ.get("PATHEXT", DEFAULT_EXTENSIONS)
            folders = path.split(os.pathsep)
            found = (find_with_extension(program, folders, extensions) for program in programs)
        else:
            found = (shutil.which(program, path=path) for program in programs)
        return next(filter(None, found), None)


def _joined(folders: list[str]) -> str:
    # A relative entry would let the project under review supply its own `codex`.
    return os.pathsep.join(dict.fromkeys(filter(os.path.isabs, folders)))


def _interpreters(program: str) -> list[str]:
    """What a script looks for on PATH: the program after `env`, or Node in a shim like pnpm's."""
    with contextlib.suppress(OSError), open(program, "rb") as file:
        start = file.read(4096).decode(errors="replace")
        if named := re.match(r"#! ?\S*/env +(?:-S +)?(\S+)", start):
            return [named[1]]
        if start.startswith("#!") and re.search(r"\bexec node\b", start):
            return ["node"]
    return []


async def _login_folders(settings: Settings) -> list[str]:
    if settings.environ.get("RUNNER_ENVIRONMENT") == "github-hosted":
        return []  # a fresh machine, on which nobody has a profile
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
