"""The arguments, input and events of the Grok Build CLI: for one turn, and as `grok agent`."""

import functools
import json
import re
from collections.abc import Callable
from typing import Any

import msgspec
from attrs import evolve

from askllm.core.errors import BadOutputError
from askllm.core.question import Question
from askllm.core.settings import Settings
from askllm.providers import events
from askllm.providers.acp import ACP_COUNTS, parse_stop
from askllm.providers.base import Attempt
from askllm.providers.events import busiest_model, tokens
from askllm.providers.failures import ending_for
from askllm.providers.grok import effort
from askllm.providers.one_shot import plain_prompt
from askllm.system.decoding import decode_as

ENVIRONMENT = dict.fromkeys(
    (
        # By default it pays for a summary of each turn,
        "GROK_TURN_SUMMARY",
        # starts other assistants' servers and hooks,
        "GROK_CLAUDE_MCPS_ENABLED",
        "GROK_CLAUDE_HOOKS_ENABLED",
        "GROK_CURSOR_MCPS_ENABLED",
        "GROK_CURSOR_HOOKS_ENABLED",
        # and retries for minutes, running a broken answer and the next one into a single text.
        "GROK_MAX_RETRIES",
        "GROK_TURN_TRANSIENT_RETRY",
    ),
    "0",
)

# The tool list is what stops writes: the sandbox leaves temporary folders writable.
TOOLS = ("read_file", "list_dir", "grep")
HIDDEN_TOOLS = ("search_tool", "use_tool")
RESTRICTIONS = ("--no-subagents", "--no-memory", "--disable-web-search", "--no-auto-update")
# Its sandbox will not start where docker.sock or one of its own files is a link, or without a
# bubblewrap that may make namespaces.
SANDBOX_FAILURE = re.compile(r"Refusing to start|\bbwrap: ")

_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "reasoning_tokens")
_MENTION = re.compile(r"@(?=(\S{1,4096}))")
_LINE_RANGE = re.compile(r"[:#]L?\d+(?:-L?\d+)?$")
_WORD_JOINER = "\u2060"


def arguments(
    attempt: Attempt,
    settings: Settings,
    prompt_file: str = "/dev/stdin",
    sandbox: str = "read-only",
) -> list[str]:
    argv = ["--prompt-file", prompt_file, "--verbatim", "--output-format", "streaming-json"]
    argv += ["--tools", ",".join(TOOLS), "--disallowed-tools", ",".join(HIDDEN_TOOLS)]
    argv += ["--sandbox", sandbox, *RESTRICTIONS, "--effort", effort(attempt.question, settings)]
    if attempt.model:
        argv += ["--model", attempt.model]
    if attempt.question.output_schema is not None:
        argv += ["--json-schema", json.dumps(attempt.question.output_schema)]
    return argv


def guarded_prompt(prompt: str, exists: Callable[[str], bool]) -> str:
    """The CLI inlines any file named after an `@`. No flag stops it, but an invisible mark does."""

    @functools.lru_cache
    def guard(word: str) -> str:
        bare = word.strip("\"'`").rstrip(".,;:!?)]}>\"'`")
        names = {word, bare, _LINE_RANGE.sub("", bare)} - {""}
        return "@" + _WORD_JOINER if any(map(exists, names)) else "@"

    return _MENTION.sub(lambda mention: guard(mention[1]), plain_prompt(prompt))


def model_ids(listing: str) -> list[str]:
    """The ids that `grok models` prints, as `* id (default)` and `- id`."""
    return re.findall(r"^[ \t]*[*-] (\S+)", listing, re.MULTILINE)


class _Line(msgspec.Struct, rename="camel"):
    type: str
    data: Any = None
    message: str = ""
    stop_reason: str = ""
    usage: Any = None
    model_usage: Any = None


_DECODER = msgspec.json.Decoder(_Line)


def parse(line: bytes) -> list[events.Event]:
    match decode_as(_DECODER, line):
        case _Line("text", str(text)):
            return [events.Text(text)]
        case _Line("tool_call"):
            return [events.NewMessage()]
        case _Line("error", message=message):
            return [ending_for(message)]
        case _Line("end", usage=usage, model_usage=by_model, stop_reason=reason):
            return [tokens(usage, *_COUNTS), *busiest_model(by_model), parse_stop(reason)]
    return []


# `grok agent` accepts --no-memory and ignores it, which would carry one call over into the next.
AGENT_ENVIRONMENT = ENVIRONMENT | {
    "GROK_MEMORY": "0",
    "GROK_SUBAGENTS": "0",
    "GROK_DISABLE_AUTOUPDATER": "1",
}
# Otherwise the model is told that a person is there to answer its questions.
GREETING = {"startupHints": {"nonInteractive": True}}
# `grok agent` ignores --tools, so each session's profile is what stops writes.
SESSION = {
    "agentProfile": {
        "name": "askllm",
        "description": "Reads the project and gives an opinion.",
        "tools": TOOLS,
        "disallowedTools": HIDDEN_TOOLS,
    }
}


def agent_arguments(attempt: Attempt, settings: Settings, sandbox: str = "read-only") -> list[str]:
    argv = ["--sandbox", sandbox, *RESTRICTIONS, "agent", "--no-leader"]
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
            # The one-shot mode counts them apart, and the two must agree.
            if used.input and used.cached:
                used = evolve(used, input=used.input - used.cached)
            return [used, *busiest_model(usage.get("modelUsage")), parse_stop(reason)]
        case {"stopReason": str(reason)}:
            return [parse_stop(reason)]
    return [events.Failed(BadOutputError("grok ended the turn without saying how"))]
