"""Codex as the broker runs it: a kept `codex app-server` with a home of its own."""

import contextlib
import tempfile
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from attrs import evolve, frozen

from askllm.core.errors import AskError, UnavailableError
from askllm.core.question import Question
from askllm.core.reader import Reader
from askllm.core.receipt import Browse
from askllm.providers.base import Attempt, Runtime
from askllm.providers.codex import app_wire, own_tools
from askllm.providers.codex.app_server import AppServer, Thread, open_app_server
from askllm.providers.codex.broker.identity import Identity, shared_environment
from askllm.providers.codex.broker.messages import NotServedError
from askllm.providers.codex.config import ALWAYS_READ, LOGIN_FILES
from askllm.providers.codex.provider import Codex
from askllm.providers.pool import Limits, Pool, Recipe
from askllm.providers.transcript import Transcript
from askllm.providers.warmth import fingerprint
from askllm.system.folders import make_private
from askllm.system.process import Command

# The age catches an upgrade that hides behind a version manager's unchanging shim.
LIMITS = Limits(turns_at_once=8, wear=100, age=3600, idle_processes=1)

_PROMPT_CHARS_PER_WEAR = 100_000


@frozen(kw_only=True)
class Relayed(Question):
    """The client has decided how the model browses. The broker's router has no say in it."""

    browse: Browse | None = "none"
    clients_browse: Browse
    reader: Reader | None
    guide: str


class ServedCodex(Codex):
    """`homes` is a folder that is the broker's alone."""

    def __init__(self, runtime: Runtime, identity: Identity, homes: Path) -> None:
        super().__init__(runtime)
        self.identity = identity
        self._homes = homes
        self._pool = Pool[AppServer](self, LIMITS, keeps=True)

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        async with contextlib.AsyncExitStack() as stack:
            try:
                thread = await self._thread(attempt, transcript)
                borrowed = self._pool.borrow(await self._recipe(), thread.open)
                loan = await stack.enter_async_context(borrowed)
            except AskError as error:
                raise NotServedError(error.cause) from error
            loan.tidy = thread.close
            loan.wear += len(attempt.question.prompt) / _PROMPT_CHARS_PER_WEAR
            await thread.run()

    async def warm_up(self, attempt: Attempt) -> None:
        self._pool.prepare(await self._recipe())

    async def environment(self) -> dict[str, str]:
        return shared_environment(await super().environment(), self.identity)

    async def _thread(self, attempt: Attempt, transcript: Transcript) -> Thread:
        asked = attempt.question
        assert isinstance(asked, Relayed)
        attempt = evolve(
            attempt, browse=asked.clients_browse, reader=asked.reader, guide=asked.guide
        )
        config = {}
        if attempt.browse != "native":
            config = await own_tools.settings_for(asked.prompt, await self.command())
            config["skills.bundled.enabled"] = False  # they lie in the app-server's own home
        return Thread(attempt, transcript, self.folder_for(attempt), config)

    async def _recipe(self) -> Recipe[AppServer]:
        identity = self.identity
        arguments = app_wire.arguments(with_api_key=bool(identity.api_key))
        command = await self.command(*arguments, cwd=Path("/"))
        if Identity.of(self.settings, command.argv[0]) != identity:
            raise UnavailableError("its codex or its config.toml has changed")
        state = fingerprint(command, self._borrowed_files())
        return Recipe(identity.name, partial(self._open, command), state)

    def _borrowed_files(self) -> list[Path]:
        identity = self.identity
        login = LOGIN_FILES if identity.config.login_file and not identity.api_key else ()
        return [identity.codex_home / name for name in (*login, *ALWAYS_READ)]

    @contextlib.asynccontextmanager
    async def _open(self, command: Command) -> AsyncIterator[AppServer]:
        """Only a new home keeps out the user's MCP servers and rules: no flag does."""
        with contextlib.ExitStack() as stack:
            try:
                folder = tempfile.TemporaryDirectory(
                    dir=make_private(self._homes), ignore_cleanup_errors=True
                )
                home = Path(stack.enter_context(folder))
                # Links, because a refreshed token must reach the user's own login.
                for path in self._borrowed_files():
                    if path.exists() or (path.suffix == ".lock" and self.identity.login.exists()):
                        (home / path.name).symlink_to(path)
                self.identity.config.write_to(home)
            except OSError as error:
                raise UnavailableError(f"codex cannot be given a home: {error}") from error
            command = evolve(command, env={**command.env, "CODEX_HOME": str(home)})
            async with open_app_server(command, self.identity.api_key) as server:
                yield server
