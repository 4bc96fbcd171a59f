"""Keeping a provider's processes between calls.

Each process lives in a task of its own under the worker, so it starts and ends behind the calls
that borrow it. A kept process is only ever an economy: one that is dead, deaf or unfitting is
replaced before the prompt is sent. After that nothing is tried again, since the model may
already have been asked.
"""

import logging
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    asynccontextmanager,
    contextmanager,
    nullcontext,
    suppress,
)
from typing import Generic, Protocol, TypeVar

import trio
from attrs import define, field, frozen

from askllm.core.errors import AskError, AuthError, UnavailableError
from askllm.core.question import Question
from askllm.providers.transcript import Transcript

_log = logging.getLogger(__name__)

IDLE_SECONDS = 600
BEGIN_SECONDS = 10  # for a kept process to show that it still listens
TIDY_SECONDS = 2
_CHARS_PER_WEAR = 200_000


class Process(Protocol):
    @property
    def running(self) -> bool: ...


class Owner(Protocol):
    tasks: trio.Nursery


P = TypeVar("P", bound=Process)
Begin = Callable[[P], Awaitable[object]]


@frozen
class Recipe(Generic[P]):
    """How to start a process. Those with equal keys can stand in for each other.

    A new `state` for the same key, as after an upgrade or a login, retires those of the old one.
    """

    key: object = field(repr=False)
    open: Callable[[], AbstractAsyncContextManager[P]]
    state: object = field(default=None, repr=False)


@frozen(kw_only=True)
class Limits:
    turns_at_once: int = 1  # on one process
    wear: float = math.inf  # a process is replaced after this many ordinary turns
    age: float = math.inf  # or once it is this many seconds old
    has_successors: bool = True  # False only ends it
    idle_processes: int = 3
    alike: int | None = None  # idle ones of one key, with a spare; they then serve in rotation


@frozen
class PoolStatistics:
    processes: int
    starts: int
    warm_turns: int  # turns on a process that they did not have to start


@define(eq=False)
class _Kept(Generic[P]):
    recipe: Recipe[P]
    born: float = field(factory=trio.current_time)
    life: trio.CancelScope = field(factory=trio.CancelScope)
    started: trio.Event = field(factory=trio.Event)
    gone: trio.Event = field(factory=trio.Event)
    outcome: P | AskError | None = None
    turns: int = 0
    wear: float = 0
    retired: bool = False
    is_spare: bool = False  # and has served nobody yet
    has_successor: bool = False
    beginnings: set[trio.CancelScope] = field(factory=set)  # of turns that have sent no prompt yet

    @property
    def stays(self) -> bool:
        return not (self.retired or self.has_successor or self.life.cancel_called)

    def is_up_and(self, test: Callable[[P], bool]) -> bool:
        process = self.outcome
        return not (process is None or isinstance(process, AskError)) and test(process)

    def retire(self) -> None:
        self.retired = True
        if not self.turns:
            self.life.cancel()


@define
class Loan(Generic[P]):
    """One turn's hold on a process.

    `tidy` runs behind the call, however that ended; if it fails or is slow, the process is retired.
    Without one, so is a process whose turn ended in an error or was cancelled.
    """

    process: P
    tidy: Callable[[], Awaitable[None]] | None = None
    wear: float = 1
    fit: bool = True  # False retires the process once its other turns have ended

    @contextmanager
    def wearing(self, question: Question, transcript: Transcript) -> Iterator[None]:
        """Around a CLI's turn: long texts stay in its memory, and so does a rejected login."""
        try:
            yield
        except AuthError:
            self.fit = False
            raise
        finally:
            shown = sum(len(image.data) for image in question.images)
            self.wear += (shown + len(question.prompt) + len(transcript.text)) / _CHARS_PER_WEAR


