"""The one way to a model: admits questions, holds each to its deadline, and counts usage."""

import gc
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import trio
from attrs import Factory, define, evolve

from askllm.actors.billing import WORKED_IN_VAIN
from askllm.actors.call import Call, seat_of
from askllm.actors.directory import Directory
from askllm.actors.worker import Worker
from askllm.core.answer import Answer
from askllm.core.errors import (
    AskError,
    NotInstalledError,
    UnavailableError,
)
from askllm.core.money import Bill
from askllm.core.panel import Listener, Outcome, Progress
from askllm.core.question import Question
from askllm.core.reader import Look
from askllm.core.settings import Settings
from askllm.core.totals import Tally, Totals

_log = logging.getLogger(__name__)

SWEEP_CHARS = 4_000_000


@define(eq=False)
class Account:
    """One caller's usage. Limits on calls are each account's own, so none crowds another out."""

    totals: Totals = Factory(Totals)
    reviews: dict[object, int] = Factory(dict)  # the bytes of code that each one under way holds


class Router:
    def __init__(self, workers: Sequence[Worker], settings: Settings) -> None:
        self.directory = Directory([worker.provider for worker in workers], settings)
        self.workers = {worker.provider.spec.route: worker for worker in workers}
        self._account = Account()
        self._sweeper = Sweeper()
        self.calls = 0  # that have ended
        self.on_usage: Callable[[str, str, Tally, Bill | None], None] = lambda *told: None
        self._post, self._mailbox = trio.open_memory_channel[tuple[Call, trio.Event]](0)

    @property
    def totals(self) -> Totals:
        """Of the calls that named no account."""
        return self._account.totals

    def warm_up(self, directory: Directory, workspace: Path) -> None:
        """With `ASK_LLM_WARM=all`, ready the providers that this caller and its project allow."""
        for worker in self.workers.values():
            if not worker.provider.objection(directory.settings, directory.host):
                worker.warm_up(workspace)

    async def consult(
        self,
        question: Question,
        listener: Listener | None = None,
        looks: list[Look] | None = None,
        account: Account | None = None,
        directory: Directory | None = None,
        bills: list[Bill] | None = None,
    ) -> Outcome:
        """A failure is an outcome like any other. Cancelling this stops the provider's work.

        Each use of the reader is added to `looks`, and the bill to `bills`, even if cancelled.
        """
        seat = seat_of(question)
        account, directory = account or self._account, directory or self.directory
        call = None
        try:
            try:
                call = Call(question, *directory.admit(question), directory.settings, listener)
                call.owner = account
            finally:
                if listener:
                    listener(Progress(seat, "started", context=call.receipt() if call else None))
            if call.reader:
                call.reader.looks = looks
            result = await self._submit(call, account, [] if bills is None else bills)
            is_told = isinstance(result, Answer | NotInstalledError) or not call.was_attempted
            receipt, excused = None if is_told else call.receipt(), call.excused_seconds
            outcome = Outcome(seat, result, call.elapsed_ms, receipt, round(excused * 1000))
        except AskError as refusal:
            outcome = Outcome(seat, refusal, 0)
        result = outcome.result
        ending = result.kind if isinstance(result, AskError) else result.status
        size = len(question.prompt)
        _log.info("%s: %d characters, %s in %d ms", seat, size, ending, outcome.duration_ms)
        if listener:
            listener(Progress(seat, "finished", outcome=outcome))
        return outcome

    async def run(self) -> None:
        with self._mailbox:
            async with trio.open_nursery() as calls:
                async for call, answered in self._mailbox:
                    held = sum(worker.held_bytes(call.owner) for worker in self.workers.values())
                    self.workers[call.provider.spec.route].post_nowait(call, held)
                    calls.start_soon(self._see_through, call, answered)

    async def _submit(self, call: Call, account: Account, bills: list[Bill]) -> Answer | AskError:
        answered = trio.Event()
        try:
            await self._post.send((call, answered))
            await answered.wait()
        except trio.BrokenResourceError:
            raise UnavailableError("askllm has shut down.", "Connect again.") from None
        finally:
            if bill := call.bill():
                bills.append(bill)
            self._count(call, account, bill)
            call.abandon()
        return await call.wait_settled()

    def _count(self, call: Call, account: Account, bill: Bill | None) -> None:
        """A call counts once its provider was tried. One that is cancelled is no failure."""
        if not call.was_attempted:
            return
        usage = call.result.usage if isinstance(call.result, Answer) else call.usage()
        failed = isinstance(call.result, AskError)
        if call.result is None and not call.transcript.text.strip():
            if bill and usage.billing == "metered":  # the vendor charges for it all the same
                self.on_usage(usage.provider, usage.model, Tally(), bill)
            return
        if failed and not (isinstance(call.result, WORKED_IN_VAIN) or call.transcript.text):
            usage = evolve(
                usage, input_tokens=usage.input_tokens or 0, output_tokens=usage.output_tokens or 0
            )
        tally = Tally.of(usage, failed=failed)
        account.totals = account.totals.plus(usage.provider, usage.model, tally)
        account.totals += Totals(metered_calls=int(bool(bill) and usage.billing == "metered"))
        self.calls += 1
        self.on_usage(usage.provider, usage.model, tally, bill)

    async def _see_through(self, call: Call, answered: trio.Event) -> None:
        """The deadline is kept here, so it holds while a worker restarts."""
        try:
            with call.clock:
                await call.wait_settled()
            if call.result is None:
                call.time_out()
        finally:
            answered.set()
            self._sweeper.note(len(call.question.prompt) + len(call.transcript.text))


class Sweeper:
    """Python looks for cycles by the number of new objects, not by their size. A call makes few
    objects, and one traceback in a cycle keeps its whole prompt and answer."""

    def __init__(self) -> None:
        self._chars = 0

    def note(self, chars: int) -> None:
        """This much text is soon of no more use."""
        self._chars += chars
        if self._chars > SWEEP_CHARS:
            self._chars = 0
            gc.collect()
