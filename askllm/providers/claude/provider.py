"""Running Claude Code."""

from functools import partial

from askllm.core import models
from askllm.core.errors import RefusedError
from askllm.core.question import Question
from askllm.core.settings import Variable
from askllm.providers.base import Attempt, Provider, Runtime, Spec, timeout_variable
from askllm.providers.claude import wire
from askllm.providers.claude.console import Console, open_console
from askllm.providers.one_shot import read_turn, run_once
from askllm.providers.pool import Limits, Pool, Recipe
from askllm.providers.transcript import Transcript
from askllm.providers.warmth import OLDEST_SECONDS, fingerprint, home, json_fields
from askllm.system.process import Command

INSIDE_CLAUDE = Variable("CLAUDECODE", "Set by Claude Code. Under it, Claude is not offered.")
ALLOW_NESTED = Variable("ASK_CLAUDE_ALLOW_NESTED", "`1` offers Claude inside Claude Code too.")

_LIMITS = Limits(wear=100, age=OLDEST_SECONDS)
_VARIABLES = (
    "CLAUDE_CONFIG_DIR",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
    "CLAUDE_CODE_CLIENT_CERT",
    "CLAUDE_CODE_CLIENT_KEY",
    "CLAUDE_CODE_CLIENT_KEY_PASSPHRASE",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
    "ANTHROPIC_BEDROCK_BASE_URL",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_SKIP_VERTEX_AUTH",
    "ANTHROPIC_VERTEX_BASE_URL",
    "ANTHROPIC_VERTEX_PROJECT_ID",
    "CLOUD_ML_REGION",
    "GOOGLE_CLOUD_PROJECT",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_SKIP_FOUNDRY_AUTH",
    "ANTHROPIC_FOUNDRY_BASE_URL",
    "ANTHROPIC_FOUNDRY_RESOURCE",
    "ANTHROPIC_FOUNDRY_API_KEY",
)


class Claude(Provider):
    spec = Spec(
        name="claude",
        title="Claude",
        program="claude",
        models=models.CLAUDE,
        timeout=timeout_variable("Claude", 600_000),
        install_hint="Install it with `npm install -g @anthropic-ai/claude-code`, then sign in.",
        options=frozenset({"sessionId", "includeDirs"}),
        has_own_default=True,
        secrets=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
        variables=_VARIABLES,
        remedies={"auth": "Run `claude auth login`, or check ANTHROPIC_API_KEY."},
    )

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.pool = Pool[Console](self, _LIMITS, keeps=self.keeps_processes)

    def is_offered(self) -> bool:
        return not self.settings.given(INSIDE_CLAUDE) or self.settings.flag(ALLOW_NESTED)

    def check(self, question: Question) -> None:
        if not self.is_offered():
            raise RefusedError(
                "Claude is not asked from inside Claude Code, where it is no second opinion.",
                f"Ask another provider, or set {ALLOW_NESTED.name}=1.",
            )

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        question = attempt.question
        command = await self._command(attempt)
        message = wire.user_message(question.prompt)
        parse = partial(wire.parse, ephemeral=question.ephemeral)
        keeps = self.pool.keeps and not question.session_id  # only a new process can resume one
        if keeps:
            async with self.pool.borrow_kept(_recipe(command), Console.clear) as loan:
                if loan:  # it serves nobody else, so a turn is stopped by ending the process
                    with loan.wearing(question, transcript):
                        await loan.process.child.send(message)
                        await read_turn(loan.process.child, command.name, parse, transcript)
                    return
        await run_once(command, message, parse, transcript, self.exits)
        if keeps:
            self.pool.prepare(_recipe(command))

    async def warm_up(self, attempt: Attempt) -> None:
        self.pool.prepare(_recipe(await self._command(attempt)))

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        return wire.arguments(attempt)

    async def _command(self, attempt: Attempt) -> Command:
        folder = attempt.question.workspace
        return await self.command(*wire.arguments(attempt), cwd=folder, env=wire.ENVIRONMENT)


def _recipe(command: Command) -> Recipe[Console]:
    assert command.cwd
    own, project = home(command, "CLAUDE_CONFIG_DIR", ".claude"), command.cwd / ".claude"
    files = [own / ".credentials.json", own / "settings.json"]
    files += [project / "settings.json", project / "settings.local.json"]
    profile = home(command, "CLAUDE_CONFIG_DIR") / ".claude.json"
    state = fingerprint(command, files), json_fields(profile, "oauthAccount", "primaryApiKey")
    return Recipe(command, partial(open_console, command), state)
