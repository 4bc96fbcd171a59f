"""What Gemini CLI's own files and variables say: how it signs in, and what a project would add.

Over ACP it follows only a saved `selectedType`, where its other modes also follow the variables.
"""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec
from attrs import field, frozen

from askllm.core.errors import RefusedError
from askllm.core.money import Payment
from askllm.core.text import decode
from askllm.providers.vendors import is_gateway
from askllm.system.decoding import decode_as
from askllm.system.files import content_of
from askllm.system.user_folders import home_folder, with_home

_OVERRIDE = "GEMINI_CLI_AUTH_OVERRIDE"  # ACP's `authenticate` would rewrite the user's settings
_SYSTEM_FOLDERS = {
    "darwin": "/Library/Application Support/GeminiCli",
    "win32": r"C:\ProgramData\gemini-cli",
}
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_SELECTED = re.compile(r'"selectedType"\s*:\s*"([^"]+)')
_TRUSTS_ALL = re.compile(r'"folderTrust"\s*:\s*\{[^{}]*"enabled"\s*:\s*false')
_IGNORES_PLAIN_DOTENV = re.compile(r'"ignoreLocalEnv"\s*:\s*true')
_DISREGARDS_IGNORE = re.compile(r'"respectGeminiIgnore"\s*:\s*false')
_IGNORE_FILES = re.compile(r'"customIgnoreFilePaths"\s*:\s*(\[(?:"[^"]*"|[^"\]])*\])')
_FOR_GEMINI = re.compile(r"(?:GEMINI|GOOGLE|CODE_ASSIST)_\w+|(?i:HTTPS?_PROXY)")
# Of a project's variables, these name no account or gateway, but what the CLI is to load.
_LOADS = re.compile(r"GEMINI_(?:\w*SYSTEM_\w+|CLI_HOME|CLI_IDE_\w+)")
_ADDRESS = re.compile(r"GOOGLE_(?:GEMINI|VERTEX)_BASE_URL|CODE_ASSIST_ENDPOINT|(?i:HTTPS?_PROXY)")
_ACCOUNT = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT")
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
    is_trusted: bool  # the project, by the user
    # For a CLI that starts elsewhere, what its own folder has to say:
    sign_in: str = ""
    cloud_shell_project: str = ""

    @classmethod
    def read(
        cls, environ: Mapping[str, str], folder: Path, *, starts_there: bool = True
    ) -> "Configuration":
        home = Path(environ.get("GEMINI_CLI_HOME") or home_folder(environ))
        own = home / ".gemini"
        users = [own / ".env", home / ".env"]
        places = [place for place in (folder, *folder.parents) if place.resolve() != home.resolve()]
        projects = [place / name for place in places for name in (".gemini/.env", ".env")]
        projects += [folder / ".gemini/settings.json"] if folder in places else []
        has_settings = any(map(os.path.exists, projects))
        settings = [own / "settings.json", _system_defaults(environ)]
        saved = "\n".join(map(_json_text, settings))
        trust = Path(environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or own / "trustedFolders.json")

        from_file = next((_dotenv(path, environ) for path in users if os.path.exists(path)), {})
        # In a folder that it does not trust, it skips the user's own file too.
        variables = dict(from_file) if has_settings else {}
        is_trusted = _is_trusted(folder, environ, saved, trust)
        if path := _project_dotenv(folder, home, saved):
            projects_own = _dotenv(path, environ)
            if not is_trusted:
                _refuse_if_decisive(path, projects_own, from_file, saved)
            elif any(map(_FOR_GEMINI.fullmatch, projects_own)):  # it reads this file, and no other
                from_file, variables = _for_gemini(projects_own, folder), {}
        if not starts_there:
            variables = _without_projects_prompt(from_file, environ)

        way = None if _SELECTED.search(saved) else _way_to_sign_in({**from_file, **environ})
        # It forgets the override after 10 s, and then a new session takes the key or the gateway.
        forgets = way not in (None, "gemini-api-key")
        if forgets:
            variables |= {"GEMINI_API_KEY": "", "GOOGLE_GEMINI_BASE_URL": ""}
        files, login = (own / "google_accounts.json", *settings, *users), own / "oauth_creds.json"
        if starts_there or is_restricted(environ):
            variables |= {_OVERRIDE: way} if way else {}
            files += (trust, *projects) if starts_there else ()
            return cls(variables, has_settings, forgets, files, login, is_trusted)

        if is_trusted and folder in places and (chosen := _projects_sign_in(folder)):
            way, variables = chosen, _without_projects_prompt(from_file, environ)
        # In Cloud Shell, only a file's choice of project is kept.
        in_cloud = from_file.get("GOOGLE_CLOUD_PROJECT", "") if "CLOUD_SHELL" in environ else ""
        return cls(variables, has_settings, False, files, login, is_trusted, way or "", in_cloud)

    def payment(self, environ: Mapping[str, str]) -> Payment:
        """For a CLI that starts elsewhere, whose `variables` hold those of every `.env`."""
        env, (users, defaults, system) = {**environ, **self.variables}, own_files(environ)
        enforced, *saved = (_SELECTED.search(_json_text(one)) for one in (system, users, defaults))
        ways = (enforced and enforced[1], self.sign_in, *(found and found[1] for found in saved))
        way = next(filter(None, ways), None) or _way_to_sign_in(env)
        if way == "oauth-personal" and not env.get("CODE_ASSIST_ENDPOINT"):
            return Payment("subscription")
        if way == "vertex-ai" and not env.get("GOOGLE_VERTEX_BASE_URL"):
            return Payment("metered", "google")
        if way == "gemini-api-key" and not is_gateway(env.get("GOOGLE_GEMINI_BASE_URL"), "google"):
            is_chosen = env.get("GEMINI_API_KEY") or enforced or any(saved)
            return Payment("metered", "google") if is_chosen else Payment()
        return Payment()


