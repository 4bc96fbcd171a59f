"""Codex's own record of a thread.

A resumed `codex exec` reports the tokens of the whole thread. Only this file tells how many of
them belong to earlier turns.
"""

import contextlib
from pathlib import Path

from askllm.providers import events
from askllm.providers.codex.wire import COUNTS
from askllm.providers.usage import tokens
from askllm.system.decoding import ANY_JSON, decode_as


def tokens_so_far(codex_home: Path, thread: str) -> events.Tokens:
    total = events.Tokens()
    with contextlib.suppress(OSError):
        for path in codex_home.glob(f"sessions/*/*/*/rollout-*-{thread.lower()}.jsonl"):
            with path.open("rb") as lines:
                for line in lines:
                    match decode_as(ANY_JSON, line) if b'"token_count"' in line else None:
                        case {"payload": {"info": {"total_token_usage": usage}}}:
                            total = tokens(usage, *COUNTS)
    return total
