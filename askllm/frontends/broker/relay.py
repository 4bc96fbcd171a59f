"""One client's question: into the router, and its progress and outcome back."""

import contextlib
import io
import itertools
import json
import math
from pathlib import Path
from typing import Any

import trio

from askllm.actors.router import Router
from askllm.core.answer import CUT_OFF, Answer
from askllm.core.errors import AskError
from askllm.core.panel import Progress
from askllm.core.question import Question
from askllm.core.reader import Image, Reader, Reply
from askllm.core.text import well_formed
from askllm.providers.codex.broker import messages
from askllm.providers.codex.provider import Codex
from askllm.providers.codex.served import Relayed
from askllm.system.decoding import decode_as
from askllm.system.tasks import background_tasks
from askllm.system.websocket import Link, LinkClosedError

# The client's router words the outcome for the user, so this one's wording is taken off.
_FAILED = f"{Codex.spec.title} failed: "


async def relay(router: Router, request: messages.Ask, link: Link) -> None:
    """Ends when the outcome is sent, or when the client leaves, which interrupts the turn."""
    unsent = _Unsent()
    reader = _ClientsReader(unsent)

    async def ask() -> None:
        result = (await router.consult(_question(request, reader), unsent.hear)).result
        unsent.end(_failed(result) if isinstance(result, AskError) else _answered(result))

    async def watch_client() -> None:
        with contextlib.suppress(LinkClosedError):
            while answer := decode_as(messages.WAS_READ, await link.receive()):
                reader.hear(answer)
        tasks.cancel_scope.cancel()

    async with background_tasks() as tasks:
        tasks.start_soon(ask)
        tasks.start_soon(watch_client)
        with contextlib.closing(reader):
            while not unsent.outcome:
                for reply in await unsent.take():
                    await link.send(messages.encode(reply))
            await link.send(messages.encode(unsent.outcome))


class _ClientsReader:
    """The client reads, so that the filter, the receipt and the progress are its own."""

    def __init__(self, unsent: "_Unsent") -> None:
        self._unsent = unsent
        self._numbers = itertools.count()
        self._waiting: dict[int, trio.MemorySendChannel[Reply]] = {}
        self._is_closed = False

    async def call(self, tool: str, arguments: Any, *, takes_images: bool = False) -> Reply:
        if not self._is_closed:
            number = next(self._numbers)
            self._waiting[number], replies = trio.open_memory_channel[Reply](1)
            self._unsent.ask(messages.Read(number, well_formed(tool), json.dumps(arguments)))
            async for reply in replies:
                return reply
        return Reply("The call has ended.", is_error=True)

    def hear(self, answer: messages.WasRead) -> None:
        if waiter := self._waiting.pop(answer.number, None):
            image = Image(*answer.image) if answer.image else None
            waiter.send_nowait(Reply(answer.text, answer.is_error, image))

    def close(self) -> None:
        self._is_closed = True
        while self._waiting:
            self._waiting.popitem()[1].close()


class _Unsent:
    """Text gathers into one message while the client is behind, so it never exceeds an answer."""

    def __init__(self) -> None:
        self.outcome: messages.Answered | messages.Failed | None = None
        self._reset = False
        self._text = io.StringIO()
        self._reads: list[messages.Read] = []
        self._news = trio.Event()

    def ask(self, read: messages.Read) -> None:
        self._reads.append(read)
        self._news.set()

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
        replies += self._reads
        self._reads = []
        self._reset, self._text, self._news = False, io.StringIO(), trio.Event()
        return replies


def _question(request: messages.Ask, reader: Reader) -> Question:
    return Relayed(
        provider=Codex.spec.name,
        prompt=request.prompt,
        workspace=Path(request.workspace),
        model=request.model,
        effort=request.effort,
        output_schema=request.output_schema,
        no_fallback=True,
        timeout=math.inf,
        clients_browse=request.browse,
        reader=reader if request.browse == "filtered" else None,
        guide=request.guide,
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
