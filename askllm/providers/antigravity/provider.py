"""Running agy."""

import logging
from abc import abstractmethod

from attrs import evolve

from askllm.core import limits, models
from askllm.core.errors import BadOutputError, InvalidInputError, NotInstalledError, RefusedError
from askllm.core.question import EFFORTS, Question
from askllm.core.settings import Variable
from askllm.providers import events
from askllm.providers.antigravity import wire
from askllm.providers.antigravity.wire import PROMPT_BYTES, Request
from askllm.providers.base import Attempt, Provider, Spec, timeout_variable
from askllm.providers.one_shot import exit_status
from askllm.providers.probe import Login, Probe
from askllm.providers.transcript import Transcript
from askllm.system.process import Child, Output, capture

_log = logging.getLogger(__name__)

INSTALL_HINT = "Install it from antigravity.google, then run `agy` to sign in."
REMEDIES = {
    "auth": "Run `agy` to sign in.",
    "model": "Name one that `agy models` lists.",
}
SECRETS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_VARIABLES = (
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_CLOUD_LOCATION",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "DBUS_SESSION_BUS_ADDRESS",  # of the keyring that holds its login on Linux
)

ALLOW = Variable(
    "ASK_ANTIGRAVITY_ALLOW_UNISOLATED", "`1` permits Antigravity, which may not stay read-only."
)
SANDBOX = Variable("ASK_ANTIGRAVITY_SANDBOX", "`0` runs agy without `--sandbox`.", "1")
EFFORT = Variable("ASK_ANTIGRAVITY_EFFORT", "Antigravity effort when a call names none.", "high")

_BUILT_IN = {
    each.default for each in (models.ANTIGRAVITY.default, models.ANTIGRAVITY.fallback) if each
}
_TIMEOUT = timeout_variable("Antigravity", 300_000)


class Agy(Provider):
    """What the provider shares with `antigravity-mcp`."""

    @abstractmethod
    def request(self, attempt: Attempt, transcript: Transcript) -> Request:
        """What to ask of agy. A setting that is ignored is noted in `transcript`."""

    def check(self, question: Question) -> None:
        if (size := len(question.as_one_prompt.encode(errors="replace"))) > PROMPT_BYTES:
            raise InvalidInputError(
                f"The prompt has {size:,} bytes, and agy would cut it after {PROMPT_BYTES:,}.",
                "Send less: agy can read the project's files itself.",
            )

    async def probe(self) -> None:
        """The version is asked afresh each time, since agy updates itself."""
        output = await capture(await self.command("--version"), seconds=30)
        version = wire.version_in(f"{output.stdout}\n{output.stderr}")
        if output.status or not version:
            words = output.stderr or output.stdout.strip() or f"exit status {output.status}"
            raise NotInstalledError(f"`agy --version` gave no version: {words}", INSTALL_HINT)
        if wire.is_too_old(version):
            raise NotInstalledError(
                f"agy {version} is too old: askllm needs {wire.OLDEST} or later",
                "Run `agy update`.",
            )

    async def list_models(self) -> list[str]:
        return wire.model_ids(await self.listing("models"))

    async def login(self, probe: Probe) -> Login:
        """agy has no command that tells, and a key that is set may be for Gemini CLI."""
        return Login("unknown")

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        request = evolve(self.request(attempt, Transcript()), effort="low", sandbox=True)
        return wire.command_line(request)[0]

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        await self.probe()
        arguments, stdin = wire.command_line(self.request(attempt, transcript))
        command = await self.command(*arguments, cwd=attempt.question.workspace)
        async with self.exits.open_child(command, transcript) as child:
            child.send_last(stdin)
            stdout = await _read_output(child)
            status = await exit_status(child)  # None if it lingers, which must not cost the answer
        transcript.extend(wire.parse(Output(status or 0, stdout, child.stderr)))


async def _read_output(child: Child) -> str:
    stdout = bytearray()
    async for line in child.lines:
        stdout += line + b"\n"
        if len(stdout) > limits.LINE_BYTES:
            raise BadOutputError(f"agy printed over {limits.LINE_BYTES // 2**20} MiB")
        if wire.is_last(line):
            break
    return stdout.decode(errors="replace")


class Antigravity(Agy):
    """A provider like the others, behind an opt-in."""

    spec = Spec(
        name="antigravity",
        title="Antigravity",
        program="agy",
        models=models.ANTIGRAVITY,
        timeout=_TIMEOUT,
        install_hint=INSTALL_HINT,
        options=frozenset({"includeDirs", "reasoningEffort"}),
        efforts=EFFORTS[:4],
        effort_choice=EFFORT,
        has_own_default=True,
        review_rank=2,
        prompt_bytes=PROMPT_BYTES,
        secrets=SECRETS,
        variables=(ALLOW.name, SANDBOX.name, *_VARIABLES),
        remedies=REMEDIES | {"timeout": f"Ask for less, or raise {_TIMEOUT.name}."},
    )

    def check(self, question: Question) -> None:
        if self.settings.given(ALLOW) != "1":
            raise RefusedError(
                "Antigravity is off, because read-only behaviour cannot be guaranteed for agy.",
                f"Ask another provider, or accept that with {ALLOW.name}=1.",
            )
        super().check(question)

    async def list_models(self) -> list[str]:
        """agy lists each model by tier. Ours go by their bare names, and get an effort."""
        listed = await super().list_models()
        return [*sorted(name for name in _BUILT_IN if f"{name}-high" in listed), *listed]

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        _log.warning("running agy, for which read-only behaviour cannot be guaranteed")
        await super().run(attempt, transcript)

    def request(self, attempt: Attempt, transcript: Transcript) -> Request:
        question = attempt.question
        return Request(
            prompt=question.prompt,
            model=attempt.model,
            effort=self._effort(attempt, transcript),
            folders=tuple(str(question.workspace / name) for name in question.include_dirs or ()),
            seconds=wire.print_timeout(attempt.time_limit, margin=5),
            # An ephemeral question is a program's, with nobody there to see what agy does.
            sandbox=question.ephemeral or self.settings.flag(SANDBOX),
        )

    def _effort(self, attempt: Attempt, transcript: Transcript) -> str | None:
        model = attempt.model
        chosen = attempt.question.effort or self.settings.given(EFFORT).lower()
        if chosen and chosen not in self.spec.efforts:
            efforts = ", ".join(self.spec.efforts)
            transcript.add(events.Notice(f"{EFFORT.name} was ignored: it takes {efforts}."))
            chosen = ""
        if wire.holds_tier(model):
            if chosen:
                transcript.add(events.Notice(f"Effort {chosen} was ignored: {model} has its own."))
            return None
        return chosen or (EFFORT.default if not model or model in _BUILT_IN else None)
