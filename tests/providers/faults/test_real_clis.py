"""What the real CLIs do when the model behind them stalls, breaks off or answers in parts."""

import pytest
import trio
import trio.testing

import askllm
from tests.providers.codex.support import WAYS, choose, routes
from tests.support.world import World, eventually


@pytest.fixture
def world(tmp_path, mock):
    """Without this folder's stand-ins."""
    world = World(tmp_path, mock)
    yield world
    assert world.end_leftovers() == []


@pytest.fixture
def clock():
    return trio.testing.MockClock(rate=1)


@pytest.mark.parametrize("seat", ["claude", "gemini", "grok@grok-cli"])
async def test_text_before_the_time_limit_is_kept(world, seat, clock):
    world.install(seat)
    heard = []

    async def run_out_of_time():
        await eventually(lambda: "So far" in "".join(progress.text for progress in heard))
        clock.jump(200)

    async with world.connect() as llm:
        for _ in ("cold", "warm"):
            heard.clear()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(run_out_of_time)
                answer = await llm.ask(
                    "[[say:So far]][[stall]]", provider=seat, timeout=200, on_progress=heard.append
                )
            assert (answer.status, answer.text) == ("partial", "So far")
            assert "time limit of 200 s" in answer.warnings[0]
            assert (await llm.ask("hello", provider=seat)).text == "ok"


@pytest.mark.parametrize("route", WAYS)
async def test_codex_keeps_a_message_that_is_part_of_its_answer(world, mock, route, monkeypatch):
    choose(route, world, monkeypatch)
    world.install("codex")
    async with world.connect() as llm:
        answer = await llm.ask("[[part:One.]][[say:Two.]]", provider="codex")
    assert (answer.status, answer.text, routes(mock)) == ("complete", "One.\n\nTwo.", [route])


async def test_gemini_breaking_off_after_a_tool_call_is_no_whole_answer(world, mock):
    world.install("gemini")
    world.write("a.txt", "text")
    read = '[[tool:read_file {"file_path": "a.txt"}]]'
    async with world.connect() as llm:
        assert (await llm.ask(f"{read}[[say:Whole]]", provider="gemini")).status == "complete"
        mock.requests.clear()
        mock.script = lambda request: "[[say:Half]][[hangup]]" if mock.asked()[1:] else read
        answer = await llm.ask("hello", provider="gemini")
    assert (answer.status, answer.text) == ("partial", "Half")
    assert "broke off" in answer.warnings[0]


async def test_gemini_says_that_a_prompt_is_too_long_for_the_window(world, mock):
    world.install("gemini")
    async with world.connect() as llm:
        with pytest.raises(askllm.InvalidInputError, match="context window"):
            await llm.ask("word " * 900_000, provider="gemini")
    assert mock.asked() == []
