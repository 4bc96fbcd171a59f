"""Running Codex."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
import trio
from attrs import evolve

from askllm.core import limits, models
from askllm.core.errors import AskError, InvalidInputError, RefusedError, UnavailableError
from askllm.core.money import Payment
from askllm.core.question import EFFORTS, Question
from askllm.core.text import without_secrets
from askllm.providers import events
from askllm.providers.base import Attempt, Provider, Runtime, Spec, timeout_variable
from askllm.providers.codex import own_tools, wire
from askllm.providers.codex.config import Table, UserConfig, as_arguments, renew_login
from askllm.providers.codex.warm import WarmRoute
from askllm.providers.events import since, tokens
from askllm.providers.one_shot import run_once
from askllm.providers.probe import Login, OwnDiagnosis, OwnFinding, Probe
from askllm.providers.reader_mcp import ReaderServer
from askllm.providers.transcript import Transcript
from askllm.providers.warmth import home
from askllm.system.decoding import ANY_JSON, decode_as
from askllm.system.folders import STATE_DIR
from askllm.system.loopback import past_the_proxy
from askllm.system.process import Command, capture

_KEY = "CODEX_API_KEY"
_TMPDIR = "Point TMPDIR at another folder."
_CONFIG_LEFT_OUT = (
    "Codex took only the gateway and the login from your config, since your MCP servers could "
    f"read past the filter. {wire.LOAD_USER_CONFIG.name} needs ASK_LLM_BROWSE=native."
)


class _Diagnosis(msgspec.Struct):
    status: str = msgspec.field(name="overallStatus")
    checks: dict[str, OwnFinding]


class Codex(Provider):
    has_system_role = True  # in its app-server
    spec = Spec(
        name="codex",
        title="Codex",
        program="codex",
        models=models.CODEX,
        timeout=timeout_variable("Codex", 800_000),
        install_hint="Install it with `npm install -g @openai/codex`.",
        options=frozenset({"sessionId", "includeDirs", "reasoningEffort", "preferred", "sandbox"}),
        browses=("filtered", "none", "native"),
        forgets_guide=True,
        efforts=EFFORTS,
        effort_choice=wire.EFFORT,
        has_own_default=True,
        review_rank=1,
        takes_images=True,
        image_bytes=limits.IMAGES_BYTES,  # it scales them down
        ping_effort="low",
        prompt_chars=1_048_576,
        secrets=(_KEY, "OPENAI_API_KEY"),
        variables=(
            wire.LOAD_USER_CONFIG.name,
            "CODEX_HOME",
            "CODEX_ACCESS_TOKEN",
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
        self._check = own_tools.Check(self.settings)
        self._readers = ReaderServer(takes_images=True)  # Codex drops what a model cannot take
        self._warm = WarmRoute(self, self._renew_login)
        self.pool = self._warm.pool
        self._blind_models: list[str] | None = None

    def check(self, question: Question) -> None:
        if question.session_id and question.include_dirs is not None:
            raise InvalidInputError(
                "codex takes `includeDirs` only on a session's first call, so leave it out here."
            )

    def payment(self, question: Question, model: str | None) -> Payment:
        return self._config().payment(self.settings.environ)

    def withheld(self, question: Question) -> tuple[str, ...]:
        return own_tools.withheld(question.workspace, self.settings.environ)

    def variable_names(self) -> tuple[str, ...]:
        with suppress(AskError):  # which a call reports
            return (*super().variable_names(), *self._config().variables)
        return super().variable_names()

    def signs_in_by_command(self, folder: Path) -> bool:
        with suppress(AskError):
            return "auth" in self._config().gateway
        return False

    async def probe(self) -> None:
        await super().probe()
        self._config()

    async def models_for(self, question: Question) -> models.Models:
        """A gateway has its own names for models, and the user's config gives one that works."""
        ours = self.spec.models
        if not (model := self._config().table.get("model")):
            return ours
        return models.Models(
            evolve(ours.default, default=str(model)),
            ours.fallback and evolve(ours.fallback, default=""),
            ours.preferred,
        )

    async def environment(self) -> dict[str, str]:
        config = self._config()
        if "auth" in config.gateway:  # a command that prints a token
            await self.runtime.path.complete()
        environment = await super().environment()
        if config.forbids_api_key:
            environment.pop(_KEY, None)
        environ = self.settings.environ  # a gateway's key may be another vendor's
        return environment | {name: environ[name] for name in config.variables if name in environ}

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        await self.locate()
        config = self._config()
        await self._renew_login(config)
        if attempt.browse != "native":
            await self._hold(attempt, config, transcript)
        try:
            cold = partial(self._exec_with_reader, attempt, config, transcript)
            await self._warm.run(attempt, config, transcript, cold)
        except AskError as error:
            cause = without_secrets(error.cause, config.secrets(self.settings.environ))
            remedy = error.remedy
            if error.kind == "auth" and not config.signs_in_to_openai:
                key = config.gateway.get("env_key") or f"the credentials for {config.provider}"
                remedy = f"Check {key}, which {config.home / 'config.toml'} names."
            raise type(error)(cause, remedy) from None

    async def warm_up(self, attempt: Attempt) -> None:
        config = self._config()
        await self._renew_login(config)
        if attempt.browse != "native":
            await self._check_tools(attempt)
        await self._warm.prepare(attempt, config)

    async def list_models(self) -> list[str] | None:
        output = await capture(await self._listing_command(), seconds=10)
        return wire.listed_models(output.stdout) if output.status == 0 else None

    async def sees_images(self, model: str) -> bool:
        if self._blind_models is None:
            output = await capture(await self._listing_command(), seconds=10)
            self._blind_models = wire.blind_models(output.stdout)
        return model not in (self._blind_models or ())

    async def login(self, probe: Probe) -> Login:
        config = self._config()
        if key := config.gateway.get("env_key"):
            if self.settings.environ.get(str(key), "").strip():
                return Login("yes")
            return Login("unknown" if (config.home / ".env").exists() else "no", f"Set {key}.")
        if not config.signs_in_to_openai:
            return Login("unknown")
        # Asked without the key, to learn what the key would take the place of.
        output = await probe.attempt("login", "status", without=_KEY)
        words = (output.stdout + output.stderr).lower() if output else ""
        is_signed_in = bool(output and not output.status)
        if _KEY in await self.keys_set():
            return Login("yes", billed_key=_KEY if is_signed_in and "chatgpt" in words else None)
        return Login("yes" if is_signed_in else "no" if "not logged in" in words else "unknown")

    async def own_diagnosis(self, probe: Probe) -> OwnDiagnosis | None:
        output = await probe.attempt("doctor", "--json")  # it exits 1 when a check fails
        report = output and decode_as(msgspec.json.Decoder(_Diagnosis), output.stdout.encode())
        return OwnDiagnosis("codex doctor", report.status, report.checks) if report else None

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        config = [wire.IGNORE_CONFIG, *as_arguments(own_tools.SETTINGS)]
        native = evolve(attempt, browse="native")  # which has every other flag
        return wire.arguments(native, self.settings, Path("schema.json"), config)

    def explain(self, error: AskError, model: str | None) -> str:
        if "archived" in error.cause:
            return "Bring it back with `codex unarchive` and its id."
        if "using codex with a chatgpt" in error.cause.lower():
            return "Name one that your plan has, in ASK_CODEX_MODEL or ASK_CODEX_FALLBACK_MODEL."
        return super().explain(error, model)

    def _config(self) -> UserConfig:
        """Read afresh, as Codex would."""
        return UserConfig.read(self.settings.environ)

    async def _hold(self, attempt: Attempt, config: UserConfig, transcript: Transcript) -> None:
        """Refuse, unless Codex can go without its own tools and the project's settings."""
        if self.settings.flag(wire.LOAD_USER_CONFIG):
            if path := config.login_chosen_in(attempt.question.workspace):
                raise RefusedError(
                    f"{path} chooses a login, and Codex reads that only where it browses natively",
                    f"Move those keys to {config.home / 'config.toml'}, "
                    "or set ASK_LLM_BROWSE=native.",
                )
            transcript.add(events.Notice(_CONFIG_LEFT_OUT))
        await self._check_tools(attempt)

    async def _check_tools(self, attempt: Attempt) -> None:
        command = await self.command(*own_tools.CHECK, cwd=self.folder_for(attempt))
        await self._check.require(command)

    async def _exec_with_reader(
        self, attempt: Attempt, config: UserConfig, transcript: Transcript
    ) -> None:
        attempt = attempt.with_system_in_prompt()  # `exec` takes one only as an argument
        if attempt.reader:  # the guide goes with it, since any local user can read an argument
            lending = self._readers.lending(attempt.reader, self.tasks, attempt.guide)
            address = None
            try:
                async with lending as address:
                    env = past_the_proxy(self.settings.environ) | {wire.READER_TOKEN: address.token}
                    reader = wire.reader_settings(address.url)
                    return await self._exec(attempt, config, transcript, reader, env)
            except (AskError, OSError) as error:
                if address and wire.READER_FAILED not in str(error):
                    raise
            transcript.add(events.NoReader("Codex could not reach askllm on 127.0.0.1"))
        return await self._exec(attempt, config, transcript, {}, {})

    async def _exec(
        self,
        attempt: Attempt,
        config: UserConfig,
        transcript: Transcript,
        reader: Table,
        reader_env: dict[str, str],
    ) -> None:
        question, native = attempt.question, attempt.browse == "native"
        parse = partial(wire.parse, ephemeral=question.session_id is None, native=native)
        overrides, env = self._handed_over(attempt, config)
        if not native:
            off = await own_tools.settings_for(question.prompt, await self.command(env=env))
            overrides += as_arguments(off | reader)
            env |= own_tools.NO_ENVIRONMENT | reader_env
        with _schema_file(question) as schema_file, _image_flags(question) as images:
            overrides += images
            arguments = wire.arguments(attempt, self.settings, schema_file, overrides)
            command = await self.command(*arguments, cwd=self.folder_for(attempt), env=env)
            earlier = await _tokens_of_earlier_turns(command, question)
            await run_once(command, question.prompt.encode(), parse, transcript, self.exits)
        transcript.add(since(earlier, transcript.tokens))

    def _handed_over(
        self, attempt: Attempt, config: UserConfig
    ) -> tuple[list[str], dict[str, str]]:
        """The arguments and variables that give Codex this config and no more."""
        if wire.loads_user_config(attempt, self.settings):
            return [], {}
        if overrides := config.overrides(self.settings.environ):
            return [wire.IGNORE_CONFIG, *overrides[0]], overrides[1]
        try:
            return [], {"CODEX_HOME": str(config.second_home(self.settings))}
        except OSError as error:
            raise UnavailableError(
                f"the secrets of its config cannot be passed on in private: {error}",
                f"Point {STATE_DIR.name} at a folder that you can write to.",
            ) from error

    async def _listing_command(self) -> Command:
        """It signs in, which may renew the login, and calls no model."""
        return evolve(await self.command("debug", "models", cwd=Path("/")), brief=True)

    async def _renew_login(self, config: UserConfig) -> None:
        if config.login_may_be_due():
            command = await self._listing_command()
            if not command.env.get(_KEY, "").strip():
                await renew_login(config, command, self.settings)


