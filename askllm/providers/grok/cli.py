"""Running the Grok Build CLI."""

import os
import tomllib
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from attrs import evolve

from askllm.core import limits
from askllm.core.errors import AskError, AuthError, ModelError
from askllm.providers import events
from askllm.providers.acp import Agent, open_agent
from askllm.providers.base import Attempt, Provider, Runtime
from askllm.providers.grok import KEY, SPEC, wire
from askllm.providers.one_shot import run_once
from askllm.providers.pool import Limits, Pool, Recipe
from askllm.providers.probe import Login, Probe
from askllm.providers.transcript import Transcript
from askllm.providers.warmth import OLDEST_SECONDS, fingerprint, home
from askllm.system.user_folders import home_folder
from askllm.system.windows_programs import as_file

_LIMITS = Limits(turns_at_once=limits.CALLS_AT_ONCE, wear=100, age=OLDEST_SECONDS)
_NO_SANDBOX = "Grok's sandbox cannot start here, so it ran without one, with tools that only read."
_SIGNED_OUT = "You are not authenticated"
_READ_AT_START = ("auth.json", "config.toml", "sandbox.toml", "trusted_folders.toml")


class _Model(msgspec.Struct):
    env_key: str | list[str] = []


class _Config(msgspec.Struct):
    model: dict[str, _Model] = {}


class GrokCli(Provider):
    spec = evolve(
        SPEC,
        harness="grok-cli",
        program="grok",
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

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        folder = attempt.question.workspace
        prompt = wire.guarded_prompt(
            attempt.question.prompt,
            lambda name: os.path.isfile(folder / os.path.expanduser(name.replace("\0", ""))),
        )
        if not (self.pool.keeps and await self._run_warm(attempt, prompt, transcript)):
            await self._run_cold(attempt, prompt, transcript)

    async def _run_cold(self, attempt: Attempt, prompt: str, transcript: Transcript) -> None:
        sandbox, has_begun = self._sandbox, False

        def parse(line: bytes) -> list[events.Event]:
            nonlocal has_begun
            has_begun = True
            return wire.parse(line)

        try:
            with as_file(prompt.encode()) as (prompt_file, stdin):
                arguments = wire.arguments(attempt, self.settings, prompt_file, sandbox)
                folder = attempt.question.workspace
                command = await self.command(*arguments, cwd=folder, env=wire.ENVIRONMENT)
                await run_once(command, stdin, parse, transcript, self.exits)
        except ModelError:
            # With an expired login it knows only its built-in models, and blames the name.
            if await self._is_signed_out():
                raise AuthError("its login has expired") from None
            raise
        except AskError as error:
            if has_begun or sandbox == "off" or not wire.SANDBOX_FAILURE.search(error.cause):
                raise
            self._sandbox = "off"
            transcript.add(events.Notice(_NO_SANDBOX))
            await self._run_cold(attempt, prompt, transcript)
        else:
            with suppress(AskError):  # the answer stands, whatever has become of the program
                await self.warm_up(attempt)

    async def _is_signed_out(self) -> bool:
        with suppress(AskError):
            return _SIGNED_OUT in await self.listing("models", env=wire.ENVIRONMENT)
        return False

    def variable_names(self) -> tuple[str, ...]:
        """With the keys that the user's config names for models of their own."""
        environ, names = self.settings.environ, list(super().variable_names())
        own = Path(environ.get("GROK_HOME") or Path(home_folder(environ), ".grok"))
        with suppress(OSError, ValueError, msgspec.ValidationError):  # which the CLI reports itself
            config = tomllib.loads((own / "config.toml").read_text("utf-8-sig"))
            for model in msgspec.convert(config, _Config).model.values():
                names += [model.env_key] if isinstance(model.env_key, str) else model.env_key
        return tuple(names)

    async def warm_up(self, attempt: Attempt) -> None:
        if self.pool.keeps:
            self.pool.prepare(await self._recipe(attempt))

    async def _run_warm(self, attempt: Attempt, prompt: str, transcript: Transcript) -> bool:
        """False, with nothing asked, if no kept process can take the turn."""
        question, session_id = attempt.question, ""

        async def open_session(agent: Agent) -> None:
            nonlocal session_id
            session_id = await agent.new_session(question.workspace, _meta=wire.SESSION)
            if attempt.model:  # given one that it does not know, --model silently picks another
                await agent.request(
                    "session/set_model", sessionId=session_id, modelId=attempt.model
                )

        async with self.pool.borrow_kept(await self._recipe(attempt), open_session) as loan:
            if not loan:
                return False
            agent, options = loan.process, wire.prompt_options(question)
            loan.tidy = partial(_close, agent, session_id)
            try:
                with loan.wearing(question, transcript):
                    reply = await agent.prompt(session_id, prompt, transcript, _meta=options)
            finally:
                # It also sends each prompt off for a title, which only its own end can stop.
                loan.fit &= not agent.is_busy(session_id)
        if not transcript.ending:
            transcript.extend(wire.parse_reply(reply))
        return True

    async def _recipe(self, attempt: Attempt) -> Recipe[Agent]:
        arguments = wire.agent_arguments(attempt, self.settings, self._sandbox)
        folder = attempt.question.workspace
        command = await self.command(*arguments, cwd=folder, env=wire.AGENT_ENVIRONMENT)
        own = home(command, "GROK_HOME", ".grok")
        files = [own / name for name in _READ_AT_START] + [folder / ".grok/config.toml"]
        start = partial(open_agent, command, _meta=wire.GREETING)
        return Recipe(command, start, fingerprint(command, files))

    async def list_models(self) -> list[str]:
        return wire.model_ids(await self.listing("models", env=wire.ENVIRONMENT))

    async def login(self, probe: Probe) -> Login:
        if await self.keys_set():
            return Login("yes")
        output = await probe.attempt("models")  # it exits 0 either way
        return Login("no" if output and _SIGNED_OUT in output.stdout else "unknown")

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        return wire.arguments(attempt, self.settings)


async def _close(agent: Agent, session_id: str) -> None:
    await agent.interrupt(session_id)
    await agent.request("session/close", sessionId=session_id)
