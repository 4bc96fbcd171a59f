"""What askllm takes from the user's Codex config: where requests go, and how they sign in.

Codex has no switch for MCP servers and hooks alone, so it is told to ignore the whole file. Without
these keys it would then send the prompt, and a gateway's key, to OpenAI.
"""

import base64
import contextlib
import hashlib
import json
import re
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import trio
from attrs import field, frozen

from askllm.core.errors import AskError, InvalidInputError
from askllm.core.money import Payment
from askllm.core.settings import Settings
from askllm.providers.vendors import is_gateway, payment_at
from askllm.system.decoding import ANY_JSON, decode_as
from askllm.system.files import content_of, write_atomically
from askllm.system.folders import make_private, state_folder
from askllm.system.locks import try_lock
from askllm.system.process import Command, capture
from askllm.system.toml_file import parse_toml, read_source
from askllm.system.user_folders import home_folder

Table = dict[str, Any]

_LOGIN_KEYS = ("cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id")
_KEYS = (
    "model_provider",
    "openai_base_url",
    "chatgpt_base_url",
    *_LOGIN_KEYS,
    "windows",  # without its sandbox, Codex can run no command there
)
_MODEL_KEYS = ("model", "model_catalog_json", "model_context_window")  # a gateway's own
_FEATURES = ("secret_auth_storage", "respect_system_proxy", "system_proxy_fallback")
_OWN_SIGN_IN = ("auth", "aws", "gateway_oauth", "credential_file")
_SECRET_PREFIX = "ASKLLM_CODEX_SECRET_"

# Codex locks the login while it saves it, so whatever shares the file must share the locks.
LOGIN_FILES = ("auth.json", "auth.json.lock", "auth.lock")
# `codex exec` reads these even with --ignore-user-config.
ALWAYS_READ = (".env", "AGENTS.md", "AGENTS.override.md")
_DUE_SECONDS = 300  # Codex renews a token this long before it expires
_RENEWAL_SECONDS = 20


