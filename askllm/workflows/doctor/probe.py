"""Running a provider's program to learn about it."""

import contextlib
from pathlib import Path

from attrs import frozen

from askllm.core.errors import AskError
from askllm.providers.base import Provider
from askllm.system.process import Command, Output, capture

SECONDS = 5.0


@frozen
class Probe:
    """Runs in an empty folder, so that no project's settings or hooks are loaded."""

    provider: Provider
    folder: Path

    async def run(self, *arguments: str, without: str = "") -> Output:
        """`without` names a variable to withhold."""
        command = await self.provider.command(*arguments)
        env = {name: value for name, value in command.env.items() if name != without}
        env |= self.provider.probe_environment(self.folder)
        return await capture(Command(command.argv, env, self.folder), SECONDS)

    async def attempt(self, *arguments: str, without: str = "") -> Output | None:
        """For a probe whose failure only leaves something unknown."""
        with contextlib.suppress(AskError):
            return await self.run(*arguments, without=without)
        return None

    def quote(self, words: str) -> str:
        return self.provider.runtime.scrubbed(words).strip()
