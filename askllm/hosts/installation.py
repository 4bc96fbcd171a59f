"""This installation of askllm, and which hosts are on its machine, in versions that it knows."""

import os
import re
import sys
import sysconfig
import tempfile
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve, frozen

from askllm.core.errors import AskError, NotInstalledError, TimedOutError
from askllm.core.settings import Settings
from askllm.hosts.table import Host, Places
from askllm.system.process import Command, Output, capture
from askllm.system.search_path import SearchPath
from askllm.system.user_folders import home_folder

SERVER = "ask-llm-mcp"
MARKETPLACE_FOLDER = Path(__file__).resolve().parent
PLUGIN_FOLDER = MARKETPLACE_FOLDER / "plugin"

# Where `uvx` and `pipx run` unpack what they may delete at any time.
_THROW_AWAY = re.compile(
    r"/(?:archive|environments|builds)-v\d+/|/(?:\.cache|Caches)/pipx/|/pipx/\.?cache/", re.I
)
_INSTALL = "Install askllm with `uv tool install` or `pipx install`, and run setup from there."


_COMMAND_SECONDS = 30


@frozen
class Installation:
    server: str
    on_path: bool  # whether the plugin, which looks there, will find an askllm
    is_the_one_on_path: bool
    places: Places
    path: SearchPath

    @classmethod
    async def find(
        cls, environ: Mapping[str, str], path: SearchPath | None = None
    ) -> "Installation":
        path = path or SearchPath(Settings(environ))
        own, listed = _own_server(), await path.find(SERVER)
        is_listed = bool(listed and same_file(listed, own))
        return cls(
            # The link on PATH outlasts an upgrade that moves what it points to.
            server=os.path.abspath(listed if listed and is_listed else own),
            on_path=bool(await path.find("askllm")),
            is_the_one_on_path=is_listed,
            places=Places(sys.platform, environ, home_folder({})),
            path=path,
        )

    def require_durable(self) -> None:
        if not os.path.isfile(self.server):
            raise NotInstalledError(f"there is no {self.server} for a host to run", _INSTALL)
        if is_throw_away(os.path.realpath(self.server)):
            raise NotInstalledError(f"{self.server} is in a cache that may be emptied", _INSTALL)


def is_throw_away(path: str) -> bool:
    return bool(_THROW_AWAY.search(path.replace("\\", "/")))


def same_file(one: str | Path, other: str | Path) -> bool:
    try:
        return os.path.samefile(one, other)
    except (OSError, ValueError):
        return False


def _own_server() -> Path:
    folders = [Path(os.path.realpath(sys.argv[0])).parent, Path(sysconfig.get_path("scripts"))]
    folders.append(Path(sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))))
    found = [folder / (SERVER + (sysconfig.get_config_var("EXE") or "")) for folder in folders]
    return next(filter(Path.is_file, found), found[1])


@frozen
class Presence:
    host: Host
    binary: str | None
    version: str | None = None
    is_slow: bool = False  # it was asked for its version, and gave none in time

    @property
    def is_supported(self) -> bool:
        return bool(self.binary and (self.version or not self.host.version))

    def reporting(self, output: str) -> "Presence":
        """With the version in what `--version` printed."""
        found = self.host.version and re.match(
            self.host.version, output.strip().split("\n")[0].strip()
        )
        return evolve(self, version=found[1]) if found else self


async def locate(host: Host, installation: Installation) -> Presence:
    found = [await installation.path.find(program) for program in host.programs]
    found += map(str, filter(os.path.exists, installation.places.applications(host.id)))
    return Presence(host, next(filter(None, found), None))


async def detect(
    host: Host, installation: Installation, seconds: float = _COMMAND_SECONDS
) -> Presence:
    presence = await locate(host, installation)
    if presence.binary and host.version:
        try:
            output = await run(presence, installation, ("--version",), seconds)
        except AskError as error:
            return evolve(presence, is_slow=isinstance(error, TimedOutError))
        return presence if output.status else presence.reporting(output.stdout)
    return presence


async def run(
    presence: Presence,
    installation: Installation,
    arguments: tuple[str, ...],
    seconds: float = _COMMAND_SECONDS,
) -> Output:
    """In an empty folder, so that no project's settings are read or written."""
    assert presence.binary
    env = {**installation.places.environ, "PATH": await installation.path.value()}
    env["GEMINI_CLI_NO_RELAUNCH"] = "true"  # or it starts twice
    with tempfile.TemporaryDirectory(prefix="askllm-", ignore_cleanup_errors=True) as folder:
        if variable := presence.host.scratch_variable:
            env[variable] = folder
        return await capture(Command((presence.binary, *arguments), env, Path(folder)), seconds)
