"""Which broker serves a client. Clients share one only if Codex would run alike for them."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from attrs import field, frozen

from askllm import __version__
from askllm.core.settings import Settings
from askllm.providers.codex.broker import messages
from askllm.providers.codex.config import UserConfig
from askllm.system.folders import state_folder

# These choose the account, the service or the way to it.
_DECISIVE = ("HOME", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_EXTRA_CA_CERTS")
_DECISIVE_PREFIXES = ("CODEX_", "OPENAI_", "SSL_CERT_")
# The home counts as a path, and the others only say which Codex session is the host.
_BESIDE_THE_POINT = ("CODEX_HOME", "CODEX_THREAD_ID", "CODEX_SESSION_ID")
# These only let programs run, so the starter's serve for everyone.
_HARMLESS = ("PATH", "SHELL", "USER", "LOGNAME", "TMPDIR", "LANG", "TZ", "ASK_LLM_DEPTH")
_HARMLESS_PREFIXES = ("LC_", "XDG_", "VOLTA_", "ASDF_", "MISE_")


@frozen
class Identity:
    version: str
    program: str  # with links resolved
    config: UserConfig
    variables: Mapping[str, str] = field(repr=False)

    @classmethod
    def of(cls, settings: Settings, program: str) -> Self:
        environ = settings.environ
        config = UserConfig.read(environ)
        names = [*filter(_is_decisive, environ), *config.variables]
        variables = {name: environ[name] for name in names if environ.get(name)}
        return cls(__version__, os.path.realpath(program), config, variables)

    @property
    def codex_home(self) -> Path:
        """The user's own, which holds the login."""
        return self.config.home

    @property
    def name(self) -> str:
        facts = [
            self.version,
            messages.PROTOCOL,
            self.program,
            str(self.codex_home),
            self.variables,
            self.config.table,
        ]
        return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[
            :20
        ]

    @property
    def api_key(self) -> str:
        """It beats a login, as it does for `codex exec`."""
        if self.config.forbids_api_key:
            return ""
        return self.variables.get("CODEX_API_KEY", "").strip()

    @property
    def login(self) -> Path:
        return self.codex_home / "auth.json"

    @property
    def has_credentials(self) -> bool:
        """A login in the system's keyring belongs to the user's own home, and does not count."""
        config = self.config
        has_login = bool(self.api_key or (config.login_file and os.path.isfile(self.login)))
        return config.is_portable and (has_login or not config.signs_in_to_openai)

    def socket(self, settings: Settings) -> Path:
        return broker_folder(settings) / f"{self.name}.sock"


def broker_folder(settings: Settings) -> Path:
    return state_folder(settings) / "broker"


def shared_environment(environ: Mapping[str, str], identity: Identity) -> dict[str, str]:
    """What the app-server gets. The model's commands inherit it, whichever client asked."""
    return {
        name: text
        for name, text in environ.items()
        if name in identity.variables or name in _HARMLESS or name.startswith(_HARMLESS_PREFIXES)
    }


def _is_decisive(name: str) -> bool:
    if name in _BESIDE_THE_POINT:
        return False
    return name.upper() in _DECISIVE or name.startswith(_DECISIVE_PREFIXES)
