"""What a provider is: a `Spec` of data, and a thin shell that runs one attempt.

Deadlines, fallback, cancellation, usage and stored sessions belong to the actors.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

import trio
from attrs import Factory, evolve, frozen

from askllm.core import limits
from askllm.core.errors import AskError, NotInstalledError
from askllm.core.models import Models
from askllm.core.money import Billing, Payment
from askllm.core.question import Effort, Message, Question
from askllm.core.reader import IMAGE_TYPES, Reader
from askllm.core.receipt import Browse
from askllm.core.settings import CODE_HOST_TOKENS, DEPTH, Settings, Variable
from askllm.core.text import well_formed, without_secrets
from askllm.providers.failures import ended_early
from askllm.providers.one_shot import Exits
from askllm.providers.probe import Login, OwnDiagnosis, Probe
from askllm.providers.transcript import Transcript
from askllm.providers.warmth import warmth
from askllm.system.folders import empty_folder
from askllm.system.process import Command, capture
from askllm.system.search_path import SearchPath

Option = Literal["sessionId", "includeDirs", "reasoningEffort", "preferred", "sandbox"]

UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
STORED_ID = r"[A-Za-z0-9_-]{8,128}"  # of a session that askllm keeps

_LISTING_SECONDS = 15


@frozen(kw_only=True)
class Spec:
    name: str
    title: str
    models: Models
    timeout: Variable
    install_hint: str
    harness: str | None = None  # names this route, where a provider has several
    harness_choice: Variable | None = None  # picks the route when a call does not
    stands_for_cli: bool = False  # it is the route where its `companion` is not installed
    answers_for: tuple[str, ...] = ()  # other providers whose models this harness serves
    program: str | None = None
    options: frozenset[Option] = frozenset()
    browses: tuple[Browse, ...] = ("native",)  # what it can be held to, its default first
    efforts: tuple[Effort, ...] = ()
    effort_choice: Variable | None = None  # the effort when a call names none
    address: Variable | None = None  # of its server
    foreign_path: str = ""  # where that server has another API, which a saved address may name
    replays_sessions: bool = False  # it keeps none itself, so askllm stores and resends them
    forgets_guide: bool = False  # its sessions keep none, so each turn is handed it again
    session_pattern: str = UUID
    has_own_default: bool = False  # it picks a model when given none
    needs_trusted_folder: bool = False  # it runs only where the user has trusted it
    on_default_panel: Literal["always", "if-alone", "last-resort", "never"] = "always"
    review_rank: int = 100  # a review that names no seats asks the lowest that are ready
    calls_at_once: int = limits.CALLS_AT_ONCE_IN_ALL  # of all its models together
    validates_answer: bool = False  # against `output_schema` afterwards, and drops one that differs
    needs_login: bool = True
    billing: Billing | None = None  # where it is the same for every call
    vendor: str = ""  # whose prices apply to a metered call, as genai-prices names it
    counts_cache_apart: bool = False  # its input leaves out what the cache gave or took
    counts_thinking_apart: bool = False  # its output leaves out thinking
    prefixes_vendor: bool = False  # to its models' ids, as in `anthropic/claude-opus-5`
    takes_images: bool = False
    image_types: tuple[str, ...] = IMAGE_TYPES
    image_bytes: int = limits.IMAGE_BYTES  # of the largest that it takes
    companion: str | None = None  # a program that shows it to be installed, though no call runs it
    probe_sends_nothing: bool = False  # so the doctor reaches its server by listing the models
    yields_to_endpoint: bool = False  # an endpoint of its name in config.toml takes its place
    downloads_model: bool = False  # on its first call, which the doctor must not set off
    ping_effort: Effort | None = None  # for the doctor's live call, if every model takes it
    prompt_bytes: int | None = None  # the most that its program passes on to the model
    prompt_chars: int | None = None  # the same, where its program counts characters
    secrets: tuple[str, ...] = ()  # variables kept from every other provider, and from errors
    not_passed_on: str = ""  # a pattern for whole names of variables that its program must not get
    variables: tuple[str, ...] = ()  # others that it or its program obeys, for a host to pass on
    remedies: Mapping[str, str] = Factory(dict)  # by error kind, or `token-cap`

    @property
    def route(self) -> str:
        return f"{self.name}@{self.harness}" if self.harness else self.name

    @property
    def harness_name(self) -> str:
        """As a user chooses it, also for a provider's usual CLI."""
        return self.harness or f"{self.name}-cli"


