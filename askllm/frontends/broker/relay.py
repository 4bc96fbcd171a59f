"""One client's question: into the router, and its progress and outcome back."""

import contextlib
import io
import math
from pathlib import Path

import trio

from askllm.actors.router import Router
from askllm.core.answer import CUT_OFF, Answer
from askllm.core.errors import AskError
from askllm.core.panel import Progress
from askllm.core.question import Question
from askllm.providers.codex.broker import messages
from askllm.providers.codex.provider import Codex
from askllm.system.tasks import background_tasks
from askllm.system.websocket import Link, LinkClosedError

# The client's router words the outcome for the user, so this one's wording is taken off.
_FAILED = f"{Codex.spec.title} failed: "


async def relay(router: Router, request: messages.Ask, link: Link) -> None:
    """Ends when the outcome is sent, or when the client leaves, which interrupts the turn."""
    unsent = _Unsent()

    async def ask() -> None:
        result = (await router.consult(_question(request), unsent.hear)).result
        unsent.end(_failed(result) if isinstance(result, AskError) else _answered(result))

    async def watch_client() -> None:
        with contextlib.suppress(LinkClosedError):
            await link.receive()
        tasks.cancel_scope.cancel()

    async with background_tasks() as tasks:
        tasks.start_soon(ask)
        tasks.start_soon(watch_client)
        while not unsent.outcome:
            for reply in await unsent.take():
                await link.send(messages.encode(reply))
        await link.send(messages.encode(unsent.outcome))


class _Unsent:
    """Text gathers into one message while the client is behind, so it never exceeds an answer."""

    def __init__(self) -> None:
        self.outcome: messages.Answered | messages.Failed | None = None
        self._reset = False
        self._text = io.StringIO()
        self._news = trio.Event()

    def hear(self, progress: Progress) -> None:
        if progress.kind == "reset":
            self._reset, self._text = True, io.StringIO()
        elif progress.kind == "text":
            self._text.write(progress.text)
        self._news.set()

    def end(self, outcome: messages.Answered | messages.Failed) -> None:
        self.outcome = outcome
        self._news.set()

    async def take(self) -> list[messages.Reply]:
        await self._news.wait()
        replies: list[messages.Reply] = [messages.Reset()] if self._reset else []
        replies += [messages.Text(text)] if (text := self._text.getvalue()) else []
        self._reset, self._text, self._news = False, io.StringIO(), trio.Event()
        return replies


def _question(request: messages.Ask) -> Question:
    return Question(
        provider=Codex.spec.name,
        prompt=request.prompt,
        workspace=Path(request.workspace),
        model=request.model,
        effort=request.effort,
        output_schema=request.output_schema,
        no_fallback=True,
        timeout=math.inf,
    )


def _answered(answer: Answer) -> messages.Answered:
    usage, notices, cut_off = answer.usage, answer.warnings, None
    if answer.status == "partial":
        cut_off, notices = notices[0].removeprefix(CUT_OFF), notices[1:]
    tokens = (usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.thinking_tokens)
    return messages.Answered(
        answer.text, tokens, cut_off, answer.reported_model, notices, answer.timed_out
    )


def _failed(error: AskError) -> messages.Failed:
    return messages.Failed(type(error).__name__, error.cause.removeprefix(_FAILED), error.remedy)
