"""Gemini CLI's arguments, and the reply that ends its turn.

Always ACP: the one-shot mode starts no sooner, changes the spacing around every `@` in a diff,
and loses whatever output is still queued when it exits.
"""

import re
from pathlib import Path
from typing import Any

import msgspec

from askllm.core.errors import AskError, AuthError, BadOutputError, InvalidInputError
from askllm.core.reader import SERVER
from askllm.core.settings import Settings, Variable
from askllm.providers import events
from askllm.providers.acp import ACP_COUNTS, parse_stop
from askllm.providers.base import Attempt
from askllm.providers.events import busiest_model, tokens
from askllm.system.decoding import convert_to

REQUIRE_TRUST = Variable(
    "ASK_GEMINI_REQUIRE_WORKSPACE_TRUST",
    "`1` gives Gemini a project's notes, such as `GEMINI.md`, only if you trust its folder.",
)
POLICY = Path(__file__).with_name("read-only.toml")
READER_POLICY = Path(__file__).with_name("reader.toml")
ENVIRONMENT = {
    "GEMINI_CLI_NO_RELAUNCH": "true",  # or it starts itself a second time, which doubles the wait
    "GEMINI_SANDBOX": "false",  # or it waits for the end of stdin, to hand that to a container
    "NO_BROWSER": "true",  # or it opens one when its login has expired, and waits
}

COMMAND_MARKS = "/$"

_NEAR_OUTPUT_LIMIT = 65_000  # Gemini models stop at 65,536 tokens


def arguments(attempt: Attempt, settings: Settings, *, may_trust: bool = True) -> list[str]:
    """`--skip-trust` lets it read GEMINI.md, but also a project's `.env` and, later, its hooks."""
    is_native = attempt.browse == "native"
    policy = POLICY if is_native else READER_POLICY
    server = SERVER if attempt.browse == "filtered" else "none"
    argv = ["--acp", "--approval-mode", "default", "--policy", str(policy)]
    argv += ["--allowed-mcp-server-names", server, "-e", "none"]
    if attempt.model:
        argv += ["-m", attempt.model]
    if is_native:
        if may_trust and not settings.flag(REQUIRE_TRUST):
            argv.append("--skip-trust")
        for folder in attempt.question.include_dirs or ():
            argv += ["--include-directories", folder]
    return argv


def obstacle(line: bytes) -> AskError | None:
    """Without a valid login it prints an address to visit, and waits for a code on stdin."""
    if b"URL to authorize the application" in line and b'"jsonrpc"' not in line:
        return AuthError("its Google login has expired, or Google could not be reached to renew it")
    return None


def model_ids(listing: str) -> list[str]:
    """The ids that `gemini --list-models` prints, as `id (label)`.

    It adds `-customtools` by itself to the one model that has such a variant.
    """
    return re.findall(r"^(\S+?)(?:-customtools)? \(.*\)$", listing, re.MULTILINE)


class _ModelUsage(msgspec.Struct):
    model: str
    token_count: Any = None


class _Quota(msgspec.Struct):
    model_usage: list[_ModelUsage] = []


class _Meta(msgspec.Struct):
    quota: _Quota


class _Reply(msgspec.Struct, rename="camel"):
    stop_reason: str
    usage: Any = None
    meta: Any = msgspec.field(default=None, name="_meta")


def parse_reply(
    raw: Any, asked: str | None = None, *, broke_off: bool = False
) -> list[events.Event]:
    reply = convert_to(_Reply, raw)
    if not reply:
        return [events.Failed(BadOutputError("gemini ended the turn without saying how"))]
    used, meta = tokens(reply.usage, *ACP_COUNTS, "thoughtTokens"), convert_to(_Meta, reply.meta)
    by_model = {entry.model: entry.token_count for entry in meta.quota.model_usage} if meta else {}
    found = [used, *busiest_model(by_model, of_turn=True), *_substitution(asked, list(by_model))]
    if reply.stop_reason == "max_tokens":  # it says so of the input, before it asks the model
        words = "the prompt and the files that it read exceed the model's context window"
        return [events.Failed(InvalidInputError(words))]
    if reply.stop_reason == "end_turn" and (cause := _hidden_cut_off(used, broke_off)):
        return [*found, events.Finished(cause)]
    return [*found, parse_stop(reply.stop_reason)]


def _substitution(asked: str | None, used: list[str]) -> list[events.Event]:
    """It puts an older model in the place of a preview that the account lacks, without a word."""
    if not (asked and used and re.match(r"gemini-\d", asked)):  # other names are aliases
        return []
    if any(re.match(f"{re.escape(asked)}(?!-lite)", name) for name in used):
        return []
    return [events.Notice(f"Gemini CLI asked {' and '.join(used)} in place of {asked}.")]


def _hidden_cut_off(used: events.Tokens, broke_off: bool) -> str | None:
    """The CLI says `end_turn` for a capped or broken stream too. Only the counts tell."""
    produced = (used.output or 0) + (used.thinking or 0)
    if produced >= _NEAR_OUTPUT_LIMIT:
        return f"at {produced:,} tokens, the model has probably reached its output token limit"
    if broke_off or used.input == 0:  # after a tool call, the counts are the earlier reply's
        return "the model's reply broke off or was blocked"
    return None