@frozen
class UserConfig:
    home: Path  # Codex's
    table: Table = field(repr=False)

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        """A file that cannot be read is an error, since it may name a gateway."""
        home = Path(environ.get("CODEX_HOME") or Path(home_folder(environ), ".codex")).absolute()
        whole = _with_profile(home, _read(home / "config.toml") or {})
        table = _only(whole, _KEYS)
        name = str(table.get("model_provider", "openai"))
        if gateway := _section(whole, "model_providers", name):
            table["model_providers"] = {name: _anchored(gateway, home)}
        if name != "openai" or table.get("openai_base_url"):
            table |= _anchored(_only(whole, _MODEL_KEYS), home)
        if features := _only(_section(whole, "features"), _FEATURES):
            table["features"] = features
        return cls(home, table)

    @property
    def home_digest(self) -> str:
        """Names the files that askllm keeps for this home."""
        return hashlib.sha256(bytes(self.home)).hexdigest()[:20]

    @property
    def provider(self) -> str:
        return str(self.table.get("model_provider", "openai"))

    @property
    def gateway(self) -> Table:
        """The user's table for the provider, which is empty for one that is built in."""
        return _section(self.table, "model_providers", self.provider)

    @property
    def signs_in_to_openai(self) -> bool:
        return self.provider == "openai" or bool(self.gateway.get("requires_openai_auth"))

    @property
    def forbids_api_key(self) -> bool:
        """Given one all the same, Codex would sign the user out."""
        return bool(self.table.get("forced_login_method") == "chatgpt")

    @property
    def login_file(self) -> Path | None:
        """None if the login may be in a keyring, where a file left from earlier is stale."""
        in_file = self.table.get("cli_auth_credentials_store", "file") == "file"
        return self.home / "auth.json" if in_file else None

    @property
    def is_portable(self) -> bool:
        """Whether it signs in with no more than `variables`, a key or the login."""
        if self.provider == "openai":
            return True
        return "base_url" in self.gateway and not _only(self.gateway, _OWN_SIGN_IN)

    @property
    def variables(self) -> list[str]:
        """The names of those that the gateway's key and headers come from."""
        headers = _section(self.gateway, "env_http_headers").values()
        return [name for name in (self.gateway.get("env_key"), *headers) if isinstance(name, str)]

    def payment(self, environ: Mapping[str, str]) -> Payment:
        """Codex takes no OPENAI_API_KEY by itself."""
        if self.provider != "openai":
            url = "" if self.signs_in_to_openai else self.gateway.get("base_url", "")
            return payment_at(str(url))
        if is_gateway(self.table.get("openai_base_url"), "openai"):
            return Payment()
        if environ.get("CODEX_API_KEY", "").strip() and not self.forbids_api_key:
            return Payment("metered", "openai")
        if environ.get("CODEX_ACCESS_TOKEN") or not self.login_file:
            return Payment()
        match decode_as(ANY_JSON, content_of(self.login_file)):
            case {"auth_mode": "chatgpt"}:
                return Payment("subscription")
            case {"OPENAI_API_KEY": str(key)} if key:
                return Payment("metered", "openai")
            case {"tokens": {"access_token": str()}}:
                return Payment("subscription")
        return Payment()

    def login_may_be_due(self) -> bool:
        if not self.signs_in_to_openai:
            return False
        if not self.login_file:
            return True  # only Codex can look into the keyring
        with contextlib.suppress(OSError, ValueError, IndexError):
            match decode_as(ANY_JSON, self.login_file.read_bytes()):
                case {"tokens": {"access_token": str(token)}}:
                    match decode_as(ANY_JSON, base64.urlsafe_b64decode(token.split(".")[1] + "==")):
                        case {"exp": int(expiry) | float(expiry)}:
                            return expiry - time.time() <= _DUE_SECONDS
        return False

    def secrets(self, environ: Mapping[str, str]) -> list[str]:
        """What an error, which quotes the address and the server's reply, must not pass on."""
        found = [environ.get(name, "").strip() for name in self.variables]
        found += [self.gateway.get("experimental_bearer_token", ""), *self._unmovable_secrets()]
        found += _section(self.gateway, "http_headers").values()
        return [text for text in map(str, found) if len(text) >= 8]

    def overrides(self, environ: Mapping[str, str]) -> tuple[list[str], dict[str, str]] | None:
        """Arguments and variables that say the same, or None if a secret would be an argument.

        Every user of the machine can read a process's arguments.
        """
        if self._unmovable_secrets():
            return None
        gateway, secrets = dict(self.gateway), dict[str, str]()

        def variable_for(secret: object) -> str:
            secrets[name := f"{_SECRET_PREFIX}{len(secrets)}"] = str(secret)
            return name

        token = gateway.pop("experimental_bearer_token", None)
        if token and "env_key" not in gateway:  # as in Codex, a variable beats a literal
            gateway["env_key"] = variable_for(token)
        named = dict(_section(gateway, "env_http_headers"))
        for header, text in _section(gateway, "http_headers").items():
            if not environ.get(str(named.get(header)), "").strip():
                named[header] = variable_for(text)
        if gateway.pop("http_headers", None):
            gateway["env_http_headers"] = named
        table = self.table | ({"model_providers": {self.provider: gateway}} if gateway else {})
        if secrets:  # the model's commands would inherit them
            table["shell_environment_policy"] = {"exclude": [f"{_SECRET_PREFIX}*"]}
        return as_arguments(table), secrets

    def login_chosen_in(self, workspace: Path) -> Path | None:
        """The project's own config, if it chooses another login. It cannot choose a gateway."""
        for folder in (workspace, *workspace.parents):
            if (path := folder / ".codex/config.toml").parent != self.home:
                with contextlib.suppress(AskError):
                    if not _only(_read(path) or {}, _LOGIN_KEYS).items() <= self.table.items():
                        return path
            if (folder / ".git").exists():
                break
        return None

    def write_to(self, home: Path) -> None:
        write_atomically(home / "config.toml", "\n".join(_lines(self.table)).encode())

    def second_home(self, settings: Settings) -> Path:
        """A home with only this config, and links to the user's login and sessions.

        It stays, since Codex may still be saving to it after the call.
        """
        home = make_private(state_folder(settings) / "codex-homes") / self.home_digest
        self.write_to(home)
        (self.home / "sessions").mkdir(exist_ok=True)
        for entry in (*LOGIN_FILES, *ALWAYS_READ, "sessions", "skills"):
            if entry in LOGIN_FILES or (self.home / entry).exists():
                with contextlib.suppress(OSError):  # it is there, or Windows allows no links
                    (home / entry).symlink_to(self.home / entry)
        return home

    def _unmovable_secrets(self) -> list[str]:
        """Possible secrets in the places where Codex takes no variable's name."""
        query = _section(self.gateway, "query_params")
        found = [str(text) for name, text in query.items() if name != "api-version"]
        for key, value in _leaves(self.table):
            if key == "args":  # of a command that prints a token
                found += map(str, value if isinstance(value, list) else [value])
            elif key.endswith("url"):
                found += re.findall(r"(?<=//)[^/@]+(?=@)|(?<=\?).+", str(value))
        return found


