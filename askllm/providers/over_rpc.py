"""A CLI that stays running and serves several turns at once, over JSON-RPC."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import trio

from askllm.core.errors import AskError, BadOutputError, UnavailableError
from askllm.providers.events import Event
from askllm.providers.one_shot import why_gone
from askllm.providers.transcript import Transcript
from askllm.system.jsonrpc import Peer, PeerGoneError, RemoteError
from askllm.system.process import Child


class Turn:
    """Its caller may have the outcome, or have left, before the program has `ended` the turn."""

    def __init__(self, transcript: Transcript) -> None:
        self.ended = trio.Event()
        self._transcript: Transcript | None = transcript  # while the caller waits
        self._outcome: Any = None
        self._settled = trio.Event()

    async def outcome(self) -> Any:
        """What the turn was ended with, which is raised if it is an AskError."""
        try:
            await self._settled.wait()
        finally:
            self._transcript = None
        if isinstance(self._outcome, AskError):
            raise self._outcome
        return self._outcome

    def hear(self, reported: Iterable[Event]) -> None:
        """Folded at once, since a queue would grow for as long as the program is the faster."""
        if self._transcript and not self._settled.is_set():
            try:
                self._transcript.extend(reported)
            except AskError as error:  # this turn's, not the listening task's
                self._settle(error)
            if self._transcript.ending:
                self._settle(None)

    def end(self, outcome: Any) -> None:
        self._settle(outcome)
        self.ended.set()

    def _settle(self, outcome: Any) -> None:
        if not self._settled.is_set():
            self._outcome = outcome
            self._settled.set()


class RpcProgram(ABC):
    """`decline` answers the program's own requests, as `Peer` takes it."""

    def __init__(
        self, child: Child, name: str, tasks: trio.Nursery, decline: Callable[[str, Any], Any]
    ) -> None:
        self.child = child
        self.name = name
        self.tasks = tasks
        self.peer = Peer(child.send, self._on_notification, decline)
        self._is_heard = True
        self._fault: AskError | None = None
        tasks.start_soon(self._listen)

    @property
    def running(self) -> bool:
        return self._is_heard and self.child.running

    async def request(self, method: str, **params: Any) -> Any:
        try:
            return await self.peer.request(method, params)
        except RemoteError as error:
            raise self._classify(error) from None
        except PeerGoneError:
            raise await self._why_gone() from None

    @abstractmethod
    def _on_notification(self, method: str, params: Any) -> None: ...

    @abstractmethod
    def _classify(self, error: RemoteError) -> AskError: ...

    def _on_noise(self, line: bytes) -> None:  # noqa: B027
        """An AskError raised here is why the program can serve no turn."""

    async def _listen(self) -> None:
        try:
            await self.peer.listen(self.child.lines, self._on_noise)
        except AskError as error:
            self._fault = error
        self._is_heard = False

    async def _why_gone(self) -> AskError:
        return self._fault or await why_gone(self.child, self.name)

    async def _lost_in_mid_turn(self) -> AskError:
        """Its stderr is no guide to the kind: other turns have written there too."""
        error = await self._why_gone()
        return error if isinstance(error, BadOutputError) else UnavailableError(error.cause)
