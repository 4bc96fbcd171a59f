"""The reader: the project as a model gets to see it, and a record of what it was given."""

import os
from collections import Counter
from collections.abc import Callable
from typing import Any

import msgspec
import trio
from attrs import evolve

from askllm.context.attachment import Piece
from askllm.context.exclusions import Exclusions
from askllm.context.files import ANY_SIZE, read_piece
from askllm.core.errors import AskError
from askllm.core.question import Question
from askllm.core.reader import Reply
from askllm.core.receipt import Omitted, Receipt, Sent
from askllm.core.settings import Settings

_GUIDES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")


class _Read(msgspec.Struct):
    path: str


class ProjectReader:
    """`seat` is the names under which a policy may list it. `on_use` hears "reading src/pay.py"."""

    def __init__(
        self,
        settings: Settings,
        question: Question,
        seat: tuple[str, ...],
        on_use: Callable[[str], None] = lambda activity: None,
    ) -> None:
        self._settings = settings
        self._question = question
        self._seat = seat
        self._on_use = on_use
        self._read = Counter[str]()
        self._refused: dict[Omitted, None] = {}
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True

    def listed_in(self, receipt: Receipt) -> Receipt:
        read = tuple(Sent(path, size) for path, size in self._read.items())
        return evolve(receipt, read=read, refused=tuple(self._refused))

    async def guide(self) -> str:
        """The project's notes for assistants, with a line that says what they are. May be ""."""
        for name in _GUIDES:
            if os.path.isfile(self._question.workspace / name):
                reply = await self.call("read", {"path": name})
                return "" if reply.is_error else f"The project's {name}:\n{reply.text}"
        return ""

    async def call(self, tool: str, arguments: Any, *, takes_images: bool = False) -> Reply:
        if self._is_closed or tool != "read":
            return Reply("This tool cannot be used now.", is_error=True)
        try:
            path = msgspec.convert(arguments, _Read).path
            item = await trio.to_thread.run_sync(self._piece, path)
        except (msgspec.ValidationError, AskError) as error:
            return Reply(str(error), is_error=True)
        if isinstance(item, Omitted):
            self._refused[item] = None
        else:
            self._read[item.path] += item.size
        self._on_use(f"reading {item.path}")
        if isinstance(item, Omitted):
            return Reply(f"{item.path} is withheld: {item.reason}.", is_error=True)
        return Reply(item.body or "The file is empty.")

    def _piece(self, path: str) -> Piece | Omitted:
        exclusions = Exclusions(self._settings, self._question.workspace)
        inside = exclusions.relative(os.path.normpath(exclusions.root / path))
        item = read_piece(exclusions, inside, ANY_SIZE)
        is_forbidden = isinstance(item, Piece) and item.policy.forbidding(self._seat)
        return Omitted(item.path, "excluded") if is_forbidden else item
