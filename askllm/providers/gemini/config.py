"""What Gemini CLI's own files and variables say: how it signs in, and what a project would add.

Over ACP it follows only a saved `selectedType`, where its other modes also follow the variables.
"""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from attrs import field, frozen

from askllm.core.text import decode
from askllm.system.user_folders import home_folder

_OVERRIDE = "GEMINI_CLI_AUTH_OVERRIDE"  # ACP's `authenticate` would rewrite the user's settings
_SYSTEM_FOLDERS = {
    "darwin": "/Library/Application Support/GeminiCli",
    "win32": r"C:\ProgramData\gemini-cli",
}
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_SELECTED = re.compile(r'"selectedType"\s*:\s*"[^"]')
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:(["'`])(.*?)\2|([^#\r\n\0]*))""", re.MULTILINE
)


@frozen
class Configuration:
    variables: Mapping[str, str] = field(repr=False)  # to add to the CLI's environment
    project_has_settings: bool  # hooks or variables, which it takes from any trusted folder
    serves_one_session: bool
    files: tuple[Path, ...]  # those that it reads as it starts
    login: Path

    @classmethod
    def read(cls, environ: Mapping[str, str], folder: Path) -> "Configuration":
        home = Path(environ.get("GEMINI_CLI_HOME") or home_folder(environ))
        own = home / ".gemini"
        users = [own / ".env", home / ".env"]
        places = [p for p in (folder, *folder.parents) if p.resolve() != home.resolve()]
        projects = [place / name for place in places for name in (".gemini/.env", ".env")]
        projects += [folder / ".gemini/settings.json"] if folder in places else []
        has_settings = any(map(os.path.exists, projects))
        from_file = next((_dotenv(path) for path in users if os.path.exists(path)), {})
        from_file = {name: text for name, text in from_file.items() if name not in environ}
        settings = [own / "settings.json", _system_defaults(environ)]
        way = None if any(map(_selects, settings)) else _way_to_sign_in({**from_file, **environ})

        # In a folder that it does not trust, it skips the user's own file too.
        variables = from_file if has_settings else {}
        if way:
            variables[_OVERRIDE] = way
        # It forgets the override after 10 s, and then a new session takes the key or the gateway.
        forgets = way not in (None, "gemini-api-key")
        if forgets:
            variables |= {"GEMINI_API_KEY": "", "GOOGLE_GEMINI_BASE_URL": ""}
        files = [own / "google_accounts.json", own / "trustedFolders.json", *settings]
        return cls(
            variables, has_settings, forgets, (*files, *users, *projects), own / "oauth_creds.json"
        )


def _way_to_sign_in(environ: Mapping[str, str]) -> str | None:
    """In the CLI's own order. None where it finds the way over ACP too."""
    if "true" in (environ.get("CLOUD_SHELL"), environ.get("GEMINI_CLI_USE_COMPUTE_ADC")):
        return None
    if environ.get("GOOGLE_GENAI_USE_GCA") == "true":
        return "oauth-personal"
    if environ.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        return "vertex-ai"
    return None if environ.get("GOOGLE_GEMINI_BASE_URL") else "gemini-api-key"


def _system_defaults(environ: Mapping[str, str]) -> Path:
    """The one file of settings, besides the user's, that the override would outrank."""
    settings = environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH")
    usual = _SYSTEM_FOLDERS.get(sys.platform, "/etc/gemini-cli")
    folder = Path(settings).parent if settings else Path(usual)
    return Path(environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or folder / "system-defaults.json")


def _selects(settings: Path) -> bool:
    return bool(_SELECTED.search(_STRING_OR_COMMENT.sub(r"\1", _text(settings))))


def _dotenv(path: Path) -> dict[str, str]:
    found = _ASSIGNMENT.findall(_text(path))
    return {name: quoted or bare.strip() for name, _, quoted, bare in found}


def _text(path: Path) -> str:
    try:
        return decode(path.read_bytes()) if path.is_file() else ""  # a `.env` can be a named pipe
    except OSError:
        return ""