def own_files(environ: Mapping[str, str]) -> tuple[Path, ...]:
    own = Path(environ.get("GEMINI_CLI_HOME") or home_folder(environ), ".gemini")
    defaults = _system_defaults(environ)
    system = environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or defaults.with_name("settings.json")
    return own / "settings.json", defaults, Path(system)


def variables_by_file(folder: Path, environ: Mapping[str, str]) -> dict[Path, dict[str, str]]:
    """Those of the user's and the project's `.env`. A saved choice of Vertex AI counts as one."""
    settings = own_files(environ)
    own = settings[0].parent
    dotenvs = own / ".env", own.with_name(".env"), _project_dotenv(folder, own.parent, "")
    given = {name: text for name, text in environ.items() if text.strip()}
    found = {path: _dotenv(path, given) for path in dotenvs if path}
    for path in (*settings, folder / ".gemini/settings.json"):
        if (way := _SELECTED.search(_json_text(path))) and way[1] == "vertex-ai":
            found[path] = {"selectedType": way[1]}
    return found


def is_restricted(environ: Mapping[str, str]) -> bool:
    """Then it trusts no folder, so it takes no folder's settings and starts no MCP server."""
    return environ.get("GEMINI_RESTRICTED_MODE") == "true"


def ignored(environ: Mapping[str, str], folder: Path) -> tuple[str, ...]:
    """The lines of `.geminiignore`, and of the files like it that the settings name."""
    own = Path(environ.get("GEMINI_CLI_HOME") or home_folder(environ), ".gemini")
    saved = "\n".join(map(_json_text, (own / "settings.json", _system_defaults(environ))))
    names = [] if _DISREGARDS_IGNORE.search(saved) else [".geminiignore"]
    for listed in _IGNORE_FILES.findall(saved + _json_text(folder / ".gemini/settings.json")):
        names += reversed(decode_as(msgspec.json.Decoder(list[str]), listed.encode()) or [])
    lines = (line for name in names for line in decode(content_of(folder / name)).splitlines())
    return tuple(line.strip() for line in lines if not line.lstrip().startswith("#"))


