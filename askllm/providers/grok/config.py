"""What the Grok Build CLI's own files say: which keys it uses, and what it may not read."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from askllm.core.money import Payment
from askllm.providers import unreadable
from askllm.providers.claude import config as claude
from askllm.system.decoding import convert_to, decode_as
from askllm.system.files import content_of
from askllm.system.toml_file import source_of
from askllm.system.user_folders import home_folder

_SYSTEM_FOLDER = Path("/etc/grok")
_READING = ("read", "any")
_MANAGED = ("managed_config.toml", "requirements.toml")
_REROUTES = re.compile(r"GROK_(?:\w+_BASE_URL|DEPLOYMENT_KEY|CONFIG_PATH|OIDC_ISSUER)")
_OWN_ROUTES = ("model", "endpoints")


class _Login(msgspec.Struct):
    auth_mode: str


_LOGINS = msgspec.json.Decoder(dict[str, _Login])


class _Model(msgspec.Struct):
    env_key: str | list[str] = []


class _Rule(msgspec.Struct):
    action: str = "deny"
    tool: str = "any"
    pattern: str = ""


class _Permission(msgspec.Struct):
    deny: list[Any] = []
    ask: list[Any] = []
    rules: list[_Rule] = []

    @property
    def forbidding(self) -> list[str]:
        """Nobody is there to be asked, so a rule that asks forbids."""
        tables = (one for one in self.rules if one.action != "allow" and one.tool in _READING)
        return [*map(str, [*self.deny, *self.ask]), *(f"Read({one.pattern})" for one in tables)]


def key_names(environ: Mapping[str, str]) -> list[str]:
    """The variables that the user's config names for models of their own."""
    table = _table(_own_folder(environ) / "config.toml", "model")
    keys = [model.env_key for model in (convert_to(dict[str, _Model], table) or {}).values()]
    return [name for key in keys for name in ([key] if isinstance(key, str) else key)]


def own_files(environ: Mapping[str, str]) -> tuple[Path, ...]:
    own = _own_folder(environ)
    return own / "config.toml", own / "managed_config.toml"


def signs_in_by_command(environ: Mapping[str, str]) -> bool:
    is_saved = any(b"auth_provider" in content_of(path) for path in own_files(environ))
    return is_saved or bool(environ.get("GROK_AUTH_PROVIDER_COMMAND"))


def payment(environ: Mapping[str, str]) -> Payment:
    """It prefers a login, and takes the key if that has lapsed. With both, nobody can tell."""
    is_rerouted = any(_REROUTES.fullmatch(name) for name, text in environ.items() if text)
    has_own = any(_table(path, name) for path in own_files(environ) for name in _OWN_ROUTES)
    if is_rerouted or has_own or signs_in_by_command(environ):
        return Payment()
    saved = decode_as(_LOGINS, content_of(_own_folder(environ) / "auth.json")) or {}
    uses_key = {login.auth_mode == "api_key" for login in saved.values()}
    uses_key |= {True} if environ.get("XAI_API_KEY", "").strip() else set()
    if len(uses_key) != 1:
        return Payment()
    return Payment("metered", "x-ai") if True in uses_key else Payment("subscription")


def withheld(folder: Path, environ: Mapping[str, str]) -> tuple[str, ...]:
    """By the rules of the company, the user and the project. It obeys Claude Code's too."""
    own, home = _own_folder(environ), Path(home_folder(environ))
    files = [place / name for place in (own, _SYSTEM_FOLDER) for name in _MANAGED]
    starts = {place / ".grok/config.toml": place for place in (folder, *folder.parents)}
    starts |= dict.fromkeys([*files, own / "config.toml"], folder)
    found = (
        pattern
        for path, start in starts.items()
        for rule in _permission(path).forbidding
        for pattern in unreadable.patterns(rule, Path("/"), folder, home, start)
    )
    return (*found, *claude.withheld(folder, environ))


def _permission(path: Path) -> _Permission:
    return convert_to(_Permission, _table(path, "permission")) or _Permission()


def _own_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("GROK_HOME") or Path(home_folder(environ), ".grok"))


def _table(path: Path, name: str) -> Any:
    with suppress(ValueError, RecursionError):  # which the CLI reports itself
        return tomllib.loads(source_of(content_of(path))).get(name)
    return None
