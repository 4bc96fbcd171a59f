"""Claude through Anthropic's API."""

import re
from pathlib import Path

from attrs import evolve

from askllm.core import limits, models
from askllm.core.errors import AskError
from askllm.core.models import Models
from askllm.core.question import Question
from askllm.core.settings import Settings, Variable
from askllm.providers import responses_api
from askllm.providers.claude import config, messages
from askllm.providers.claude.provider import Claude, objection_to_claude
from askllm.providers.conversation import Conversation
from askllm.providers.events import Parser
from askllm.providers.keyed import Dispensable, KeyedApi, beside, effort_at, schema_at, switched_on
from askllm.providers.over_http import Body
from askllm.providers.transcript import Transcript

BASE_URL = Variable(
    "ANTHROPIC_BASE_URL", "Address of Anthropic's API.", "https://api.anthropic.com"
)

_TOKEN = "ANTHROPIC_AUTH_TOKEN"  # a gateway's
_ELSEWHERE = (
    r"ANTHROPIC_BASE_URL|CLAUDE_CODE_USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY|ANTHROPIC_\w+)"
)


class AnthropicApi(KeyedApi):
    spec = beside(
        Claude.spec,
        "anthropic-api",
        config.KEY,
        BASE_URL,
        models=models.CLAUDE_API,
        efforts=Claude.spec.efforts,
        vendor="anthropic",
        counts_cache_apart=True,
        image_bytes=limits.IMAGE_BYTES,  # only Claude Code scales them down
        secrets=(config.KEY, _TOKEN),
        variables=("ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_DEFAULT_FABLE_MODEL"),
    )
    header_variable = "ANTHROPIC_CUSTOM_HEADERS"
    writes_thinking = False
    dispensable = (
        Dispensable("thinking", "adaptive"),  # models before 4.6
        Dispensable("cache_control", "cache_control"),
        effort_at("output_config.effort", "effort|output_config: "),
        schema_at("output_config.format"),
    )

    def objection(self, callers: Settings, host: str) -> AskError | None:
        return objection_to_claude(callers, host)

    def credentials(self) -> dict[str, str]:
        headers = {"anthropic-version": "2023-06-01"}
        if has_token := bool(self.variable(_TOKEN) and self.settings.given(BASE_URL)):
            headers |= self.bearer(_TOKEN)
        if self.variable(config.KEY) or not has_token:
            headers["x-api-key"] = self.key(config.KEY)
        return headers

    async def replaces_cli(self) -> bool:
        """Not with a key that the user told Claude Code, perhaps in an editor, not to use."""
        return await super().replaces_cli() and not config.has_declined_key(self.settings.environ)

    def other_gateway(self, workspace: Path) -> str:
        environ = self.settings.environ
        saved = config.variables_by_file(workspace, environ)
        return switched_on([(None, environ), *saved.items()], _ELSEWHERE, self.spec.vendor)

    def withheld(self, question: Question) -> tuple[str, ...]:
        return config.withheld(question.workspace, self.settings.environ)

    async def models_for(self, question: Question) -> Models:
        """A gateway may have other names for the two."""
        default, fallback = self.spec.models.default, self.spec.models.fallback
        assert fallback
        return Models(
            evolve(default, default=self._id_of("opus")),
            evolve(fallback, default=self._id_of("sonnet")),
        )

    def request(self, talk: Conversation, question: Question) -> tuple[str, Body, Parser]:
        body = messages.request_body(talk, self._id_of(talk.model or "opus"), question.effort)
        return self.url("v1/messages"), body, messages.MessagesParser()

    def amend(self, body: Body, complaint: AskError, transcript: Transcript) -> Body | None:
        """An older model has a lower limit on output, which the complaint gives."""
        if "max_tokens" in complaint.cause:
            numbers = map(int, re.findall(r"(?<![\w-])\d{4,6}(?![\w-])", complaint.cause))
            if lower := [number for number in numbers if number < body["max_tokens"]]:
                return body | {"max_tokens": max(lower)}
        return super().amend(body, complaint, transcript)

    async def model_ids(self, headers: dict[str, str]) -> list[str]:
        reply = await self.fetch(self.url("v1/models?limit=1000"), headers=headers)
        return responses_api.model_ids(reply)

    def _id_of(self, model: str) -> str:
        """The API takes none of Claude Code's aliases."""
        name = model.removesuffix("[1m]")
        if not (usual := models.CLAUDE_ALIASES.get(name.lower())):
            return name
        return self.variable(f"ANTHROPIC_DEFAULT_{name.upper()}_MODEL") or usual
