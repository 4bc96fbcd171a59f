"""Running the Grok Build CLI."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve

from askllm.core import limits
from askllm.core.errors import AskError, AuthError, ModelError, UnavailableError
from askllm.core.money import Payment
from askllm.core.question import Question
from askllm.providers import events
from askllm.providers.acp import Agent, blocks_of, wants_json
from askllm.providers.acp_reader import mcp_servers
from askllm.providers.base import Attempt, Provider, Runtime
from askllm.providers.grok import KEY, SPEC, config, held, wire
from askllm.providers.pool import Limits, Pool, Recipe
from askllm.providers.probe import Login, Probe
from askllm.providers.reader_mcp import ReaderServer
from askllm.providers.transcript import Transcript
from askllm.providers.warmth import OLDEST_SECONDS, fingerprint, home
from askllm.system.loopback import past_the_proxy
from askllm.system.process import Command
from askllm.system.user_folders import with_home

_LIMITS = Limits(turns_at_once=limits.CALLS_AT_ONCE, wear=100, age=OLDEST_SECONDS)
_NO_SANDBOX = "Grok's sandbox cannot start here, so it ran without one, with tools that only read."
_SIGNED_OUT = "You are not authenticated"
_READ_AT_START = ("auth.json", "config.toml", "sandbox.toml", "trusted_folders.toml")


class _NoSandboxError(UnavailableError):
    """It would not start, so no model has been asked."""


class GrokCli(Provider):
    spec = evolve(
        SPEC,
        harness="grok-cli",
        program="grok",
        counts_cache_apart=True,
        browses=("filtered", "none", "native"),
        install_hint="Install Grok Build with `npm install -g @xai-official/grok`.",
        variables=(
            "GROK_HOME",
            "GROK_CONFIG_PATH",
            "GROK_DEPLOYMENT_KEY",
            "GROK_DISABLE_API_KEY_AUTH",
            "GROK_AUTH_PROVIDER_COMMAND",
            "GROK_OIDC_ISSUER",
            "GROK_OIDC_CLIENT_ID",
            "GROK_XAI_API_BASE_URL",
            "GROK_CLI_CHAT_PROXY_BASE_URL",
            "GROK_MODELS_BASE_URL",
            "GROK_MODELS_LIST_URL",
        ),
        remedies={
            "auth": f"Run `grok login`, or check {KEY.name}.",
            "model": "Name one that `grok models` lists. It lists few while xAI cannot be reached.",
        },
    )

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.pool = Pool[Agent](self, _LIMITS, keeps=self.keeps_processes)
        self._sandbox = "read-only"
        self._readers = ReaderServer(takes_images=False)

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        sandbox = self._sandbox
        try:
            async with mcp_servers(self._readers, attempt, transcript, self.tasks) as servers:
                await self._ask(attempt, servers, transcript)
        except ModelError as error:
            # With an expired login it knows only its built-in models, and blames the name.
            if await self._is_signed_out():
                raise AuthError("its login has expired") from None
            if attempt.model and attempt.model not in error.cause:
                raise ModelError(f"{error.cause} ({attempt.model})", error.remedy) from None
            raise
        except _NoSandboxError as error:
            if sandbox == "off":
                raise UnavailableError(error.cause) from None
            self._sandbox = "off"
            transcript.add(events.Notice(_NO_SANDBOX))
            await self.run(attempt, transcript)

    async def _ask(self, attempt: Attempt, servers: list[Any], transcript: Transcript) -> None:
        question, session_id = attempt.question, ""
        folder = self.folder_for(attempt)

        def exists(name: str) -> bool:
            return os.path.isfile(folder / with_home(self.settings.environ, name.replace("\0", "")))

        async def open_session(agent: Agent) -> None:
            nonlocal session_id
            reads, is_held = bool(servers), isinstance(agent, held.HeldAgent)
            options = held.session_options(reads=reads) if is_held else wire.NATIVE_SESSION
            session_id, opened = await agent.new_session(folder, servers, _meta=options)
            # Given one that it does not know, --model silently picks another.
            if (model := attempt.model) and model != wire.model_of(opened):
                await agent.request("session/set_model", sessionId=session_id, modelId=model)
            if isinstance(agent, held.HeldAgent):
                await agent.check_session(session_id, reads=reads)

        guide = wire.guarded_prompt(attempt.guide, exists)
        texts = blocks_of(guide, wire.guarded_prompt(question.prompt, exists))
        async with self.pool.borrow(await self._recipe(attempt), open_session) as loan:
            agent = loan.process
            loan.tidy = partial(agent.close_session, session_id)
            try:
                with loan.wearing(question, transcript):
                    await agent.prompt(
                        session_id,
                        texts,
                        transcript,
                        wire.parse_reply,
                        wants_json=wants_json(question),
                        _meta=wire.prompt_options(question),
                    )
            finally:
                # It also sends each prompt off for a title, which only its own end can stop.
                loan.fit &= not (agent.is_busy(session_id) or agent.has_trespassed)

    def folder_for(self, attempt: Attempt) -> Path:
        folder = super().folder_for(attempt)
        return folder if attempt.browse == "native" else held.folder_for(folder)

    async def _is_signed_out(self) -> bool:
        with suppress(AskError):
            return _SIGNED_OUT in await self.listing("models", env=wire.ENVIRONMENT)
        return False

    def variable_names(self) -> tuple[str, ...]:
        return (*super().variable_names(), *config.key_names(self.settings.environ))

    def signs_in_by_command(self, folder: Path) -> bool:
        return config.signs_in_by_command(self.settings.environ)

    def files_with_variables(self) -> tuple[Path, ...]:
        return config.own_files(self.settings.environ)

    def payment(self, question: Question, model: str | None) -> Payment:
        return config.payment(self.settings.environ)

    def withheld(self, question: Question) -> tuple[str, ...]:
        return config.withheld(question.workspace, self.settings.environ)

    async def warm_up(self, attempt: Attempt) -> None:
        if self.pool.keeps:
            self.pool.prepare(await self._recipe(attempt))

    async def _recipe(self, attempt: Attempt) -> Recipe[Agent]:
        is_native, folder = attempt.browse == "native", self.folder_for(attempt)
        added = {} if is_native else held.ENVIRONMENT | past_the_proxy(self.settings.environ)
        arguments = wire.arguments(attempt, self.settings, self._sandbox)
        command = await self.command(*arguments, cwd=folder, env=wire.ENVIRONMENT | added)
        own = home(command, "GROK_HOME", ".grok")
        files = [own / name for name in _READ_AT_START] + [folder / ".grok/config.toml"]
        start = partial(_open, Agent if is_native else held.HeldAgent, command)
        return Recipe(command, start, fingerprint(command, files))

    async def list_models(self) -> list[str]:
        return wire.model_ids(await self.listing("models", env=wire.ENVIRONMENT))

    async def login(self, probe: Probe) -> Login:
        if await self.keys_set():
            return Login("yes")
        output = await probe.attempt("models")  # it exits 0 either way
        return Login("no" if output and _SIGNED_OUT in output.stdout else "unknown")

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        """It takes the flags of `grok agent` without that word too."""
        arguments = wire.arguments(attempt, self.settings)
        return [word for word in arguments if word not in ("agent", "stdio")]


@asynccontextmanager
async def _open(kind: type[Agent], command: Command) -> AsyncIterator[Agent]:
    try:
        async with kind.open(command, _meta=wire.GREETING) as agent:
            yield agent
    except AskError as error:
        if wire.SANDBOX_FAILURE.search(error.cause):
            raise _NoSandboxError(error.cause) from None
        raise
