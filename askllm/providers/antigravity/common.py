"""What the two ways of running agy share."""

from abc import abstractmethod

from attrs import evolve

from askllm.core import limits
from askllm.core.errors import BadOutputError, InvalidInputError, NotInstalledError
from askllm.core.models import EARLIER_ANTIGRAVITY, Models
from askllm.core.question import Question
from askllm.core.settings import Variable
from askllm.providers import events
from askllm.providers.antigravity import reply, versions
from askllm.providers.antigravity.request import PROMPT_BYTES, Request, command_line
from askllm.providers.antigravity.versions import Version
from askllm.providers.base import Attempt, Provider
from askllm.providers.exits import exit_status
from askllm.providers.probe import Login, Probe
from askllm.providers.transcript import Transcript
from askllm.system.process import Child, Output, capture

INSTALL_HINT = "Install it from antigravity.google, then run `agy` to sign in."
REMEDIES = {
    "auth": "Run `agy` to sign in.",
    "model": "Name one that `agy models` lists.",
    "timeout": "Ask for less, or allow more time.",
}
SECRETS = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
VARIABLES = (
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_CLOUD_LOCATION",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "DBUS_SESSION_BUS_ADDRESS",  # of the keyring that holds its login on Linux
)


class Agy(Provider):
    @abstractmethod
    def request(self, attempt: Attempt, transcript: Transcript) -> Request:
        """What to ask of agy. A setting that is ignored is noted in `transcript`."""

    def check(self, question: Question) -> None:
        if (size := len(question.prompt.encode(errors="replace"))) > PROMPT_BYTES:
            raise InvalidInputError(
                f"The prompt has {size:,} bytes, and agy would cut it after {PROMPT_BYTES:,}.",
                "Send less: agy can read the project's files itself.",
            )

    async def probe(self) -> None:
        await self.version()

    async def version(self) -> Version:
        """Asked afresh each time, since agy updates itself."""
        output = await capture(await self.command("--version"), seconds=30)
        version = versions.first_version(f"{output.stdout}\n{output.stderr}")
        if output.status or not version:
            words = output.stderr or output.stdout.strip() or f"exit status {output.status}"
            raise NotInstalledError(f"`agy --version` gave no version: {words}", INSTALL_HINT)
        if version < versions.OLDEST:
            raise NotInstalledError(
                f"agy {version} is too old: askllm needs {versions.OLDEST}", "Run `agy update`."
            )
        return version

    async def suited(self, models: Models) -> Models:
        """`models`, with built-in defaults that the installed agy knows."""
        if await self.version() >= versions.GEMINI_4:
            return models

        def earlier(variable: Variable) -> Variable:
            return evolve(variable, default=EARLIER_ANTIGRAVITY[variable.default])

        return Models(earlier(models.default), models.fallback and earlier(models.fallback))

    async def list_models(self) -> list[str]:
        return reply.model_ids(await self.listing("models"))

    async def login(self, probe: Probe) -> Login:
        """agy has no command that tells, and a key that is set may be for Gemini CLI."""
        return Login("unknown")

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        """As for the oldest release: newer flags go only to the versions that have them."""
        request = evolve(self.request(attempt, Transcript()), effort="low", sandbox=True)
        return command_line(request, versions.OLDEST)[0]

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        version = await self.version()
        if versions.approves_its_own_tools(version):
            advice = "so it may have changed files. Run `agy update`."
            transcript.add(events.Notice(f"agy {version} approves its own tools, {advice}"))
        arguments, stdin = command_line(self.request(attempt, transcript), version)
        command = await self.command(*arguments, cwd=attempt.question.workspace)
        async with self.exits.open_child(command, transcript) as child:
            child.send_last(stdin)
            stdout = await _read_output(child)
            status = await exit_status(child)  # None if it lingers, which must not cost the answer
        transcript.extend(reply.parse(Output(status or 0, stdout, child.stderr)))


async def _read_output(child: Child) -> str:
    stdout = bytearray()
    async for line in child.lines:
        stdout += line + b"\n"
        if len(stdout) > limits.LINE_BYTES:
            raise BadOutputError(f"agy printed over {limits.LINE_BYTES // 2**20} MiB")
        if reply.is_last(line):
            break
    return stdout.decode(errors="replace")
