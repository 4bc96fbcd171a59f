"""Asking an Ollama server."""

import contextlib
import math
import re
from collections import defaultdict
from typing import Any

import msgspec
import trio
from attrs import evolve

from askllm.core import limits, models
from askllm.core.errors import (
    AskError,
    InvalidInputError,
    ModelError,
    NotInstalledError,
    TimedOutError,
)
from askllm.core.money import Payment
from askllm.core.question import Question
from askllm.core.settings import Variable, positive_number
from askllm.providers import events, sse
from askllm.providers.base import STORED_ID, Attempt, Runtime, Spec, timeout_variable
from askllm.providers.conversation import Conversation
from askllm.providers.ollama import wire
from askllm.providers.ollama.window import (
    FullWatch,
    Need,
    PromptCutError,
    Window,
    refuse_if_too_long,
    room_in,
)
from askllm.providers.over_http import HttpProvider, probe_limit
from askllm.providers.tool_loop import converse
from askllm.providers.transcript import Transcript
from askllm.system.decoding import convert_to
from askllm.system.http import UnreachableError

HOST = Variable("OLLAMA_HOST", "The Ollama server, in any form that Ollama takes.", "localhost")
KEY = Variable("OLLAMA_API_KEY", "Key for Ollama's cloud. Sent only if OLLAMA_HOST is ollama.com.")
CONTEXT_LENGTH = Variable(
    "OLLAMA_CONTEXT_LENGTH", "Ollama's default window. askllm asks for none that is smaller."
)

_PROBE_SECONDS = 2
_THINKING_TOKENS = 8192  # thoughts fill the window too, and come before the answer
_LARGEST_DEFAULT_WINDOW = 262_144


class _Model(msgspec.Struct):
    name: str
    context_length: int = 0


class _Listing(msgspec.Struct):
    models: list[_Model] | None = None


class _Details(msgspec.Struct):
    model_info: dict[str, Any] = {}
    capabilities: list[str] = []
    parameters: str = ""
    system: str = ""
    remote_host: str = ""

    @property
    def limit(self) -> int | None:
        for key, value in self.model_info.items():
            if key.count(".") == 1 and key.endswith(".context_length") and type(value) is int:
                return value
        return None

    @property
    def thinking_tokens(self) -> int:
        return _THINKING_TOKENS if "thinking" in self.capabilities else 0


