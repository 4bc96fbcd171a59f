"""What is stored of a call: its words without their secrets, and no attached code."""

from typing import Any

import trio

from askllm.context.secrets import redact
from askllm.core.job import Brief
from askllm.core.text import well_formed
from askllm.service.jobs.work import Work

_TITLE_CHARS = 100
_QUICK_CHARS = 16_000  # holds the longest private key, and is filtered faster than a thread starts


def scrub(text: str) -> str:
    return redact(well_formed(text)).text


def title_of(prompt: str) -> str:
    words = " ".join(scrub(prompt[:_QUICK_CHARS]).split())
    return words if len(words) <= _TITLE_CHARS else f"{words[: _TITLE_CHARS - 1]}…"


async def brief_of(work: Work[Any]) -> Brief:
    text, is_quick = work.prompt, len(work.prompt) <= _QUICK_CHARS
    return Brief(
        prompt=scrub(text) if is_quick else await trio.to_thread.run_sync(scrub, text),
        workspace=work.workspace,
        files=work.code.files,
        diff=work.code.diff,
        digests=work.code.digests,
        pin=work.code.pin,
        follows=work.follows,
    )
