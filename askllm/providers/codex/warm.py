"""Codex's warm route: which calls a kept `codex app-server` can take, and the home that it gets.

It is only ever an economy. What it cannot do just as `codex exec` would, `codex exec` does.
"""

import contextlib
import logging
import os
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path

import trio
from attrs import evolve

from askllm.core import limits
from askllm.core.errors import AskError, UnavailableError
from askllm.core.text import well_formed
from askllm.providers.base import Attempt, Provider
from askllm.providers.codex import app_wire, own_tools, wire
from askllm.providers.codex.app_server import AppServer, Thread, open_app_server
from askllm.providers.codex.config import ALWAYS_READ, LOGIN_FILES, UserConfig
from askllm.providers.pool import Limits, Pool, Recipe
from askllm.providers.transcript import Transcript
from askllm.providers.warmth import OLDEST_SECONDS, fingerprint, warmth
from askllm.system.folders import make_private, state_folder
from askllm.system.locks import try_lock

_log = logging.getLogger(__name__)

LIMITS = Limits(turns_at_once=limits.CALLS_AT_ONCE_IN_ALL, wear=100, age=OLDEST_SECONDS)
REST_SECONDS = 600  # after a failure, so that not every call waits for the same one

Renewal = Callable[[UserConfig], Awaitable[None]]


