"""The reader: the project as a model gets to see it, and a record of what it was given.

Every call builds one and most never use it, so the tools are imported on first use.
"""

import contextlib
import logging
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import trio
from attrs import evolve

from askllm.core.errors import AskError
from askllm.core.question import Question
from askllm.core.reader import TOOLS, Reply
from askllm.core.receipt import Omitted, Receipt, Redaction, Sent
from askllm.core.settings import Settings
from askllm.core.text import inert, shortened, well_formed

if TYPE_CHECKING:
    from askllm.context.pages import Served
    from askllm.context.trees import Tree
    from askllm.context.visibility import Visibility

SECONDS = 60  # for one use of a tool, with its wait
AT_ONCE = 4
GUIDE_BYTES = 32_000
MOST_REFUSED = 200  # on a receipt

_log = logging.getLogger(__name__)

_GUIDES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_CLOSED = Reply("This call has ended, so the project can no longer be read.", is_error=True)


class ProjectReader:
    """`seat` is the names under which a policy may list it. `on_use` hears "reading src/pay.py".

    `own_rules` gives the gitignore patterns of what the seat's CLI has been told not to read.
    """

    def __init__(
        self,
        settings: Settings,
        question: Question,
        seat: tuple[str, ...],
        on_use: Callable[[str], None] = lambda activity: None,
        own_rules: Callable[[], Sequence[str]] = tuple,
    ) -> None:
        self._settings = settings
        self._question = question
        self._seat = seat
        self._on_use = on_use
        self._own_rules = own_rules
        self._read = Counter[str]()
        self._refused: dict[Omitted, None] = {}
        self._redactions: dict[Redaction, None] = {}
        self._tree: Tree | None = None
        self._opening = trio.Lock()
        self._turns = trio.Semaphore(AT_ONCE)
        self._running: set[trio.CancelScope] = set()
        self._is_closed = False

    def close(self) -> None:
        self._is_closed, self._tree = True, None
        for scope in self._running:
            scope.cancel()

    def listed_in(self, receipt: Receipt) -> Receipt:
        return evolve(
            receipt,
            read=tuple(Sent(path, size) for path, size in self._read.items()),
            refused=tuple(self._refused),
            redactions=tuple(dict.fromkeys((*receipt.redactions, *self._redactions))),
        )

    async def guide(self) -> str:
        """The project's notes for assistants, with a line that says what they are. May be ""."""
        for name in _GUIDES:
            if os.path.isfile(os.path.join(self._question.workspace, name)):
                reply = await self._guarded(partial(self._guide, name))
                if not reply.is_error:
                    return reply.text
        return ""

    async def call(self, tool: str, arguments: Any, *, takes_images: bool = False) -> Reply:
        names = [one.name for one in TOOLS]
        if tool not in names:
            return Reply(f"There is no such tool. Use {', '.join(names)}.", is_error=True)
        activity = ""

        async def use() -> "Served":
            nonlocal activity
            from askllm.context.reader_tools import Arguments, activity_of, serve

            given, tree = Arguments(arguments), await self._opened()
            activity = shortened(inert(well_formed(activity_of(tree, tool, given))), 100)
            return await serve(tree, tool, given, takes_images)

        reply = await self._guarded(use)
        if activity and not self._is_closed:
            self._on_use(activity)
        return reply

    async def _guarded(self, work: Callable[[], Awaitable["Served"]]) -> Reply:
        """Whatever goes wrong is a reply. An error's own words are not filtered, so they stay."""
        from askllm.context.pages import RefusalError

        if self._is_closed:
            return _CLOSED
        scope = trio.move_on_after(SECONDS)
        self._running.add(scope)
        failure = f"That was stopped at its limit of {SECONDS} s. Ask for less."
        try:
            with scope:
                async with self._turns:
                    served = await work()
                return _CLOSED if self._is_closed else self._recorded(served)
        except RefusalError as error:
            failure = well_formed(str(error))
        except AskError as error:
            _log.warning("the reader cannot read the project: %s", error)
            failure = "That cannot be read: git failed, or an .askllm.toml has a mistake."
        except Exception:
            _log.exception("a tool of the reader failed")
            failure = "The tool failed, through a fault in askllm. Try another way."
        finally:
            self._running.discard(scope)
        return _CLOSED if self._is_closed else Reply(failure, is_error=True)

    def _recorded(self, served: "Served") -> Reply:
        for sent in served.read:
            self._read[sent.path] += sent.bytes
        room = MOST_REFUSED - len(self._refused)
        self._refused |= dict.fromkeys(served.refused[:room])
        self._redactions |= dict.fromkeys(served.redactions)
        return served.reply

    def _visibility(self) -> "Visibility":
        from askllm.context.exclusions import Exclusions
        from askllm.context.visibility import Visibility

        question = self._question
        exclusions = Exclusions(self._settings, Path(os.path.realpath(question.workspace)))
        omitted = question.context.omitted if question.context else ()
        limits = {"admitted": question.admitted, "withheld": question.withheld}
        return Visibility(exclusions, self._seat, omitted, own_rules=self._own_rules(), **limits)

    async def _opened(self) -> "Tree":
        from askllm.context.trees import Tree

        question = self._question
        async with self._opening:
            tree = self._tree or await Tree.open(
                self._settings,
                await trio.to_thread.run_sync(self._visibility),
                question.tree,
                question.include_dirs or (),
            )
            self._tree = None if self._is_closed else tree
        return tree

    async def _guide(self, name: str) -> "Served":
        from askllm.context.files import LeftOutError, unfiltered_bytes
        from askllm.context.pages import RefusalError, guide_of
        from askllm.context.visibility import File

        def without_git() -> File | None:
            """Opening the tree would slow every call in a project that has a guide."""
            visibility = self._visibility()
            target = visibility.exclusions.target(name)
            if reason := visibility.withholds(name) or visibility.withholds(target):
                raise LeftOutError(reason)
            path = os.path.join(visibility.exclusions.root, target)
            return File.of(name, unfiltered_bytes(path)) if target in _GUIDES else None

        with contextlib.suppress(LeftOutError):
            file = None if self._question.tree else await trio.to_thread.run_sync(without_git)
            file = file or await (await self._opened()).read(name)
            if file.text.strip():
                return guide_of(file, GUIDE_BYTES)
        raise RefusalError(f"{name} is empty or withheld.")
