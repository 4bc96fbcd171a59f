"""Turning Codex's own tools off, and making sure that they are."""

import hashlib
import re
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import trio
from attrs import evolve

from askllm.core.errors import AskError, NotInstalledError, RefusedError, UnavailableError
from askllm.core.reader import SERVER
from askllm.core.settings import Settings
from askllm.providers import unreadable
from askllm.providers.codex.config import Table, as_arguments
from askllm.providers.failures import ended_early
from askllm.providers.warmth import OLDEST_SECONDS, fingerprint, home
from askllm.system.decoding import ANY_JSON, decode_as
from askllm.system.files import content_of, write_atomically
from askllm.system.folders import state_folder
from askllm.system.process import Command, capture
from askllm.system.toml_file import read_toml
from askllm.system.user_folders import home_folder

# No setting removes `apply_patch`, whose errors tell whether a file has a given line, even in the
# read-only sandbox. Without an environment it has no files to look at, and nor has any other tool.
NO_ENVIRONMENT = {"CODEX_EXEC_SERVER_URL": "none"}

_FEATURES_OFF = "shell_tool view_image image_generation goals sleep_tool tool_suggest apps"
SETTINGS: Table = {f"features.{name}": False for name in _FEATURES_OFF.split()} | {
    "web_search": "disabled",
    "agents.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    "skills.include_instructions": False,
    "include_permissions_instructions": False,  # they speak of files that it can read
    "project_doc_max_bytes": 0,
    "project_root_markers": [],  # the empty folder may lie in a repository
    "tool_output_token_limit": 25_000,  # a model that Codex does not know gets less than a page
    # Otherwise a model must look the reader up and call it from JavaScript, which cuts its pages.
    "features.code_mode.direct_only_tool_namespaces": [SERVER, f"mcp__{SERVER}"],
}

# It prints what a model would be sent. With a provider that needs no login, it makes no request.
CHECK = ("debug", "prompt-input", "--disable", "plugins")
_CHECK_SETTINGS: Table = {
    "analytics.enabled": False,
    "include_environment_context": True,
    "skills.bundled.enabled": False,
    "model_provider": "askllm",
    "model_providers.askllm": {"name": "askllm", "base_url": "http://askllm.invalid"},
}
_CHECK_SECONDS = 20
_REJECTED = (1, 2)  # its exit status for a setting, and for a flag
_SYSTEM_CONFIGS = [Path("/etc/codex", name) for name in ("config.toml", "managed_config.toml")]
_MANAGED = "C:/ProgramData/OpenAI/Codex" if sys.platform == "win32" else "/etc/codex"
REQUIREMENTS = Path(_MANAGED, "requirements.toml")
SYSTEM_FILES = [*_SYSTEM_CONFIGS, REQUIREMENTS]
# A tool is named in a heading if JavaScript calls it, and in a list if it must be looked up.
_NAMED = re.compile(r"^### `?(\w+)|^- (\w+):", re.MULTILINE)
_FORBIDDEN = re.compile(r"exec_command|\w*shell\w*|view_image|spawn_agent|web__run|mcp__\w+")
_SKILL_DEPTH = 6


def not_held(cause: str, error_type: type[AskError] = RefusedError) -> AskError:
    return error_type(
        f"its own tools, which read unfiltered, could not be turned off: {cause}",
        "Update askllm, or install a release of Codex that it knows. "
        "ASK_LLM_BROWSE=native lets Codex use them.",
    )


def withheld(folder: Path, environ: Mapping[str, str]) -> tuple[str, ...]:
    """What the company forbids its own tools to read."""
    try:
        requirements = read_toml(REQUIREMENTS)
    except AskError:  # then Codex does not start, and says why
        return ()
    match requirements:
        case {"permissions": {"filesystem": {"deny_read": list(paths)}}}:
            places = Path("/"), folder, Path(home_folder(environ))
            rules = (f"Read({path})" for path in paths)
            return tuple(one for rule in rules for one in unreadable.patterns(rule, *places))
    return ()


async def settings_for(prompt: str, command: Command) -> Table:
    """`$name` in a prompt makes Codex attach the skill of that name, unless it is disabled."""
    skills = await trio.to_thread.run_sync(_skills, command) if "$" in prompt else []
    return SETTINGS | {"skills.config": [{"path": path, "enabled": False} for path in skills]}


