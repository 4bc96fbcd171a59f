"""Any OpenAI-compatible server that config.toml names."""

import re
from http import HTTPStatus

import trio

from askllm.core.errors import AskError, InvalidInputError, ModelError
from askllm.core.models import Models
from askllm.core.money import Payment
from askllm.core.question import EFFORTS, Question
from askllm.core.settings import SavedEndpoint, Variable
from askllm.providers import chat_api, events, responses_api
from askllm.providers.base import STORED_ID, Attempt, Runtime, Spec
from askllm.providers.chat_api import ChatParser
from askllm.providers.conversation import Conversation
from askllm.providers.over_http import (
    SCHEMA_COMPLAINT,
    SCHEMA_DROPPED,
    Body,
    HttpProvider,
    NoSuchPageError,
    page_url,
    probe_limit,
    redirected,
    without,
)
from askllm.providers.tool_loop import converse
from askllm.providers.transcript import Transcript
from askllm.providers.vendors import payment_at
from askllm.system.http import Response, UnreachableError


def _table(name: str) -> str:
    return f"[providers.{name}] of config.toml"


def spec_for(endpoint: SavedEndpoint) -> Spec:
    name, key, fallback = endpoint.name, endpoint.api_key_env, endpoint.fallback_model

    def variable(role: str, meaning: str, saved: str) -> Variable:
        return Variable(f"ASK_{name.upper().replace('-', '_')}_{role}", meaning, saved)

    table = _table(name)
    return Spec(
        name=name,
        title=name,
        models=Models(
            variable("MODEL", "The model when a call names none.", endpoint.model),
            variable("FALLBACK_MODEL", "The model when quota runs out.", fallback or ""),
        ),
        timeout=variable(
            "TIMEOUT_MS", "Time limit for a whole call.", str(endpoint.timeout_seconds * 1000)
        ),
        browses=("none", "filtered"),
        install_hint=f"Check that the server is running, and `base_url` in {table}.",
        # A model that does not reason rejects the field, so the file has to say that this one does.
        options=frozenset(
            ("sessionId", "reasoningEffort") if endpoint.reasoning_effort else ("sessionId",)
        ),
        efforts=EFFORTS if endpoint.reasoning_effort else (),
        replays_sessions=True,
        session_pattern=STORED_ID,
        on_default_panel="never",
        probe_sends_nothing=True,
        takes_images=True,
        secrets=(key,) if key else (),
        remedies={
            "auth": f"Check {key}." if key else f"Name its key in `api_key_env`, in {table}.",
            "token-cap": f"Raise `max_output_tokens` in {table}, or ask for less.",
            "model": f"Name a model that the server has, in the call or in {table}.",
        },
    )


class Endpoint(HttpProvider):
    def __init__(self, runtime: Runtime, saved: SavedEndpoint) -> None:
        super().__init__(runtime)
        self.saved = saved
        self.spec = spec_for(saved)

    def payment(self, question: Question, model: str | None) -> Payment:
        return payment_at(self.saved.base_url)

    def check(self, question: Question) -> None:
        self._refuse_if_mistaken()

    async def probe(self) -> None:
        """Sends nothing: every default fan-out probes, and must not wait on a server it skips."""
        self._headers()

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        headers, is_chat = self._headers(), self.saved.api == "chat"
        url = page_url(self.saved.base_url, "chat/completions" if is_chat else "responses")
        deadline = trio.current_time() + attempt.time_limit

        async def send(talk: Conversation) -> None:
            body = _request_body(talk, attempt.question, self.saved)
            parse = ChatParser() if is_chat else responses_api.parse
            await self.stream(url, body, parse, transcript, headers, deadline)
            _check_for_truncation(talk, transcript)

        try:
            await converse(attempt, transcript, send)
        except UnreachableError as error:
            raise UnreachableError(error.cause, error.remedy or self.spec.install_hint) from error

    async def list_models(self) -> list[str] | None:
        headers = self._headers()
        try:
            async with probe_limit(5, self.spec.name):
                reply = await self.fetch(page_url(self.saved.base_url, "models"), headers=headers)
        except NoSuchPageError:
            return None
        except UnreachableError as error:
            raise UnreachableError(error.cause, error.remedy or self.spec.install_hint) from error
        except AskError as error:
            raise type(error)(error.cause, error.remedy or self.explain(error, None)) from error
        return responses_api.model_ids(reply)

    def amend(self, body: Body, complaint: AskError, transcript: Transcript) -> Body | None:
        if not (amended := _amended(body, complaint.cause)):
            return super().amend(body, complaint, transcript)
        plainer, notices = amended
        transcript.extend(notices)
        return plainer

    async def refusal(self, response: Response) -> AskError:
        error = await super().refusal(response)
        table = _table(self.spec.name)
        if 300 <= response.status < 400:
            return redirected(response.status, f"`base_url`, in {table}")
        is_absent = response.status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
        if is_absent and not isinstance(error, ModelError):
            remedy = f"Check `base_url` (most end in /v1), `api` and `model` in {table}."
            return NoSuchPageError(error.cause, remedy)
        return error

    def _headers(self) -> dict[str, str]:
        self._refuse_if_mistaken()
        return self.bearer(self.saved.api_key_env) if self.saved.api_key_env else {}

    def _refuse_if_mistaken(self) -> None:
        own = [each.error for each in self.settings.mistakes if each.provider == self.spec.name]
        if own:
            raise InvalidInputError(" ".join(map(str, own)))


def _request_body(talk: Conversation, question: Question, endpoint: SavedEndpoint) -> Body:
    effort, cap = question.effort or endpoint.reasoning_effort, endpoint.max_output_tokens
    extras: Body
    if endpoint.api == "chat":
        body = chat_api.request_body(talk)
        extras = {"reasoning_effort": effort, "max_tokens": cap}
    else:
        body = responses_api.request_body(talk)
        extras = {"reasoning": effort and {"effort": effort}, "max_output_tokens": cap}
    extras["temperature"] = endpoint.temperature
    return body | {key: value for key, value in extras.items() if value is not None}


def _amended(body: Body, complaint: str) -> tuple[Body, list[events.Notice]] | None:
    """`body` less one field that `complaint` names, so amending again and again comes to an end."""
    if "stream_options" in body and re.search("stream_options|include_usage", complaint):
        return without(body, "stream_options"), []
    if "max_tokens" in body and "max_completion_tokens" in complaint:  # OpenAI's reasoning models
        return without(body, "max_tokens") | {"max_completion_tokens": body["max_tokens"]}, []
    for field in ("response_format", "text"):
        if field in body and SCHEMA_COMPLAINT.search(complaint):
            return without(body, field), [events.Notice(SCHEMA_DROPPED)]
    return None


def _check_for_truncation(talk: Conversation, transcript: Transcript) -> None:
    """Ollama's /v1 drops what does not fit its window, and only the count of tokens shows it."""
    words, tokens = sum(len(text.split()) for text in talk.texts), transcript.round_tokens
    # A word takes at least about one token. Some servers count cached tokens apart.
    if not tokens.input or words < 1000 or tokens.input + (tokens.cached or 0) > 0.8 * words:
        return
    counted = f"counted {tokens.input:,} tokens in a prompt of {words:,} words"
    if talk.read_bytes:  # which may have pushed out the question, and can be cut instead
        transcript.add(events.NewRound())
        raise InvalidInputError(f"the server {counted}")
    transcript.add(
        events.Notice(
            f"The server {counted}, so the model may not have seen all of it. Send less, or raise "
            "the server's context length."
        )
    )
