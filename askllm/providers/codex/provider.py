"""Running Codex."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import trio

from askllm.core import models
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.question import EFFORTS, Question
from askllm.providers import events
from askllm.providers.base import Attempt, Provider, Runtime, Spec, timeout_variable
from askllm.providers.codex import rollout, wire
from askllm.providers.codex.broker.client import BrokerClient
from askllm.providers.one_shot import run_once
from askllm.providers.transcript import Transcript
from askllm.providers.usage import since
from askllm.providers.warmth import home
from askllm.system.process import Command, capture


class Codex(Provider):
    spec = Spec(
        name="codex",
        title="Codex",
        program="codex",
        models=models.CODEX,
        timeout=timeout_variable("Codex", 800_000),
        install_hint="Install it with `npm install -g @openai/codex`.",
        options=frozenset({"sessionId", "includeDirs", "reasoningEffort", "preferred", "sandbox"}),
        efforts=EFFORTS,
        effort_choice=wire.EFFORT,
        has_own_default=True,
        secrets=("CODEX_API_KEY", "OPENAI_API_KEY"),
        variables=(
            "CODEX_HOME",
            "CODEX_CA_CERTIFICATE",
            "OPENAI_ORGANIZATION",
            "OPENAI_PROJECT",
            "DBUS_SESSION_BUS_ADDRESS",  # of the keyring that may hold its login on Linux
        ),
        remedies={
            "auth": "Run `codex login`, or check CODEX_API_KEY.",
            "session": 'Only a thread begun with sessionId "" is kept; begin one that way.',
        },
    )

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._broker = BrokerClient(runtime)

    def check(self, question: Question) -> None:
        if question.session_id and question.include_dirs is not None:
            raise InvalidInputError(
                "codex takes `includeDirs` only on a session's first call, so leave it out here."
            )

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        if await self._broker.try_attempt(attempt, await self.locate(), transcript):
            return
        question = attempt.question
        parse = partial(wire.parse, ephemeral=question.session_id is None)
        with _schema_file(question) as schema_file:
            arguments = wire.arguments(attempt, self.settings, schema_file)
            command = await self.command(*arguments, cwd=question.workspace)
            earlier = await _tokens_of_earlier_turns(command, question)
            await run_once(command, question.prompt.encode(), parse, transcript, self.exits)
        transcript.add(since(earlier, transcript.tokens))

    async def warm_up(self, attempt: Attempt) -> None:
        await self._broker.warm_up(attempt, await self.locate())

    async def list_models(self) -> list[str] | None:
        output = await capture(await self.command("debug", "models"), seconds=10)
        return wire.listed_models(output.stdout) if output.status == 0 else None

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        return wire.arguments(attempt, self.settings, Path("schema.json"))

    def explain(self, error: AskError, model: str | None) -> str:
        if "archived" in error.cause:
            return "Bring it back with `codex unarchive` and its id."
        if "using codex with a chatgpt" in error.cause.lower():
            return "Name one that your plan has, in ASK_CODEX_MODEL or ASK_CODEX_FALLBACK_MODEL."
        return super().explain(error, model)


async def _tokens_of_earlier_turns(command: Command, question: Question) -> events.Tokens:
    if not question.session_id:
        return events.Tokens()
    codex_home = home(command, "CODEX_HOME", ".codex")
    return await trio.to_thread.run_sync(rollout.tokens_so_far, codex_home, question.session_id)


@contextmanager
def _schema_file(question: Question) -> Iterator[Path | None]:
    if question.output_schema is None:
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="askllm-") as folder:
        path = Path(folder, "schema.json")
        path.touch(0o600)
        path.write_text(json.dumps(question.output_schema))
        yield path
