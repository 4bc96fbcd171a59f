"""Codex's models through OpenAI's Responses API."""

from itertools import pairwise
from pathlib import Path

from askllm.core.errors import AuthError
from askllm.core.question import EFFORTS, Question
from askllm.core.settings import Variable
from askllm.providers import responses_api
from askllm.providers.codex import own_tools, wire
from askllm.providers.codex.config import UserConfig
from askllm.providers.codex.provider import Codex
from askllm.providers.conversation import Conversation
from askllm.providers.events import Parser
from askllm.providers.keyed import KeyedApi, beside, effort_at, schema_at
from askllm.providers.over_http import Body

BASE_URL = Variable("OPENAI_BASE_URL", "Address of OpenAI's API.", "https://api.openai.com/v1")

_KEY = "OPENAI_API_KEY"
_OLD_BASE_URL = "OPENAI_API_BASE"
# Each header's variable in OpenAI's libraries, then in Codex.
_ACCOUNT = {
    "OpenAI-Organization": ("OPENAI_ORG_ID", "OPENAI_ORGANIZATION"),
    "OpenAI-Project": ("OPENAI_PROJECT_ID", "OPENAI_PROJECT"),
}


class OpenAiApi(KeyedApi):
    spec = beside(
        Codex.spec,
        "openai-api",
        _KEY,
        BASE_URL,
        options=frozenset({"sessionId", "reasoningEffort", "includeDirs", "preferred", "sandbox"}),
        efforts=EFFORTS[:5],
        effort_choice=wire.EFFORT,
        ping_effort="low",
        vendor="openai",
        variables=("OPENAI_CUSTOM_HEADERS", _OLD_BASE_URL, "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
    )
    header_variable = "OPENAI_CUSTOM_HEADERS"
    dispensable = (effort_at("reasoning", r"effort|'reasoning'"), schema_at("text"))

    def credentials(self) -> dict[str, str]:
        headers = self.bearer(_KEY)
        for header, names in _ACCOUNT.items():
            if name := next(filter(self.variable, names), None):
                headers[header] = self.key(name)
        return headers

    def other_gateway(self, workspace: Path) -> str:
        """A project's config cannot choose one."""
        if self.variable(_OLD_BASE_URL):
            return _OLD_BASE_URL
        config = UserConfig.read(self.settings.environ)  # which Codex's editor extension obeys too
        is_elsewhere = config.provider != "openai" or config.table.get("openai_base_url")
        return str(config.home / "config.toml") if is_elsewhere else ""

    def withheld(self, question: Question) -> tuple[str, ...]:
        return own_tools.withheld(question.workspace, self.settings.environ)

    def request(self, talk: Conversation, question: Question) -> tuple[str, Body, Parser]:
        body, effort = responses_api.request_body(talk), wire.effort(question, self.settings)
        body["reasoning"] = {"effort": "max" if effort == "ultra" else effort}  # Codex's own level
        for item, following in pairwise(body["input"] if talk.rounds else ()):
            is_call = isinstance(following, dict) and following.get("type") == "function_call"
            if is_call and isinstance(item, dict) and item.get("role") == "assistant":
                item["phase"] = "commentary"  # or the model may take it for its answer
        return self.url("responses"), body, responses_api.parse

    async def model_ids(self, headers: dict[str, str]) -> list[str] | None:
        try:
            return await super().model_ids(headers)
        except AuthError as error:
            if "api.model.read" in error.cause:  # a restricted key, which may still ask
                return None
            raise
