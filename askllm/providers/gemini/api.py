"""Gemini through Google's Gemini API."""

import re
from pathlib import Path
from urllib.parse import quote

from askllm.core import models
from askllm.core.errors import AskError, QuotaError
from askllm.core.question import EFFORTS, Question
from askllm.core.settings import Variable
from askllm.providers.conversation import Conversation
from askllm.providers.events import Parser
from askllm.providers.gemini import config, contents
from askllm.providers.gemini.provider import Gemini
from askllm.providers.keyed import KeyedApi, beside, effort_at, schema_at, switched_on
from askllm.providers.over_http import Body
from askllm.system.http import Response

BASE_URL = Variable(
    "GOOGLE_GEMINI_BASE_URL",
    "Address of the Gemini API.",
    "https://generativelanguage.googleapis.com",
)

_KEY = "GEMINI_API_KEY"
_ELSEWHERE = "GOOGLE_GEMINI_BASE_URL|GOOGLE_GENAI_USE_VERTEXAI|selectedType"
_DELAY = re.compile(rb'"retryDelay"\s*:\s*"(\d{1,9}(?:\.\d+)?)s"')
# These come with a short delay too, although no wait helps.
_SPENT = re.compile(rb"PerDay|Daily|limit: 0\b")


class _RateLimitError(QuotaError):
    wait: float | None = None  # seconds


class GeminiApi(KeyedApi):
    spec = beside(
        Gemini.spec,
        "gemini-api",
        _KEY,
        BASE_URL,
        efforts=EFFORTS[:3],
        vendor="google",
        counts_thinking_apart=True,
    )
    header_variable = "GEMINI_CLI_CUSTOM_HEADERS"
    header_separator = r"\n|,(?=\s*[^,:]+:)"  # a value may hold commas too
    writes_thinking = False
    dispensable = (
        effort_at("generationConfig.thinkingConfig", "thinking"),
        schema_at("generationConfig.responseJsonSchema"),
    )

    def credentials(self) -> dict[str, str]:
        wants_bearer = self.variable("GEMINI_API_KEY_AUTH_MECHANISM") == "bearer"
        return {"x-goog-api-key": self.key(_KEY)} | (self.bearer(_KEY) if wants_bearer else {})

    def other_gateway(self, workspace: Path) -> str:
        environ = self.settings.environ
        saved = config.variables_by_file(workspace, environ)
        return switched_on([(None, environ), *saved.items()], _ELSEWHERE, self.spec.vendor)

    def withheld(self, question: Question) -> tuple[str, ...]:
        return config.ignored(self.settings.environ, question.workspace)

    def request(self, talk: Conversation, question: Question) -> tuple[str, Body, Parser]:
        model = (talk.model or "auto").removeprefix("models/")
        name = quote(models.GEMINI_ALIASES.get(model, model), safe="")
        url = self._models_url(f"/{name}:streamGenerateContent?alt=sse")
        return url, contents.request_body(talk, question.effort), contents.ContentsParser()

    def error_in(self, status: int, body: bytes) -> AskError:
        """Google gives the wait in the body, and not in a header."""
        error = super().error_in(status, body)
        if status == 429 and (delay := _DELAY.search(body)) and not _SPENT.search(body):
            error = _RateLimitError(error.cause)
            error.wait = float(delay[1])
        return error

    def wait_for(self, response: Response, error: AskError, retries: int) -> float | None:
        if isinstance(error, _RateLimitError):
            return error.wait
        return super().wait_for(response, error, retries)

    async def model_ids(self, headers: dict[str, str]) -> list[str]:
        reply = await self.fetch(self._models_url("?pageSize=1000"), headers=headers)
        return contents.model_ids(reply)

    def _models_url(self, rest: str) -> str:
        return self.url(f"{self.variable('GOOGLE_GENAI_API_VERSION') or 'v1beta'}/models{rest}")