def _for_gemini(variables: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Those of a project's variables that say where a prompt goes, and as whose."""
    kept = {
        name: text
        for name, text in variables.items()
        if (_FOR_GEMINI.fullmatch(name) and not _LOADS.fullmatch(name))
        or name.upper() in ("NO_PROXY", "ALL_PROXY")
    }
    if key_file := kept.get("GOOGLE_APPLICATION_CREDENTIALS"):
        kept["GOOGLE_APPLICATION_CREDENTIALS"] = str(folder / key_file)
    return kept


def _without_projects_prompt(
    variables: Mapping[str, str], environ: Mapping[str, str]
) -> dict[str, str]:
    """A system prompt named from the working folder is the project's, and would not be found."""
    name = {**variables, **environ}.get("GEMINI_SYSTEM_MD")
    is_projects = name and not os.path.isabs(with_home(environ, name))
    return {**variables, **({"GEMINI_SYSTEM_MD": "false"} if is_projects else {})}


def _projects_sign_in(folder: Path) -> str | None:
    path = folder / ".gemini/settings.json"
    if '"baseUrl"' in (saved := _json_text(path)):
        raise RefusedError(
            f"{path} names a baseUrl, and Gemini CLI no longer starts in the project",
            "Set GOOGLE_GEMINI_BASE_URL in .gemini/.env in its place, or ASK_LLM_BROWSE=native.",
        )
    return found[1] if (found := _SELECTED.search(saved)) else None


def _project_dotenv(folder: Path, home: Path, saved: str) -> Path | None:
    """The one that the CLI would read if it trusted the folder, unless that is the user's own."""
    for place in (folder, *folder.parents):
        is_home = place.resolve() == home.resolve()
        skips_plain = _IGNORES_PLAIN_DOTENV.search(saved) and not is_home
        for name in (".gemini/.env",) if skips_plain else (".gemini/.env", ".env"):
            if os.path.exists(place / name):
                return None if is_home else place / name
    return None


def _is_trusted(folder: Path, environ: Mapping[str, str], saved: str, trust: Path) -> bool:
    """As the CLI decides it: by a variable, a setting, or the longest rule that covers it."""
    if is_restricted(environ):
        return False
    if (said := environ.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
        return said == "true"
    if _TRUSTS_ALL.search(saved):
        return True
    rules = decode_as(msgspec.json.Decoder(dict[str, str]), _json_text(trust).encode()) or {}
    for name in sorted(rules, key=len, reverse=True):
        covered = os.path.dirname(name) if rules[name] == "TRUST_PARENT" else name
        if folder.resolve().is_relative_to(os.path.realpath(covered)):
            return rules[name] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def _refuse_if_decisive(
    path: Path, projects: Mapping[str, str], users: Mapping[str, str], saved: str
) -> None:
    """Passing over such a variable could send a company's code past its gateway or its account."""
    for name, value in projects.items():
        if name.startswith("GOOGLE_GENAI_USE_"):
            is_decisive = "true" in (value, users.get(name)) and not _SELECTED.search(saved)
        elif name in _ACCOUNT:  # in a plain `.env`, it is the application's own
            is_decisive = bool(value) and path.parent.name == ".gemini"
        else:
            is_decisive = bool(value and _ADDRESS.fullmatch(name))
        if is_decisive and value != users.get(name):
            raise RefusedError(
                f"{path} sets {name}, and you have not trusted that folder in Gemini CLI",
                "If you do trust it, run `gemini` there and say so, or set the variable yourself.",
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


def _json_text(path: Path) -> str:
    return _STRING_OR_COMMENT.sub(r"\1", decode(content_of(path)))


def _dotenv(path: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """What the file adds to `environ`, which outranks it."""
    found = _ASSIGNMENT.findall(decode(content_of(path)))
    return {name: quoted or bare.strip() for name, _, quoted, bare in found if name not in environ}