class Pool(Generic[P]):
    """With `keeps` false, every turn has a process of its own, which ends with it."""

    def __init__(self, owner: Owner, limits: Limits, *, keeps: bool) -> None:
        self.keeps = keeps
        self._owner = owner
        self._limits = limits
        self._kept: list[_Kept[P]] = []  # the one last used comes last
        self._starts = 0
        self._warm_turns = 0

    def statistics(self) -> PoolStatistics:
        return PoolStatistics(len(self._kept), self._starts, self._warm_turns)

    def prepare(self, recipe: Recipe[P]) -> None:
        """Have a process ready for a later call."""
        if self.keeps and not self._find(recipe):
            self._start(recipe)

    def has_room_for_spare(self, key: object) -> bool:
        """A spare pushes out no other process, or calls of two kinds would keep starting them."""
        staying = [kept.recipe.key for kept in self._kept if kept.stays]
        limits = self._limits
        return staying.count(key) < (limits.alike or 0) and len(staying) < limits.idle_processes

    def prepare_spare(self, recipe: Recipe[P]) -> None:
        """One more process, for a call that comes while the others are busy."""
        self._start(recipe).is_spare = True

    async def end_idle(self, which: Callable[[P], bool]) -> None:
        """Returns once they have exited."""
        ending = [kept for kept in self._kept if not kept.turns and kept.is_up_and(which)]
        for kept in ending:
            kept.retire()
        for kept in ending:
            await kept.gone.wait()

    @asynccontextmanager
    async def borrow(
        self, recipe: Recipe[P], begin: Begin[P] | None = None
    ) -> AsyncIterator[Loan[P]]:
        """`begin` readies a process for the turn. It may run twice, so it must call no model."""
        async with self.borrow_kept(recipe, begin) as loan:
            if loan:
                yield loan
                return
        kept = self._start(recipe)
        with self._lent(kept, await self._lend(kept, begin)) as loan:
            yield loan

    @asynccontextmanager
    async def borrow_kept(
        self,
        recipe: Recipe[P],
        begin: Begin[P] | None = None,
        which: Callable[[P], bool] | None = None,
    ) -> AsyncIterator[Loan[P] | None]:
        """None, and nothing started, unless a kept process is free and gets through `begin`."""
        loan = None
        if kept := self._find(recipe, which):
            with suppress(AskError), trio.move_on_after(BEGIN_SECONDS) as beginning:
                kept.beginnings.add(beginning)
                try:
                    loan = await self._lend(kept, begin)
                finally:
                    kept.beginnings.remove(beginning)
                self._warm_turns += 1
        with self._lent(kept, loan) if kept and loan else nullcontext():
            yield loan

    @contextmanager
    def _lent(self, kept: _Kept[P], loan: Loan[P]) -> Iterator[Loan[P]]:
        try:
            yield loan
        except BaseException:
            loan.fit &= loan.tidy is not None
            raise
        finally:
            kept.wear += loan.wear
            kept.retired |= not loan.fit
            if loan.tidy and not (kept.retired and kept.turns == 1):
                self._owner.tasks.start_soon(self._tidy, kept, loan.tidy)
            else:
                self._release(kept)

    def _find(self, recipe: Recipe[P], which: Callable[[P], bool] | None = None) -> _Kept[P] | None:
        alike = [kept for kept in reversed(self._kept) if kept.recipe.key == recipe.key]
        for kept in alike:
            if kept.recipe.state != recipe.state or kept.is_up_and(lambda one: not one.running):
                kept.retire()
        fitting = [
            kept
            for kept in alike
            if kept.turns < self._limits.turns_at_once
            and not (kept.retired or kept.life.cancel_called)
            and (which is None or kept.is_up_and(which))
        ]
        if self._limits.alike:  # the one last used may hold a conversation that is to go on
            fitting.reverse()
            fitting.sort(key=lambda kept: not kept.is_spare)
        return max(fitting, key=lambda kept: kept.started.is_set(), default=None)

    async def _lend(self, kept: _Kept[P], begin: Begin[P] | None) -> Loan[P]:
        kept.turns += 1
        kept.is_spare = False
        kept.life.deadline = math.inf
        try:
            await kept.started.wait()
            process = kept.outcome
            if isinstance(process, AskError):
                raise process
            if process is None or (kept.wear and not process.running):
                raise UnavailableError("its process has ended")
            if begin:
                await begin(process)
            return Loan(process)
        except BaseException:
            kept.retired = True
            self._release(kept)
            raise

    async def _tidy(self, kept: _Kept[P], tidy: Callable[[], Awaitable[None]]) -> None:
        tidied = False
        with suppress(AskError), trio.move_on_after(TIDY_SECONDS):
            await tidy()
            tidied = True
        if not tidied:
            kept.retired = True
            for beginning in kept.beginnings:  # it is deaf, so they need not find that out too
                beginning.cancel()
        self._release(kept)

    def _release(self, kept: _Kept[P]) -> None:
        kept.turns -= 1
        if kept.turns == 0 and kept.retired:
            kept.life.cancel()
        if kept.retired or kept not in self._kept:
            return
        self._kept.remove(kept)
        self._kept.append(kept)
        if kept.turns == 0:
            kept.life.deadline = trio.current_time() + IDLE_SECONDS
        old = trio.current_time() - kept.born >= self._limits.age
        if (old or kept.wear >= self._limits.wear) and not kept.has_successor:
            if self._limits.has_successors:
                kept.has_successor = True
                self._start(kept.recipe, replacing=kept)
            else:
                kept.retire()
        if self._limits.alike:
            self._trim(self._limits.alike, lambda other: other.recipe.key == kept.recipe.key)
        self._trim(self._limits.idle_processes, lambda other: True)

    def _trim(self, most: int, among: Callable[[_Kept[P]], bool]) -> None:
        """Spares go first, and then those longest unused."""
        idle = [kept for kept in self._kept if kept.stays and not kept.turns and among(kept)]
        for surplus in sorted(idle, key=lambda kept: not kept.is_spare)[:-most]:
            surplus.retire()

    def _start(self, recipe: Recipe[P], replacing: _Kept[P] | None = None) -> _Kept[P]:
        kept = _Kept(recipe, retired=not self.keeps)
        kept.life.deadline = kept.born + IDLE_SECONDS
        self._starts += 1
        self._kept.append(kept)
        self._owner.tasks.start_soon(self._keep, kept, replacing)
        return kept

    async def _keep(self, kept: _Kept[P], replacing: _Kept[P] | None) -> None:
        def finish_starting(outcome: P | AskError) -> None:
            kept.outcome = outcome
            kept.started.set()
            if replacing:  # it has served on until now, so that nobody waited
                replacing.retire()

        try:
            with kept.life:
                async with kept.recipe.open() as process:
                    finish_starting(process)
                    await trio.sleep_forever()
        except AskError as error:
            _log.debug("a kept process failed: %s", error.kind)
            finish_starting(error)
        finally:
            self._kept.remove(kept)
            kept.started.set()
            kept.gone.set()
            if replacing:
                replacing.retire()
