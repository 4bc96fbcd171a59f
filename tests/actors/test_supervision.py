"""Deadlines, queues and restarts, on the virtual clock."""

import gc
import itertools
import weakref

import pytest
import trio
import trio.testing

import askllm
from askllm.actors.router import SWEEP_CHARS
from askllm.actors.supervisor import supervise
from askllm.context.attachment import BUDGET
from askllm.core import limits
from askllm.providers import events
from tests.actors.scripted import LIMIT, question, router_of


async def hang(provider, attempt, transcript):
    await trio.sleep_forever()


async def echo_after_a_second(provider, attempt, transcript):
    await trio.sleep(1)
    return attempt.question.prompt


async def crash():
    raise RuntimeError("the prompt")


async def crash_the_worker_on_request(provider, attempt, transcript):
    if attempt.question.prompt == "crash":
        await trio.sleep(0.5)
        provider.tasks.start_soon(crash)
    return await echo_after_a_second(provider, attempt, transcript)


async def test_a_hang_and_a_crash_cost_the_other_seats_nothing(autojump_clock):
    async with router_of(a=hang, b=crash_the_worker_on_request, c=echo_after_a_second) as router:
        hung, crashed, fine = await router.fan_out([question(name, "crash") for name in "abc"])
    assert (hung.error.kind, hung.duration_ms) == ("timeout", LIMIT * 1000)
    assert (crashed.error.kind, crashed.duration_ms) == ("unavailable", 500)
    assert (fine.answer.text, fine.duration_ms) == ("crash", 1000)
    assert router.totals.overall.calls == 1


async def test_a_crashed_worker_fails_its_own_calls_and_restarts(autojump_clock, caplog):
    async with router_of(a=crash_the_worker_on_request) as router:
        outcomes = await router.fan_out([question("a", "crash"), question("a", "bystander")])
        assert all("worker crashed (RuntimeError" in str(outcome.error) for outcome in outcomes)
        assert (await router.ask(question("a", "again"))).text == "again"
        assert router.workers["a"].statistics().starts == 2
    assert "crashed" in caplog.text
    assert "the prompt" not in caplog.text


