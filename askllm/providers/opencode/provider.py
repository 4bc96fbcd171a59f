"""Running opencode. Its other modules are imported on first use."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import trio
from attrs import evolve

from askllm.core import models
from askllm.core.errors import AskError, AuthError, ModelError, SessionError
from askllm.core.money import Payment
from askllm.core.question import Question
from askllm.core.settings import CODE_HOST_TOKENS
from askllm.providers import events
from askllm.providers.acp import blocks_of, wants_json
from askllm.providers.acp_reader import mcp_servers
from askllm.providers.base import Attempt, Provider, Runtime, Spec, timeout_variable
from askllm.providers.failures import ended_early
from askllm.providers.one_shot import plain_prompt
from askllm.providers.pool import TIDY_SECONDS, Limits, Pool, Recipe
from askllm.providers.probe import Login, Probe
from askllm.providers.reader_mcp import ReaderServer
from askllm.providers.transcript import Transcript
from askllm.providers.warmth import OLDEST_SECONDS, fingerprint
from askllm.system.folders import empty_folder
from askllm.system.loopback import past_the_proxy
from askllm.system.process import Command, capture

if TYPE_CHECKING:
    from askllm.providers.opencode.agent import OpencodeAgent
    from askllm.providers.opencode.config import Users

_SIGN_IN = (
    "Run `opencode auth login`, or name a model whose vendor's key is set, as in "
    "opencode:anthropic/claude-sonnet-4-6. A free model of opencode's is used only if you name it."
)
_PICK_A_MODEL = "Name one that `askllm models -p opencode` lists, as vendor/model."
_AT_ONCE = 3  # each has a process of some 500 MB to itself
_LIMITS = Limits(wear=100, age=OLDEST_SECONDS, idle_processes=_AT_ONCE)
_ARGUMENTS = ("acp", "--pure", "--hostname", "127.0.0.1")
# These load more, grant permissions, or tie it to an opencode that is the host.
_NOT_PASSED_ON = (
    r"OPENCODE_(?:CONFIG\w*|PERMISSION|AUTO_SHARE|WORKSPACE_ID|ENABLE_(?!EXPERIMENTAL_MODELS)\w+"
    r"|EXPERIMENTAL(?!_OUTPUT_TOKEN_MAX)\w*)"
)
_PRICED = {name: name for name in ("anthropic", "openai", "google", "openrouter")} | {"xai": "x-ai"}


class Opencode(Provider):
    spec = Spec(
        name="opencode",
        title="opencode",
        program="opencode",
        models=models.OPENCODE,
        timeout=timeout_variable("opencode", 600_000),
        install_hint="Install it with `npm install -g opencode-ai`.",
        options=frozenset({"sessionId", "includeDirs"}),
        browses=("filtered", "none"),
        session_pattern=r"ses_[0-9A-Za-z]{8,64}",
        on_default_panel="last-resort",
        calls_at_once=_AT_ONCE,
        counts_cache_apart=True,
        counts_thinking_apart=True,
        prefixes_vendor=True,
        yields_to_endpoint=True,
        takes_images=True,
        secrets=("OPENCODE_API_KEY", "OPENCODE_AUTH_CONTENT"),
        not_passed_on=_NOT_PASSED_ON,
        variables=(
            "OPENCODE_CONFIG",
            "OPENCODE_CONFIG_DIR",
            "OPENCODE_MODELS_URL",
            "OPENCODE_DISABLE_MODELS_FETCH",
            "XDG_DATA_HOME",
        ),
        remedies={"auth": _SIGN_IN, "model": _PICK_A_MODEL},
    )

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.pool = Pool["OpencodeAgent"](self, _LIMITS, keeps=self.keeps_processes)
        self._readers = ReaderServer(takes_images=True)
        self._starting = trio.Lock()

    def _users(self) -> "Users":
        from askllm.providers.opencode.config import Users

        return Users.read(self.settings.environ)

    def check(self, question: Question) -> None:
        if question.model and "/" not in question.model:
            raise ModelError(f"`model` is {question.model[:80]!r}, with no vendor.", _PICK_A_MODEL)

    async def models_for(self, question: Question) -> models.Models:
        return models.Models(evolve(models.OPENCODE.default, default=self._users().model))

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        question, folder, users = attempt.question, self.folder_for(attempt), self._users()
        session_id = question.session_id or ""
        is_kept = question.session_id is not None and not question.ephemeral
        recipe = await self._recipe(attempt, users)

        async def open_session(agent: "OpencodeAgent") -> None:
            nonlocal session_id
            if not question.session_id:
                session_id, opened = await agent.new_session(folder, servers)
            # One of the user's own would run in its project, under its own permissions.
            elif (await agent.fetch(f"/session/{session_id}") or {}).get("directory") == str(
                folder
            ):
                opened = await agent.load_session(folder, servers, session_id)
            else:
                raise SessionError(f"it has no session {session_id} that askllm began")
            await agent.prepare_session(
                session_id, opened, attempt.model, users, has_images=bool(question.images)
            )

        async with (
            mcp_servers(self._readers, attempt, transcript, self.tasks) as servers,
            self.pool.borrow(recipe, lambda kept: kept.fetch("/path")) as loan,
        ):
            agent, loan.tidy = loan.process, trio.lowlevel.checkpoint
            texts = blocks_of(plain_prompt(attempt.guide), plain_prompt(question.prompt))
            try:
                with loan.wearing(question, transcript):
                    await open_session(agent)
                    if is_kept:
                        transcript.add(events.SessionOpened(session_id))
                    await agent.prompt(
                        session_id,
                        texts,
                        transcript,
                        wants_json=wants_json(question),
                        images=question.images,
                    )
            finally:
                # Not behind the call, or the next one would find it busy and start another.
                loan.fit &= bool(session_id) and await agent.leave(session_id)
                loan.fit &= not agent.has_trespassed
                if session_id and not (is_kept or question.session_id):
                    with trio.move_on_after(TIDY_SECONDS, shield=True), suppress(AskError):
                        await agent.fetch(f"/session/{session_id}", "DELETE")

    async def warm_up(self, attempt: Attempt) -> None:
        if self.pool.keeps:
            self.pool.prepare(await self._recipe(attempt, self._users()))

    async def _recipe(self, attempt: Attempt, users: "Users") -> Recipe["OpencodeAgent"]:
        from askllm.providers.opencode.agent import OpencodeAgent

        await self.locate()
        if not (attempt.model or users.vendors):
            raise AuthError("it has no login, and no model was named", _SIGN_IN)
        reads = attempt.browse == "filtered"
        command = await self._command(_ARGUMENTS, users, attempt.model, reads=reads)
        state = fingerprint(command, [users.login_file])
        return Recipe(command, partial(OpencodeAgent.start, command, self._starting), state)

    async def _command(
        self, arguments: tuple[str, ...], users: "Users", model: str | None, *, reads: bool = False
    ) -> Command:
        """Of the keys that askllm withholds, it gets only that of the model's own vendor."""
        from askllm.providers.opencode import config

        environ, folder = self.settings.environ, empty_folder(self.settings)
        tokens = self.runtime.values(CODE_HOST_TOKENS, least=16)
        keys = {
            name: environ[name]
            for name in users.key_names(model) & self.runtime.secrets & environ.keys()
            if not any(token in environ[name] for token in tokens)
        }
        added = keys | config.environment(folder, users, reads=reads) | past_the_proxy(environ)
        return await self.command(*arguments, cwd=folder, env=added)

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        return [*_ARGUMENTS, "--port", "0"]

    def probe_environment(self, scratch: Path) -> dict[str, str]:
        """It makes its folders even for `--version`."""
        return {f"XDG_{kind}_HOME": str(scratch) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}

    def variable_names(self) -> tuple[str, ...]:
        keys: set[str] = set()
        with suppress(AskError):  # which a call reports
            users = self._users()
            keys = users.key_names(None) | users.key_names(self._default(users))
        return (*super().variable_names(), *sorted(keys))

    def withheld(self, question: Question) -> tuple[str, ...]:
        from askllm.providers.opencode import config

        return config.withheld(self.settings.environ, question.workspace)

    def payment(self, question: Question, model: str | None) -> Payment:
        users = self._users()
        vendor = (model or users.model).partition("/")[0]
        if not vendor and len({*users.vendors}) == 1:  # then it picks one of that vendor's
            vendor = users.vendors[0]
        if users.logins.get(vendor) == "oauth":
            return Payment("subscription")
        is_known = vendor in _PRICED and not users.has_own_address(vendor)
        return Payment("metered", _PRICED[vendor]) if is_known else Payment()

    async def probe(self) -> None:
        await self.locate()
        if not self._is_set_up():
            raise AuthError("it has no login, and no default model", _SIGN_IN)

    async def login(self, probe: Probe) -> Login:
        if self._users().logins or await self.keys_set():
            return Login("yes")
        return Login("unknown" if self._is_set_up() else "no")

    def _is_set_up(self) -> bool:
        users = self._users()
        return bool(users.vendors or self._default(users))

    def _default(self, users: "Users") -> str:
        return self.settings.given(models.OPENCODE.default) or users.model

    async def list_models(self) -> list[str]:
        await self.locate()
        users = self._users()
        vendors = (*users.vendors, *_PRICED)  # it lists those whose key it sees, and asks no model
        command = await self._command(("models",), users._replace(vendors=vendors), None)
        output = await capture(command, 30)
        if output.status:
            raise ended_early(command.name, output.status, output.stderr or output.stdout)
        return re.findall(r"^\S+/\S+$", output.stdout, re.MULTILINE)
