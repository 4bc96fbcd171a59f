"""A reader that falls behind gets every message in order, and costs the sender little memory."""

import tempfile
import tracemalloc

import pytest
import trio
import trio.testing

from askllm.system.outbox import FAREWELL_SECONDS, MEMORY_BYTES, Outbox

SIZE = MEMORY_BYTES // 8


def message(number):
    return bytes([number]) * SIZE


async def read(stream, numbers):
    for number in numbers:
        assert await stream.receive_some(SIZE) == message(number)


async def held_for_a_late_reader(*, may_use_disk):
    """The most memory that 40 unread messages took, twice over."""
    sender, reader = trio.testing.lockstep_stream_one_way_pair()
    outbox = Outbox(may_use_disk=may_use_disk)
    tracemalloc.start()
    try:
        async with outbox.sending(sender):
            for _ in range(2):
                for number in range(40):
                    outbox.send_nowait(message(number))
                await read(reader, range(20))
                outbox.send_nowait(message(40))  # memory has room again, and it must still be last
                await read(reader, range(20, 41))
                await outbox.wait_sent()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


async def test_what_is_unread_waits_on_disk():
    assert await held_for_a_late_reader(may_use_disk=True) < 2 * MEMORY_BYTES


async def test_the_disk_is_left_alone_when_it_is_forbidden(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: pytest.fail("a file was made"))
    await held_for_a_late_reader(may_use_disk=False)


async def test_nothing_is_lost_where_no_file_can_be_made(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    assert await held_for_a_late_reader(may_use_disk=True) > 2 * MEMORY_BYTES


async def test_the_block_waits_for_a_slow_reader_and_not_for_one_that_has_gone(autojump_clock):
    sender, reader = trio.testing.lockstep_stream_one_way_pair()

    async def read_one_and_leave():
        await trio.sleep(3)
        await read(reader, [1])
        await reader.aclose()

    outbox = Outbox(may_use_disk=True)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(read_one_and_leave)
        async with outbox.sending(sender):
            for number in (1, 2, 3):
                outbox.send_nowait(message(number))
        assert trio.current_time() == 3


async def test_a_reader_that_stays_deaf_does_not_keep_the_sender_alive(autojump_clock):
    sender, _ = trio.testing.lockstep_stream_one_way_pair()
    outbox = Outbox(may_use_disk=True)
    async with outbox.sending(sender):
        outbox.send_nowait(message(1))
    assert trio.current_time() == FAREWELL_SECONDS
