"""Debouncing and the limit, on the virtual clock."""

import pytest
import trio

from askllm.pair.supervisor import Job, Schedule

JOB = Job("one", "a.py")


@pytest.fixture
def began():
    return []


@pytest.fixture
async def schedule(nursery, began):
    async def review(job):
        began.append(trio.current_time())
        await trio.sleep(30)

    return Schedule(nursery, review)


async def edit_often(schedule, count, gap):
    for _ in range(count):
        schedule.note_edit(JOB, 15, 60)
        await trio.sleep(gap)
    await schedule.wait_idle()


async def test_a_burst_is_reviewed_once_after_its_last_edit(schedule, began, autojump_clock):
    await edit_often(schedule, 20, gap=1)
    assert began == [19 + 15]


async def test_edits_put_a_review_off_only_so_long_and_the_last_is_covered(
    schedule, began, autojump_clock
):
    await edit_often(schedule, 10, gap=7)
    assert began == [60, 90]  # the second waits for the first


async def test_three_run_at_once(schedule, began, autojump_clock):
    for number in range(7):
        schedule.note_edit(Job("one", f"{number}.py"), 0, 60)
    await schedule.wait_idle()
    assert began == [0, 0, 0, 30, 30, 30, 60]


async def test_one_conversations_end_of_turn_hurries_only_its_own(schedule, began, autojump_clock):
    schedule.note_edit(JOB, 15, 60)
    schedule.note_edit(Job("two", "b.py"), 15, 60)
    schedule.hurry("one")
    await schedule.wait_idle()
    assert began == [0, 15]
