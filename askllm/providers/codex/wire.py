"""The arguments and events of `codex exec`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import msgspec

from askllm.core.question import EFFORTS, Effort, Question
from askllm.core.reader import INSTRUCTIONS, SERVER
from askllm.core.settings import Settings, Variable
from askllm.providers import events
from askllm.providers.base import Attempt
from askllm.providers.codex import own_tools
from askllm.providers.events import tokens
from askllm.providers.failures import classify, ending_for
from askllm.system.decoding import decode_as

EFFORT = Variable("ASK_CODEX_REASONING_EFFORT", "Codex effort when a call names none.", "medium")
LOAD_USER_CONFIG = Variable(
    "ASK_CODEX_LOAD_USER_CONFIG",
    "`1` lets Codex load your configuration, MCP servers and rules, where it browses natively.",
)

IGNORE_CONFIG = "--ignore-user-config"
# With a ChatGPT login, apps act on the user's mail and repositories, beyond any sandbox. Set by
# -c, which unlike --disable passes over a feature that a release does not have.
NO_APPS = ("-c", "features.apps=false")
# Otherwise it waits for a lost network without end, and the time limit hides the cause.
BOUNDED_RETRIES = ("-c", "features.unbounded_connection_retries=false")

READER_TOKEN = "ASKLLM_READER_TOKEN"
READER_FAILED = "required MCP servers failed to initialize"  # said before any model is asked

COUNTS = ("input_tokens", "output_tokens", "cached_input_tokens", "reasoning_output_tokens")
WRITTEN = "cache_write_input_tokens"
_RECONNECTING = re.compile(r"Reconnecting\.\.\. (\d{1,6})/\d+ \((.*)\)", re.DOTALL)


def effort(question: Question, settings: Settings) -> Effort:
    chosen = question.effort or settings.text(EFFORT).lower()
    return cast(Effort, chosen if chosen in EFFORTS else EFFORT.default)


def loads_user_config(attempt: Attempt, settings: Settings) -> bool:
    """The user's MCP servers and hooks could read anything, past the filter."""
    return attempt.browse == "native" and settings.flag(LOAD_USER_CONFIG)


def reader_settings(url: str) -> dict[str, Any]:
    server = {
        "url": url,
        "bearer_token_env_var": READER_TOKEN,
        "required": True,
        "default_tools_approval_mode": "approve",
        "supports_parallel_tool_calls": True,
        "tool_timeout_sec": 86_400,  # the call has a time limit of its own
    }
    return {f"mcp_servers.{SERVER}": server, "developer_instructions": INSTRUCTIONS}


def arguments(
    attempt: Attempt,
    settings: Settings,
    schema_file: Path | None = None,
    config: Sequence[str] = (IGNORE_CONFIG,),
) -> list[str]:
    """`config` says what becomes of the user's config.toml."""
    question = attempt.question
    sandbox = question.sandbox or "read-only"
    if question.session_id:
        argv = ["exec", "resume", "-c", f'sandbox_mode="{sandbox}"']  # resume has no --sandbox
    else:
        argv = ["exec", "--sandbox", sandbox]
    argv += ["--json", "--skip-git-repo-check"]
    if not loads_user_config(attempt, settings):
        argv += [*config, "--ignore-rules", *NO_APPS]
    argv += ["--disable", "plugins", "-c", 'approval_policy="never"']
    argv += ["-c", "analytics.enabled=false", *BOUNDED_RETRIES]
    argv += ["-c", f'model_reasoning_effort="{effort(question, settings)}"']
    if attempt.model:
        argv += ["-m", attempt.model]
    if question.session_id is None:
        argv.append("--ephemeral")
    if schema_file:
        argv += ["--output-schema", str(schema_file)]
    if attempt.browse == "native":
        argv += [word for folder in question.include_dirs or () for word in ("--add-dir", folder)]
    return [*argv, question.session_id, "-"] if question.session_id else [*argv, "-"]


class _Item(msgspec.Struct):
    type: str
    text: str = ""
    phase: str | None = None
    server: str = ""


class _Error(msgspec.Struct):
    message: str = ""


class _Line(msgspec.Struct):
    type: str
    thread_id: str = ""
    item: _Item | None = None
    usage: Any = None
    error: _Error | None = None
    message: str = ""


_DECODER = msgspec.json.Decoder(_Line)


def message_event(text: str, phase: str | None) -> events.Event:
    """A message that another follows was commentary, unless it is marked as part of the answer."""
    return events.AnswerPart(text) if phase == "partial_answer" else events.FinalMessage(text)


def retry_event(words: str, attempt: int) -> events.Event:
    """Codex spends 7 s on retries even where the service asks for payment."""
    error = classify(words)
    return events.Failed(error) if "status 402" in words else events.Retrying(error, attempt)


def parse(line: bytes, *, ephemeral: bool = False, native: bool = False) -> list[events.Event]:
    """An ephemeral thread has an id too, but cannot be resumed."""
    match decode_as(_DECODER, line):
        case _Line(item=_Item(kind, server=server)) if not native and (
            breach := own_tools.ran(kind, server)
        ):
            return [events.Failed(breach)]
        case _Line("thread.started", thread_id=thread) if thread and not ephemeral:
            return [events.SessionOpened(thread)]
        case _Line("item.completed", item=_Item("agent_message", text, phase)) if text.strip():
            return [message_event(text, phase)]
        case _Line("turn.completed", usage=usage):
            return [tokens(usage, *COUNTS, written=WRITTEN), events.Finished()]
        case _Line("turn.failed", error=error, message=message):
            return [ending_for(error.message if error else message)]
        case _Line("error", message=message) if retry := _RECONNECTING.match(message):
            return [retry_event(retry[2], int(retry[1]))]
    return []


class _Model(msgspec.Struct):
    slug: str
    visibility: str = "list"
    input_modalities: tuple[str, ...] = ("text", "image")


class _Catalogue(msgspec.Struct):
    models: list[_Model]


def blind_models(output: str) -> list[str] | None:
    """Those for which Codex takes images out of a prompt, and tells only the model."""
    catalogue = decode_as(msgspec.json.Decoder(_Catalogue), output.encode())
    if catalogue is None:
        return None
    return [model.slug for model in catalogue.models if "image" not in model.input_modalities]


def listed_models(output: str) -> list[str] | None:
    """The models in the output of `codex debug models` that Codex offers its users."""
    catalogue = decode_as(msgspec.json.Decoder(_Catalogue), output.encode())
    if catalogue is None:
        return None
    return [model.slug for model in catalogue.models if model.visibility == "list"]
