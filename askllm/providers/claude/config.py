"""The user's choices that Claude Code obeys in a terminal, and skips with `--print`."""

import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from askllm.core.errors import RefusedError
from askllm.core.money import Payment
from askllm.providers import unreadable
from askllm.providers.vendors import is_gateway
from askllm.system.decoding import decode_as
from askllm.system.files import content_of
from askllm.system.user_folders import home_folder

_KEY_END = 20  # characters, by which Claude Code remembers a key
KEY = "ANTHROPIC_API_KEY"
# These choose where a prompt goes, or under whose account.
_DECISIVE = re.compile(
    r"ANTHROPIC_API_KEY|ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN|"
    r"ANTHROPIC_\w*(?:BASE_URL|RESOURCE)|(?i:HTTPS?_PROXY)"
    r"|CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY|ANTHROPIC_\w+)"
)
# These bear on that too: a region, a header, a certificate, a model, what is reported to whom.
_OF_ACCOUNT = re.compile(
    r"(?:ANTHROPIC|AWS|AZURE|GOOGLE|G?CLOUD|VERTEX|CLAUDE|OTEL|DISABLE)_|.*(?:PROXY|CERT)", re.I
)
_ON_AWS = {"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_MANTLE"}
_CLOUDS = {"BEDROCK": "aws", "MANTLE": "aws", "VERTEX": "google", "FOUNDRY": "azure"}
_ELSEWHERE = re.compile(
    r"ANTHROPIC_(?:AUTH_TOKEN|\w+_BASE_URL)|CLAUDE_CODE_USE_(?:GATEWAY|ANTHROPIC_\w+)"
)
_MANAGED = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": "C:/Program Files/ClaudeCode",
}.get(sys.platform, "/etc/claude-code")


class _Answers(msgspec.Struct):
    approved: list[str] = []
    rejected: list[str] = []


class _Project(msgspec.Struct, rename="camel"):
    has_trust_dialog_accepted: bool = False


class _Keys(msgspec.Struct, rename="camel"):
    custom_api_key_responses: _Answers = msgspec.field(default_factory=_Answers)


class _Logins(msgspec.Struct, rename="camel"):
    primary_api_key: Any = None  # in the profile, from a login to the Console
    claude_ai_oauth: dict[str, Any] | None = None  # among the credentials


class _Projects(msgspec.Struct):
    projects: dict[str, _Project] = {}


class _Permissions(msgspec.Struct):
    deny: list[Any] = []
    ask: list[Any] = []


class _Settings(msgspec.Struct, rename="camel"):
    api_key_helper: Any = None
    aws_auth_refresh: Any = None
    aws_credential_export: Any = None
    gcp_auth_refresh: Any = None
    force_login_method: Any = None
    force_login_org: Any = msgspec.field(default=None, name="forceLoginOrgUUID")
    model_overrides: Any = None
    env: dict[str, Any] = {}
    permissions: _Permissions = msgspec.field(default_factory=_Permissions)

    @property
    def signs_in_by_command(self) -> bool:
        clouds = self.aws_auth_refresh or self.aws_credential_export or self.gcp_auth_refresh
        return bool(self.api_key_helper or clouds)

    @property
    def chooses_account(self) -> bool:
        named = self.force_login_method or self.force_login_org or self.model_overrides
        return bool(named or self.signs_in_by_command or any(map(_OF_ACCOUNT.match, self.env)))

    @property
    def forbidding(self) -> list[str]:
        """Nobody is there to be asked, so a rule that asks forbids."""
        return [*map(str, [*self.permissions.deny, *self.permissions.ask])]


def own_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("CLAUDE_CONFIG_DIR") or Path(home_folder(environ), ".claude"))


def profile_file(environ: Mapping[str, str]) -> Path:
    """Where Claude Code keeps the account, and the user's answers to its questions."""
    if (earlier := own_folder(environ) / ".config.json").is_file():
        return earlier
    return Path(environ.get("CLAUDE_CONFIG_DIR") or home_folder(environ), ".claude.json")


def project_files(folder: Path) -> list[Path]:
    return [folder / ".claude" / name for name in ("settings.json", "settings.local.json")]


def variables_by_file(folder: Path, environ: Mapping[str, str]) -> dict[Path, dict[str, str]]:
    """Those that the user's, the company's and the project's settings give Claude Code."""
    own = own_folder(environ)
    files = (own / "settings.json", *_managed_files(own), *_files_in(folder, environ))
    return {path: {name: str(v) for name, v in _settings(path).env.items()} for path in files}


