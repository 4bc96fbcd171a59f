"""A vendor's own API, for which a key in the environment is enough."""

import os
import re
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import trio
from attrs import frozen

from askllm.core.errors import (
    AskError,
    AuthError,
    InvalidInputError,
    ModelError,
    RefusedError,
)
from askllm.core.question import Question
from askllm.core.settings import Variable
from askllm.core.text import without_secrets
from askllm.providers import events, responses_api
from askllm.providers.base import STORED_ID, Attempt, Runtime, Spec
from askllm.providers.conversation import Conversation
from askllm.providers.events import Parser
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
from askllm.providers.vendors import is_gateway
from askllm.system.http import Response

_NO_SUCH_MODEL = re.compile(r"^model: |no endpoints found for|not a valid model", re.IGNORECASE)
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_BACKOFF = (1, 2)  # seconds, for a busy server that names no wait
_SHORTEST_SECRET = 8


@frozen
class Dispensable:
    """A part of a request that some models refuse, and that a call can do without."""

    path: str  # of keys, with dots between them
    complaint: str  # a pattern
    notice: str = ""


def effort_at(path: str, complaint: str = "effort|reasoning") -> Dispensable:
    return Dispensable(path, complaint, "The model refused that effort, so none was applied.")


def schema_at(path: str) -> Dispensable:
    return Dispensable(path, SCHEMA_COMPLAINT.pattern, SCHEMA_DROPPED)


def api_spec(key: str, address: Variable, **fields: Any) -> Spec:
    """What the specs of all these routes have in common."""
    common: dict[str, Any] = {
        "install_hint": f"Set {key}.",
        "options": frozenset({"sessionId", "reasoningEffort", "includeDirs"}),
        "browses": ("none", "filtered"),
        "address": address,
        "replays_sessions": True,
        "session_pattern": STORED_ID,
        "billing": "metered",
        "takes_images": True,
        "probe_sends_nothing": True,
        "secrets": (key,),
        "remedies": {
            "auth": f"Check {key}.",
            "quota": "Check the key's credit and limits, or ask another provider.",
            "token-cap": "Lower the effort, or ask for less.",
        },
    }
    return Spec(**common | fields)


def beside(cli: Spec, harness: str, key: str, address: Variable, **fields: Any) -> Spec:
    """The spec of the API that answers for a provider where its CLI is not installed."""
    choice = Variable(
        f"ASK_{cli.name.upper()}_HARNESS",
        f"{cli.title}'s route: `{cli.name}-cli` or `{harness}`. Unset, the CLI if it is installed.",
    )
    same = {"name": cli.name, "title": cli.title, "models": cli.models, "timeout": cli.timeout}
    own = {"harness": harness, "harness_choice": choice, "companion": cli.program}
    same |= {name: getattr(cli, name) for name in ("review_rank", "image_types", "image_bytes")}
    return api_spec(key, address, stands_for_cli=True, **same | own | fields)


