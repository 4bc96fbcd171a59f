"""Which callers of the broker may share processes: those for whom the CLIs would run alike."""

import hashlib
from collections.abc import Sequence

from attrs import evolve, field, frozen

from askllm.core.settings import Settings
from askllm.providers.base import Provider
from askllm.service.forwarding import needed_variables

_DECISIVE = ("HOME", "PATH")
# These only let programs run, so the first caller's serve for everyone.
_HARMLESS = ("SHELL", "USER", "LOGNAME", "TMPDIR", "LANG", "TZ")
_HARMLESS_PREFIXES = ("LC_", "XDG_", "VOLTA_", "ASDF_", "MISE_")


@frozen
class Identity:
    name: str
    settings: Settings = field(eq=False)  # with only the variables that its CLIs get
    only: tuple[type[Provider], ...] = ()


def identity_of(settings: Settings, only: Sequence[type[Provider]] = ()) -> Identity:
    environ = settings.environ
    names = (*_DECISIVE, *needed_variables(settings).in_use)
    decisive = {name: environ[name] for name in names if name in environ}
    harmless = {
        name: text
        for name, text in environ.items()
        if name in _HARMLESS or name.startswith(_HARMLESS_PREFIXES)
    }
    mistakes = [str(mistake.error) for mistake in settings.mistakes]
    facts = decisive, settings.saved, settings.endpoints, mistakes
    name = hashlib.sha256(ascii(facts).encode()).hexdigest()
    return Identity(name, evolve(settings, environ=harmless | decisive), tuple(only))
