"""Which callers of the broker may share processes: those for whom the CLIs would run alike.

Whatever a CLI is given counts, so that nothing of one caller reaches another. The choice is only
what to leave out, and a variable that might route a prompt or sign in is never left out.
"""

import contextlib
import functools
import hashlib
import os
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from attrs import evolve, field, frozen

from askllm.core.question import Question
from askllm.core.settings import CODE_HOST_TOKENS, Settings
from askllm.providers.base import Provider
from askllm.providers.registry import create_providers
from askllm.system.files import content_of
from askllm.system.search_path import OVERRIDE


def _names(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.replace("*", ".*").split()))


# Vendors add variables with each release, so whole prefixes count.
_DECISIVE = _names("""
    HOME TMPDIR ASK_* GMCPT_* AGY_* ANTIGRAVITY_* ANTHROPIC_* CLAUDE_* OPENAI_* CODEX_* GEMINI_*
    OPENROUTER_*
    XAI_* GROK_* CURSOR_* OLLAMA_* HF_* HUGGING* MISTRALRS_* CUDA_* RAYON_* CODE_ASSIST_*
    API_TIMEOUT_MS MAX_*_TOKENS DISABLE_* ENABLE_* DO_NOT_TRACK OTEL_* SEATBELT_PROFILE
    AWS_* AZURE_* MSI_* IDENTITY_* GOOGLE_* GCLOUD_* GCE_* CLOUDSDK_* CLOUD_* VERTEX_*
    COPILOT_* OPENCODE_*
    METADATA_SERVER_DETECTION *_PROXY *_proxy GLOBAL_AGENT_* GRPC_* KRB5* HOSTALIASES RES_OPTIONS
    SSL_* OPENSSL_* *_CA_BUNDLE NODE_(OPTIONS|PATH|EXTRA_*|TLS_*|USE_*) BUN_* LD_* DYLD_*
    NIX_(LD|SSL)* DBUS_SESSION_BUS_ADDRESS GNOME_KEYRING_* XDG_*_HOME XDG_RUNTIME_DIR
    VOLTA_* ASDF_* MISE_* NODENV_* PROTO_* PNPM_HOME NVM_DIR FNM_DIR
""")
# Read on the caller's side alone, or set anew by each host, session or shell.
_CALLERS_OWN = _names("""
    ASK_LLM_(ROOTS|PANEL|PROVIDER|PAGE_CHARS|WAIT_MS) ASK_(LLM|CODEX)_(BROKER|PAIR)* CODEX_PAIR*
    ASK_CODEX_DEBOUNCE_* ASK_CLAUDE_ALLOW_NESTED GMCPT_LOG_LEVEL AGY_(PROJECT_ROOT|EXTRA_ROOTS)
    GIT_* *_SESSION_ID *_THREAD_ID *_TRACE_ID *_PROJECT_DIR *_PLUGIN_(ROOT|DATA)
    CLAUDECODE CLAUDE_(ENV_FILE|PID) CLAUDE_CODE_(ENTRYPOINT|EXECPATH|SSE_PORT|CHILD_SESSION)
    CLAUDE_CODE_MESSAGING_* CODEX_(CI|MANAGED_BY_*|MANAGED_PACKAGE_ROOT|INTERNAL_ORIGINATOR_*)
    GEMINI_(CLI|CWD) GEMINI_CLI_(IDE_*|IN_SHELL|NO_RELAUNCH) CURSOR_(AGENT|CLI|CLI_MODE)
    COPILOT_(CLI|CLI_BINARY_VERSION|CLI_RESOLVED_*|LOADER_PID|RUN_APP) OPENCODE_(PID|CLIENT)
    MISE_SHELL __MISE_* _ PWD OLDPWD SHLVL COLUMNS LINES WINDOWID TMUX_PANE SSH_TTY GPG_TTY
    (KITTY|ALACRITTY)_WINDOW_ID WEZTERM_PANE ZELLIJ_PANE_ID GNOME_TERMINAL_SCREEN
    KONSOLE_DBUS_(SESSION|WINDOW) VSCODE_(CWD|PID|NONCE|GIT_*) STARSHIP_SESSION_KEY ATUIN_SESSION
""")
# These only let programs run, so the first caller's serve for everyone.
_HARMLESS = _names("SHELL USER LOGNAME LANG LC_* TZ")
# Paths that askllm reads itself, and may be relative to the caller's folder.
_PATHS = _names("""
    CODEX_HOME CLAUDE_CONFIG_DIR GROK_HOME GEMINI_CLI_(HOME|*_PATH) HF_(HOME|HUB_CACHE)
    COPILOT_(HOME|PROVIDERS_CONFIG) OPENCODE_CONFIG(_DIR)?
    SSL_CERT_(FILE|DIR) GITHUB_EVENT_PATH
""")
_MAY_BE_PATHS = ("AGY_BIN", "ASK_LOCAL_MODEL")

# What the CLIs and their launchers run.
_TOOLS = "node bun cursor-agent git rg bwrap sh bash asdf mise volta nodenv aws az gcloud"
_SYSTEM_FOLDERS = ("/usr/local/bin", "/usr/bin", "/bin")
# The scripts that vendors ship, by their real paths. Their executables have 40 MB and more.
_VENDORS_SCRIPT = re.compile(
    r"/node_modules/(@(anthropic-ai|github|google|openai|xai-official)|opencode-ai)/"
    r"|/cursor-agent/versions/"
)
_SMALLEST_CLI = 2**25
_PRELOADS = re.compile(r"(?:^|\s)(?:-r|--require|--import|--preload|--[\w-]*loader)\b")
_SETTLED_NS = 2 * 10**9  # a folder that changed more recently may change again at the same time


