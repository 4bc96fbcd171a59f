"""The client's patience, on the virtual clock."""

import trio
from askllm.providers.codex.broker.client import BrokerClient
from askllm.providers.codex.broker.identity import Identity

from askllm.core.question import Question
from askllm.core.settings import Settings
from askllm.providers.base import Attempt, Runtime
from askllm.providers.transcript import Transcript
from askllm.system import daemon
from askllm.system.search_path import SearchPath


async def test_a_suspended_broker_delays_one_call_a_minute(world, autojump_clock):
    settings = Settings(world.env)
    client = BrokerClient(Runtime(settings, SearchPath(settings)))
    attempt = Attempt(
        Question(provider="codex", prompt="hello", workspace=world.project), "gpt-5.5"
    )

    async def passed_over():
        transcript, started = Transcript(), trio.current_time()
        assert not await client.try_attempt(attempt, "/codex", transcript)
        return trio.current_time() - started, "suspended" in str(transcript.notices)

    async with daemon.claim(Identity.of(settings, "/codex").socket(settings)):
        assert await passed_over() == (8, True)
        assert await passed_over() == (0, False)
        await trio.sleep(60)
        assert await passed_over() == (8, True)
