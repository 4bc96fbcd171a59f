"""Running one test on a seat's cold path and on its warm one, with proof of which was taken.

The proof comes from outside askllm: a wrapper notes each start of the CLI, and a turn was warm if
none was noted between the call and its first request to the model. Codex's warm path has
tests of its own, in `codex/`.
"""

import itertools
import shlex
from contextlib import asynccontextmanager

import psutil
import pytest

from tests.support import programs

WARM_SEATS = ["claude", "gemini", "grok@grok-cli"]
PRIMER = "A call that only warms"

_primers = (f"{PRIMER}, number {number}" for number in itertools.count())


class Seat(str):
    """A seat's name, which also knows the path to take."""

    warm = False


def paths_of(name):
    """The seat, and once more if it has a warm path."""
    warm = Seat(name)
    warm.warm = True
    return [Seat(name), warm] if name in WARM_SEATS else [Seat(name)]


def both_paths(seats, but=()):
    """Parameters for pytest: each path of each seat, less those whose ids are in `but`."""
    found = {seat + "+warm" * seat.warm: seat for name in seats for seat in paths_of(name)}
    return [pytest.param(seat, id=label) for label, seat in found.items() if label not in but]


def each_wire(seats):
    """For what depends only on the messages of a turn, and not on the life of its process.

    These two CLIs get the same messages on both paths, and each cold call costs a start.
    """
    return both_paths(seats, but=("gemini", "grok@grok-cli"))


class Starts:
    """Installs the seat's real CLI behind a wrapper that notes each start."""

    def __init__(self, world, seat):
        self._world = world
        self._name = seat.partition("@")[0]
        self._log = world.home / f"{self._name}-starts"
        if not self._log.exists():
            self._log.touch()
            world.install(seat)
            self.reinstall()

    def reinstall(self):
        program, log = shlex.quote(programs.need(self._name)), shlex.quote(str(self._log))
        self._world.script(self._name, f'#!/bin/sh\necho $$ >> {log}\nexec {program} "$@"\n')

    @property
    def pids(self):
        return [int(pid) for pid in self._log.read_text().split()]

    @property
    def living(self):
        return [pid for pid in self.pids if psutil.pid_exists(pid)]


class Witness:
    """Asks one seat, and tells whether the turn had to wait for a process to start."""

    def __init__(self, world, server, seat):
        self.server = server
        self.starts = Starts(world, seat)
        self.was_warm = None  # of the last call; None if it reached no model
        self._mock = world.mock
        self._seat = seat

    async def ask(self, prompt, **arguments):
        script, before, seen = self._mock.script, self.starts.pids, []

        def note(request):
            priming = PRIMER in request.prompt
            if priming == (PRIMER in prompt):  # Grok may still be asking for an earlier title
                seen.append(self.starts.pids)
            return "" if priming else script(request)

        self._mock.script = note
        try:
            result = await self.server.ask(self._seat, prompt, **arguments)
        finally:
            self._mock.script = script
        self.was_warm = seen[0] == before if seen else None
        return result

    async def warm_up(self, **arguments):
        """Call until a turn is warm, and leave no trace of it in the mock."""
        earlier = list(self._mock.requests)
        for number in range(4):
            result = await self.ask(next(_primers), **arguments)
            assert result.fields["response"] == "ok"
            # Claude's spare may be starting behind the first of these answers.
            if self.was_warm and (number or self._seat != "claude"):
                self._mock.requests[:] = earlier
                return
        pytest.fail(f"{self._seat} never became warm")


class _OnPath:
    """Stands in for a server, and fails any call that took the other path."""

    def __init__(self, witness, mock, model):
        self._witness = witness
        self._mock = mock
        self._model = model
        self._warm_for = None

    async def ask(self, seat, prompt, **arguments):
        options = {"model": arguments.get("model", self._model)}
        options["reasoningEffort"] = arguments.get("reasoningEffort")
        # Only the process that holds a session of Claude's goes on with it: test_warm_claude.py
        resumes = seat == "claude" and arguments.get("sessionId")
        if seat.warm and not resumes and options != self._warm_for:
            await self._witness.warm_up(**options)
        result = await self._witness.ask(prompt, **arguments)
        assert resumes or self._witness.was_warm in (seat.warm, None)
        assert not any(PRIMER in str(request.body) for request in self._mock.asked())
        failed = result["isError"] or result.fields["status"] != "complete"
        self._warm_for = None if failed or result.fields["usage"]["fellBack"] else options
        return result


@asynccontextmanager
async def serving(world, seat, model=None, **env):
    """A server with the seat installed. `model` is the one to warm where a call names none."""
    if seat not in WARM_SEATS:
        world.install(seat)
        async with world.serve(**env) as server:
            yield server
        return
    Starts(world, seat)
    async with world.serve(ASK_LLM_WARM="used" if seat.warm else "off", **env) as server:
        yield _OnPath(Witness(world, server, seat), world.mock, model)
