"""What opencode's own files say, and the configuration that askllm runs it with.

It merges all that it finds, and nothing takes a server, a plugin or an instruction away again.
So it is never shown the user's folders. Only their model providers are carried over.
"""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from askllm.core.reader import SERVER, TOOLS
from askllm.providers.acp_reader import folder_beside, parse_settings, settings_in
from askllm.system.user_folders import home_folder

AGENT = "askllm"
HOSTED = "opencode"  # its makers' service, whose free models answer without any login
READER_TOOLS = tuple(f"{SERVER}_{tool.name}" for tool in TOOLS)

_KEYS = {
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    "google-vertex": (),
    "amazon-bedrock": ("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
}
_CARRIED = ("provider", "providers", "enabled_providers", "disabled_providers")
_FILES = ("opencode.json", "opencode.jsonc")
_VARIABLE = re.compile(r"\{env:([^}]+)\}")
_RELATIVE_FILE = re.compile(r"\{file:(?![/~]|[A-Za-z]:)")
_UNUSED_AGENTS = ("build", "plan", "general", "explore", "title")  # the last asks another model
_HELD = {
    "share": "disabled",
    "autoupdate": False,
    "snapshot": False,
    "lsp": False,
    "formatter": False,
    "default_agent": AGENT,
    "compaction": {"auto": False, "prune": False},  # or it answers from a summary of the code
    "tool_output": {"max_bytes": 1_000_000, "max_lines": 100_000},
}
# In place of its own, which is about tools that it does not have here.
_PROMPT = "You are being consulted by a programmer. Nobody is there to answer questions of yours."
# With these, it does not fetch its library for plugins from npm.
_NOTHING_TO_INSTALL = {
    "opencode/node_modules/.keep": "\n",
    "opencode/package-lock.json": '{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}',
}
_TURNED_ON = """PURE DISABLE_PROJECT_CONFIG DISABLE_CLAUDE_CODE DISABLE_EXTERNAL_SKILLS
    DISABLE_AUTOUPDATE DISABLE_LSP_DOWNLOAD DISABLE_FFF EXPERIMENTAL_DISABLE_FILEWATCHER"""


class Users(NamedTuple):
    config: dict[str, Any]
    logins: dict[str, str]  # the type of each, by vendor, from `opencode auth login`
    vendors: tuple[str, ...]  # all that the user has set up, in one way or another
    model: str
    login_file: Path

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> "Users":
        config = _users_config(environ)
        login_file = _folder(environ, "XDG_DATA_HOME", ".local/share") / "auth.json"
        given = parse_settings(environ.get("OPENCODE_AUTH_CONTENT", ""), "OPENCODE_AUTH_CONTENT")
        saved = given or settings_in(login_file)
        logins = {name: str(_table(login).get("type")) for name, login in saved.items()}
        blocks = _providers(config)
        has_key = "apiKey" in json.dumps(blocks.get(HOSTED)) or environ.get("OPENCODE_API_KEY")
        vendors = (*logins, *(name for name in blocks if name != HOSTED), *[HOSTED] * bool(has_key))
        named = config["model"] if isinstance(config.get("model"), str) else ""
        model = _VARIABLE.sub(lambda found: environ.get(found[1], ""), named)
        return cls(config, logins, vendors, model or _last_used(environ, vendors), login_file)

    def may_pick(self, vendor: str) -> bool:
        """When nobody named a model. A company's login brings providers that only it knows."""
        has_company = "wellknown" in self.logins.values()
        return vendor in self.vendors or (has_company and not vendor.startswith(HOSTED))

    def key_names(self, model: str | None) -> set[str]:
        """The variables with which it may sign in for `model`. A saved login needs no key."""
        names: set[str] = set()
        for vendor in (vendor_of(model),) if model else self.vendors:
            block = _table(_providers(self.config).get(vendor))
            names.update(_VARIABLE.findall(json.dumps(block)))
            if isinstance(listed := block.get("env"), list):
                names.update(map(str, listed))
            if vendor not in self.logins:
                names.update(_KEYS.get(vendor, [f"{vendor.upper().replace('-', '_')}_API_KEY"]))
        return names

    def has_own_address(self, vendor: str) -> bool:
        return "baseURL" in json.dumps(_providers(self.config).get(vendor))


def vendor_of(model: str) -> str:
    return model.partition("/")[0]


def environment(empty: Path, users: Users, *, reads: bool) -> dict[str, str]:
    permission = {"*": "deny"} | dict.fromkeys(READER_TOOLS if reads else (), "allow")
    agents: dict[str, Any] = {name: {"disable": True} for name in _UNUSED_AGENTS}
    agents[AGENT] = {"mode": "primary", "prompt": _PROMPT, "permission": permission}
    config = {key: users.config[key] for key in _CARRIED if key in users.config}
    if policies := _table(users.config.get("experimental")).get("policies"):  # on providers
        config["experimental"] = {"policies": policies}
    folder = str(folder_beside(empty, "opencode", _NOTHING_TO_INSTALL))
    config |= _HELD | {"permission": permission, "agent": agents}
    return {f"OPENCODE_{name}": "1" for name in _TURNED_ON.split()} | {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "XDG_CONFIG_HOME": folder,
        "OPENCODE_TEST_HOME": folder,  # nothing else keeps it from ~/.opencode
    }


def withheld(environ: Mapping[str, str], workspace: Path) -> tuple[str, ...]:
    """What the user's and the project's `permission.read` denies, as gitignore patterns."""
    folders = (workspace, workspace / ".opencode")
    configs = [settings_in(folder / name, strict=False) for folder in folders for name in _FILES]
    found = []
    for config in (_users_config(environ), *configs):
        for pattern, action in _table(_table(config.get("permission")).get("read")).items():
            relative = pattern.removeprefix(f"{workspace.as_posix()}/")
            if action == "deny":  # its `*` crosses folders
                found.append(f"**/{relative}" if relative.startswith("*") else f"/{relative}")
                found.append(found[-1].replace("/*", "/**/*"))
    return tuple(dict.fromkeys(found))


def _users_config(environ: Mapping[str, str]) -> dict[str, Any]:
    """In the order in which opencode merges them."""
    usual = _folder(environ, "XDG_CONFIG_HOME", ".config")
    paths = [usual / name for name in ("config.json", *_FILES)]
    paths += [Path(named)] if (named := environ.get("OPENCODE_CONFIG")) else []
    folders = (os.path.join(home_folder(environ), ".opencode"), environ.get("OPENCODE_CONFIG_DIR"))
    paths += [Path(folder, name) for folder in folders if folder for name in _FILES]
    config: dict[str, Any] = {}
    for path in paths:
        config = _merged(config, _anchored(settings_in(path), path.parent))
    content = environ.get("OPENCODE_CONFIG_CONTENT", "")
    return _merged(config, parse_settings(content, "OPENCODE_CONFIG_CONTENT"))


def _anchored(value: Any, folder: Path) -> Any:
    """`{file:key.txt}` names a file beside the configuration."""
    if isinstance(value, dict):
        return {key: _anchored(item, folder) for key, item in value.items()}
    if isinstance(value, str):
        return _RELATIVE_FILE.sub(lambda found: f"{found[0]}{folder.as_posix()}/", value)
    return value


def _merged(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    return earlier | {
        key: _merged(_table(earlier.get(key)), value) if isinstance(value, dict) else value
        for key, value in later.items()
    }


def _last_used(environ: Mapping[str, str], vendors: tuple[str, ...]) -> str:
    path = _folder(environ, "XDG_STATE_HOME", ".local/state") / "model.json"
    recent = settings_in(path, strict=False).get("recent")
    for entry in map(_table, recent if isinstance(recent, list) else ()):
        if entry.get("providerID") in vendors:
            return f"{entry['providerID']}/{entry.get('modelID')}"
    return ""


def _providers(config: dict[str, Any]) -> dict[str, Any]:
    return _table(config.get("providers")) | _table(config.get("provider"))


def _folder(environ: Mapping[str, str], variable: str, usual: str) -> Path:
    return Path(environ.get(variable) or Path(home_folder(environ), usual), "opencode")


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
