"""Running Gemini CLI."""

import re
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve

from askllm.core import limits, models
from askllm.core.errors import AskError, AuthError, QuotaError
from askllm.core.money import Payment
from askllm.core.question import Question
from askllm.core.settings import Variable
from askllm.providers import events
from askllm.providers.acp import Agent, blocks_of, wants_json
from askllm.providers.acp_reader import mcp_servers
from askllm.providers.base import Attempt, Provider, Runtime, Spec, timeout_variable
from askllm.providers.gemini import held, wire
from askllm.providers.gemini.config import Configuration, ignored, is_restricted, own_files
from askllm.providers.one_shot import plain_prompt
from askllm.providers.pool import Limits, Pool, Recipe
from askllm.providers.reader_mcp import ReaderServer
from askllm.providers.transcript import Transcript
from askllm.providers.warmth import OLDEST_SECONDS, fingerprint, json_fields
from askllm.system.files import content_of
from askllm.system.loopback import past_the_proxy
from askllm.system.process import capture

TIER_CUTOFF = Variable(
    "ASK_GEMINI_TIER_CUTOFF",
    "From when quota and access errors say which accounts Gemini CLI still serves.",
    "2026-06-18T00:00:00Z",
)
_TIER_NOTE = (
    "With a Google login, Gemini CLI serves only Code Assist Standard and Enterprise seats; "
    "Antigravity, Codex and Ollama are alternatives."
)
# It has no way to close a session, so each one stays in its memory.
_LIMITS = Limits(turns_at_once=limits.CALLS_AT_ONCE, wear=40, age=OLDEST_SECONDS)


