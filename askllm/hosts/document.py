"""One of a host's files: read as it is, and changed only where that is sure to lose nothing."""

import codecs
import contextlib
import copy
import itertools
import json
import os
import stat
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from attrs import field, frozen

from askllm.core.errors import RefusedError
from askllm.hosts import toml_text
from askllm.system import json_text
from askllm.system.files import write_atomically


@frozen
class Edit:
    path: tuple[Any, ...]  # of keys; in JSON, also of indexes, of which one past the last appends
    value: Any = None  # None deletes


@frozen
class Document:
    """Every failure is a `RefusedError` that names the file and never quotes it."""

    path: Path
    syntax: str
    data: bytes | None = field(repr=False)  # None if there is no such file
    content: dict[str, Any] = field(repr=False)

    @classmethod
    def read(cls, path: Path, syntax: str = "json") -> "Document":
        data = _read(path)
        with _refusing(path, f"is not valid {'TOML' if syntax == 'toml' else 'JSON'}"):
            content = _parse(_text(path, data), syntax)
        if not isinstance(content, dict):
            raise RefusedError(f"{path} does not hold a JSON object")
        return cls(path, syntax, data, content)

    def table(self, key: str) -> dict[str, Any]:
        found = self.content.get(key, {})
        if not isinstance(found, dict):
            raise RefusedError(f'in {self.path}, "{key}" is not a table of names')
        return found

    def edited(self, edits: Sequence[Edit]) -> bytes:
        """The file's new content, which is read back to be sure that only `edits` differ."""
        self._require_writable()
        text, expected = _text(self.path, self.data), copy.deepcopy(self.content)
        editor = toml_text if self.syntax == "toml" else json_text
        with _refusing(self.path, "cannot be edited safely"):
            for edit in edits:
                parent: Any = expected
                for key in edit.path[:-1]:
                    parent = parent[key] if isinstance(parent, list) else parent.setdefault(key, {})
                if isinstance(parent, list) and edit.path[-1] == len(parent):
                    parent.append(None)
                if edit.value is None:
                    del parent[edit.path[-1]]
                    text = editor.delete(text, edit.path)
                else:
                    parent[edit.path[-1]] = edit.value
                    text = editor.put(text, edit.path, edit.value)
            if _meaning(_parse(text, self.syntax)) != _meaning(expected):
                raise ValueError("other settings would change")
            has_mark = (self.data or b"").startswith(codecs.BOM_UTF8)
            return text.encode("utf-8-sig" if has_mark else "utf-8")

    def require_rewritable(self) -> None:
        """For a file that the host itself is about to parse and write again."""
        self._require_writable()
        if json_text.inexact_number(_text(self.path, self.data)):
            raise RefusedError(f"{self.path} holds a number that the host's command would round")

    def back_up(self) -> Path | None:
        if self.data is None:
            return None
        target = Path(os.path.realpath(self.path))
        stamp = f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%S-%f}"[:-3]
        names = (
            f"{target.name}.ask-llm-backup-{stamp}Z{f'-{n}' * bool(n)}" for n in itertools.count()
        )
        backup = next(path for path in map(target.with_name, names) if not os.path.lexists(path))
        with _refusing(self.path, "cannot be backed up"):
            mode = stat.S_IMODE(target.stat().st_mode)
            write_atomically(backup, self.data, mode=mode, synced=True)
        return backup

    def write(self, edits: Sequence[Edit]) -> None:
        data = self.edited(edits)
        with _refusing(self.path, "cannot be written"):
            for folder in reversed(self.path.parents):
                if not folder.is_dir():
                    folder.mkdir(mode=0o700)
            if _read(self.path) != self.data:
                raise RefusedError(f"{self.path} was changed by another program meanwhile")
            write_atomically(self.path, data, synced=True)

    def _require_writable(self) -> None:
        # Replacing a file needs no right to write to it, so its mode has to be obeyed here.
        target = Path(os.path.realpath(self.path))
        folder = next(folder for folder in target.parents if os.path.exists(folder))
        for path in [folder] if self.data is None else [target, folder]:
            if not os.access(path, os.W_OK) or not path.stat().st_mode & stat.S_IWUSR:
                raise RefusedError(f"{path} is read-only")


def _read(path: Path) -> bytes | None:
    with _refusing(path, "cannot be read"):
        try:
            if not stat.S_ISREG(path.stat().st_mode):
                raise RefusedError(f"{path} is not a file")
        except FileNotFoundError:
            if path.is_symlink():
                raise RefusedError(f"{path} is a link to a file that does not exist") from None
            return None
        return path.read_bytes()


def _text(path: Path, data: bytes | None) -> str:
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in (text := (data or b"").decode("utf-8-sig")):
            return text
    raise RefusedError(f"{path} is not saved as UTF-8")


def _parse(text: str, syntax: str) -> Any:
    if syntax == "toml":
        return toml_text.parse(text)
    return json_text.parse(text, comments=syntax == "jsonc")


def _meaning(content: dict[str, Any]) -> str:
    """As text, since NaN differs from itself. TOML drops a table with its last entry."""
    kept = {key: value for key, value in content.items() if value != {}}
    return json.dumps(kept, sort_keys=True, default=str)


@contextlib.contextmanager
def _refusing(path: Path, trouble: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RefusedError(f"{path} {trouble}: {error.strerror}") from error
    except RecursionError:
        raise RefusedError(f"{path} is nested too deeply") from None
    except ValueError as error:
        raise RefusedError(f"{path} {trouble}: {error}") from error
