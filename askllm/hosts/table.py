"""The hosts and the places of their files, as data. Nothing here touches the disk."""

from collections.abc import Mapping
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from typing import Any, Literal

from attrs import Factory, field, frozen

from askllm.core.errors import InvalidInputError

NAME = "ask-llm"

_TOOL_SECONDS = 1800
# The server hands out a job id before a host's usual limit, unless told of the longer one.
_WAIT = {"ASK_LLM_WAIT_MS": str((_TOOL_SECONDS - 60) * 1000)}
_STORE_CLAUDE = "Packages/Claude_pzs8sxrjxfjjc"  # the Windows package, which has its own AppData


@frozen(kw_only=True)
class Host:
    id: str
    name: str
    programs: tuple[str, ...]
    version: str | None = r"v?(\d+\.\d+\.\d+\S*)$"  # its first line; None: it is never run
    scratch_variable: str | None = None  # moves the files that even `--version` writes
    syntax: Literal["json", "jsonc", "toml"] = "json"
    table: str = "mcpServers"
    argv_in_one_list: bool = False
    env_key: str = "env"
    fields: Mapping[str, Any] = Factory(dict)
    timeout: tuple[str, int] | None = None  # its setting for a tool's time limit, and our value
    withholds: str | None = None  # matches the variables that it keeps from a server
    forwards_by: Literal["list", "reference"] | None = None  # how an entry names one to pass on
    has_working_folder: bool = True
    restart: Literal["new-session", "app-restart"] = "new-session"
    note: str | None = None

    def launch(self, server: str) -> dict[str, Any]:
        """The part of an entry that says what to run."""
        return {"command": [server]} if self.argv_in_one_list else {"command": server, "args": []}

    def additions(self, existing: Mapping[str, Any]) -> dict[str, Any]:
        """The rest of an entry. A time limit that the user chose stays."""
        added = dict(self.fields)
        if self.timeout and self.timeout[0] not in existing:
            added |= {self.timeout[0]: self.timeout[1], self.env_key: dict(_WAIT)}
        return added


HOSTS = (
    Host(
        id="claude",
        name="Claude Code",
        programs=("claude",),
        version=r"(\d+\.\d+\.\d+\S*) \(Claude Code\)",
        fields={"type": "stdio"},
    ),
    Host(
        id="codex",
        name="Codex CLI",
        programs=("codex",),
        version=r"codex-cli (\d+\.\d+\.\d+\S*)",
        scratch_variable="CODEX_HOME",
        syntax="toml",
        table="mcp_servers",
        timeout=("tool_timeout_sec", _TOOL_SECONDS),
        withholds="",
        forwards_by="list",
    ),
    Host(id="agy", name="Antigravity", programs=("agy",)),
    Host(
        id="grok",
        name="Grok Build",
        programs=("grok",),
        version=r"grok (\d+\.\d+\.\d+\S*)",
        scratch_variable="GROK_HOME",
        syntax="toml",
        table="mcp_servers",
        fields={"enabled": True},
    ),
    Host(
        id="gemini",
        name="Gemini CLI",
        programs=("gemini",),
        scratch_variable="GEMINI_CLI_HOME",
        syntax="jsonc",
        timeout=("timeout", _TOOL_SECONDS * 1000),
        # By name, or for a password or a token in the value.
        withholds="(?i)KEY|TOKEN|SECRET|PASSW|AUTH|CRED|PRIVATE|CERT|(?<!NO)_PROXY|_URL|HEADERS"
        "|^(GOOGLE_CLOUD_PROJECT|AWS_DEFAULT_REGION)$",
        forwards_by="reference",
        note="Gemini CLI starts your servers only in folders that you have trusted.",
    ),
    Host(
        id="cursor",
        name="Cursor",
        programs=("agent", "cursor-agent"),
        version=None,
        syntax="jsonc",
        restart="app-restart",
    ),
    Host(
        id="claude-desktop",
        name="Claude Desktop",
        programs=("claude-desktop",),
        version=None,
        withholds="",
        has_working_folder=False,
        restart="app-restart",
    ),
    Host(
        id="pi",
        name="Pi",
        programs=("pi",),
        fields={"exposure": "direct"},
        timeout=("timeout", _TOOL_SECONDS),
    ),
    Host(
        id="opencode",
        name="OpenCode",
        programs=("opencode",),
        syntax="jsonc",
        table="mcp",
        argv_in_one_list=True,
        env_key="environment",
        fields={"type": "local", "enabled": True},
        timeout=("timeout", _TOOL_SECONDS * 1000),
    ),
)