def has_declined_key(environ: Mapping[str, str]) -> bool:
    """Whether the user said no when Claude Code found this ANTHROPIC_API_KEY."""
    if not (end := environ.get(KEY, "").strip()[-_KEY_END:]):
        return False
    keys = decode_as(msgspec.json.Decoder(_Keys), content_of(profile_file(environ))) or _Keys()
    answers = keys.custom_api_key_responses
    return end in answers.rejected and end not in answers.approved


def arguments_in(folder: Path, environ: Mapping[str, str]) -> list[str]:
    """Keeps out a declined key in the settings, and the settings of an untrusted project.

    Even with `--safe-mode` those can run a command, and send the user's login anywhere.
    """
    files = _files_in(folder, environ)
    arguments, overrides = list[str](), dict[str, object]()
    if files and not _is_trusted(folder, environ):
        _refuse_untrusted(files, environ)
        arguments += ["--setting-sources", "user"]
        if rules := [rule for path in files for rule in _unreadable(path, folder)]:
            overrides["permissions"] = {"deny": rules}
        files = []
    if declined := _without_declined_key(files, environ):
        overrides["env"] = declined
    return [*arguments, "--settings", json.dumps(overrides)] if overrides else arguments


def chooses_account(folder: Path, environ: Mapping[str, str]) -> bool:
    """Whether a trusted project has a say in where a prompt goes. Raises if another one tries."""
    files = _files_in(folder, environ)
    if files and not _is_trusted(folder, environ):
        _refuse_untrusted(files, environ)
        return False
    return any(_settings(path).chooses_account for path in files)


def held_in(trusted: Path | None, environ: Mapping[str, str], env: Mapping[str, str]) -> list[str]:
    """Loads the settings of the user and of that project alone, and lets none change `env`."""
    files = _files_in(trusted, environ) if trusted else []
    overrides = {"env": {**env, **_without_declined_key(files, environ)}}
    sources = [] if trusted else ["--setting-sources", "user"]
    return [*sources, "--settings", json.dumps(overrides)]


def withheld(folder: Path, environ: Mapping[str, str]) -> tuple[str, ...]:
    """What the company, the user or the project, trusted or not, forbids Claude Code to read."""
    own, home = own_folder(environ), Path(home_folder(environ))
    starts = dict.fromkeys(_managed_files(own), folder)
    starts[own / "settings.json"] = own
    starts |= {path: path.parents[1] for path in _files_in(folder, environ)}
    found = (
        pattern
        for path, start in starts.items()
        for rule in _settings(path).forbidding
        for pattern in unreadable.patterns(rule, start, folder, home, start)
    )
    return tuple(dict.fromkeys(found))


def signs_in_by_command(folder: Path, environ: Mapping[str, str]) -> bool:
    own = own_folder(environ)
    files = [*_managed_files(own), own / "settings.json", *_files_in(folder, environ)]
    every = [_settings(path) for path in files]
    if any(_ON_AWS & {*variables} for variables in (environ, *(one.env for one in every))):
        profiles = environ.get("AWS_CONFIG_FILE") or Path(home_folder(environ), ".aws/config")
        if b"credential_process" in content_of(Path(profiles)):
            return True
    return any(one.signs_in_by_command for one in every)


def payment(folder: Path, environ: Mapping[str, str]) -> Payment:
    """In Claude Code's order: a cloud, a gateway's token, a key, a key's helper, a login."""
    own, files = own_folder(environ), _files_in(folder, environ)
    files = files if files and _is_trusted(folder, environ) else []
    every = [_settings(path) for path in (own / "settings.json", *files, *_managed_files(own))]
    given = {**environ, **{name: str(text) for one in every for name, text in one.env.items()}}
    env = {name: text for name, text in given.items() if text.lower() not in ("", "0", "false")}
    if any(map(_ELSEWHERE.fullmatch, env)):
        return Payment()
    if clouds := [cloud for name, cloud in _CLOUDS.items() if f"CLAUDE_CODE_USE_{name}" in env]:
        return Payment("metered", clouds[0])
    if is_gateway(env.get("ANTHROPIC_BASE_URL"), "anthropic"):
        return Payment()
    if env.get(KEY, "").strip() and not has_declined_key(env):
        return Payment("metered", "anthropic")
    if any(one.api_key_helper for one in every):
        return Payment()
    if "CLAUDE_CODE_OAUTH_TOKEN" in env:
        return Payment("subscription")
    plan = _logins(own / ".credentials.json").claude_ai_oauth or {}
    if _logins(profile_file(environ)).primary_api_key:
        return Payment() if plan.get("subscriptionType") else Payment("metered", "anthropic")
    return Payment("subscription" if plan.get("subscriptionType") else None)


