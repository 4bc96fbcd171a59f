"""Nurseries that let one error out as itself."""

import pytest
import trio

from askllm.system.tasks import background_tasks


async def test_an_error_that_meets_a_cancellation_can_be_caught_and_the_cancellation_holds():
    async def fail_while_cancelled():
        async with background_tasks() as tasks:
            tasks.start_soon(trio.sleep_forever)
            scope.cancel()
            raise KeyError

    with trio.CancelScope() as scope:
        with pytest.raises(KeyError):
            await fail_while_cancelled()
        await trio.lowlevel.checkpoint()
    assert scope.cancelled_caught
