"""Files that a person names one by one, and that lie in no project that askllm is working on."""

import os
from collections.abc import Iterable
from pathlib import Path

from attrs import evolve, frozen

from askllm.context.attachment import Piece
from askllm.context.exclusions import Exclusions
from askllm.context.files import read_named
from askllm.context.secrets import is_secret_file
from askllm.context.selection import Span, as_on_disk, split_range
from askllm.context.workspace import expand_home, is_too_wide
from askllm.core.errors import InvalidInputError
from askllm.core.receipt import Omitted, Redaction
from askllm.core.settings import Settings
from askllm.core.text import well_formed

# What these hold depends on the process that opens them, which may be the broker.
_OF_A_PROCESS = ("/proc/", "/dev/fd/", "/dev/std")


@frozen
class LoneFile:
    path: str  # from the workspace, as the receipt has it
    named: Path
    real: Path
    span: Span | None
    settings: Settings

    def read(self, room: int) -> Piece | Omitted:
        """By the rules of the folder that it lies in, under either of its names."""
        for place in dict.fromkeys((self.named, self.real)):
            exclusions = Exclusions(self.settings, Path(os.path.realpath(place.parent)))
            if reason := "secret" if is_secret_file(str(place)) else exclusions.forbids(place.name):
                return Omitted(self.path, reason)
        if ".git" in self.real.parts:
            return Omitted(self.path, "ignored")
        item = read_named(exclusions, self.real.name, room, self.span)
        if isinstance(item, Omitted):
            return evolve(item, path=self.path)
        return evolve(
            item,
            path=self.path,
            redactions=tuple(Redaction(self.path, one.line, one.kind) for one in item.secrets),
            image=item.image and evolve(item.image, path=self.path),
        )


def lone_files(
    settings: Settings, root: Path, entries: Iterable[str], *, missing_ok: bool
) -> dict[str, LoneFile]:
    """Those of `entries` that are outside the workspace, or anywhere if that is no project."""
    found, is_project = {}, not is_too_wide(settings, root)
    for entry in (entry for entry in entries if "\0" not in entry):
        name, span = split_range(entry)
        if os.path.lexists(root / expand_home(settings, entry)):
            name, span = entry, None
        named = Path(as_on_disk(os.path.normpath(root / expand_home(settings, name))))
        real = Path(os.path.realpath(named))
        # A link in the project is its author's choice, and not the person's.
        steps = (Path(os.path.realpath(step)) for step in (named, *named.parents))
        is_within = any(step.is_relative_to(root) for step in steps)
        is_stream = any(str(one).startswith(_OF_A_PROCESS) for one in (named, real))
        if is_within and is_project:
            continue
        if span and not 0 < span[0] <= span[1]:
            raise InvalidInputError(f"`files` names {entry[:200]!r}, but a range counts upwards.")
        if os.path.isfile(real) and not is_stream:
            found[entry] = LoneFile(_shown(named, root), named, real, span, settings)
        elif not (is_within or missing_ok):
            raise InvalidInputError(
                f"`files` names {entry[:200]!r}, which is outside the workspace {root} and is "
                f"{'no plain file' if os.path.lexists(named) else 'not there'}.",
                "From outside, name files one by one, or make their folder the `workspace`.",
            )
    return found


def _shown(file: Path, root: Path) -> str:
    is_near = file.anchor == root.anchor  # on Windows, no relative path leads to another drive
    path = os.path.relpath(file, root) if is_near else f"/{file}"
    return well_formed(path).replace(os.sep, "/")
