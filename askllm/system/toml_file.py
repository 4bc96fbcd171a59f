"""Reading a TOML file, however an editor or a shell saved it."""

import os
import re
import stat
from pathlib import Path
from typing import Any

from askllm.core.errors import InvalidInputError
from askllm.core.text import decode

_MAX_BYTES = 2**20
_NO_WAIT = getattr(os, "O_NONBLOCK", 0)  # or opening a named pipe would wait for a writer
_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")
# What a web page or a word processor puts in place of the characters that TOML wants.
_LOOK_ALIKES = re.compile("[\u2018\u2019\u201c\u201d\u00a0\u200b\ufeff]")


def read_toml(path: Path) -> dict[str, Any] | None:
    """The file's table, or None if there is no such file.

    Any other failure is an `InvalidInputError` that names the file and the line. It never quotes
    the line, which may hold a key.
    """
    text = read_source(path)
    return None if text is None else parse_toml(text, path)


def read_source(path: Path) -> str | None:
    """The first half of `read_toml`, for a caller that has a use for text that does not parse."""
    data = _read(path)
    return None if data is None else source_of(data)


def source_of(data: bytes) -> str:
    return re.sub("\r+\n?", "\n", decode(data)).lstrip("\ufeff").rstrip("\x1a")


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InvalidInputError(f"{path} is nested too deeply", "Simplify it.") from None
    except ValueError as error:
        raise _syntax_error(path, text, str(error)) from None


def _read(path: Path) -> bytes | None:
    try:
        with open(path, "rb", opener=lambda p, flags: os.open(p, flags | _NO_WAIT)) as file:
            if stat.S_ISFIFO(os.fstat(file.fileno()).st_mode):
                raise InvalidInputError(f"{path} is a pipe", "Put a file in its place.")
            data = file.read(_MAX_BYTES + 1) or b""
    except OSError as error:
        if isinstance(error, FileNotFoundError | NotADirectoryError) and not path.is_symlink():
            return None
        raise InvalidInputError(
            f"{path} cannot be read: {error.strerror}", "Make it a file that you can read."
        ) from error
    if len(data) > _MAX_BYTES:
        raise InvalidInputError(f"{path} is over 1 MiB", "Check that it is the right file.")
    return data


def _syntax_error(path: Path, text: str, message: str) -> InvalidInputError:
    lines = text.rstrip("\n").split("\n")
    place = _PLACE.search(message)
    number = min(int(place[1]), len(lines)) if place and place[1] else len(lines)
    reason = _PLACE.sub("", message)
    remedy = "Correct that line."
    if odd := _LOOK_ALIKES.search(lines[number - 1]):
        remedy = f"Retype that line with plain quotes and spaces: it holds U+{ord(odd[0]):04X}."
    elif reason == "Invalid value":
        remedy = 'Correct that line: text goes in quotes, as in name = "text".'
    elif reason == "Cannot overwrite a value":
        remedy = "Remove one of the two lines that set this key."
    return InvalidInputError(
        f"{path}, line {number}, is not valid TOML: {reason[:1].lower()}{reason[1:]}", remedy
    )
