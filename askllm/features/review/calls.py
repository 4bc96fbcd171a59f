"""Putting many questions to each seat: several at once, and none that need not be asked."""

from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

import trio
from attrs import evolve, frozen

from askllm.actors.call import seat_of
from askllm.core import limits
from askllm.core.errors import (
    AskError,
    AuthError,
    BadOutputError,
    ModelError,
    NotInstalledError,
    QuotaError,
)
from askllm.core.panel import Outcome, Progress, Seat, Stage
from askllm.core.question import Question
from askllm.features.review import reuse
from askllm.features.second_ask import Count, ask_for_form, in_form
from askllm.features.steps import Steps
from askllm.system.tasks import gather

SURE_TO_RECUR = (AuthError, ModelError, NotInstalledError, QuotaError)

Afterwards = Callable[[Seat], Awaitable[None]]


@frozen
class PartCall:
    part: int
    question: Question
    gist: str | None = None  # what must be the same for an answer to be reused; else the prompt
    told: str = ""  # of dismissals. An answer from before them still serves: they apply afterwards.
    key: str | None = None  # under which its answer is kept


async def ask_all(
    steps: Steps[Any],
    calls: Sequence[PartCall],
    count: Count,
    stage: Stage,
    afterwards: Afterwards | None = None,
    is_whole: Callable[[str], bool] = lambda text: True,
) -> None:
    """`in_form` then gives each outcome. `afterwards` runs for each seat as soon as it is done."""
    by_seat = defaultdict[Seat, list[PartCall]](list)
    for call in await without_reused(steps, calls, stage):
        by_seat[seat_of(call.question)].append(call)
    steps.expect({seat: len(own) for seat, own in by_seat.items()}, stage)

    async def ask_seat(seat: Seat) -> None:
        await _ask_one_seat(steps, by_seat[seat], count, stage, is_whole)
        if afterwards:
            await afterwards(seat)

    await gather(partial(ask_seat, seat) for seat in by_seat)


async def without_reused(
    steps: Steps[Any], calls: Sequence[PartCall], stage: Stage
) -> list[PartCall]:
    """The calls that have to be made. Each of the others is settled with its kept answer."""

    def key(call: PartCall, told: str) -> str | None:
        return reuse.key_of(steps, call.question, (call.gist or call.question.prompt) + told)

    ready = []
    for call in calls:
        ready.append(evolve(call, key=key(call, call.told)))
        await trio.lowlevel.checkpoint()
    if steps.is_fresh or not ready:
        return ready
    earlier = await reuse.earlier_outcomes(steps, [(call.question, call.key) for call in ready])
    if untold := [at for at, call in enumerate(ready) if call.told and not earlier[at]]:
        asked = [(ready[at].question, key(ready[at], "")) for at in untold]
        for at, outcome in zip(untold, await reuse.earlier_outcomes(steps, asked), strict=True):
            earlier[at] = outcome
    for call, outcome in zip(ready, earlier, strict=True):
        if outcome:
            steps.settle(call.question, outcome, call.part, stage)
    return [call for call, outcome in zip(ready, earlier, strict=True) if not outcome]


async def _ask_one_seat(
    steps: Steps[Any],
    calls: Sequence[PartCall],
    count: Count,
    stage: Stage,
    is_whole: Callable[[str], bool],
) -> None:
    """A worker turns calls away once its queue is full, so they wait here."""
    waiting = deque(calls)

    def give_up(error: AskError) -> None:
        while waiting:
            call = waiting.popleft()
            outcome = Outcome(seat_of(call.question), error, 0)
            steps.settle(call.question, outcome, call.part, stage)
            steps.tell(Progress(outcome.seat, "finished", outcome=outcome), call.part, stage)

    async def work() -> None:
        while waiting:
            call = waiting.popleft()
            if stage == "ask":
                await ask_for_form(steps, call.question, count, call.part)
            else:  # a check that fails costs only a warning, so it gets no second try
                await steps.ask(call.question, call.part, stage)
            error = steps.outcomes(call.question, call.part, stage)[-1].error
            if isinstance(error, SURE_TO_RECUR):
                give_up(error)
            await _keep(steps, call, count, stage, is_whole)

    await gather(work for _ in range(min(len(calls), limits.CALLS_AT_ONCE)))


async def _keep(
    steps: Steps[Any], call: PartCall, count: Count, stage: Stage, is_whole: Callable[[str], bool]
) -> None:
    """Only a whole answer in form, from the model that was asked for."""
    step = call.question, call.part, stage
    rounds = [outcome.answer for outcome in steps.outcomes(*step)]
    if not all(one and one.status == "complete" and not one.usage.fell_back for one in rounds):
        return
    shown = {image.path for image in call.question.images}
    if any(
        shown - {sent.path for sent in one.context.sent} for one in rounds if one and one.context
    ):
        return  # the server refused the images, which a reused answer's receipt would list
    answer = in_form(steps, call.question, count, call.part, stage).unwrap()
    try:
        count(answer)
    except BadOutputError:
        return
    if call.key and is_whole(answer.text):
        await reuse.keep(steps, call.key, call.question, answer, steps.looks(*step))
