"""No call spends its time limit waiting for another of ours. On the virtual clock."""

import pytest
import trio
from attrs import evolve

from askllm.core import limits
from askllm.core.errors import TimedOutError
from askllm.providers.local.provider import Local
from tests.actors import scripted
from tests.actors.scripted import LIMIT, question, router_of


def server(at_once):
    """The prompt is the seconds that each request takes."""
    slots = trio.Semaphore(at_once)

    async def answer(provider, attempt, transcript):
        for seconds in attempt.question.prompt.split():
            transcript.on_traffic(False)
            async with slots:
                await trio.sleep(float(seconds))
                transcript.on_traffic(True)
        return "done"

    return answer


async def test_a_server_that_answers_one_by_one_times_nobody_out(autojump_clock):
    async with router_of(one=server(1)) as router:
        outcomes = await router.fan_out([question("one", "45 45")] * 20)
    assert [outcome.error for outcome in outcomes] == [None] * 20


async def test_a_server_that_answers_nobody_earns_no_time(autojump_clock):
    async with router_of(one=server(1)) as router:
        outcomes = await router.fan_out([question("one", "inf")] * 8)
    assert {type(outcome.error) for outcome in outcomes} == {TimedOutError}
    assert trio.current_time() == LIMIT


async def test_later_calls_do_not_keep_a_hung_one_alive(autojump_clock):
    async def traffic():
        while True:
            await router.ask(question("one", "10"))

    async with router_of(one=server(8)) as router, trio.open_nursery() as nursery:
        nursery.start_soon(traffic)
        outcome = await router.consult(question("one", "inf"))
        nursery.cancel_scope.cancel()
    assert (type(outcome.error), trio.current_time()) == (TimedOutError, LIMIT + 10)


@pytest.mark.parametrize(("models", "waves"), [(2, 1), (8, 2)])
async def test_each_model_has_slots_of_its_own_up_to_the_providers(autojump_clock, models, waves):
    questions = [question("one", "1", model=f"m{n}") for n in range(models)] * limits.CALLS_AT_ONCE
    async with router_of(one=server(1000)) as router:
        await router.fan_out(questions)
    assert trio.current_time() == waves


async def test_the_embedded_models_calls_wait_off_the_clock(autojump_clock, monkeypatch):
    spec = scripted.Spec
    at_once = Local.spec.calls_at_once
    monkeypatch.setattr(scripted, "Spec", lambda **f: evolve(spec(**f), calls_at_once=at_once))

    async def slow(provider, attempt, transcript):
        await trio.sleep(LIMIT - 1)
        return "done"

    async with router_of(one=slow) as router:
        outcomes = await router.fan_out([question("one", model=name) for name in "abc"])
    assert ([one.error for one in outcomes], trio.current_time()) == ([None] * 3, 3 * (LIMIT - 1))