def timeout_variable(title: str, milliseconds: int) -> Variable:
    name = f"ASK_{title.upper()}_TIMEOUT_MS"
    return Variable(name, f"Time limit for a whole {title} call.", str(milliseconds))


@frozen
class Runtime:
    """What all providers share."""

    settings: Settings
    path: SearchPath
    secrets: frozenset[str] = frozenset()  # the `secrets` of every spec

    def scrubbed(self, words: str) -> str:
        """A provider's own words, well formed and without any key or token."""
        return without_secrets(well_formed(words), self.values({*self.secrets, *CODE_HOST_TOKENS}))

    def values(self, names: Iterable[str], least: int = 6) -> list[str]:
        """Of these variables. Shorter ones are placeholders."""
        values = (self.settings.environ.get(name, "").strip() for name in names)
        return [value for value in values if len(value) >= least]


@frozen
class Attempt:
    """One try at a question."""

    question: Question
    model: str | None  # None leaves the choice to the CLI
    history: tuple[Message, ...] = ()
    time_limit: float = float("inf")  # seconds left of the call, for a CLI that wants to be told
    browse: Browse = "none"  # one of its spec's
    reader: Reader | None = None  # with `filtered`, unless the attempt is only to warm up
    guide: str = ""  # the project's notes for assistants, to go ahead of the prompt

    @property
    def messages(self) -> list[Message]:
        return [*self.history, Message("user", self.question.prompt)]

    def with_system_in_prompt(self) -> "Attempt":
        """For a route that has no system message, or takes one only as its process starts."""
        question = evolve(self.question, system="", form="", prompt=self.question.as_one_prompt)
        return evolve(self, question=question)