def _logins(path: Path) -> _Logins:
    return decode_as(msgspec.json.Decoder(_Logins), content_of(path)) or _Logins()


def _managed_files(own: Path) -> list[Path]:
    more = Path(_MANAGED).glob("managed-settings*/*.json")
    return [Path(_MANAGED, "managed-settings.json"), own / "remote-settings.json", *more]


def _saved_variables(files: list[Path], environ: Mapping[str, str]) -> dict[str, str]:
    every = map(_settings, [own_folder(environ) / "settings.json", *files])
    return {name: str(value) for settings in every for name, value in settings.env.items()}


def _without_declined_key(files: list[Path], environ: Mapping[str, str]) -> dict[str, str]:
    saved = _saved_variables(files, environ)
    return {KEY: ""} if KEY in saved and has_declined_key({**environ, **saved}) else {}


def _refuse_untrusted(files: list[Path], environ: Mapping[str, str]) -> None:
    own = _settings(own_folder(environ) / "settings.json")
    for path in files:
        _refuse_if_decisive(path, own, {**environ, **_saved_variables([], environ)})


def _files_in(folder: Path, environ: Mapping[str, str]) -> list[Path]:
    """A project's files of settings, with the one that outranks the others last."""
    own = own_folder(environ) / "settings.json"
    candidates = dict.fromkeys([*project_files(_repository(folder)), *project_files(folder)])
    return [path for path in candidates if path != own and path.is_file()]


def _refuse_if_decisive(path: Path, own: _Settings, chosen: Mapping[str, str]) -> None:
    """Passing over such a setting could send a company's code past its gateway or its account."""
    settings = _settings(path)
    env = {name: str(value) for name, value in settings.env.items() if value}
    if has_declined_key({**chosen, KEY: env.get(KEY, "")}):
        del env[KEY]
    names = [name for name in env if _DECISIVE.fullmatch(name) and env[name] != chosen.get(name)]
    if settings.api_key_helper and settings.api_key_helper != own.api_key_helper:
        names.append("apiKeyHelper")
    if names:
        raise RefusedError(
            f"{path} sets {names[0]}, and you have not trusted that folder in Claude Code",
            "If you do trust it, run `claude` there once, or make the same setting yourself.",
        )


def _unreadable(path: Path, folder: Path) -> list[str]:
    """An untrusted project's rules against reading, which are all that is kept of its settings."""
    rules = _settings(path).forbidding
    reading = (rule for rule in rules if rule.startswith(("Read", "Glob", "Grep")))
    return [_anchored(rule, path.parents[1], folder) for rule in reading]


def _anchored(rule: str, project: Path, folder: Path) -> str:
    """`Read(/x)` starts at the project only in its own file. `//` is the root of the disk."""
    absolute = project.as_posix().replace(":/", "/", 1).lstrip("/")
    start = "." if project == folder else f"//{absolute}"
    return re.sub(r"(?<=\()(?=/[^/])", lambda _: start, rule, count=1)


def _is_trusted(folder: Path, environ: Mapping[str, str]) -> bool:
    profile = decode_as(msgspec.json.Decoder(_Projects), content_of(profile_file(environ)))
    projects = profile.projects if profile else {}
    trusted = [Path(name) for name in projects if projects[name].has_trust_dialog_accepted]
    places, root = [folder, folder.resolve()], _repository(folder)
    # A worktree has the trust of its main repository.
    if main := re.match(rb"gitdir: (.+)/\.git/worktrees/", content_of(root / ".git")):
        places.append((root / main[1].decode(errors="replace")).resolve())
    return any(place.is_relative_to(above) for place in places for above in trusted)


def _repository(folder: Path) -> Path:
    return next((path for path in (folder, *folder.parents) if (path / ".git").exists()), folder)


def _settings(path: Path) -> _Settings:
    return decode_as(msgspec.json.Decoder(_Settings), content_of(path)) or _Settings()