class WarmRoute:
    def __init__(self, codex: Provider, renew_login: Renewal) -> None:
        self.pool = Pool[AppServer](codex, LIMITS, keeps=codex.keeps_processes)
        self._codex = codex
        self._renew_login = renew_login
        self._turns = 0  # those running now that a kept process can take
        self._failures: dict[object, tuple[object, float]] = {}  # by key: the state, and when

    async def prepare(self, attempt: Attempt, config: UserConfig) -> None:
        if recipe := await self._recipe(attempt, config):
            self.pool.prepare(recipe)

    async def run(
        self,
        attempt: Attempt,
        config: UserConfig,
        transcript: Transcript,
        cold: Callable[[], Awaitable[None]],
    ) -> None:
        """`cold` runs the turn by `codex exec`, if no kept process has been sent the prompt.

        In its new home a server has databases to make and caches to fill, so one call alone is
        quicker cold, and the server starts behind it. Several at once are quicker if they wait.
        One with a system prompt waits too, as only the server takes that in private.
        """
        if not (recipe := await self._recipe(attempt, config)):
            await cold()
            return
        if self._turns or attempt.question.system or warmth(self._codex.settings) == "all":
            self.pool.prepare(recipe)
        self._turns += 1
        try:
            if await self._try_turn(recipe, await self._thread(attempt, transcript)):
                return
            await cold()
        finally:
            self._turns -= 1
        with contextlib.suppress(AskError):  # the answer stands
            await self.prepare(attempt, config)

    async def _try_turn(self, recipe: Recipe[AppServer], thread: Thread) -> bool:
        async def begin(server: AppServer) -> None:
            is_untried = server.running and not server.has_served
            with self._resting_on_failure(recipe) if is_untried else contextlib.nullcontext():
                await thread.open(server)

        async with self.pool.borrow_kept(recipe, begin) as loan:
            if not loan:
                return False
            loan.tidy = thread.close
            try:
                with loan.wearing(thread.attempt.question, thread.transcript):
                    await thread.run()
            finally:
                loan.fit &= not thread.parser.has_trespassed
        return True

    @contextlib.contextmanager
    def _resting_on_failure(self, recipe: Recipe[AppServer]) -> Iterator[None]:
        try:
            yield
        except AskError as error:
            _log.info("codex exec runs in place of its app-server: %s", error.kind)
            self._failures[recipe.key] = recipe.state, trio.current_time()
            raise

    def _rests(self, recipe: Recipe[AppServer]) -> bool:
        state, when = self._failures.get(recipe.key, (None, 0))
        return state == recipe.state and trio.current_time() < when + REST_SECONDS

    async def _thread(self, attempt: Attempt, transcript: Transcript) -> Thread:
        codex, question = self._codex, attempt.question
        config = {"model_reasoning_effort": wire.effort(question, codex.settings)}
        if attempt.browse != "native":
            config |= await own_tools.settings_for(question.prompt, await codex.command())
        return Thread(attempt, transcript, codex.folder_for(attempt), config)

    def _takes(self, attempt: Attempt) -> bool:
        question = attempt.question
        if not self.pool.keeps or sys.platform == "win32":  # where a link needs a privilege
            return False
        folder = str(self._codex.folder_for(attempt))
        return (
            # A kept thread's index and its lock against a second writer are in the user's home.
            question.session_id is None
            and question.sandbox in (None, "read-only")
            and not wire.loads_user_config(attempt, self._codex.settings)
            and not (question.include_dirs and attempt.browse == "native")
            and well_formed(folder) == folder  # a name need not be text, and JSON must
        )

    async def _recipe(self, attempt: Attempt, config: UserConfig) -> Recipe[AppServer] | None:
        """One process serves all that is held, and another all that browses natively."""
        if not self._takes(attempt):
            return None
        native, environ = attempt.browse == "native", await self._codex.environment()
        api_key = environ.get("CODEX_API_KEY", "").strip()  # it beats a login
        login = None if api_key else config.login_file
        has_login = bool(login and os.path.isfile(login))
        # A login in the system's keyring belongs to the user's own home.
        lacks_login = config.signs_in_to_openai and not (api_key or has_login)
        if lacks_login or not config.is_portable or environ.get("CODEX_ACCESS_TOKEN"):
            return None

        arguments = app_wire.arguments(native=native, with_api_key=bool(api_key))
        env = {} if native else own_tools.NO_ENVIRONMENT
        command = await self._codex.command(*arguments, cwd=Path("/"), env=env)
        names = (*ALWAYS_READ, "skills") if native else ALWAYS_READ
        shared = [config.home / name for name in names if os.path.exists(config.home / name)]
        shared += [config.home / name for name in LOGIN_FILES if has_login]
        read = [path for path in shared if path.suffix != ".lock"]
        state = fingerprint(command, [*read, *own_tools.SYSTEM_FILES]), shared, config

        @contextlib.asynccontextmanager
        async def start() -> AsyncIterator[AppServer]:
            await self._renew_login(config)  # or it would, where nothing protects that
            async with contextlib.AsyncExitStack() as stack:
                with self._resting_on_failure(recipe):
                    home = self._furnished_home(stack, config, shared)
                    housed = evolve(command, env={**command.env, "CODEX_HOME": str(home)})
                    server = await stack.enter_async_context(open_app_server(housed, api_key))
                yield server

        recipe = Recipe(native, start, state)
        return None if self._rests(recipe) else recipe

    def _furnished_home(
        self, stack: contextlib.AsyncExitStack, config: UserConfig, shared: list[Path]
    ) -> Path:
        """Only a new home keeps out the user's MCP servers and rules: no flag does."""
        try:
            homes = make_private(state_folder(self._codex.settings)) / "codex-warm"
            home = stack.enter_context(private_home(homes))
            for path in shared:  # links, because a renewed token must reach the user's login
                (home / path.name).symlink_to(path)
            config.write_to(home)
        except OSError as error:
            raise UnavailableError(f"codex cannot be given a home: {error}") from error
        return home


@contextlib.contextmanager
def private_home(homes: Path) -> Iterator[Path]:
    """A new folder for the length of the block. Those that killed processes left are removed."""
    for name in {path.stem for path in make_private(homes).iterdir()}:
        if unheld := try_lock(homes / f"{name}.lock"):
            shutil.rmtree(homes / name, ignore_errors=True)
            unheld.release(remove=True)
    lock = None
    while not lock:  # another process may be clearing, and take it first
        lock = try_lock(homes / f"{os.urandom(8).hex()}.lock")
    home = lock.path.with_suffix("")
    try:
        yield make_private(home)
    finally:
        shutil.rmtree(home, ignore_errors=True)
        lock.release(remove=True)
