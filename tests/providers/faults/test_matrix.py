"""Each fault, on each route, ends as a typed error or a marked answer, and the next call works.

A fault that only the deadline can end does not wait for it: once the stand-in is stuck, the
test moves Trio's clock to the deadline. Every other fault must end with the clock left alone.
"""

import itertools
import shutil

import pytest
import trio
import trio.testing

import askllm
from askllm.core import limits
from askllm.providers import pool
from tests.providers.faults.faulty_cli import SECOND_HALF
from tests.providers.faults.routes import HTTP_ROUTES, PROCESS_ROUTES, order, process_of, turns
from tests.support.world import eventually

TIME_LIMIT = 200  # less than a kept process may idle, and more than any test may take

# Each fault's ending: the whole answer, its first half with these words, or this kind of error.
WHOLE = "whole"
SHARED = {
    "unknown events": WHOLE,
    "odd counts": WHOLE,
    "invalid utf-8": WHOLE,
    "lone surrogate": WHOLE,
    "endless line": ("one line was over 16 MiB", "bad-output"),
    "endless answer": ("the answer passed 4,000,000 characters", "bad-output"),
    "hang": "timeout",
    "silence": ("time limit", "timeout"),
    "endless events": ("time limit", "timeout"),
}
OF_PROCESSES = SHARED | {
    "deleted folder": WHOLE,
    "silent exit": "bad-output",
    "death in mid-line": ("signal 9|not valid JSON", "unavailable"),
    "grandchild holds the pipe": ("status 1", "unavailable"),
    "stray holds the pipe": ("status 1", "unavailable"),
    "closed stdout": ("closed its output", "bad-output"),
    "ignored sigterm": "timeout",
    "endless stderr": ("time limit", "timeout"),
    "endless requests": ("time limit", "timeout"),
    "no exit": WHOLE,
}
OF_SERVERS = SHARED | {
    "no end": WHOLE,
    "early reset": "unavailable",
    "not http": "unavailable",
    "bad gateway": "unavailable",
    "web page": "bad-output",
    "empty body": "bad-output",
    "reset": ("broke", None),
    "cut in mid-line": ("broke", None),
    "damaged event": ("not valid JSON", None),
    "quota then reset": "quota",
    "quota then silence": "quota",
    "quota then endless line": "quota",
}


@pytest.fixture
def clock():
    return trio.testing.MockClock(rate=1)


class Trial:
    """Asks one route, with a new word each time so that no answer can pass for another."""

    def __init__(self, world, llm, route, clock):
        self._world, self._llm, self._route, self._clock = world, llm, route, clock
        self._words = (f"word{number}" for number in itertools.count())

    async def ask(self, fault, *, stuck=None, hurry=False, **options):
        """`stuck` is "at once" or "after text", for a fault that only the deadline ends.

        `hurry` skips the time that a kept process has to show that it listens.
        """
        word, heard, outcome = next(self._words), [], []
        if fault == "deleted folder":
            options["workspace"] = self._world.project / word
            options["workspace"].mkdir()

        async def call():
            options.update(provider=self._route.seat, no_fallback=True, on_progress=heard.append)
            try:
                outcome.append(
                    await self._llm.ask(order(fault, word), timeout=TIME_LIMIT, **options)
                )
            except askllm.AskError as error:
                outcome.append(error)

        def is_stuck():
            if stuck == "after text":
                return any(word in progress.text for progress in heard)
            return word in self._world.mock.words or word in dict(turns(self._world))

        async with trio.open_nursery() as nursery:
            nursery.start_soon(call)
            if stuck:
                await eventually(lambda: outcome or is_stuck())
                await trio.sleep(0.1)  # lets a flood run
                self._clock.jump(TIME_LIMIT)
            if hurry and self._route.path == "warm":
                await trio.testing.wait_all_tasks_blocked(0.2)
                self._clock.jump(pool.BEGIN_SECONDS)
        return word, outcome[0]

    async def expect_answer(self, **options):
        word, answer = await self.ask("none", **options)
        assert isinstance(answer, askllm.Answer), answer
        assert (answer.status, answer.text) == ("complete", word + SECOND_HALF)
        return word

    async def expect(self, fault, ending):
        words, kind = ending if isinstance(ending, tuple) else (None, ending)
        if self._route.name == "antigravity":  # agy prints nothing until it has finished
            words = None
        stuck = ("after text" if words else "at once") if kind == "timeout" else None
        word, result = await self.ask(fault, stuck=stuck)
        print(f"{fault}: {str(result)[:300]}")  # shown if the test fails
        if kind == WHOLE:
            assert result.status == "complete"
            assert result.text.replace("\ufffd", "") == word + SECOND_HALF
            assert ("\ufffd" in result.text) == (fault in ("invalid utf-8", "lone surrogate"))
        elif words:
            assert (result.status, result.text.rstrip("x")) == ("partial", word)
            assert len(result.text) <= limits.ANSWER_CHARS
            assert any(each in result.warnings[0] for each in words.split("|"))
        else:
            assert result.kind == kind
            assert result.remedy
        assert "bug of its own" not in str(result)
        return word


