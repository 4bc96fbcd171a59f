"""Running GitHub Copilot CLI. Its other modules are imported on first use."""

import re
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from askllm.core import limits, models
from askllm.core.errors import AskError, AuthError
from askllm.core.money import Payment
from askllm.core.question import Question
from askllm.core.reader import SERVER, TOOLS
from askllm.providers import events
from askllm.providers.acp import blocks_of, wants_json
from askllm.providers.acp_reader import REPOSITORY, folder_beside, mcp_servers
from askllm.providers.base import UUID, Attempt, Provider, Runtime, Spec, timeout_variable
from askllm.providers.one_shot import plain_prompt
from askllm.providers.pool import Limits, Pool, Recipe
from askllm.providers.probe import Login, Probe
from askllm.providers.reader_mcp import ReaderServer
from askllm.providers.transcript import Transcript
from askllm.providers.warmth import OLDEST_SECONDS, fingerprint
from askllm.system.loopback import past_the_proxy

if TYPE_CHECKING:
    from askllm.providers.copilot.agent import CopilotAgent

_TOKEN = "COPILOT_GITHUB_TOKEN"
_BASE_URL = "COPILOT_PROVIDER_BASE_URL"
_KEY_COMMAND = "COPILOT_PROVIDER_API_KEY_COMMAND"
_SIGN_IN = f"Run `copilot login`, or set {_TOKEN}. GH_TOKEN and GITHUB_TOKEN do not reach it."
_LIMITS = Limits(turns_at_once=limits.CALLS_AT_ONCE, wear=100, age=OLDEST_SECONDS)
# Were the first ignored, the second would still stop writes, commands and the network. A read
# outside its empty folder needs a permission, which askllm never gives.
_ARGUMENTS = (
    "--acp",
    *("--available-tools", *(f"{SERVER}-{tool.name}" for tool in TOOLS)),
    *("--deny-tool", "write", "shell", "url"),
    *("--allow-tool", SERVER),
    "--disallow-temp-dir",
    "--disable-builtin-mcps",
    "--allow-all-mcp-server-instructions",  # of the reader, which is its only server
    "--no-custom-instructions",
    "--no-remote-export",
    "--no-ask-user",
)
# These grant permissions, load more, or tie it to the session of a Copilot that is the host.
_NOT_PASSED_ON = (
    r"COPILOT_(?:ALLOW_ALL|ASSISTED_APPROVAL|\w+_DIRS|AGENT_\w+|DETACHED_\w+|LOADER_PID|RUN_APP"
    r"|SUPERVISED|ENABLE_BUILTIN_GITHUB_MCP)"
)
_ENVIRONMENT = {"COPILOT_LARGE_OUTPUT_THRESHOLD_BYTES": "1000000"}  # or a page goes to a file


