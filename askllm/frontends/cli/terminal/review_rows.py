"""A live row for each reviewer. Its answer is JSON, so the row tells of the findings instead."""

import re
from contextlib import AbstractAsyncContextManager

from rich.console import Console

from askllm.core.errors import AskError
from askllm.core.panel import Outcome
from askllm.core.progress import Listener
from askllm.core.text import counted
from askllm.features.review.prompt import read_opinion
from askllm.frontends.cli.terminal.rows import seat_rows

_TITLE = re.compile(r'"title"\s*:\s*"((?:[^"\\]|\\.)*)')


def review_rows(console: Console) -> AbstractAsyncContextManager[Listener]:
    return seat_rows(console, _latest_finding, _ending)


def _latest_finding(text: str, room: int) -> str:
    if titles := _TITLE.findall(text):
        return f"{len(titles)}. {titles[-1]}"[:room]
    return "writing" if text else "reading"


def _ending(outcome: Outcome) -> tuple[str, str]:
    result = outcome.result
    if isinstance(result, AskError):
        return "failed", str(result)
    try:
        payload = read_opinion(result.text)
    except AskError as error:
        return "failed", str(error)
    return "partial" if payload.gaps else result.status, counted(payload.count, "finding")