async def test_a_bug_in_one_call_spares_its_neighbours(autojump_clock):
    async def behaviour(provider, attempt, transcript):
        return str(1 // int(await echo_after_a_second(provider, attempt, transcript)))

    async with router_of(a=behaviour) as router:
        broken, fine = await router.fan_out([question("a", "0"), question("a", "1")])
    assert "ZeroDivisionError" in str(broken.error)
    assert fine.answer.text == "1"


async def test_restarts_back_off_until_a_run_is_healthy(autojump_clock):
    lives, starts = [0] * 9 + [61, 0], []

    async def run():
        starts.append(trio.current_time())
        if lives:
            await trio.sleep(lives.pop(0))
            await crash()

    await supervise("it", run)
    gaps = [later - earlier for earlier, later in itertools.pairwise(starts)]
    assert gaps == pytest.approx([0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 10, 10, 61.1, 0.2])


async def test_one_deadline_covers_queueing_and_fallback(autojump_clock):
    async def slow_quota(provider, attempt, transcript):
        await trio.sleep(LIMIT * 0.6)
        if attempt.model == "big":
            raise askllm.QuotaError("used up")
        return "too late"

    async with router_of(a=slow_quota) as router:
        outcomes = await router.fan_out([question("a")] * 20)
    assert {(o.error.kind, o.duration_ms) for o in outcomes} == {("timeout", LIMIT * 1000)}


@pytest.mark.parametrize(
    ("environ", "seconds", "named"),
    [
        ({"GMCPT_TIMEOUT_MS": "5000"}, 5, "GMCPT_TIMEOUT_MS"),
        ({"GMCPT_TIMEOUT_MS": "5000", "ASK_A_TIMEOUT_MS": "7000"}, 7, "ASK_A_TIMEOUT_MS"),
        ({"GMCPT_TIMEOUT_MS": "nan", "ASK_A_TIMEOUT_MS": "-1"}, LIMIT, "ASK_A_TIMEOUT_MS"),
    ],
)
async def test_a_timeout_names_the_limit_that_applied(autojump_clock, environ, seconds, named):
    async with router_of(environ, a=hang) as router:
        with pytest.raises(askllm.TimedOutError, match=f"limit of {seconds} s.*{named}"):
            await router.ask(question("a"))
    assert trio.current_time() == seconds


async def test_eight_run_at_once_and_only_a_full_queue_refuses(autojump_clock):
    capacity = limits.CALLS_AT_ONCE + limits.QUEUED_CALLS
    async with router_of(a=echo_after_a_second) as router:
        outcomes = await router.fan_out([question("a", str(n)) for n in range(capacity + 1)])
    (refused,) = [outcome for outcome in outcomes if outcome.error]
    assert (refused.error.kind, refused.duration_ms) == ("unavailable", 0)
    assert all(o.answer.text == str(n) for n, o in enumerate(outcomes) if o.answer)
    assert trio.current_time() == capacity / limits.CALLS_AT_ONCE


async def test_a_calls_time_starts_when_it_has_a_slot(autojump_clock):
    async with router_of(a=echo_after_a_second) as router:
        outcomes = await router.fan_out([question("a", timeout=1.5)] * 20)
    assert {(o.answer.status, o.duration_ms) for o in outcomes} == {("complete", 1000)}
    assert trio.current_time() == 3


async def test_usage_adds_up_over_the_attempts(autojump_clock):
    async def counted(provider, attempt, transcript):
        transcript.add(events.Tokens(input=100, output=3))
        if attempt.model == "big":
            raise askllm.QuotaError("used up")
        return "done"

    async with router_of(a=counted) as router:
        usage = (await router.ask(question("a"))).usage
    assert (usage.model, usage.input_tokens, usage.output_tokens) == ("small", 200, 6)


async def test_turns_of_one_session_run_in_order(autojump_clock):
    heard = []

    async def behaviour(provider, attempt, transcript):
        heard.append((attempt.question.prompt, trio.current_time()))
        return await echo_after_a_second(provider, attempt, transcript)

    async with router_of(a=behaviour) as router, trio.open_nursery() as nursery:
        for turn in "0123":
            nursery.start_soon(router.ask, question("a", turn, session_id="same"))
            await trio.testing.wait_all_tasks_blocked()
    assert heard == [("0", 0), ("1", 1), ("2", 2), ("3", 3)]


async def test_a_hundred_full_calls_wait_and_more_text_is_refused_at_once(autojump_clock):
    full = question("a", "x" * (BUDGET + 5000))
    async with router_of(a=echo_after_a_second) as router:
        outcomes = await router.fan_out([full] * 125)
        assert (await router.ask(full)).status == "complete"
    refused = [outcome for outcome in outcomes if not outcome.answer]
    assert 0 < len(refused) <= 25
    assert all("over 48 MB" in str(each.result) for each in refused)
    assert {each.duration_ms for each in refused} == {0}


async def test_providers_share_a_bound_that_one_alone_cannot_reach(autojump_clock):
    full = "x" * 1_000_000
    async with router_of(a=echo_after_a_second, b=echo_after_a_second) as router:
        outcomes = await router.fan_out([question("b", full)] * 5 + [question("a", full)] * 80)
        assert all(outcome.answer for outcome in outcomes[:5])
        outcomes = await router.fan_out([question("a", full), question("b", full)] * 40)
    refusals = [str(outcome.result) for outcome in outcomes if not outcome.answer]
    assert len(refusals) == 25
    assert all("all providers' calls would hold over 56 MB" in each for each in refusals)


async def test_large_calls_are_freed_even_from_a_cycle(autojump_clock):
    transcripts = weakref.WeakSet()

    async def behaviour(provider, attempt, transcript):
        transcripts.add(transcript)
        transcript.cycle = transcript
        return "x" * (SWEEP_CHARS // 4)

    gc.disable()
    try:
        async with router_of(a=behaviour) as router:
            for _ in range(30):
                await router.ask(question("a"))
            assert len(transcripts) < 8
    finally:
        gc.enable()


async def test_a_cancel_frees_the_worker(autojump_clock):
    async with router_of(a=hang) as router:
        with trio.move_on_after(1):
            await router.fan_out([question("a")] * 10)
        await trio.testing.wait_all_tasks_blocked()
        statistics = router.workers["a"].statistics()
        assert (statistics.running, statistics.waiting) == (0, 0)


async def test_text_before_a_fallback_is_withdrawn(autojump_clock):
    async def behaviour(provider, attempt, transcript):
        if attempt.model == "big":
            transcript.add(events.Text("Hm"), events.Failed(askllm.QuotaError("used up")))
        return "Yes"

    heard = []
    async with router_of(a=behaviour) as router:
        answer = await router.ask(question("a"), heard.append)
    assert [p.text or p.kind for p in heard] == ["started", "Hm", "reset", "Yes", "finished"]
    assert answer.warnings == ("Fell back from big to small: used up.",)


@pytest.mark.parametrize(
    ("environ", "more", "tried"),
    [
        ({}, {}, ["best", "big"]),
        ({}, {"model": "mine"}, ["mine"]),
        ({}, {"session_id": ""}, ["big"]),
        ({"BIG": "mine"}, {}, ["mine"]),
    ],
)
async def test_the_preferred_model_goes_first_unless_one_was_chosen(
    autojump_clock, environ, more, tried
):
    models = []

    async def behaviour(provider, attempt, transcript):
        models.append(attempt.model)
        if attempt.model == "best":
            raise askllm.UnavailableError("down")
        return "Yes"

    async with router_of(environ, a=behaviour) as router:
        answer = await router.ask(question("a", preferred=True, **more))
    assert (models, answer.usage.fell_back) == (tried, len(tried) > 1)


async def test_a_closed_router_refuses_rather_than_hangs(autojump_clock):
    async with router_of(a=hang) as router:
        await trio.testing.wait_all_tasks_blocked()
    with pytest.raises(askllm.UnavailableError, match="shut down"):
        await router.ask(question("a"))