def took_path(world, route, word):
    """Also shows that the turn was run once: a model may have been paid for it."""
    (kept,) = (kept for each, kept in turns(world) if each == word)
    return kept == (route.path != "cold")


async def settle(world, route, trial):
    """Ask until the next turn is sure to take the route's path.

    Claude's two processes serve in rotation, and a spare's first turn looks like a cold one.
    """
    rotation = 2 if str(route) == "claude-warm" else 1
    served = set()
    with trio.fail_after(120):
        while len(served) < rotation:
            word = await trial.expect_answer()
            if process_of(world, word) in served:  # the spare is still starting
                await trio.sleep(0.1)
            elif took_path(world, route, word):
                served.add(process_of(world, word))


@pytest.mark.parametrize("route", PROCESS_ROUTES, ids=str)
async def test_a_faulty_process(world, route, clock):
    async with world.connect(**route.env) as llm:
        trial = Trial(world, llm, route, clock)
        for fault, ending in OF_PROCESSES.items():
            await settle(world, route, trial)
            word = await trial.expect(fault, ending)
            if fault == "no exit" and route.path != "cold":  # the next call finds it deaf
                await trial.expect_answer(hurry=True)
                if route.name == "claude":  # or, in rotation, the one after
                    await trial.expect_answer(hurry=True)
            # Another folder gets a process of its own.
            assert took_path(world, route, word) or fault == "deleted folder"
        await trial.expect_answer()


@pytest.mark.parametrize("route", HTTP_ROUTES, ids=str)
async def test_a_faulty_server(world, mock, route, clock):
    async with world.connect(**route.env) as llm:
        trial = Trial(world, llm, route, clock)
        for fault, ending in OF_SERVERS.items():
            assert mock.words.count(await trial.expect(fault, ending)) == 1
            await trial.expect_answer()


@pytest.mark.parametrize(
    "route", [each for each in PROCESS_ROUTES if each.name != "local"], ids=str
)
async def test_a_renamed_flag_is_quoted_and_a_mended_cli_needs_no_restart(world, route, clock):
    async with world.connect(**route.env) as llm:
        trial = Trial(world, llm, route, clock)
        world.write(world.home / "renamed", "")
        _, error = await trial.ask("none")
        assert error.kind == "not-installed"
        assert any(words in error.cause for words in ("argument", "option", "flag"))
        (world.home / "renamed").unlink()
        await trial.expect_answer()


@pytest.mark.parametrize("route", PROCESS_ROUTES + HTTP_ROUTES, ids=str)
async def test_a_working_folder_that_is_deleted_and_made_again(world, route, clock, monkeypatch):
    monkeypatch.chdir(world.home)
    async with world.connect(**route.env) as llm:
        trial = Trial(world, llm, route, clock)
        await trial.expect_answer()
        shutil.rmtree(world.project)
        _, error = await trial.ask("none")
        assert (error.kind, "folder" in error.cause) == ("invalid-input", True)
        world.project.mkdir()
        await trial.expect_answer(roots=[world.project])