class Gemini(Provider):
    spec = Spec(
        name="gemini",
        title="Gemini",
        program="gemini",
        models=models.GEMINI,
        timeout=timeout_variable("Gemini", 210_000),
        install_hint="Install it with `npm install -g @google/gemini-cli`.",
        options=frozenset({"sessionId", "includeDirs"}),
        browses=("filtered", "none", "native"),
        has_own_default=True,
        counts_thinking_apart=True,
        review_rank=3,
        takes_images=True,
        image_types=("image/png", "image/jpeg", "image/webp"),
        image_bytes=7_000_000,  # Vertex AI's limit
        secrets=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        # Set when Gemini CLI is the host; a second one that sees it refuses to start.
        not_passed_on="GEMINI_CLI_IN_SHELL",
        variables=(
            TIER_CUTOFF.name,
            wire.REQUIRE_TRUST.name,
            "GEMINI_CLI_HOME",
            "GEMINI_CLI_CUSTOM_HEADERS",
            "GEMINI_API_KEY_AUTH_MECHANISM",
            "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE",
            "GEMINI_CLI_USE_COMPUTE_ADC",
            "GOOGLE_GEMINI_BASE_URL",
            "GOOGLE_VERTEX_BASE_URL",
            "GOOGLE_GENAI_API_VERSION",
            "GOOGLE_GENAI_USE_GCA",
            "GOOGLE_GENAI_USE_VERTEXAI",
            "GOOGLE_CLOUD_PROJECT",
            "GOOGLE_CLOUD_PROJECT_ID",
            "GOOGLE_CLOUD_LOCATION",
            "GOOGLE_CLOUD_ACCESS_TOKEN",
            "GOOGLE_APPLICATION_CREDENTIALS",
            "CLOUDSDK_CONFIG",
            "CLOUD_SHELL",
            "CODE_ASSIST_ENDPOINT",
            "DBUS_SESSION_BUS_ADDRESS",
        ),
        remedies={
            "auth": "Run `gemini` to sign in, or check GEMINI_API_KEY.",
            "session": "Ask from the folder where the session began, or leave out sessionId.",
            "refused": "Reword the prompt. If the folder is untrusted, trust it in `gemini` or "
            f"unset {wire.REQUIRE_TRUST.name}.",
        },
    )

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.pool = Pool[Agent](self, _LIMITS, keeps=self.keeps_processes)
        self._single_use = Pool[Agent](self, _LIMITS, keeps=False)
        self._readers = ReaderServer(takes_images=True)

    def signs_in_by_command(self, folder: Path) -> bool:
        """It runs none, but a project's settings may name any variable."""
        return bool(re.search(rb"\$(?!schema)", content_of(folder / ".gemini/settings.json")))

    def files_with_variables(self) -> tuple[Path, ...]:
        return own_files(self.settings.environ)

    def payment(self, question: Question, model: str | None) -> Payment:
        environ = self.settings.environ
        return Configuration.read(environ, question.workspace, starts_there=False).payment(environ)

    def withheld(self, question: Question) -> tuple[str, ...]:
        return ignored(self.settings.environ, question.workspace)

    def takes_guide(self, question: Question) -> bool:
        if not self.settings.flag(wire.REQUIRE_TRUST):
            return True
        return Configuration.read(self.settings.environ, question.workspace).is_trusted

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        question = attempt.question
        session_id = question.session_id or ""
        own, folder, recipe = await self._recipe(attempt)
        prompt = plain_prompt(question.prompt, wire.COMMAND_MARKS)
        texts = blocks_of(attempt.guide, prompt)

        async def open_session(agent: Agent) -> None:
            nonlocal session_id
            if question.session_id:
                opened = await agent.load_session(folder, servers, question.session_id)
            else:
                session_id, opened = await agent.new_session(folder, servers)
            if attempt.browse != "native" and not is_restricted(self.settings.environ):
                held.check_session(opened)

        def parse(reply: Any) -> list[events.Event]:
            return wire.parse_reply(reply, attempt.model, broke_off=transcript.broke_off)

        async with (
            mcp_servers(self._readers, attempt, transcript, self.tasks) as servers,
            self._pool_for(own).borrow(recipe, open_session) as loan,
        ):
            agent = loan.process
            loan.tidy = partial(agent.interrupt, session_id)
            if not question.ephemeral:
                transcript.add(events.SessionOpened(session_id))
            try:
                with loan.wearing(question, transcript):
                    await agent.prompt(
                        session_id,
                        texts,
                        transcript,
                        parse,
                        wants_json=wants_json(question),
                        images=question.images,
                    )
            finally:
                loan.fit &= not agent.has_trespassed

    async def warm_up(self, attempt: Attempt) -> None:
        own, _, recipe = await self._recipe(attempt)
        self._pool_for(own).prepare(recipe)

    def _pool_for(self, own: Configuration) -> Pool[Agent]:
        return self._single_use if own.serves_one_session else self.pool

    async def _recipe(self, attempt: Attempt) -> tuple[Configuration, Path, Recipe[Agent]]:
        is_native, environ = attempt.browse == "native", await self.environment()
        own = Configuration.read(environ, attempt.question.workspace, starts_there=is_native)
        folder, added = self.folder_for(attempt), {**own.variables, **wire.ENVIRONMENT}
        if not is_native:
            folder = held.folder_for(folder, own)
            added |= held.ENVIRONMENT | past_the_proxy(environ | added)
        arguments = wire.arguments(attempt, self.settings, may_trust=not own.project_has_settings)
        command = await self.command(*arguments, cwd=folder, env=added)
        state = fingerprint(command, own.files), json_fields(own.login, "refresh_token")
        start = partial((Agent if is_native else held.HeldAgent).open, command, wire.obstacle)
        return own, folder, Recipe(command, start, state)

    async def list_models(self) -> list[str] | None:
        # Not `gemini models list`, which an older release would send to a model as a prompt.
        command = await self.command("--list-models", env=wire.ENVIRONMENT)
        listing = await capture(command, seconds=20)
        return None if listing.status else wire.model_ids(listing.stdout) or None

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        return wire.arguments(evolve(attempt, browse="native"), self.settings)  # which has all

    def probe_environment(self, scratch: Path) -> dict[str, str]:
        """It litters its home even for `--version`."""
        return wire.ENVIRONMENT | {"GEMINI_CLI_HOME": str(scratch)}

    async def environment(self) -> dict[str, str]:
        environment = await super().environment()
        # Tells pairing's hooks to do nothing. In GitHub Actions they get no name but one like this.
        environment["GEMINI_CLI_ASK_LLM_DEPTH"] = "1"
        return environment

    def explain(self, error: AskError, model: str | None) -> str:
        remedy = super().explain(error, model)
        if isinstance(error, AuthError | QuotaError) and datetime.now(UTC) >= self._tier_cutoff():
            return f"{remedy or 'Wait for the quota to reset.'} {_TIER_NOTE}"
        return remedy

    def _tier_cutoff(self) -> datetime:
        try:
            return datetime.fromisoformat(self.settings.text(TIER_CUTOFF)).astimezone(UTC)
        except (ValueError, OverflowError):
            return datetime.fromisoformat(TIER_CUTOFF.default)