@frozen
class Identity:
    name: str
    settings: Settings = field(eq=False, repr=False)  # with only the variables that its CLIs get
    only: tuple[type[Provider], ...] = ()
    is_whole: bool = False  # its CLIs get all of the caller's variables


def anchored(environ: Mapping[str, str], folder: Path) -> dict[str, str]:
    """With its relative paths made whole, since the broker works in another folder."""

    def is_path(name: str, text: str) -> bool:
        if name in _MAY_BE_PATHS:
            return (os.sep in text or name != "AGY_BIN") and os.path.exists(folder / text)
        return bool(_PATHS.fullmatch(name))

    return {
        name: os.path.join(folder, text) if text.strip() and is_path(name, text) else text
        for name, text in environ.items()
    }


def identity_of(
    settings: Settings, only: Sequence[type[Provider]] = (), *, whole: bool = False
) -> Identity:
    """`whole` is for CLIs that run code of the user's, which may read any variable."""
    environ, providers = settings.environ, create_providers(settings, only)
    search = settings.given(OVERRIDE) or environ.get("PATH", os.defpath)
    programs = {name for p in providers for name in (p.spec.program, p.spec.companion) if name}
    folders, found = _needed_folders(search, programs)
    whole = whole or any(map(_is_wrapper, found)) or _loads_code(environ)
    whole = whole or any(provider.signs_in_by_command(settings.folder) for provider in providers)
    files = (content_of(path) for one in providers for path in one.files_with_variables())
    mentioned = {name for text in files for name in _variables_in(text)}
    named = {name for provider in providers for name in provider.variable_names()}
    named |= providers[0].runtime.secrets

    def counts(name: str) -> bool:
        if _CALLERS_OWN.fullmatch(name) or _HARMLESS.fullmatch(name):
            return False
        if name in CODE_HOST_TOKENS:
            return name in named
        return whole or name in named or name in mentioned or bool(_DECISIVE.fullmatch(name))

    decisive = {name: text for name, text in environ.items() if counts(name)}
    # A provider withholds a token's copies, which it can know only beside the token.
    for name in filter(environ.get, CODE_HOST_TOKENS):
        if any(environ[name].strip() in text for text in decisive.values()):
            decisive[name] = environ[name]
    if settings.given(OVERRIDE):
        decisive["PATH"] = search
    elif not whole:
        decisive["PATH"] = os.pathsep.join(folders)
    harmless = {name: text for name, text in environ.items() if _HARMLESS.fullmatch(name)}
    mistakes = [str(mistake.error) for mistake in settings.mistakes]
    facts = sorted(decisive.items()), sorted(settings.saved.items()), settings.endpoints, mistakes
    name = hashlib.sha256(ascii(facts).encode()).hexdigest()
    shared = evolve(settings, environ=harmless | decisive, folder=Path(os.devnull))
    return Identity(name, shared, tuple(only), whole)


async def needs_whole(question: Question, provider: Provider) -> bool:
    """What only a call shows: its workspace, and a program that is not on the caller's PATH."""
    if question.sandbox == "workspace-write" or provider.signs_in_by_command(question.workspace):
        return True
    path = provider.spec.program and await provider.runtime.path.find(provider.spec.program)
    return bool(path and _is_wrapper(path))


def _is_wrapper(path: str) -> bool:
    """Anything but the vendor's own program: a company's script, or a version manager's shim."""
    real = Path(os.path.realpath(path))
    if _VENDORS_SCRIPT.search(real.as_posix()):
        return False
    with contextlib.suppress(OSError):
        is_namesake = any(os.path.basename(path) in part for part in real.parts[-3:])
        return not is_namesake or real.stat().st_size < _SMALLEST_CLI
    return True


def _loads_code(environ: Mapping[str, str]) -> bool:
    """Into a CLI, or for Google's libraries to sign in with."""
    options = " ".join(environ.get(name, "") for name in ("NODE_OPTIONS", "BUN_OPTIONS"))
    may_run = environ.get("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES")
    return bool(may_run or _PRELOADS.search(options))


def _needed_folders(search: str, programs: set[str]) -> tuple[list[str], list[str]]:
    """The folders of a PATH that the CLIs come from or run something from, and the CLIs.

    A project's virtualenv is rarely among them, so it neither parts callers nor reaches another.
    """
    listings = {
        # fnm gives each shell a link of its own to one installation.
        os.path.realpath(folder) if "fnm_multishells" in folder else folder: _listing(folder)
        for folder in filter(os.path.isabs, search.split(os.pathsep))
    }
    found = _found({*programs, *_TOOLS.split()}, listings)
    needed = {*_SYSTEM_FOLDERS, *(folder for folder, _ in found)}
    paths = [os.path.join(folder, name) for folder, name in found if name in programs]
    return [one for one in listings if one in needed], paths


def _found(names: Iterable[str], listings: Mapping[str, frozenset[str]]) -> list[tuple[str, str]]:
    found, missing = [], set(names)
    for folder, listing in listings.items():
        for name in missing & listing:
            if os.access(path := os.path.join(folder, name), os.X_OK) and os.path.isfile(path):
                found.append((folder, name))
                missing.remove(name)
    return found


def _listing(folder: str) -> frozenset[str]:
    try:
        changed = os.stat(folder).st_ctime_ns
        is_settled = time.time_ns() - changed > _SETTLED_NS
        return _listing_at(folder, changed) if is_settled else frozenset(os.listdir(folder))
    except (OSError, ValueError):
        return frozenset()


@functools.lru_cache(256)
def _listing_at(folder: str, changed: int) -> frozenset[str]:
    return frozenset(os.listdir(folder))


def _variables_in(text: bytes) -> list[str]:
    return [name.decode() for name in re.findall(rb"\$\{?(\w+)", text)]
