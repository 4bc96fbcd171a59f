"""The rules by which processes are kept, on the virtual clock."""

from contextlib import asynccontextmanager, suppress
from functools import partial
from types import SimpleNamespace

import pytest
import trio

import askllm
from askllm.providers.pool import BEGIN_SECONDS, IDLE_SECONDS, TIDY_SECONDS, Limits, Pool, Recipe
from askllm.system.tasks import background_tasks, gather

BOOT = 2


class Bench:
    """A pool of processes that take `BOOT` seconds to start, and are numbered as they do."""

    def __init__(self, tasks, keeps, limits):
        self.tasks = tasks
        self.pool = Pool(self, Limits(**limits), keeps=keeps)
        self.started = []
        self.broken = False

    def recipe(self, key="a"):
        return Recipe(key, self._open)

    async def turn(self, key="a", seconds=0, begin=None):
        """The number of the process that served."""
        async with self.pool.borrow(self.recipe(key), begin) as loan:
            await trio.sleep(seconds)
            assert loan.process.running
            return loan.process.number

    async def running(self):
        await trio.sleep(0.001)
        return [process.number for process in self.started if process.running]

    @asynccontextmanager
    async def _open(self):
        process = SimpleNamespace(number=len(self.started), running=True)
        self.started.append(process)
        try:
            await trio.sleep(BOOT)
            if self.broken:
                raise askllm.AuthError("not signed in")
            yield process
        finally:
            process.running = False


@asynccontextmanager
async def open_bench(keeps=True, **limits):
    async with background_tasks() as tasks:
        yield Bench(tasks, keeps, limits)


async def test_a_process_serves_again_until_it_has_been_idle_for_ten_minutes(autojump_clock):
    async with open_bench() as bench:
        assert await bench.turn(seconds=IDLE_SECONDS * 2) == 0
        await trio.sleep(IDLE_SECONDS - 1)
        assert await bench.turn() == 0
        await trio.sleep(IDLE_SECONDS)
        assert await bench.running() == []
        assert await bench.turn() == 1
        assert bench.pool.statistics().warm_turns == 1


async def test_a_pool_that_keeps_nothing_shares_and_prepares_nothing(autojump_clock):
    async with open_bench(keeps=False, turns_at_once=8) as bench:
        bench.pool.prepare(bench.recipe())
        assert sorted(await gather([bench.turn] * 2)) == [0, 1]
        assert await bench.running() == []


async def test_only_the_processes_last_used_are_kept(autojump_clock):
    async with open_bench(idle_processes=2) as bench:
        assert [await bench.turn(key) for key in "abac"] == [0, 1, 0, 2]
        assert await bench.running() == [0, 2]


async def test_a_spare_pushes_out_no_process_and_is_the_first_to_go(autojump_clock):
    async with open_bench(alike=2) as bench:
        await bench.turn("a")
        assert bench.pool.has_room_for_spare("a")
        bench.pool.prepare_spare(bench.recipe("a"))
        assert not bench.pool.has_room_for_spare("a")
        await bench.running()
        await bench.turn("b")
        assert not bench.pool.has_room_for_spare("b")
        await bench.turn("c")
        assert await bench.running() == [0, 2, 3]


async def test_two_processes_stay_after_a_burst_and_serve_in_rotation(autojump_clock):
    async with open_bench(alike=2) as bench:
        assert len(set(await gather([bench.turn] * 4))) == 4
        staying, served = await bench.running(), [await bench.turn() for _ in range(4)]
        assert sorted(served[:2]) == staying
        assert served[2:] == served[:2]


async def test_a_worn_process_without_a_successor_just_ends(autojump_clock):
    async with open_bench(wear=2, has_successors=False) as bench:
        assert [await bench.turn(), await bench.turn(), await bench.running()] == [0, 0, []]


async def test_turns_share_a_process_up_to_its_limit(autojump_clock):
    async with open_bench(turns_at_once=2) as bench:
        assert set(await gather([bench.turn] * 3)) == {0, 1}


@pytest.mark.parametrize("limit", [{"wear": 3}, {"age": BOOT + 3}])
async def test_a_worn_process_serves_on_until_its_successor_is_ready(autojump_clock, limit):
    async with open_bench(**limit) as bench:
        assert [await bench.turn(seconds=1.25) for _ in range(6)] == [0, 0, 0, 0, 0, 1]
        assert trio.current_time() == BOOT + 6 * 1.25
        assert await bench.running() == [1]


async def test_a_dead_or_deaf_process_costs_a_cold_start(autojump_clock):
    async def deaf_if_second(process):
        await trio.sleep(10**6 if process.number == 1 else 0)

    async with open_bench() as bench:
        await bench.turn()
        bench.started[0].running = False
        assert await bench.turn() == 1
        assert await bench.turn(begin=deaf_if_second) == 2
        assert trio.current_time() == 3 * BOOT + BEGIN_SECONDS
        assert await bench.running() == [2]


async def test_a_failure_to_start_reaches_a_caller_but_never_the_worker(autojump_clock):
    async with open_bench() as bench:
        bench.broken = True
        bench.pool.prepare(bench.recipe())
        with pytest.raises(askllm.AuthError):
            await bench.turn()
        bench.broken = False
        assert await bench.turn() == 2


@pytest.mark.parametrize(("confirms_after", "next_process"), [(1, 0), (TIDY_SECONDS + 1, 1)])
async def test_an_unconfirmed_cancel_retires_the_process_after_its_other_turns(
    autojump_clock, confirms_after, next_process
):
    async with open_bench(turns_at_once=2) as bench:

        async def cancelled():
            with trio.move_on_after(BOOT + 1):
                async with bench.pool.borrow(bench.recipe()) as loan:
                    loan.tidy = partial(trio.sleep, confirms_after)
                    await trio.sleep_forever()
            return trio.current_time()

        assert await gather([cancelled, lambda: bench.turn(seconds=60)]) == [BOOT + 1, 0]
        assert await bench.turn() == next_process
        assert await bench.running() == [next_process]


async def test_a_turn_that_fails_is_not_run_again_and_its_process_ends(autojump_clock):
    turns = 0
    async with open_bench() as bench:
        await bench.turn()
        with suppress(askllm.UnavailableError):
            async with bench.pool.borrow(bench.recipe()):
                turns += 1
                raise askllm.UnavailableError("it died")
        assert (turns, len(bench.started), await bench.running()) == (1, 1, [])