class KeyedApi(HttpProvider):
    dispensable: ClassVar[tuple[Dispensable, ...]] = ()
    header_variable: ClassVar[str] = ""  # in which the vendor's own clients find more headers
    header_separator: ClassVar[str] = "\n"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._has_seen_cli = False

    @abstractmethod
    def request(self, talk: Conversation, question: Question) -> tuple[str, Body, Parser]:
        """The address, the body, and a parser for its one reply."""

    def credentials(self) -> dict[str, str]:
        """The headers that every request has."""
        return self.bearer(self.spec.secrets[0])

    def other_gateway(self, workspace: Path) -> str:
        """What sends the vendor's own programs to an address that askllm has not been given."""
        return ""

    def variable(self, name: str) -> str:
        return self.settings.environ.get(name, "").strip()

    def url(self, page: str) -> str:
        assert self.spec.address
        return page_url(self.settings.text(self.spec.address), page)

    def is_offered(self) -> bool:
        return bool(self.variable(self.spec.secrets[0]))

    async def replaces_cli(self) -> bool:
        if not (self.spec.companion and self.is_offered()):
            return False
        # One that has gone is most likely being upgraded, which is no reason to start billing.
        if not self._has_seen_cli:
            self._has_seen_cli = bool(await self.runtime.path.find(self.spec.companion))
        return not self._has_seen_cli

    def check(self, question: Question) -> None:
        if question.sandbox == "workspace-write":
            raise InvalidInputError(
                f"{self.spec.route} cannot change files.",
                f"Install `{self.spec.companion}`, or leave out `sandbox`.",
            )
        self._refuse_to_bypass(question.workspace)

    async def probe(self) -> None:
        self._headers()

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        headers, deadline = self._headers(), trio.current_time() + attempt.time_limit

        async def send(talk: Conversation) -> None:
            url, body, parse = self.request(talk, attempt.question)
            await self.stream(url, body, parse, transcript, headers, deadline)

        try:
            await converse(attempt, transcript, send)
        except AskError as error:  # one from mid-stream is not yet scrubbed
            raise type(error)(self.scrubbed(error.cause), error.remedy) from None

    async def list_models(self) -> list[str] | None:
        headers = self._headers()
        try:
            async with probe_limit(5, self.spec.route):
                return await self.model_ids(headers)
        except NoSuchPageError:  # a gateway that passes on only prompts
            return None

    async def model_ids(self, headers: dict[str, str]) -> list[str] | None:
        return responses_api.model_ids(await self.fetch(self.url("models"), headers=headers))

    def amend(self, body: Body, complaint: AskError, transcript: Transcript) -> Body | None:
        if isinstance(complaint, AuthError | ModelError | RefusedError):
            return None
        for part in self.dispensable:
            is_named = re.search(part.complaint, complaint.cause, re.IGNORECASE)
            if is_named and (plainer := _less(body, part.path.split("."))) != body:
                transcript.extend([events.Notice(part.notice)] if part.notice else [])
                return plainer
        return super().amend(body, complaint, transcript)

    def wait_for(self, response: Response, error: AskError, retries: int) -> float | None:
        if (asked := super().wait_for(response, error, retries)) is not None:
            return asked
        is_busy = response.status in (503, 529)  # a 429 with no wait is a spent quota
        return _BACKOFF[retries] if is_busy and retries < len(_BACKOFF) else None

    def error_in(self, status: int, body: bytes) -> AskError:
        assert self.spec.address
        error, variable = super().error_in(status, body), self.spec.address.name
        if 300 <= status < 400:
            return redirected(status, variable)
        if status in (400, 404) and _NO_SUCH_MODEL.search(error.cause):
            return ModelError(error.cause)
        if status in (404, 405) and not isinstance(error, ModelError):
            return NoSuchPageError(error.cause, f"Check the model's name, and {variable}.")
        return error

    def scrubbed(self, words: str) -> str:
        """A gateway's own key is often in a header."""
        pieces = re.split(r"[\s,]+", " ".join(self._custom_headers().values()))
        secrets = [piece for piece in pieces if len(piece) >= _SHORTEST_SECRET]
        return without_secrets(super().scrubbed(words), secrets)

    def _refuse_to_bypass(self, workspace: Path = Path(os.devnull)) -> None:
        address = self.spec.address
        assert address
        if not self.settings.given(address) and (source := self.other_gateway(workspace)):
            raise RefusedError(
                f"{source} names a gateway or a cloud, which {self.spec.route} would bypass.",
                f"Install `{self.spec.companion}`, or put the address to use in {address.name}.",
            )

    def _headers(self) -> dict[str, str]:
        own = self.credentials()
        self._refuse_to_bypass()
        return {name.lower(): text for name, text in own.items()} | self._custom_headers()

    def _custom_headers(self) -> dict[str, str]:
        headers = {}
        lines = re.split(self.header_separator, self.variable(self.header_variable))
        for line in filter(str.strip, lines):
            name, colon, text = (piece.strip() for piece in line.partition(":"))
            if not (colon and _HEADER_NAME.fullmatch(name) and re.fullmatch(r"[ -~]*", text)):
                raise InvalidInputError(
                    f"{self.header_variable} holds something that is no header",
                    "Write each as `Name: value`, in ASCII.",
                )
            headers[name.lower()] = text
        return headers


def switched_on(
    sources: Iterable[tuple[Path | None, Mapping[str, str]]], names: str, vendor: str
) -> str:
    """The first variable that `names` matches and that leads away from the vendor, and its file."""
    for file, variables in sources:
        for name, text in variables.items():
            is_set = re.fullmatch(names, name) and text.strip().lower() not in ("", "0", "false")
            if is_set and is_gateway(text, vendor):
                return f"{name} in {file}" if file else name
    return ""


def _less(body: Body, path: list[str]) -> Body:
    key, *deeper = path
    if not deeper or key not in body:
        return without(body, key)
    inner = _less(body[key], deeper)
    return body | {key: inner} if inner else without(body, key)
