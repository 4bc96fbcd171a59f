"""The arguments and input of a headless agy run."""

import json
import math
import re

from attrs import frozen

from askllm.core.errors import InvalidInputError
from askllm.providers.antigravity import versions
from askllm.providers.antigravity.versions import Version
from askllm.system.arguments import longest_argument

ARGUMENT_BYTES = longest_argument()
# agy drops whatever follows the first 192,000 bytes of a message, and still reports success.
PROMPT_BYTES = 190_000

# Coming first, it also keeps a prompt from being read as a flag or a slash command.
_NOTE = (
    "You are asked for analysis only. Change no file and run no command. "
    "Leave files that hold secrets, such as .env and keys, unread."
)
_DENY_OVERLAY = {"agentMode": "", "permissions": {"deny": ["write_file(*)", "command(*)"]}}
_TIER = re.compile(r"-(?:low|medium|x?high)$|\((?:low|medium|x?high|thinking)\)$", re.IGNORECASE)


@frozen(kw_only=True)
class Request:
    prompt: str
    model: str | None
    effort: str | None
    folders: tuple[str, ...]
    seconds: int
    sandbox: bool


def command_line(request: Request, version: Version) -> tuple[list[str], bytes]:
    """The arguments, and what goes to stdin."""
    prompt = f"{_NOTE}\n\n{request.prompt}"
    argv, stdin = ["-p", prompt, "--output-format", "json"], b""
    if len(prompt.encode()) > ARGUMENT_BYTES or "\0" in prompt:
        if version < versions.STDIN:
            raise InvalidInputError(
                f"agy {version} takes the prompt as one argument, which can hold no NUL and at "
                f"most {ARGUMENT_BYTES:,} bytes, and this one has {len(prompt.encode()):,}",
                "Send less, or run `agy update`.",
            )
        argv = ["--input-format", "stream-json", "--output-format", "stream-json"]
        event = {"event": "user", "message": {"content": prompt}}
        stdin = json.dumps(event, ensure_ascii=False).encode() + b"\n"
    for folder in request.folders:
        argv += ["--add-dir", folder]
    if request.model:
        argv += ["--model", request.model]
    if request.effort:
        argv += ["--effort", request.effort]
    argv += ["--print-timeout", f"{request.seconds}s"]
    if version >= versions.NO_SLASH_COMMANDS:
        argv.append("--disable-slash-commands")
    if request.sandbox:
        argv.append("--sandbox")
    if version >= versions.DENY_RULES:
        argv += ["--settings", json.dumps(_DENY_OVERLAY, separators=(",", ":"))]
    return argv, stdin


def print_timeout(time_limit: float, margin: int) -> int:
    """A little under our own limit, so that agy can hand over what it has so far."""
    seconds = math.ceil(min(time_limit, 86_400))
    return seconds - margin if seconds > margin + 1 else max(1, seconds)


def holds_tier(model: str | None) -> bool:
    """agy rejects `--effort` beside such a name."""
    return bool(model and _TIER.search(model))
