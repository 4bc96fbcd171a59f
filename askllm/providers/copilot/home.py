"""A home of askllm's own for Copilot CLI.

No flag turns off the user's hooks, plugins and MCP servers, so it is never shown their folder.
Only the login and the choice of model are carried over.
"""

import hashlib
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from askllm.providers.acp_reader import folder_beside, settings_in
from askllm.system.files import content_of
from askllm.system.user_folders import home_folder

# The tokens are there only where the system has no keychain.
_LOGIN = """lastLoggedInUser loggedInUsers copilotTokens authTokens
    last_logged_in_user logged_in_users copilot_tokens"""
_CHOICES = """model effortLevel contextTier autoTier storeTokenPlaintext autoUpdate
    proxyUrl proxyKerberosServicePrincipal"""
_HELD = {"disableAllHooks": True, "memory": False, "ide": {"autoConnect": False}}
TEMPORARY = "tmp"
_COPIED = "login.sha256"


def users_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("COPILOT_HOME") or Path(home_folder(environ), ".copilot"))


def saved_login(environ: Mapping[str, str]) -> dict[str, Any]:
    saved = settings_in(users_folder(environ) / "config.json")
    return {key: saved[key] for key in _LOGIN.split() if saved.get(key)}


def own_providers(environ: Mapping[str, str]) -> dict[str, str]:
    """The variable that names the user's file of model providers, if they have one."""
    usual = users_folder(environ) / "providers.json"
    named = environ.get("COPILOT_PROVIDERS_CONFIG", "").strip()
    return {"COPILOT_PROVIDERS_CONFIG": named or str(usual)} if named or content_of(usual) else {}


def prepare(empty: Path, environ: Mapping[str, str]) -> tuple[Path, object]:
    """The home, and what changes when a process that started with it is out of date."""
    users = users_folder(environ)
    saved = settings_in(users / "config.json") | settings_in(users / "settings.json")
    choices = {key: saved[key] for key in _CHOICES.split() if key in saved}
    files = {"settings.json": json.dumps(choices | _HELD), f"{TEMPORARY}/.keep": "\n"}
    name = f"copilot-{zlib.crc32(bytes(users)):08x}"
    home = folder_beside(empty, name, files)
    # The CLI rewrites this file, so a digest tells which login it was given.
    login = json.dumps(saved_login(environ))
    digest = hashlib.sha256(login.encode()).hexdigest()
    if content_of(home / _COPIED) != digest.encode():
        home = folder_beside(empty, name, files | {"config.json": login, _COPIED: digest})
    return home, (digest, choices)