def _skills(command: Command) -> list[str]:
    own = home(command, "CODEX_HOME", ".codex") / "skills"
    roots = (own, home(command) / ".agents/skills", Path("/etc/codex/skills"))
    found: list[str] = []
    for root in roots:
        for depth in range(_SKILL_DEPTH + 1):  # since `**` follows no links
            with suppress(OSError):
                found += (str(path) for path in root.glob("*/" * depth + "SKILL.md"))
    return [path for path in found if path.isprintable()]


class Check:
    """Codex may accept a setting that no longer has any effect, so it is asked what is left.

    A pass is noted on disk, to spare the next command the wait.
    """

    def __init__(self, settings: Settings) -> None:
        self._note = state_folder(settings) / "codex-checked"
        self._passed = b"", 0.0
        self._checking = trio.Lock()

    async def require(self, command: Command) -> None:
        """`command` runs `CHECK` in the empty folder."""
        argv = (*command.argv, *as_arguments(SETTINGS | _CHECK_SETTINGS))
        state = fingerprint(Command(argv, NO_ENVIRONMENT, None), _SYSTEM_CONFIGS)
        digest = hashlib.sha256(repr((argv, state)).encode()).hexdigest().encode()
        async with self._checking:
            if not self._has_passed(digest):
                await _check(evolve(command, argv=argv))
                self._passed = digest, time.time()
                with suppress(OSError):
                    write_atomically(self._note, digest)

    def _has_passed(self, digest: bytes) -> bool:
        if self._passed[0] != digest and content_of(self._note) == digest:
            with suppress(OSError):
                self._passed = digest, self._note.stat().st_mtime
        return self._passed[0] == digest and 0 <= time.time() - self._passed[1] < OLDEST_SECONDS


async def _check(command: Command) -> None:
    """In a home of its own, since this subcommand cannot ignore the user's config."""
    try:
        folder = tempfile.TemporaryDirectory(prefix="askllm-", ignore_cleanup_errors=True)
    except OSError as error:
        raise UnavailableError(f"codex cannot be given a home: {error}") from error
    with folder as scratch:
        env = {**command.env, **NO_ENVIRONMENT, "CODEX_HOME": scratch}
        output = await capture(evolve(command, env=env), _CHECK_SECONDS)
    if output.status:
        failure = ended_early("codex", output.status, output.stderr)
        if output.status not in _REJECTED:
            raise failure
        is_unfit = isinstance(failure, NotInstalledError)  # as for any flag that a CLI rejects
        raise not_held(failure.cause, NotInstalledError if is_unfit else RefusedError)
    shown = re.search(r"\[\s*\{.*\]", output.stdout, re.DOTALL)  # less any banner
    if cause := what_is_left(shown and decode_as(ANY_JSON, shown[0].encode())):
        raise not_held(cause)


def what_is_left(model_input: Any) -> str:
    """Why a model that is sent this could read by itself, or "" if it could not."""
    fields = _texts(model_input)
    contexts = [text for _, text in fields if text.startswith("<environment_context>")]
    if not contexts:
        return "it does not show what a model would be given"
    names = {text for key, text in fields if key == "name"}
    for key, text in fields:
        if key == "description" or text.startswith("<tools>"):
            names.update(heading or entry for heading, entry in _NAMED.findall(text))
    if left := sorted(filter(_FORBIDDEN.fullmatch, names)):
        return f"it still offers {', '.join(left)}"
    return "it can still reach files" if any("<cwd>" in text for text in contexts) else ""


def _texts(value: Any, key: str = "") -> list[tuple[str, str]]:
    """Every string in a JSON value, after its key."""
    if isinstance(value, Mapping):
        return [found for name, inner in value.items() for found in _texts(inner, name)]
    if isinstance(value, list):
        return [found for inner in value for found in _texts(inner, key)]
    return [(key, value)] if isinstance(value, str) else []


# The kinds of item that its tools leave in a turn, without the separators that the routes add.
_TOOL_ITEMS = re.compile(
    "commandexecution|filechange|imageview|imagegeneration|websearch|collab.*|subagent.*"
)


def ran(kind: str, server: str) -> AskError | None:
    """The error for an item of a turn, if it shows one of its own tools at work."""
    kind = kind.replace("_", "").lower()
    # `codex` stands for the tools that list the resources of our server, which has none.
    if kind == "mcptoolcall" and server not in (SERVER, "codex"):
        return not_held(f"it used the MCP server {server}, so the turn was stopped")
    if _TOOL_ITEMS.fullmatch(kind):
        return not_held(f"it used one ({kind}), so the turn was stopped")
    return None
