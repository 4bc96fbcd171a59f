"""What is sent to an endpoint, and where."""

import re
from urllib.parse import urlsplit

from askllm.core.settings import SavedEndpoint
from askllm.providers import chat_api, events, responses_api
from askllm.providers.base import Attempt
from askllm.providers.over_http import Body, without

_SCHEMA_COMPLAINT = re.compile(r"response.format|schema|text\.format|structured.output", re.I)
_SCHEMA_DROPPED = "The server refused the answer's schema, so the model was not held to it."


def url(base_url: str, page: str) -> str:
    """A query stays, since Azure needs one. A page that was pasted in with the address goes."""
    address = urlsplit(base_url)
    root = re.sub(r"/(chat/completions|responses)$", "", address.path.rstrip("/"))
    return address._replace(path=f"{root}/{page}", fragment="").geturl()


def request_body(attempt: Attempt, endpoint: SavedEndpoint) -> Body:
    effort, cap = attempt.question.effort or endpoint.reasoning_effort, endpoint.max_output_tokens
    extras: Body
    if endpoint.api == "chat":
        body = chat_api.request_body(attempt)
        extras = {"reasoning_effort": effort, "max_tokens": cap}
    else:
        body = responses_api.request_body(attempt)
        extras = {"reasoning": effort and {"effort": effort}, "max_output_tokens": cap}
    extras["temperature"] = endpoint.temperature
    return body | {key: value for key, value in extras.items() if value is not None}


def amended(body: Body, complaint: str) -> tuple[Body, list[events.Notice]] | None:
    """`body` less one field that `complaint` names, so amending again and again comes to an end."""
    if "stream_options" in body and re.search("stream_options|include_usage", complaint):
        return without(body, "stream_options"), []
    if "max_tokens" in body and "max_completion_tokens" in complaint:  # OpenAI's reasoning models
        return without(body, "max_tokens") | {"max_completion_tokens": body["max_tokens"]}, []
    for field in ("response_format", "text"):
        if field in body and _SCHEMA_COMPLAINT.search(complaint):
            return without(body, field), [events.Notice(_SCHEMA_DROPPED)]
    return None


def truncation_notices(attempt: Attempt, tokens: events.Tokens) -> list[events.Notice]:
    """Ollama's /v1 drops what does not fit its window, and only the count of tokens shows it."""
    words = sum(len(message.content.split()) for message in attempt.messages)
    # A word takes at least about one token. Some servers count cached tokens apart.
    if not tokens.input or words < 1000 or tokens.input + (tokens.cached or 0) > 0.8 * words:
        return []
    return [
        events.Notice(
            f"The server counted {tokens.input:,} tokens in a prompt of {words:,} words, so the "
            "model may not have seen all of it. Send less, or raise the server's context length."
        )
    ]
