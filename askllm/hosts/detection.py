"""Whether a host is installed, and in a version whose files are known."""

import os
import re
import tempfile
from pathlib import Path

from attrs import evolve, frozen

from askllm.core.errors import AskError, TimedOutError
from askllm.hosts.installation import Installation
from askllm.hosts.table import Host
from askllm.system.process import Command, Output, capture

_COMMAND_SECONDS = 30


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
