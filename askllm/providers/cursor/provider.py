"""Running Cursor Agent."""

from functools import partial

from askllm.core import models
from askllm.core.errors import AskError, InvalidInputError
from askllm.core.question import Question
from askllm.providers.base import Attempt, Provider, Spec, timeout_variable
from askllm.providers.cursor import wire
from askllm.providers.one_shot import plain_prompt, run_once
from askllm.providers.probe import Login, Probe
from askllm.providers.transcript import Transcript
from askllm.system.decoding import ANY_JSON, decode_as

_PICK_A_MODEL = "Name an exact id that `agent --list-models` shows."


class Cursor(Provider):
    spec = Spec(
        name="cursor",
        title="Cursor Agent",
        harness="cursor-agent",
        answers_for=tuple(sorted(family.provider for family in models.FAMILIES)),
        program="agent",
        models=models.CURSOR,
        timeout=timeout_variable("Cursor", 600_000),
        install_hint="Install it from cursor.com/cli, then run `agent login`.",
        options=frozenset({"sessionId", "includeDirs"}),
        session_pattern=r"\w[\w-]{0,127}",
        on_default_panel="never",
        needs_trusted_folder=True,
        secrets=("CURSOR_API_KEY", "CURSOR_AUTH_TOKEN"),
        variables=("CURSOR_CONFIG_DIR", "CURSOR_API_ENDPOINT", "XDG_CONFIG_HOME"),
        remedies={
            "auth": "Run `agent login`, or check CURSOR_API_KEY.",
            "model": _PICK_A_MODEL,
        },
    )

    def check(self, question: Question) -> None:
        if question.model:
            _check_family(question.provider, question.model)

    async def locate(self) -> str:
        """By its older name first, since other vendors install an `agent` too."""
        return await self.runtime.path.find("cursor-agent", "agent") or await super().locate()

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        question, model = attempt.question, attempt.model
        if not model:
            raise InvalidInputError("it has no default `model`", _PICK_A_MODEL)
        _check_family(question.provider, model)
        command = await self.command(*wire.arguments(question, model), cwd=question.workspace)
        parse = partial(wire.parse, family=question.provider, ephemeral=question.ephemeral)
        prompt = plain_prompt(question.prompt).encode()
        try:
            await run_once(command, prompt, parse, transcript, self.exits)
        except AskError as error:
            if known := wire.recognise(error.cause):
                raise known from error
            raise

    async def list_models(self) -> list[str]:
        return wire.model_ids(await self.listing("--list-models"))

    async def login(self, probe: Probe) -> Login:
        if await self.keys_set():
            return Login("yes")
        output = await probe.attempt("status", "--format", "json")
        match output and decode_as(ANY_JSON, output.stdout.encode()):
            case {"isAuthenticated": bool(is_signed_in)}:
                return Login("yes" if is_signed_in else "no")
        return Login("unknown")

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        return wire.arguments(attempt.question, attempt.model or "")


def _check_family(provider: str, model: str) -> None:
    """An answer is credited to `provider`, so `auto` and another vendor's model would mislead."""
    family = models.provider_of(model)
    if family != provider:
        whose = f"belongs to {family}" if family else "names no vendor's model"
        raise InvalidInputError(
            f"`model` is {model[:80]!r}, which {whose}, but `provider` is {provider}.",
            _PICK_A_MODEL,
        )
