"""The arguments, input and replies of the Grok Build CLI.

Always `grok agent`: its one-shot mode can be given no MCP server, nor be kept from the user's own.
"""

import functools
import re
from collections.abc import Callable
from typing import Any

from attrs import evolve

from askllm.core.errors import BadOutputError
from askllm.core.question import Question
from askllm.core.settings import Settings
from askllm.providers import events
from askllm.providers.acp import ACP_COUNTS, parse_stop
from askllm.providers.base import Attempt
from askllm.providers.events import busiest_model, tokens
from askllm.providers.grok import effort
from askllm.providers.one_shot import plain_prompt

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
        # It accepts --no-memory and ignores it, which would carry one call over into the next.
        "GROK_MEMORY",
        "GROK_SUBAGENTS",
    ),
    "0",
) | {"GROK_DISABLE_AUTOUPDATER": "1"}

# The tool list is what stops writes: the sandbox leaves temporary folders writable.
TOOLS = ("read_file", "list_dir", "grep")
MCP_TOOLS = ("search_tool", "use_tool")
RESTRICTIONS = ("--no-subagents", "--no-memory", "--disable-web-search", "--no-auto-update")
# Its sandbox will not start where docker.sock or one of its own files is a link, or without a
# bubblewrap that may make namespaces.
SANDBOX_FAILURE = re.compile(r"Refusing to start|\bbwrap: ")

_MENTION = re.compile(r"@(?=(\S{1,4096}))")
_LINE_RANGE = re.compile(r"[:#]L?\d+(?:-L?\d+)?$")
_WORD_JOINER = "\u2060"


def arguments(attempt: Attempt, settings: Settings, sandbox: str = "read-only") -> list[str]:
    argv = ["--sandbox", sandbox, *RESTRICTIONS, "agent", "--no-leader"]
    argv += ["--effort", effort(attempt.question, settings)]
    if attempt.model:
        argv += ["--model", attempt.model]
    return [*argv, "stdio"]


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


def profile(tools: tuple[str, ...], hidden: tuple[str, ...]) -> dict[str, Any]:
    """`grok agent` ignores --tools, so each session's profile is what stops writes."""
    about = "Reads the project and gives an opinion."
    return {"name": "askllm", "description": about, "tools": tools, "disallowedTools": hidden}


# Otherwise the model is told that a person is there to answer its questions.
GREETING = {"startupHints": {"nonInteractive": True}}
NATIVE_SESSION = {"agentProfile": profile(TOOLS, MCP_TOOLS)}


def model_of(opened: Any) -> str | None:
    match opened:
        case {"models": {"currentModelId": str(model)}}:
            return model
    return None


def prompt_options(question: Question) -> dict[str, Any]:
    """Unless it is verbatim, a prompt is cut near 100 kB."""
    schema = {} if question.output_schema is None else {"outputSchema": question.output_schema}
    return {"verbatim": True, **schema}


def parse_reply(raw: Any) -> list[events.Event]:
    match raw:
        case {"stopReason": str(reason), "_meta": {"usage": dict(usage)}}:
            used = tokens(usage, *ACP_COUNTS, "reasoningTokens", total="totalTokens")
            # As its one-shot mode counts them.
            if used.input and used.cached:
                used = evolve(used, input=used.input - used.cached)
            return [used, *busiest_model(usage.get("modelUsage")), parse_stop(reason)]
        case {"stopReason": str(reason)}:
            return [parse_stop(reason)]
    return [events.Failed(BadOutputError("grok ended the turn without saying how"))]
