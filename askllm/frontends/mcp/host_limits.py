"""How long each host waits for a call, and how much of a result it shows its model."""

import re

from attrs import evolve

from askllm.core.requests import Limits
from askllm.core.settings import Settings, Variable, positive_number

WAIT = Variable(
    "ASK_LLM_WAIT_MS", "How long a call blocks before it hands out a job id. Default: by host."
)
PAGE = Variable(
    "ASK_LLM_PAGE_CHARS", "The size of a page of a result, at least 1,000. Default: by host."
)

SMALLEST_PAGE = 1000


_HOSTS = (  # by the first words of `clientInfo.name`, in lower case
    # Cuts at 50,000 characters or 25,000 tokens. Waits for hours.
    ("claude-code", Limits(page_bytes=40_000)),
    # Gives up at 300 s. Cuts at 48,000 bytes, but at 10,000 to 12,000 on some models.
    ("codex-mcp-client", Limits(270, 9_500)),
    # Gives up at 600 s, and cuts at 40,000 characters, counting the tags that it adds.
    ("gemini-cli-mcp-client", Limits(540, 39_000)),
    # Cuts at 20,000 bytes of the text and the fields together.
    ("grok-shell", Limits(page_bytes=19_500, shows_both=True)),
    # Cuts at 51,200 bytes or 2,000 lines.
    ("opencode", Limits(page_bytes=50_000, page_lines=1_990)),
    # Cuts at 20,480 bytes.
    ("pi", Limits(page_bytes=20_000)),
    # Claude Desktop and Cursor give up after as little as 60 s. The first cuts at 1 MB, which
    # has to hold both halves of a result.
    ("claude-ai", Limits(50, 450_000)),
    ("cursor", Limits(50)),
    ("antigravity", Limits(150)),  # gives up at about 180 s
)
# With which a user lowers a host's limit, and what that limit is otherwise. The first set wins.
_HOST_VARIABLES = {
    "claude-code": {"MAX_MCP_OUTPUT_TOKENS": 25_000},
    "grok-shell": {"GROK_MAX_MCP_OUTPUT_BYTES": 20_000, "MAX_MCP_OUTPUT_BYTES": 20_000},
}
_PATIENT_CODEX = (0, 177)  # the oldest release known to wait 300 s; earlier ones gave up at 60


def limits_for(name: str, version: str, settings: Settings) -> Limits:
    known = (each for each in _HOSTS if re.match(rf"{each[0]}(?![a-z])", name.lower()))
    host, limits = next(known, ("", Limits()))
    for variable, usual in _HOST_VARIABLES.get(host, {}).items():
        if chosen := positive_number(settings.environ.get(variable, "")):
            lowered = limits.page_bytes * min(chosen / usual, 1)
            limits = evolve(limits, page_bytes=max(lowered, SMALLEST_PAGE))
            break
    release = tuple(map(int, re.findall(r"[0-9]{1,9}", version)[:2]))
    if name == "codex-mcp-client" and release < _PATIENT_CODEX:
        limits = evolve(limits, seconds=50)
    if milliseconds := positive_number(settings.given(WAIT)):
        limits = evolve(limits, seconds=milliseconds / 1000)
    if size := positive_number(settings.given(PAGE)):
        limits = evolve(limits, page_bytes=max(size, SMALLEST_PAGE))
    return limits
