"""Small JSON files. One that is damaged reads as one that is missing."""

import contextlib
import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from askllm.system.files import write_atomically

Record = TypeVar("Record", bound=NamedTuple)


def h16(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


def content_hash(path: str | Path) -> str:
    """The SHA-256 of a file, or "" if it cannot be read."""
    try:
        if not os.path.isfile(path):  # reading a pipe might never end
            return ""
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError):
        return ""


def timestamp(seconds: float | None = None) -> str:
    seconds = time.time() if seconds is None else seconds
    whole = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))
    return f"{whole}.{int(seconds % 1 * 1000):03}Z"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(value).encode())


def read_record(path: Path, blank: Record) -> Record | None:
    """A record like `blank`: it has each of its fields, with a value of the same type."""
    found = read_json(path)
    if not isinstance(found, dict):
        return None
    values = {name: found.get(name) for name in blank._fields}
    fits = all(type(values[name]) is type(getattr(blank, name)) for name in values)
    return blank._replace(**values) if fits else None


def write_record(path: Path, record: NamedTuple) -> None:
    write_json(path, record._asdict())


def is_first_touch(path: Path) -> bool:
    """True for the one caller that creates the file."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def listed(folder: Path) -> list[Path]:
    """The records in `folder`, oldest first."""
    dated = []
    with contextlib.suppress(OSError):
        for entry in list(os.scandir(folder)):
            with contextlib.suppress(OSError):
                if entry.name.endswith(".json") and entry.is_file():
                    dated.append((entry.stat().st_mtime_ns, entry.path))
    return [Path(path) for _, path in sorted(dated)]
