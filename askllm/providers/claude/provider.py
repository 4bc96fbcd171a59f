"""Running Claude Code.

A process holds one conversation at a time, and takes up a saved one only as it starts. So a
follow-up goes to the process that still holds its session, and a new conversation to another.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from attrs import evolve

from askllm.core import limits, models
from askllm.core.errors import AskError, NotInstalledError, RefusedError
from askllm.core.money import Payment
from askllm.core.question import EFFORTS, Question
from askllm.core.settings import Settings, Variable
from askllm.providers.base import Attempt, Provider, Runtime, Spec, timeout_variable
from askllm.providers.claude import config, wire
from askllm.providers.claude.console import UNHELD_REMEDY, Console, open_console
from askllm.providers.one_shot import run_once
from askllm.providers.pool import Limits, Loan, Pool, Recipe
from askllm.providers.probe import Login, Probe
from askllm.providers.transcript import Transcript
from askllm.providers.warmth import OLDEST_SECONDS, fingerprint, json_fields
from askllm.system.decoding import ANY_JSON, decode_as
from askllm.system.process import Command

NEAR_CLAUDE = Variable(
    "CLAUDECODE", "Set by Claude Code, and in terminals by its editor extension."
)
CLAUDE_SESSION = Variable(
    "CLAUDE_CODE_SESSION_ID", "Set by Claude Code. With `CLAUDECODE`, Claude is not offered."
)
ALLOW_NESTED = Variable("ASK_CLAUDE_ALLOW_NESTED", "`1` offers Claude inside Claude Code too.")

_LIMITS = Limits(wear=100, age=OLDEST_SECONDS, alike=2)
_RESUMED_LIMITS = Limits(wear=100, age=OLDEST_SECONDS, idle_processes=1, has_successors=False)
_VARIABLES = (
    ALLOW_NESTED.name,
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
    "CLAUDE_CODE_USE_MANTLE",
    "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_ROLE_ARN",
    "AWS_ROLE_SESSION_NAME",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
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


def objection_to_claude(callers: Settings, host: str) -> AskError | None:
    given = callers.given
    inside = given(NEAR_CLAUDE) and (given(CLAUDE_SESSION) or host == "claude-code")
    if not inside or callers.flag(ALLOW_NESTED):
        return None
    return RefusedError(
        "Claude is not asked from inside Claude Code, where it is no second opinion.",
        f"Ask another provider, or set {ALLOW_NESTED.name}=1.",
    )


class Claude(Provider):
    spec = Spec(
        name="claude",
        validates_answer=True,
        title="Claude",
        program="claude",
        models=models.CLAUDE,
        timeout=timeout_variable("Claude", 600_000),
        install_hint="Install it with `npm install -g @anthropic-ai/claude-code`, then sign in.",
        options=frozenset({"sessionId", "includeDirs", "reasoningEffort"}),
        browses=("filtered", "none", "native"),
        efforts=EFFORTS[:5],
        has_own_default=True,
        counts_cache_apart=True,
        review_rank=4,
        takes_images=True,
        image_bytes=limits.IMAGES_BYTES,  # it scales them down
        secrets=(config.KEY, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
        variables=_VARIABLES,
        remedies={"auth": "Run `claude auth login`, or check ANTHROPIC_API_KEY."},
    )

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.pool = Pool[Console](self, _LIMITS, keeps=self.keeps_processes)
        # These serve no other conversation, which could inherit what resuming has restored.
        self._resumed = Pool[Console](self, _RESUMED_LIMITS, keeps=self.keeps_processes)

    def objection(self, callers: Settings, host: str) -> AskError | None:
        return objection_to_claude(callers, host)

    def signs_in_by_command(self, folder: Path) -> bool:
        return config.signs_in_by_command(folder, self.settings.environ)

    def payment(self, question: Question, model: str | None) -> Payment:
        return config.payment(question.workspace, self.settings.environ)

    def withheld(self, question: Question) -> tuple[str, ...]:
        return config.withheld(question.workspace, self.settings.environ)

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        command = await self._command(attempt)
        if not self.pool.keeps:
            await self._run_once(command, attempt, transcript)
        elif attempt.question.session_id:
            await self._follow_up(command, attempt, transcript)
        else:
            await self._begin(command, attempt, transcript)

    async def _begin(self, command: Command, attempt: Attempt, transcript: Transcript) -> None:
        def prepare_spare() -> None:
            """No sooner: by now this process has done its work of starting, and the login works."""
            if self.pool.has_room_for_spare(command):
                self.pool.prepare_spare(_recipe(command, attempt))

        begin = partial(Console.begin, is_native=attempt.browse == "native")
        async with self.pool.borrow(_recipe(command, attempt), begin) as loan:
            await _take_turn(loan, attempt, transcript, prepare_spare)

    async def _follow_up(self, command: Command, attempt: Attempt, transcript: Transcript) -> None:
        def holds_it(console: Console) -> bool:
            return console.session == attempt.question.session_id

        opening = evolve(attempt.question, session_id=None, ephemeral=False)
        as_begun = await self._command(evolve(attempt, question=opening))
        go_on = partial(Console.go_on, own_folder=config.own_folder(command.env))
        for pool, started_by in ((self.pool, as_begun), (self._resumed, command)):
            async with pool.borrow_kept(_recipe(started_by, attempt), go_on, holds_it) as loan:
                if loan:
                    await _take_turn(loan, attempt, transcript)
                    return
        for pool in (self.pool, self._resumed):  # one that was cancelled saves its turn as it exits
            await pool.end_idle(holds_it)
        async with self._resumed.borrow(_recipe(command, attempt), go_on) as loan:
            await _take_turn(loan, attempt, transcript)

    async def _run_once(self, command: Command, attempt: Attempt, transcript: Transcript) -> None:
        if attempt.browse == "native":
            message = wire.user_message(attempt.question.prompt, images=attempt.question.images)
            parse = partial(wire.parse, ephemeral=attempt.question.ephemeral)
            await run_once(command, message, parse, transcript, self.exits)
            return
        async with self.exits.open_child(command, transcript) as child:
            console = Console(child)
            await console.initialize(with_reader=attempt.browse == "filtered")
            await console.list_tools()
            await console.take_turn(attempt, transcript)
            child.send_last()

    async def warm_up(self, attempt: Attempt) -> None:
        self.pool.prepare(_recipe(await self._command(attempt), attempt))

    async def login(self, probe: Probe) -> Login:
        # Asked without the key, to learn what the key would take the place of.
        output = await probe.attempt("auth", "status", without=config.KEY)
        status = output and decode_as(ANY_JSON, output.stdout.encode())
        if config.KEY in await self.keys_set():
            has_plan = isinstance(status, dict) and status.get("authMethod") == "claude.ai"
            return Login("yes", billed_key=config.KEY if has_plan else None)
        match status:
            case {"loggedIn": bool(is_signed_in)}:
                return Login("yes" if is_signed_in else "no")
        return Login("unknown")

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        settings = config.held_in(None, self.settings.environ, wire.HELD)
        held, native = evolve(attempt, browse="filtered"), evolve(attempt, browse="native")
        return [*settings, *wire.arguments(held), *wire.arguments(native)]

    def explain(self, error: AskError, model: str | None) -> str:
        if error.kind == "auth" and config.has_declined_key(self.settings.environ):
            return "Run `claude auth login`, or allow your ANTHROPIC_API_KEY in claude's /config."
        if isinstance(error, NotInstalledError) and "unknown option" in error.cause:
            return f"Update Claude Code, if it is old. {UNHELD_REMEDY}"
        return super().explain(error, model)

    async def environment(self) -> dict[str, str]:
        environment = await super().environment()
        if config.has_declined_key(environment):
            del environment[config.KEY]
        return environment

    async def _command(self, attempt: Attempt) -> Command:
        project, environ = attempt.question.workspace, self.settings.environ
        if config.signs_in_by_command(project, environ):
            await self.runtime.path.complete()
        if attempt.browse == "native":
            folder, settings = project, config.arguments_in(project, environ)
        elif config.chooses_account(project, environ):
            # Its commands and paths start there, and its keys must not be copied to a command line.
            folder, settings = project, config.held_in(project, environ, wire.HELD)
        else:
            folder, settings = self.folder_for(attempt), config.held_in(None, environ, wire.HELD)
        arguments = [*settings, *wire.arguments(attempt)]
        return await self.command(*arguments, cwd=folder, env=wire.environment(attempt))


async def _take_turn(
    loan: Loan[Console],
    attempt: Attempt,
    transcript: Transcript,
    on_reply: Callable[[], None] | None = None,
) -> None:
    """The process serves nobody else, so a turn is stopped by ending it."""
    with loan.wearing(attempt.question, transcript):
        await loan.process.take_turn(attempt, transcript, on_reply)


def _recipe(command: Command, attempt: Attempt) -> Recipe[Console]:
    assert command.cwd
    own = config.own_folder(command.env)
    files = [own / ".credentials.json", own / "settings.json", *config.project_files(command.cwd)]
    account = json_fields(config.profile_file(command.env), "oauthAccount", "primaryApiKey")
    start = partial(open_console, command, with_reader=attempt.browse == "filtered")
    return Recipe(command, start, (fingerprint(command, files), account))
