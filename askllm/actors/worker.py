"""The actor that runs one provider's calls."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

import trio
from attrs import frozen

from askllm.actors.admission import admit
from askllm.actors.call import Call
from askllm.actors.server_queue import ServerQueue
from askllm.actors.turn import take_turn
from askllm.context.policy import read_policy
from askllm.core import limits
from askllm.core.errors import AskError, UnavailableError
from askllm.core.question import Question
from askllm.providers.base import Attempt, Provider
from askllm.providers.warmth import warmth
from askllm.store.sessions import Sessions
from askllm.system import log
from askllm.system.log import describe_bug, report_bug

_CAPACITY = limits.CALLS_AT_ONCE + limits.QUEUED_CALLS


@frozen
class WorkerStatistics:
    running: int
    waiting: int
    starts: int


class Worker:
    """`run` may crash and be called again. The mailbox outlives it, so waiting calls survive."""

    def __init__(self, provider: Provider, sessions: Sessions) -> None:
        self.provider = provider
        self._sessions = sessions
        self._post, self._mailbox = trio.open_memory_channel[Call](math.inf)  # see `_excess`
        self._slots = trio.CapacityLimiter(provider.spec.calls_at_once)
        self._model_slots = WeakValueDictionary[tuple[object, str], trio.CapacityLimiter]()
        self._server_queue = ServerQueue()
        self._taken: set[Call] = set()
        self._unread: set[Call] = set()
        self._session_turns: dict[str, trio.StrictFIFOLock] = {}
        self._starts = 0
        self._is_running = False
        self._warm_in: Path | None = None

    def held_bytes(self, owner: object) -> int:
        return sum(call.size for call in self._calls_of(owner))

    def warm_up(self, workspace: Path) -> None:
        """With `ASK_LLM_WARM=all`: now, or as soon as it runs, and again after a crash."""
        if warmth(self.provider.settings) == "all":
            self._warm_in = workspace
            if self._is_running:
                self.provider.tasks.start_soon(self._warm_up, workspace)

    def post_nowait(self, call: Call, held_by_all: int) -> None:
        if cause := self._excess(call, held_by_all):
            call.fail(UnavailableError(cause, "Ask again when some have finished."))
        else:
            self._post.send_nowait(call)
            self._unread.add(call)

    def statistics(self) -> WorkerStatistics:
        running = self._slots.borrowed_tokens
        waiting = len(self._taken) + len(self._unread) - running
        return WorkerStatistics(running, waiting, self._starts)

    async def run(self) -> None:
        self._starts += 1
        try:
            async with trio.open_nursery() as self.provider.tasks:
                self._is_running = True
                if self._warm_in:
                    self.warm_up(self._warm_in)
                async for call in self._mailbox:
                    self._unread.remove(call)
                    self._taken.add(call)
                    self.provider.tasks.start_soon(self._serve, call)
                    # Trio starts new tasks in no fixed order; turns must queue as they came.
                    await trio.lowlevel.checkpoint()
        except Exception as bug:
            for call in self._taken:
                call.fail(UnavailableError(f"its worker crashed ({describe_bug(bug)})"))
            raise
        finally:
            self._is_running = False
            self._taken.clear()
            await self.provider.aclose()

    def _calls_of(self, owner: object) -> list[Call]:
        return [call for call in (*self._taken, *self._unread) if call.owner is owner]

    def _excess(self, call: Call, held_by_all: int) -> str | None:
        """Why there is no room for this call, if there is none."""
        if len(self._calls_of(call.owner)) >= _CAPACITY:
            return f"{limits.QUEUED_CALLS} calls are already waiting"
        for whose, held, most in (
            ("its", self.held_bytes(call.owner), limits.HELD_BYTES),
            ("all providers'", held_by_all, limits.HELD_BYTES_IN_ALL),
        ):
            if held and held + call.size > most:
                return f"{whose} calls would hold over {most // 10**6} MB of prompts and code"
        return None

    async def _warm_up(self, workspace: Path) -> None:
        """For a call that names nothing but the provider. One that cannot run is left cold."""
        provider, spec = self.provider, self.provider.spec
        choice = spec.harness_choice
        if choice and provider.settings.text(choice).lower() != spec.harness:
            return
        with suppress(AskError):
            question = Question(provider=spec.name, prompt="-", workspace=workspace)
            browse = admit(question, provider, read_policy(question.workspace))
            model = provider.settings.text(spec.models.default)
            await provider.warm_up(Attempt(question, model, browse=browse))

    async def _serve(self, call: Call) -> None:
        log.listener.set(call.log_listener)
        try:
            with call.scope:
                call.stop_clock()
                in_order = self._in_session_order(call.question.session_id)
                async with in_order, self._slots_for(call), self._slots:
                    call.start_clock()
                    with self._server_queue.joined(call.postpone) as call.on_traffic:
                        await take_turn(call, self._sessions)
                call.finish()
        except AskError as error:
            call.fail(error)
        except Exception as bug:  # one call's bug must not cost its neighbours their answers
            call.fail(report_bug(bug, f"a {self.provider.spec.route} call"))
        self._taken.discard(call)

    def _slots_for(self, call: Call) -> trio.CapacityLimiter:
        """By caller and model, so that two windows, or two seats, do not halve each other's."""
        provider = self.provider
        key = (
            call.owner,
            call.question.model or provider.settings.text(provider.spec.models.default),
        )
        return self._model_slots.setdefault(key, trio.CapacityLimiter(limits.CALLS_AT_ONCE))

    @asynccontextmanager
    async def _in_session_order(self, session_id: str | None) -> AsyncIterator[None]:
        if not session_id:
            yield
            return
        turn = self._session_turns.setdefault(session_id, trio.StrictFIFOLock())
        try:
            async with turn:
                yield
        finally:
            if not turn.locked() and self._session_turns.get(session_id) is turn:
                del self._session_turns[session_id]
