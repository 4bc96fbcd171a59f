"""A review of 20 parts by 2 seats whose model takes 2 s, against a review of one part."""

import threading
import time
from functools import partial

from benchmarks import measure
from benchmarks.measure import report, scratch_world, timed
from tests.features.review.in_parts import large_change
from tests.features.review.scene import SEATS, payload
from tests.mock import say

PARTS, SECONDS = 20, 2
_CLEAN = say(payload())
_PANELS = {  # and whether the target holds for it: a CLI's own work needs cores
    "two providers over HTTP": (SEATS, True),
    "two models of one provider": ("grok@xai-api:grok-4.7,grok@xai-api:grok-4.6", True),
    "the real Codex and Claude": ("codex,claude", False),
}


async def _review(llm, parts, **arguments):
    review = await llm.review(fresh=True, **arguments)
    assert (review.status, review.parts) == ("complete", parts), review.verdict


async def main():
    with scratch_world() as world:
        large_change(world, PARTS)
        world.install("codex", "claude")
        world.mock.script = lambda request: f"[[delay:{SECONDS}]]{_CLEAN}"
        for name, (seats, has_target) in [*_PANELS.items()][: measure.samples(len(_PANELS))]:
            async with world.connect() as llm:
                one = partial(_review, llm, 1, providers=seats, paths="m00.py")
                await one()  # loads the modules, and warms the processes
                alone = await timed(one)
                whole = await timed(partial(_review, llm, PARTS, providers=seats))
            ratio = whole / alone
            measured = f"{ratio:.1f}×: {whole / 1000:.1f} s against {alone / 1000:.1f} s"
            target = ("under 4×", ratio < 4) if has_target else ()
            report(f"{PARTS} parts against one, by {name}", measured, *target)
        await _one_by_one(world)


async def _one_by_one(world):
    """Eight calls at once would wait there for twice their time limit."""
    turn = threading.Lock()

    def reply(request):
        with turn:
            time.sleep(0.25)
        return _CLEAN

    world.mock.script = reply
    async with world.connect() as llm:
        review = await llm.review(providers="ollama", timeout=1, fresh=True)
    lost = PARTS - review.seats[0].parts_reviewed
    report("Parts that time out at a server which answers one by one", str(lost), "0", not lost)