def _read(path: Path) -> Table | None:
    if (text := read_source(path)) is None:
        return None
    try:
        return parse_toml(text, path)
    except InvalidInputError:
        import tomlkit  # which is slow, but knows TOML 1.1 as Codex does

        with contextlib.suppress(tomlkit.exceptions.TOMLKitError, RecursionError):
            return tomlkit.parse(text).unwrap()
        raise


def _with_profile(home: Path, whole: Table) -> Table:
    """A profile is a table in older releases of Codex, and a file in newer ones."""
    if not (name := whole.get("profile")):
        return whole
    in_file = _read(home / f"{name}.config.toml")
    if in_file is None and str(name) not in _section(whole, "profiles"):
        raise InvalidInputError(
            f"{home / 'config.toml'} selects the profile {name!r}, which does not exist",
            "Correct its `profile` line.",
        )
    return _merged(_merged(whole, _section(whole, "profiles", str(name))), in_file or {})


def _merged(base: Table, over: Table) -> Table:
    return base | {
        key: _merged(_section(base, key), value) if isinstance(value, dict) else value
        for key, value in over.items()
    }


def _anchored(table: Table, home: Path) -> Table:
    """A relative path starts at the config's folder, but after `-c` it would at the project's."""
    paths = _only(table, ("model_catalog_json", "credential_file"))
    table = table | {key: _absolute(path, home) for key, path in paths.items()}
    if auth := _section(table, "auth"):
        table["auth"] = auth | {"cwd": _absolute(auth.get("cwd", ""), home)}
    return table


def _absolute(path: object, home: Path) -> str:
    return str(path) if str(path).startswith("~") else str(home / str(path))


def _only(table: Table, keys: Iterable[str]) -> Table:
    return {key: table[key] for key in keys if key in table}


def _section(table: Table, *keys: str) -> Table:
    for key in keys:
        table = found if isinstance(found := table.get(key), dict) else {}
    return table


def _leaves(table: Table) -> Iterable[tuple[str, Any]]:
    for key, value in table.items():
        yield from _leaves(value) if isinstance(value, dict) else [(key, value)]


def as_arguments(table: Table) -> list[str]:
    return [word for line in _lines(table) for word in ("-c", line)]


def _lines(table: Table) -> list[str]:
    """Features go one by one, since a table after `-c` would replace those that askllm sets."""
    features = {f"features.{key}": value for key, value in _section(table, "features").items()}
    pairs = {key: value for key, value in table.items() if key != "features"} | features
    return [f"{key}={_inline(value)}" for key, value in pairs.items()]


def _inline(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_inline(key)}={_inline(v)}" for key, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_inline, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)


async def renew_login(config: UserConfig, command: Command, settings: Settings) -> None:
    """Run `command`, which renews the login, unless another call has. The turn reports failures.

    A refresh token works once. Codex dies on SIGTERM without saving the next, so cancelling a turn
    that has just spent it would sign the user out. And Codex processes that start together all
    spend it. So it is renewed before a turn, where nothing can interrupt it.
    """
    with contextlib.suppress(AskError, OSError), trio.move_on_after(_RENEWAL_SECONDS):
        path = make_private(state_folder(settings)) / f"codex-login-{config.home_digest}.lock"
        while not (lock := try_lock(path)):  # noqa: ASYNC110
            await trio.sleep(0.05)
        try:
            if config.login_may_be_due():
                await capture(command, _RENEWAL_SECONDS)
        finally:
            lock.release(remove=True)