class Ollama(HttpProvider):
    spec = Spec(
        name="ollama",
        title="Ollama",
        models=models.OLLAMA,
        timeout=timeout_variable("Ollama", 600_000),
        browses=("none", "filtered"),
        install_hint=f"Install it from ollama.com and run `ollama serve`, or set {HOST.name}.",
        options=frozenset({"sessionId"}),
        address=HOST,
        foreign_path="/v1",
        replays_sessions=True,
        session_pattern=STORED_ID,
        review_rank=6,
        needs_login=False,
        takes_images=True,
        image_types=("image/png", "image/jpeg", "image/webp"),
        image_bytes=limits.IMAGES_BYTES,
        companion="ollama",
        secrets=(KEY.name,),
        variables=(CONTEXT_LENGTH.name,),
        remedies={
            "model": "Run `ollama pull {model}`, or name a model that `ollama list` shows.",
            "auth": f"Run `ollama signin`, or for ollama.com check {KEY.name}.",
            "token-cap": "Its thinking may have filled the window. Send less, or ask for less.",
            "invalid-input": "Send less, start a new session, or use a model with a larger window.",
        },
    )

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._known: dict[str, _Details] = {}
        self._defaults: dict[str, int] = {}  # the window that the server was seen to give a model
        self._in_use: list[tuple[str, int]] = []  # by calls under way
        self._choosing = defaultdict[str, trio.Lock](trio.Lock)  # or one call undoes another's size

    async def probe(self) -> None:
        wanted = self.settings.text(self.spec.models.default)
        try:
            async with probe_limit(_PROBE_SECONDS, "Ollama"):
                pulled = await self._listing("tags")
        except (UnreachableError, TimedOutError) as error:
            if error.remedy:
                raise
            raise NotInstalledError("no Ollama server answers", self.spec.install_hint) from error
        if not _named(wanted, pulled):
            missing = ModelError(f"the model {wanted} is not pulled")
            raise ModelError(missing.cause, self.explain(missing, wanted))

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        assert attempt.model
        try:
            details = await self._details(attempt.model)
            refuse_if_too_long(attempt, details.limit)
            await self._converse(attempt, details, transcript)
        except UnreachableError as error:
            if error.remedy:
                raise
            raise NotInstalledError(error.cause, self.spec.install_hint) from error

    async def list_models(self) -> list[str]:
        async with probe_limit(_PROBE_SECONDS, "Ollama"):
            return [model.name for model in await self._listing("tags")]

    async def context_limit(self, model: str) -> int | None:
        details = await self._details(model)
        return details.limit and details.limit - min(details.thinking_tokens, details.limit // 4)

    async def sees_images(self, model: str) -> bool:
        """Some releases drop an image in silence. Of a model that is not pulled, the call tells."""
        details = await self._details(model)
        return "vision" in details.capabilities or model not in self._known

    async def _converse(self, attempt: Attempt, details: _Details, transcript: Transcript) -> None:
        deadline = trio.current_time() + attempt.time_limit
        is_remote = details.remote_host or self._is_cloud  # its window is the model's, and fixed

        async def send(talk: Conversation) -> None:
            if talk.system and details.system:  # ours would replace the Modelfile's
                talk = evolve(talk, system=f"{details.system}\n\n{talk.system}")
            if is_remote:
                await self._chat(talk, Window(), transcript, deadline)
            else:
                await self._chat_in_a_window(talk, details, transcript, deadline)

        if attempt.reader and details.capabilities and "tools" not in details.capabilities:
            transcript.add(events.NoReader(f"{attempt.model} takes no tools"))
            attempt = evolve(attempt, reader=None)
        size = details.limit
        if attempt.reader and not is_remote:
            size = await self._reading_window(Conversation.of(attempt), details)
        room = room_in(size, details.thinking_tokens) if size else math.inf
        sees = "vision" in details.capabilities
        await converse(attempt, transcript, send, room=room, takes_images=sees)

    async def _reading_window(self, talk: Conversation, details: _Details) -> int:
        """The widest that reading may make it: a model's own limit can take all of the memory."""
        assert talk.model
        need = _need(evolve(talk, has_tools=True), details)
        loaded = await self._loaded(talk.model) or 0
        return max(loaded, need.wider_than(0, self._default(talk.model, details)))

    async def _chat_in_a_window(
        self, talk: Conversation, details: _Details, transcript: Transcript, deadline: float
    ) -> None:
        """Only the server can count tokens, so a window that proves too small is widened."""
        model, need = talk.model, _need(talk, details)
        assert model
        async with self._choosing[model]:
            window = await self._first_window(model, details, need)
        filled_before = False
        while True:
            try:
                filled = await self._chat(talk, window, transcript, deadline)
            except InvalidInputError as error:
                size = window.size or await self._loaded(model) or 0
                is_too_long = isinstance(error, PromptCutError) or "context" in error.cause
                if not (is_too_long and need.may_need_more_than(size)):
                    raise
            else:
                if not filled or filled >= need.limit or filled_before:
                    return
                size, filled_before = filled, True
            transcript.ending = None
            transcript.add(events.WholeText(""), events.WholeCalls(()), events.Tokens())
            window = Window(need.wider_than(size, self._default(model, details)), is_named=True)

    async def _first_window(self, model: str, details: _Details, need: Need) -> Window:
        """Ollama reloads a model for any other size than the one in force, its default included."""
        loaded = await self._loaded(model)
        if ours := [size for name, size in self._in_use if name == model and size > (loaded or 0)]:
            loaded = max(ours)  # which Ollama may still be loading
        # Ollama 0.24 lists a default past the model's limit as the limit, yet tells the two apart.
        is_lowered = loaded == need.limit <= self._default(model, details)
        if loaded is None or is_lowered:
            default = await self._load(model)
            if default is None:
                return Window()
            if default >= max(need.roomy, loaded or 0):
                return Window(default)
        if loaded and (need.fits(loaded) or loaded >= need.limit):
            return Window(loaded, is_named=True)
        return Window(need.wider_than(loaded or 0, self._default(model, details)), is_named=True)

    async def _chat(
        self, talk: Conversation, window: Window, transcript: Transcript, deadline: float
    ) -> int | None:
        """Gives the window's size if the answer filled it."""
        assert talk.model
        body, watch = wire.request_body(talk) | window.fields, FullWatch(window, talk)
        self._in_use.append(use := (talk.model, window.size or 0))
        try:
            await self.stream(
                self._url("chat"),
                body,
                lambda line: watch.apply(wire.parse(line)),
                transcript,
                self._headers(),
                deadline,
                sse.JsonLines,
            )
        finally:
            self._in_use.remove(use)
        return watch.filled

    async def _loaded(self, model: str) -> int | None:
        """The window in force: None if the model is not loaded, 0 if Ollama is too old to say."""
        with contextlib.suppress(AskError):
            if loaded := _named(model, await self._listing("ps")):
                return loaded.context_length
        return None

    async def _load(self, model: str) -> int | None:
        """Load the model as the server is set up to. Nothing else shows its default window."""
        with contextlib.suppress(AskError):
            body = {"model": model, "stream": False}
            await self.fetch(self._url("generate"), body, self._headers())
            if size := await self._loaded(model):
                self._defaults[model] = size
            return size
        return None

    def _default(self, model: str, details: _Details) -> int:
        """The window that the user has set up, as far as is known."""
        own = re.search(r"^num_ctx +(\S+)", details.parameters, re.MULTILINE)
        setting = positive_number(own[1] if own else self.settings.text(CONTEXT_LENGTH))
        return self._defaults.get(model) or int(setting or 0)

    async def _details(self, model: str) -> _Details:
        if model not in self._known:
            try:
                reply = await self.fetch(self._url("show"), {"model": model}, self._headers())
            except UnreachableError:
                raise
            except AskError:  # a gateway may lack this page, and a model may be pulled later
                return _Details()
            self._known[model] = convert_to(_Details, reply) or _Details()
        return self._known[model]

    async def _listing(self, page: str) -> list[_Model]:
        listing = convert_to(_Listing, await self.fetch(self._url(page), headers=self._headers()))
        return (listing.models or []) if listing else []

    def payment(self, question: Question, model: str | None) -> Payment:
        """A server of the user's own passes the calls for a cloud model on to ollama.com."""
        known = self._known.get(model or "")
        is_remote = (known and known.remote_host) or (model or "").endswith((":cloud", "-cloud"))
        is_own = wire.is_nearby(self.settings.text(HOST))
        return Payment("local" if is_own and not is_remote else None)

    def _url(self, page: str) -> str:
        return f"{wire.base_url(self.settings.text(HOST))}/api/{page}"

    @property
    def _is_cloud(self) -> bool:
        return wire.base_url(self.settings.text(HOST)) == wire.CLOUD

    def _headers(self) -> dict[str, str]:
        return self.bearer(KEY.name) if self._is_cloud else {}


def _need(talk: Conversation, details: _Details) -> Need:
    # Ollama itself lowers a size that is past a limit which we could not look up.
    return Need.of(talk, details.thinking_tokens, details.limit or _LARGEST_DEFAULT_WINDOW)


def _named(name: str, listed: list[_Model]) -> _Model | None:
    spellings = (name.lower(), f"{name.lower()}:latest")
    return next((model for model in listed if model.name.lower() in spellings), None)
