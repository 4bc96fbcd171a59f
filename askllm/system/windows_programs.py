"""What Windows changes about finding a program and giving it text. Any system can import this.

There, npm installs each program as a `.cmd` shim, and a command line is short.
"""

import errno
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from askllm.core.text import decode

DEFAULT_EXTENSIONS = ".COM;.EXE;.BAT;.CMD"

_BATCH = (".cmd", ".bat")
_STARTABLE = (".com", ".exe", *_BATCH)
# The line ends `"%dp0%\node_modules\…\cli.js" %*` from npm, `"%~dp0\…" %*` from pnpm and Yarn.
_TARGET = re.compile(r'"%(?:dp0%|~dp0)\\?([^"%]+)"\s+%\*')
_WINDOWS_LINE = 32_767  # UTF-16 units in the whole quoted command line, with its final NUL


def find_with_extension(program: str, folders: Sequence[str], extensions: str) -> str | None:
    """Unlike `shutil.which` on Windows, this never looks in the working folder."""
    suffixes = [suffix for suffix in extensions.lower().split(";") if suffix in _STARTABLE]
    names = [program] if program.lower().endswith(_STARTABLE) else [program + s for s in suffixes]
    paths = (os.path.join(folder.strip('"'), name) for folder in folders for name in names)
    return next((path for path in paths if os.path.isabs(path) and os.path.isfile(path)), None)


def without_shell(argv: Sequence[str], search_path: str) -> list[str]:
    """What a `.cmd` shim would start. cmd.exe would read `%`, `&` and newlines as its own."""
    shim, arguments = Path(argv[0]), argv[1:]
    if shim.suffix.lower() not in _BATCH:
        return list(argv)
    targets = _TARGET.findall(decode(shim.read_bytes()))
    if not targets:
        cause = "it is a batch file, which cannot be given text safely; put its .exe on PATH"
        raise OSError(errno.ENOEXEC, cause)
    target = os.path.normpath(shim.parent.joinpath(*PureWindowsPath(targets[-1]).parts))
    if target.lower().endswith((".exe", ".com")):
        return [target, *arguments]
    if target.lower().endswith(_BATCH):
        raise OSError(errno.ENOEXEC, "it is a batch file that starts another")
    node = find_with_extension("node", [str(shim.parent), *search_path.split(os.pathsep)], ".EXE")
    if not node:
        raise OSError(errno.ENOENT, "it needs node.exe, which is not on PATH")
    return [node, target, *arguments]


def longest_argument(platform: str = sys.platform) -> int:
    """The bytes of UTF-8 that one argument can always hold, beside a few short ones."""
    # Quoting for Windows can double a text. Linux refuses 128 KiB, counting the final NUL.
    return 15_000 if platform == "win32" else 128 * 1024 - 1


def check_windows_line(argv: Sequence[str]) -> None:
    """Windows reports a line that is too long as a missing file."""
    line = subprocess.list2cmdline(argv).encode("utf-16-le", "surrogatepass")
    if len(line) // 2 >= _WINDOWS_LINE:
        raise OSError(errno.E2BIG, "the command line is too long")
