"""Any vendor's model through OpenRouter."""

from askllm.core import models
from askllm.core.question import EFFORTS, Question
from askllm.core.settings import Variable
from askllm.providers import chat_api
from askllm.providers.base import timeout_variable
from askllm.providers.conversation import Conversation
from askllm.providers.events import Parser
from askllm.providers.keyed import KeyedApi, api_spec, effort_at, schema_at
from askllm.providers.over_http import Body, without

BASE_URL = Variable(
    "OPENROUTER_BASE_URL", "Address of OpenRouter's API.", "https://openrouter.ai/api/v1"
)


class OpenRouter(KeyedApi):
    spec = api_spec(
        "OPENROUTER_API_KEY",
        BASE_URL,
        name="openrouter",
        title="OpenRouter",
        models=models.OPENROUTER,
        timeout=timeout_variable("OpenRouter", 600_000),
        efforts=EFFORTS[:5],
        vendor="openrouter",
        on_default_panel="if-alone",
        yields_to_endpoint=True,
    )
    dispensable = (effort_at("reasoning", "effort"), schema_at("response_format"))
    busy_statuses = (*KeyedApi.busy_statuses, 402)  # for credit that calls under way hold

    def request(self, talk: Conversation, question: Question) -> tuple[str, Body, Parser]:
        body = without(chat_api.request_body(talk), "stream_options")  # it always gives the usage
        if question.effort:
            body["reasoning"] = {"effort": question.effort}
        # For a model with a small window, it would drop the middle of a prompt in silence.
        body["plugins"] = [{"id": "context-compression", "enabled": False}]
        return self.url("chat/completions"), body, chat_api.ChatParser()