async def _tokens_of_earlier_turns(command: Command, question: Question) -> events.Tokens:
    """A resumed `codex exec` reports the tokens of the whole thread."""
    if not question.session_id:
        return events.Tokens()
    codex_home = home(command, "CODEX_HOME", ".codex")
    return await trio.to_thread.run_sync(_tokens_so_far, codex_home, question.session_id)


def _tokens_so_far(codex_home: Path, thread: str) -> events.Tokens:
    """From the rollout, which is Codex's own record of a thread."""
    total = events.Tokens()
    with suppress(OSError):
        for path in codex_home.glob(f"sessions/*/*/*/rollout-*-{thread.lower()}.jsonl"):
            with path.open("rb") as lines:
                for line in lines:
                    match decode_as(ANY_JSON, line) if b'"token_count"' in line else None:
                        case {"payload": {"info": {"total_token_usage": usage}}}:
                            total = tokens(usage, *wire.COUNTS, written=wire.WRITTEN)
    return total


@contextmanager
def _image_flags(question: Question) -> Iterator[list[str]]:
    """Copies, since the file that was named may have changed since it was checked."""
    if not question.images:
        yield []
        return
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="askllm-"))
            flags = []
            for number, image in enumerate(question.images, 1):
                path = Path(folder, f"{number}.{image.media_type.removeprefix('image/')}")
                path.write_bytes(image.data)
                flags.append(f"--image={path}")
        except OSError as error:
            raise UnavailableError(f"an attachment cannot be copied: {error}", _TMPDIR) from error
        if "," in folder:  # Codex would split the path there, and go on without the image
            raise UnavailableError("the temporary folder has a comma in its path", _TMPDIR)
        yield flags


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