class Copilot(Provider):
    spec = Spec(
        name="copilot",
        title="Copilot",
        program="copilot",
        models=models.COPILOT,
        timeout=timeout_variable("Copilot", 600_000),
        install_hint="Install it with `npm install -g @github/copilot`.",
        options=frozenset({"sessionId", "includeDirs"}),
        browses=("filtered", "none"),
        on_default_panel="last-resort",
        yields_to_endpoint=True,
        takes_images=True,
        secrets=(_TOKEN, "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"),
        not_passed_on=_NOT_PASSED_ON,
        variables=(
            _BASE_URL,
            _KEY_COMMAND,
            "COPILOT_HOME",
            "COPILOT_MODEL",
            "COPILOT_OFFLINE",
            "COPILOT_GH_HOST",
            "COPILOT_PROVIDERS_CONFIG",
            "COPILOT_PROVIDER_TYPE",
            "COPILOT_PROVIDER_HEADERS",
            "COPILOT_PROVIDER_WIRE_API",
            "COPILOT_PROVIDER_WIRE_MODEL",
            "COPILOT_PROVIDER_MODEL_ID",
            "COPILOT_PROVIDER_AZURE_API_VERSION",
            "GH_HOST",
            "GH_CONFIG_DIR",
            "DBUS_SESSION_BUS_ADDRESS",
        ),
        remedies={
            "auth": _SIGN_IN,
            "model": "Name one that `askllm models -p copilot` lists, or leave the model out.",
        },
    )

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.pool = Pool["CopilotAgent"](self, _LIMITS, keeps=self.keeps_processes)
        self._readers = ReaderServer(takes_images=True)

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        question, folder = attempt.question, self.folder_for(attempt)
        session_id = question.session_id or ""
        is_kept = question.session_id is not None and not question.ephemeral
        home, recipe = await self._recipe(attempt)

        async def open_session(agent: "CopilotAgent") -> None:
            nonlocal session_id
            if question.session_id:
                opened = await agent.load_session(folder, servers, session_id)
            else:
                session_id, opened = await agent.new_session(folder, servers)
            if attempt.model:
                await agent.choose_model(session_id, opened, attempt.model)

        async with (
            mcp_servers(self._readers, attempt, transcript, self.tasks) as servers,
            self.pool.borrow(recipe, open_session) as loan,
        ):
            agent = loan.process
            if is_kept:
                transcript.add(events.SessionOpened(session_id))
            texts = blocks_of(plain_prompt(attempt.guide), plain_prompt(question.prompt))
            try:
                with loan.wearing(question, transcript):
                    await agent.prompt(
                        session_id,
                        texts,
                        transcript,
                        wants_json=wants_json(question),
                        images=question.images,
                    )
            finally:
                # Not behind the call, since a process that is not kept ends with it.
                loan.fit &= not agent.has_trespassed and await agent.leave(session_id)
                loan.tidy = trio.lowlevel.checkpoint
                if not (is_kept or question.session_id) and re.fullmatch(UUID, session_id):
                    shutil.rmtree(home / "session-state" / session_id, ignore_errors=True)

    async def warm_up(self, attempt: Attempt) -> None:
        if self.pool.keeps:
            self.pool.prepare((await self._recipe(attempt))[1])

    async def _recipe(self, attempt: Attempt) -> tuple[Path, Recipe["CopilotAgent"]]:
        from askllm.providers.copilot import agent, home

        await self.locate()
        environ, folder = self.settings.environ, self.folder_for(attempt)
        ours, state = home.prepare(super().folder_for(attempt), environ)
        providers = home.own_providers(environ)
        added = _ENVIRONMENT | providers | past_the_proxy(environ) | {"COPILOT_HOME": str(ours)}
        added["TMPDIR"] = str(ours / home.TEMPORARY)  # it saves images there, readable by all
        command = await self.command(*self.sample_arguments(attempt), cwd=folder, env=added)
        start = partial(agent.CopilotAgent.open, command, clientCapabilities=agent.CAPABILITIES)
        state = state, fingerprint(command, map(Path, providers.values()))
        return ours, Recipe(command, start, state)

    def folder_for(self, attempt: Attempt) -> Path:
        """Over ACP it ignores --no-custom-instructions."""
        return folder_beside(super().folder_for(attempt), "copilot", REPOSITORY)

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        return [*_ARGUMENTS, *(("--model", attempt.model) if attempt.model else ())]

    def signs_in_by_command(self, folder: Path) -> bool:
        return bool(self.settings.environ.get(_KEY_COMMAND))

    def payment(self, question: Question, model: str | None) -> Payment:
        return Payment(None if self._has_own_provider() else "subscription")

    async def probe(self) -> None:
        await self.locate()
        if await self._is_signed_in() is False:
            raise AuthError("it is not signed in", _SIGN_IN)

    async def login(self, probe: Probe) -> Login:
        is_signed_in = await self._is_signed_in()
        return Login("unknown" if is_signed_in is None else "yes" if is_signed_in else "no")

    async def _is_signed_in(self) -> bool | None:
        """None where it may borrow the login of GitHub's `gh`."""
        from askllm.providers.copilot import home

        if _TOKEN in await self.keys_set() or self._has_own_provider():
            return True
        if home.saved_login(self.settings.environ):
            return True
        return None if await self.runtime.path.find("gh") else False

    def _has_own_provider(self) -> bool:
        from askllm.providers.copilot import home

        environ = self.settings.environ
        return bool(environ.get(_BASE_URL) or home.own_providers(environ))

    async def list_models(self) -> list[str] | None:
        """Those that this release knows. Which of them an account has, only a call tells."""
        with suppress(AskError):
            settings = await self.listing("help", "config")
            if section := re.search(r'`model`:.*((?:\n\s+- ".+")+)', settings):
                return re.findall(r'"(.+)"', section[1])
        await self.locate()
        return None
