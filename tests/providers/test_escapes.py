"""What a CLI or its wrapper prints for a terminal costs no answer, on any protocol."""

import pytest

from askllm.system.lines import without_escapes
from tests.providers.codex.support import choose, routes
from tests.support.world import CLI_SEATS

EVENT = rb'{"text": "\u001b[31m is how JSON spells it"}'


@pytest.mark.parametrize(
    "noise",
    [b"\x1b[?2004l", b"\x1b]0;{title}\x07", b"\x1b]7;x\x1b\\", b"\x1b(B\x1b[m\x0f", b"\x1b7\x1b="],
)
def test_only_the_escapes_go(noise):
    assert without_escapes(noise + EVENT + noise) == EVENT


@pytest.mark.parametrize("seat", [*CLI_SEATS, "codex warm"])
async def test_a_real_cli_answers_through_escapes_around_each_line(world, mock, seat, monkeypatch):
    seat, _, way = seat.partition(" ")
    choose(way, world, monkeypatch)
    name, _, harness = seat.partition("@")
    world.install(seat)
    real = (world.bin / name).rename(world.bin / f"real-{name}")
    each_line = r"""while IFS= read -r l; do printf '\033[?2004l\r%s\033[0m\r\n' "$l"; done"""
    world.script(name, f'#!/bin/sh\n"{real}" "$@" | {each_line}\n')
    async with world.connect() as llm:
        answer = await llm.ask("[[say:whole]]", provider=name, harness=harness or None)
    assert (answer.text, answer.status) == ("whole", "complete")
    assert not way or routes(mock) == ["warm"]
