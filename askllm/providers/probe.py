"""How the doctor runs a provider's program, and what a provider can tell it. No model is called."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec
from attrs import frozen

from askllm.core.errors import AskError
from askllm.system.process import Command, Output, capture

if TYPE_CHECKING:
    from askllm.providers.base import Provider


@frozen
class Probe:
    """Runs in an empty folder, so that no project's settings or hooks are loaded."""

    provider: "Provider"
    folder: Path
    seconds: float

    async def run(self, *arguments: str, without: str = "") -> Output:
        """`without` names a variable to withhold."""
        command = await self.provider.command(*arguments)
        env = {name: value for name, value in command.env.items() if name != without}
        env |= self.provider.probe_environment(self.folder)
        return await capture(Command(command.argv, env, self.folder), self.seconds)

    async def attempt(self, *arguments: str, without: str = "") -> Output | None:
        """For a probe whose failure only leaves something unknown."""
        with contextlib.suppress(AskError):
            return await self.run(*arguments, without=without)
        return None

    def quote(self, words: str) -> str:
        return self.provider.runtime.scrubbed(words).strip()


@frozen
class Login:
    state: Literal["yes", "no", "unknown", "not-required"]
    fix: str = ""  # where the spec's remedy for `auth` is not the one
    billed_key: str | None = None  # a variable that takes the place of a subscription


class OwnFinding(msgspec.Struct):
    id: str | None = None
    status: str = ""
    summary: str = ""
    remediation: str | None = None


@frozen
class OwnDiagnosis:
    """In the program's own words, which may hold a key."""

    command: str
    status: str
    findings: Mapping[str, OwnFinding]
