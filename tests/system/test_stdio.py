"""A reader that falls behind gets every message in order, and never blocks the sender."""

import trio
import trio.testing

from askllm.system.stdio import FAREWELL_SECONDS, Outbox

SIZE = 2**20


def message(number):
    return bytes([number]) * SIZE


async def read(stream, numbers):
    for number in numbers:
        assert await stream.receive_some(SIZE) == message(number)


async def test_a_late_reader_gets_every_message_in_order():
    sender, reader = trio.testing.lockstep_stream_one_way_pair()
    outbox = Outbox()
    async with outbox.sending(sender):
        for number in range(40):
            outbox.send_nowait(message(number))
        assert outbox.unsent == 40
        await read(reader, range(20))
        outbox.send_nowait(message(40))
        await read(reader, range(20, 41))
        await outbox.wait_sent()
        assert outbox.unsent == 0


async def test_the_block_waits_for_a_slow_reader_and_not_for_one_that_has_gone(autojump_clock):
    sender, reader = trio.testing.lockstep_stream_one_way_pair()

    async def read_one_and_leave():
        await trio.sleep(3)
        await read(reader, [1])
        await reader.aclose()

    outbox = Outbox()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(read_one_and_leave)
        async with outbox.sending(sender):
            for number in (1, 2, 3):
                outbox.send_nowait(message(number))
        assert trio.current_time() == 3


async def test_a_reader_that_stays_deaf_does_not_keep_the_sender_alive(autojump_clock):
    sender, _ = trio.testing.lockstep_stream_one_way_pair()
    outbox = Outbox()
    async with outbox.sending(sender):
        outbox.send_nowait(message(1))
    assert trio.current_time() == FAREWELL_SECONDS
