"""Asking an Ollama server."""

import contextlib
from typing import Any

import msgspec

from askllm.core import models
from askllm.core.errors import (
    AskError,
    InvalidInputError,
    ModelError,
    NotInstalledError,
    TimedOutError,
)
from askllm.core.settings import Variable
from askllm.providers import events
from askllm.providers.base import STORED_ID, Attempt, Runtime, Spec, timeout_variable
from askllm.providers.ollama import wire
from askllm.providers.over_http import HttpProvider, probe_limit
from askllm.providers.transcript import Transcript
from askllm.system.decoding import convert_to
from askllm.system.http import UnreachableError

HOST = Variable("OLLAMA_HOST", "The Ollama server, in any form that Ollama takes.", "localhost")
KEY = Variable("OLLAMA_API_KEY", "Key for Ollama's cloud. Sent only if OLLAMA_HOST is ollama.com.")

_PROBE_SECONDS = 2
_SMALLEST_DEFAULT_WINDOW = 4096
_ANSWER_TOKENS = 2048
_THINKING_TOKENS = 8192  # thoughts fill the window too, and come before the answer
_BYTES_PER_TOKEN = 3  # a little under what code and prose average


class _Model(msgspec.Struct):
    name: str
    context_length: int = 0


class _Listing(msgspec.Struct):
    models: list[_Model] | None = None


class _Details(msgspec.Struct):
    model_info: dict[str, Any] = {}
    capabilities: list[str] = []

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
        install_hint=f"Install it from ollama.com and run `ollama serve`, or set {HOST.name}.",
        options=frozenset({"sessionId"}),
        address=HOST,
        foreign_path="/v1",
        replays_sessions=True,
        session_pattern=STORED_ID,
        secrets=(KEY.name,),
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

    async def probe(self) -> None:
        wanted = self.settings.text(self.spec.models.default)
        try:
            async with probe_limit(_PROBE_SECONDS, "Ollama"):
                pulled = await self._listing("tags")
        except (UnreachableError, TimedOutError) as error:
            raise NotInstalledError("no Ollama server answers", self.spec.install_hint) from error
        if not _named(wanted, pulled):
            missing = ModelError(f"the model {wanted} is not pulled")
            raise ModelError(missing.cause, self.explain(missing, wanted))

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        size = sum(len(message.content.encode()) for message in attempt.messages)
        try:
            window = await self._window(attempt, size // _BYTES_PER_TOKEN)
            try:
                await self._chat(attempt, window, transcript)
            except InvalidInputError as error:
                # Dense text beat the estimate. A token is never less than a byte.
                wider = await self._window(attempt, size)
                if "context" not in error.cause or wider == window or transcript.ending:
                    raise
                await self._chat(attempt, wider, transcript)
        except UnreachableError as error:
            raise NotInstalledError(error.cause, self.spec.install_hint) from error

    async def list_models(self) -> list[str]:
        async with probe_limit(_PROBE_SECONDS, "Ollama"):
            return [model.name for model in await self._listing("tags")]

    async def context_limit(self, model: str) -> int | None:
        details = await self._details(model)
        return details.limit and details.limit - min(details.thinking_tokens, details.limit // 4)

    async def _chat(self, attempt: Attempt, window: int | None, transcript: Transcript) -> None:
        body = wire.request_body(attempt, window)
        await self.stream(self._url("chat"), body, wire.parse, transcript, self._headers())
        if window and (transcript.tokens.input or 0) >= window:  # too old to know `truncate`
            cause = f"the prompt was cut to the context length of {window:,} tokens"
            transcript.add(events.Failed(InvalidInputError(cause)))

    async def _window(self, attempt: Attempt, tokens: int) -> int | None:
        """A context size with room for the answer, or None where any default will do."""
        assert attempt.model
        details = await self._details(attempt.model)
        needed = tokens + details.thinking_tokens + _ANSWER_TOKENS
        if needed <= _SMALLEST_DEFAULT_WINDOW:
            return None
        # Each new size reloads the model, so keep the one in force or take a power of two.
        with contextlib.suppress(AskError):
            loaded = _named(attempt.model, await self._listing("ps"))
            if loaded and loaded.context_length >= needed:
                return loaded.context_length
        rounded = 1 << (needed - 1).bit_length()
        return min(rounded, details.limit or rounded)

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

    def _url(self, page: str) -> str:
        return f"{wire.base_url(self.settings.text(HOST))}/api/{page}"

    def _headers(self) -> dict[str, str]:
        is_cloud = wire.base_url(self.settings.text(HOST)) == wire.CLOUD
        return self.bearer(KEY.name) if is_cloud else {}


def _named(name: str, listed: list[_Model]) -> _Model | None:
    spellings = (name.lower(), f"{name.lower()}:latest")
    return next((model for model in listed if model.name.lower() in spellings), None)