class Provider(ABC):
    spec: Spec
    has_system_role = False  # then `run` sends `question.system`; else that is put in the prompt
    tasks: trio.Nursery  # set by the worker, for whatever outlives a call

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.settings = runtime.settings
        self.exits = Exits(self)
        self.keeps_processes = warmth(self.settings) != "off"

    @abstractmethod
    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        """Report into `transcript` until the turn has an ending, or raise an AskError."""

    def is_offered(self) -> bool:
        """Whether callers are told of this provider at all. No I/O: `tools/list` asks."""
        return True

    async def replaces_cli(self) -> bool:
        """Whether a seat that names no harness takes this one, for want of the vendor's CLI."""
        return False

    def objection(self, callers: Settings, host: str) -> AskError | None:
        """Why it is kept from this one caller, whose settings the provider's own may lack."""
        return None

    def variable_names(self) -> tuple[str, ...]:
        """All that its program needs of the environment, with any that the user's config names."""
        return (*self.spec.secrets, *self.spec.variables)

    def signs_in_by_command(self, folder: Path) -> bool:
        """Whether its program runs a command of the user's, which may read any variable."""
        return False

    def files_with_variables(self) -> tuple[Path, ...]:
        """The user's own files of settings, in which its program fills in `$NAME`."""
        return ()

    def payment(self, question: Question, model: str | None) -> Payment:
        """From variables and files alone. It starts no process, and never guesses."""
        return Payment(self.spec.billing, self.spec.vendor)

    def check(self, question: Question) -> None:  # noqa: B027
        """Refuse a question, before anything runs, for a reason that the spec cannot express."""

    def withheld(self, question: Question) -> tuple[str, ...]:
        """What its program's own settings forbid it to read, as gitignore patterns."""
        return ()

    def takes_guide(self, question: Question) -> bool:
        return True

    async def models_for(self, question: Question) -> Models:
        """The spec's models, unless they depend on the question or on the installed version."""
        return self.spec.models

    async def context_limit(self, model: str) -> int | None:
        """How many tokens a prompt and its answer may have together, where that is known."""
        return None

    async def sees_images(self, model: str) -> bool:
        """False only where that is known. A server that refuses them is asked again without."""
        return self.spec.takes_images

    async def probe(self) -> None:
        """Raise the error that a call is known to meet. Never calls a model."""
        await self.locate()

    async def warm_up(self, attempt: Attempt) -> None:  # noqa: B027
        """Have a process ready for attempts like this one. Never calls a model."""

    def sample_arguments(self, attempt: Attempt) -> list[str]:
        """What its program would be given, so that the doctor can look the flags up."""
        return []

    async def login(self, probe: Probe) -> Login:
        """Whether it has credentials, as far as can be told without calling a model."""
        if not (self.spec.needs_login and self.spec.secrets):
            return Login("not-required")
        return Login("yes" if await self.keys_set() else "unknown")

    async def keys_set(self) -> list[str]:
        """The names of the spec's secrets that a call would have."""
        environment = await self.environment()
        return [name for name in self.spec.secrets if environment.get(name, "").strip()]

    async def own_diagnosis(self, probe: Probe) -> OwnDiagnosis | None:
        """What its program's own doctor says, if it has one."""
        return None

    def probe_environment(self, scratch: Path) -> dict[str, str]:
        """More variables for the doctor's runs of its program, which must leave no trace."""
        return {}

    async def list_models(self) -> list[str] | None:
        """The exact ids that the provider lists, or None if it has no way to list them."""
        return None

    async def aclose(self) -> None:  # noqa: B027
        """Release what the worker's life has gathered. The worker may then start again."""

    def explain(self, error: AskError, model: str | None) -> str:
        """The remedy for an error that came without one, or "" for the general one."""
        remedy = self.spec.remedies.get(error.kind, "")
        return remedy.replace("{model}", model or "the default model")

    def folder_for(self, attempt: Attempt) -> Path:
        """Where its program starts."""
        is_native = attempt.browse == "native"
        return attempt.question.workspace if is_native else empty_folder(self.settings)

    async def locate(self) -> str:
        assert self.spec.program
        found = await self.runtime.path.find(self.spec.program)
        if not found:
            raise NotInstalledError(f"`{self.spec.program}` is not on PATH", self.spec.install_hint)
        return found

    async def environment(self) -> dict[str, str]:
        """Ours, less others' keys and tokens, and marked so that no askllm under it asks on."""
        environ, tokens = self.settings.environ, self.runtime.values(CODE_HOST_TOKENS, least=16)
        # A workflow often has its token under other names too.
        copies = (name for name, text in environ.items() if any(one in text for one in tokens))
        withheld = {*self.runtime.secrets, *CODE_HOST_TOKENS, *copies} - {*self.spec.secrets}
        if pattern := self.spec.not_passed_on:
            withheld.update(filter(re.compile(pattern).fullmatch, environ))
        kept = {name: text for name, text in environ.items() if name not in withheld}
        return kept | {"PATH": await self.runtime.path.value(), DEPTH.name: "1"}

    async def command(
        self, *arguments: str, cwd: Path | None = None, env: Mapping[str, str] | None = None
    ) -> Command:
        """The provider's program with these arguments, and `env` added to its environment."""
        program = await self.locate()
        return Command((program, *arguments), await self.environment() | dict(env or {}), cwd)

    async def listing(self, *arguments: str, env: Mapping[str, str] | None = None) -> str:
        """What the program prints when asked for a list. It may have to ask its service."""
        command = await self.command(*arguments, env=env)
        output = await capture(command, _LISTING_SECONDS)
        if output.status:
            raise ended_early(command.name, output.status, output.stderr or output.stdout)
        return output.stdout
