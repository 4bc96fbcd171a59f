"""What is said to `grok agent`, the Grok Build CLI's long-lived mode, over ACP."""

from typing import Any

from attrs import evolve

from askllm.core.errors import BadOutputError
from askllm.core.question import Question
from askllm.core.settings import Settings
from askllm.providers import events
from askllm.providers.acp import ACP_COUNTS, parse_stop
from askllm.providers.base import Attempt
from askllm.providers.grok import wire
from askllm.providers.grok.common import effort
from askllm.providers.usage import busiest_model, tokens

# This mode accepts --no-memory and ignores it, which would carry one call over into the next.
ENVIRONMENT = wire.ENVIRONMENT | {
    "GROK_MEMORY": "0",
    "GROK_SUBAGENTS": "0",
    "GROK_DISABLE_AUTOUPDATER": "1",
}
# Otherwise the model is told that a person is there to answer its questions.
GREETING = {"startupHints": {"nonInteractive": True}}
# This mode ignores --tools, so each session's profile is what stops writes.
SESSION = {
    "agentProfile": {
        "name": "askllm",
        "description": "Reads the project and gives an opinion.",
        "tools": wire.TOOLS,
        "disallowedTools": wire.HIDDEN_TOOLS,
    }
}


def arguments(attempt: Attempt, settings: Settings, sandbox: str = "read-only") -> list[str]:
    argv = ["--sandbox", sandbox, *wire.RESTRICTIONS, "agent", "--no-leader"]
    argv += ["--effort", effort(attempt.question, settings)]
    if attempt.model:
        argv += ["--model", attempt.model]
    return [*argv, "stdio"]


def prompt_options(question: Question) -> dict[str, Any]:
    """Unless it is verbatim, a prompt is cut near 100 kB."""
    schema = {} if question.output_schema is None else {"outputSchema": question.output_schema}
    return {"verbatim": True, **schema}


def parse_reply(raw: Any) -> list[events.Event]:
    match raw:
        case {"stopReason": str(reason), "_meta": {"usage": dict(usage)}}:
            used = tokens(usage, *ACP_COUNTS, "reasoningTokens")
            if (
                used.input and used.cached
            ):  # the one-shot mode counts them apart; the two must agree
                used = evolve(used, input=used.input - used.cached)
            return [used, *busiest_model(usage.get("modelUsage")), parse_stop(reason)]
        case {"stopReason": str(reason)}:
            return [parse_stop(reason)]
    return [events.Failed(BadOutputError("grok ended the turn without saying how"))]