def hosts_named(lists: list[str]) -> tuple[Host, ...]:
    """Each of `lists` is ids with commas between them."""
    wanted = {word.strip().lower() for text in lists for word in text.split(",")} - {""}
    known = [host.id for host in HOSTS]
    if not wanted or (unknown := sorted(wanted.difference(known))):
        cause = f"{unknown[0][:80]!r} is no host" if wanted else "--host names no host"
        raise InvalidInputError(cause, f"Choose from {', '.join(known)}.")
    return tuple(host for host in HOSTS if host.id in wanted)


@frozen
class Places:
    """Where each host keeps its files, on any platform."""

    platform: str
    environ: Mapping[str, str] = field(repr=False)
    fallback_home: str = ""

    def _folder(self, variable: str, default: str | PurePath) -> PurePath:
        kind = PureWindowsPath if self.platform == "win32" else PurePosixPath
        return kind(self.environ.get(variable) or default)

    @property
    def home(self) -> PurePath:
        variable = "USERPROFILE" if self.platform == "win32" else "HOME"
        return self._folder(variable, self.fallback_home)

    @property
    def claude_folder(self) -> PurePath:
        return self._folder("CLAUDE_CONFIG_DIR", self.home / ".claude")

    @property
    def pi_folder(self) -> PurePath:
        folder = self._folder("PI_CODING_AGENT_DIR", "~/.pi/agent")  # Pi expands the tilde
        return self.home.joinpath(*folder.parts[1:]) if folder.parts[:1] == ("~",) else folder

    def server_files(self, host: str) -> tuple[PurePath, ...]:
        """Where a host may list its servers. The first that exists is used, else the last."""
        home, config = self.home, self._folder("XDG_CONFIG_HOME", self.home / ".config")
        desktop = {
            "darwin": [home / "Library/Application Support"],
            "win32": [
                self._local_data / _STORE_CLAUDE / "LocalCache/Roaming",
                self._folder("APPDATA", home / "AppData/Roaming"),
            ],
        }.get(self.platform, [config])
        return {
            "claude": (self._folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",),
            "codex": (self._folder("CODEX_HOME", home / ".codex") / "config.toml",),
            "agy": (home / ".gemini/config/mcp_config.json",),
            "grok": (self._folder("GROK_HOME", home / ".grok") / "config.toml",),
            "gemini": (self._folder("GEMINI_CLI_HOME", home) / ".gemini/settings.json",),
            "cursor": (home / ".cursor/mcp.json",),
            "claude-desktop": tuple(data / "Claude/claude_desktop_config.json" for data in desktop),
            "pi": (self.pi_folder / "mcp.json",),
            "opencode": (config / "opencode/opencode.jsonc", config / "opencode/opencode.json"),
        }[host]

    def applications(self, host: str) -> tuple[PurePath, ...]:
        """Where a desktop application is installed, since it need not be on PATH."""
        if self.platform == "darwin":
            bundle = {"cursor": "Cursor.app", "claude-desktop": "Claude.app"}.get(host)
            folders = (PurePosixPath("/Applications"), self.home / "Applications")
            return tuple(folder / bundle for folder in folders) if bundle else ()
        names = {
            "cursor": ("Programs/cursor",),
            "claude-desktop": ("AnthropicClaude", _STORE_CLAUDE),
        }.get(host, ())
        return tuple(self._local_data / name for name in names) if self.platform == "win32" else ()

    @property
    def _local_data(self) -> PurePath:
        return self._folder("LOCALAPPDATA", self.home / "AppData/Local")
