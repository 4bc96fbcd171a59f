"""askllm's speed beside the Node reference, npm's @ask-llm/mcp.

The mock answers at once, so every figure is overhead. A real model's seconds come on top.
Both servers have their default settings, except where a label says otherwise.
"""

import collections
import contextlib
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

import trio

from askllm.system.tasks import gather
from benchmarks import floors
from benchmarks.calls import PROMPTS, FailedCallError, ask, ask_many, request_for
from benchmarks.measure import (
    interleaved,
    number,
    paired_ratio,
    report,
    report_at_most,
    samples,
    scratch_world,
    section,
    settle,
    spread,
)
from tests.support import programs
from tests.support.world import ASKLLM, CLI_SEATS, eventually

PANEL = ["codex", "claude", "gemini"]
PATIENCE = 35  # seconds; the reference reports progress every 25


def serve_reference(world):
    return world.serve([programs.need("ask-llm-mcp")])


def compare(label, ours, theirs, target=None):
    gain = median(theirs) / median(ours)
    verdict = () if target is None else (f"{target}× better", gain >= target)
    report(label, spread(ours), *verdict, reference=spread(theirs), gain=gain)


async def repeat(world, rounds, **jobs):
    await interleaved(1, jobs, settling=world)  # the first call is measured elsewhere
    return await interleaved(rounds, jobs, settling=world)


async def repeat_calls(world, theirs, ours):
    """Codex by itself is in the part `broker`."""
    async with (
        floors.gemini(world) as gemini,
        floors.claude(world) as claude,
        floors.codex(world) as codex,
    ):
        jobs = {"theirs": partial(ask_many, theirs, PANEL), "ours": partial(ask_many, ours, PANEL)}
        times = await repeat(world, 3, **jobs, floor=partial(gather, [codex, claude, gemini]))
        compare("Codex, Claude and Gemini at once, repeat call", times["ours"], times["theirs"], 8)
        report("The three at once, warm, without askllm", spread(times["floor"]))

        for seat, rounds, target, floor in (("gemini", 3, 20, gemini), ("claude", 7, 3, claude)):
            jobs = {"theirs": partial(ask, theirs, seat), "ours": partial(ask, ours, seat)}
            times = await interleaved(rounds, jobs | {"floor": floor}, settling=world)
            compare(f"{seat.title()}, repeat call", times["ours"], times["theirs"], target)
            report(f"Warm {seat.title()} alone, without askllm", spread(times["floor"]))
    jobs = {"theirs": partial(ask, theirs, "ollama"), "ours": partial(ask, ours, "ollama")}
    times = await repeat(world, 11, **jobs)
    compare("Ollama, repeat call", times["ours"], times["theirs"])


async def grok(world, theirs, ours):
    seat = "grok@grok-cli"
    async with world.serve(ASK_LLM_WARM="off") as cold, floors.grok(world) as floor:
        jobs = {"cold": partial(ask, cold, seat), "ours": partial(ask, ours, seat), "floor": floor}
        try:
            await ask(theirs, seat)
            jobs["theirs"] = partial(ask, theirs, seat)
        except FailedCallError as error:
            print(f"The reference fails on this Grok CLI: {str(error)[:600]}")
        times = await repeat(world, 5, **jobs)
    label = "Grok CLI, repeat call"
    if "theirs" in times:
        compare(label, times["ours"], times["theirs"])
    else:
        report(label, spread(times["ours"]), reference="fails")
    gain = median(times["cold"]) / median(times["ours"])
    measured = f"{gain:.1f}× better than {spread(times['cold'])}"
    report("Warm Grok CLI, over askllm's own cold call", measured, "4× better", gain >= 4)
    report("Warm Grok CLI alone, without askllm", spread(times["floor"]))


async def starts(world):
    """A host spawns the server before its first call, so that call's clock starts at the spawn."""
    bare = [sys.executable, "-P", str(Path(__file__).with_name("_bare_server.py"))]
    servers = {
        "bare": partial(world.serve, bare),
        "ours": world.serve,
        "theirs": partial(serve_reference, world),
    }
    times = collections.defaultdict(list)
    for seat in PANEL * samples(3):
        for name, serve in servers.items():
            started = time.perf_counter()
            async with serve() as server:
                times[name].append((time.perf_counter() - started) * 1000)
                if name != "bare":
                    await ask(server, seat)
                    times[name, seat].append((time.perf_counter() - started) * 1000)
            await settle(world)
    for seat in PANEL:
        label, target = f"{seat.title()}, spawn to first answer", {"gemini": 1.5}.get(seat)
        compare(label, times["ours", seat], times["theirs", seat], target)
    compare("Spawn to `tools/list`", times["ours"], times["theirs"])
    ratio = paired_ratio(times["ours"], times["bare"])
    label = "Spawn to `tools/list`, over a bare server on the same SDK"
    report(label, f"{ratio:.2f}× {spread(times['bare'])}", "1.15×", ratio <= 1.15)

    job = partial(trio.run_process, [*ASKLLM, "--help"], env=world.env, capture_stdout=True)
    report_at_most("`askllm --help`", (await repeat(world, 9, help=job))["help"], 250)


@contextlib.asynccontextmanager
async def awaiting_reference():
    """It rests for half a minute before its progress notice, so other things are timed meanwhile.

    Gives a list, which holds the delay by the end if the notice came.
    """
    delays = []

    async def wait(world):
        async with serve_reference(world) as server:
            with trio.move_on_after(PATIENCE):
                delays.append(await text_delay(world, server))
            server.process.terminate()

    with scratch_world() as world:
        world.install("gemini")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(wait, world)
            await eventually(world.mock.asked)
            await settle(world)
            yield delays


async def progress(world, server, delays):
    """The reference takes so long that it is asked once, so our slowest try stands beside it."""
    theirs, least = (delays[0], "") if delays else (PATIENCE * 1000, "over ")
    ours = max([await text_delay(world, server) for _ in range(samples(9))])
    report(
        "Gemini's first text to a progress notice, at worst",
        f"{number(ours)} ms",
        "250 ms",
        ours <= 250,
        reference=f"{least}{number(theirs)} ms",
        gain=theirs / ours,
    )


async def text_delay(world, server):
    """Counted from when the mock is asked, so the CLI's own share is in it."""
    mock, word = world.mock, f"said for {next(PROMPTS)}."
    mock.requests.clear()
    params = request_for("gemini", f"[[say:{word}]][[stall]]")
    call = await server.begin("tools/call", params | {"_meta": {"progressToken": word}})
    notices = await eventually(
        lambda: [n for n in server.notifications if word in n["params"].get("message", "")]
    )
    heard = time.time() - (trio.current_time() - notices[0]["time"])
    await server.cancel(call)
    return (heard - mock.asked()[-1].time) * 1000


async def main():
    with scratch_world() as world:
        world.install(*CLI_SEATS)
        async with serve_reference(world) as theirs, world.serve() as ours:
            async with awaiting_reference() as delays:
                with section("Repeat calls"):
                    await repeat_calls(world, theirs, ours)
            with section("Grok CLI"):
                await grok(world, theirs, ours)
            with section("Progress"):
                await progress(world, ours, delays)
        await starts(world)
