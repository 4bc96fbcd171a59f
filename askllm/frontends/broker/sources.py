"""askllm's code as it was when the broker started.

Modules load on first use, and an upgrade may have replaced their files by then. Keeping the text
costs far less time and memory than importing everything at the start.
"""

import os
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType
from typing import NamedTuple

_Stamp = tuple[int, int, int] | None


class _Source(NamedTuple):
    path: str
    stamp: _Stamp
    text: bytes

    @property
    def has_changed(self) -> bool:
        return _stamp(self.path) != self.stamp


class Sources:
    """Put first in `sys.meta_path`, it serves the modules whose files have changed."""

    def __init__(self, package: Path) -> None:
        self._sources: dict[str, _Source] = {}
        for path in package.rglob("*.py"):
            name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
            if path.stem.isidentifier():  # an editor's lock file is a link to nowhere
                source = _Source(str(path), _stamp(str(path)), path.read_bytes())
                self._sources[name.removesuffix(".__init__")] = source

    def have_changed(self) -> bool:
        return any(source.has_changed for source in self._sources.values())

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if (source := self._sources.get(name)) and source.has_changed:
            return spec_from_file_location(name, source.path, loader=_Kept(name, source))
        return None


class _Kept(SourceFileLoader):
    def __init__(self, name: str, source: _Source) -> None:
        super().__init__(name, source.path)
        self._text = source.text

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._text, self.path, "exec", dont_inherit=True)


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
