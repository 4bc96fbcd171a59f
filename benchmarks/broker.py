"""a repeat call to Codex through the broker, and what 500 of them leave behind."""

import itertools
import statistics

import trio

from benchmarks.measure import interleaved, report, scratch_world, spread
from tests.broker.support import Brokers, routes

CALLS = 500
PROMPTS = (f"question {number}" for number in itertools.count())


def caller(server):
    async def call():
        assert (await server.ask("codex", next(PROMPTS))).fields["response"] == "ok"

    return call


def held(processes):
    """Megabytes and descriptors."""
    megabytes = sum(process.memory_info().rss for process in processes) / 1e6
    return megabytes, sum(process.num_fds() for process in processes)


async def repeat_calls(world):
    async with world.serve() as brokered, world.serve(ASK_CODEX_BROKER="0") as cold:
        await interleaved(3, broker=caller(brokered), exec=caller(cold))
        times = await interleaved(30, broker=caller(brokered), exec=caller(cold))
    assert routes(world.mock) == ["broker", "exec"] * 33
    median = statistics.median(times["broker"])
    report("codex exec", spread(times["exec"]))
    report("through the broker", spread(times["broker"]))
    report(
        "faster than our own codex exec", f"{statistics.median(times['exec']) / median:.1f} times"
    )


async def many_calls(world, brokers):
    """The app-server grows until it is recycled, so peaks are compared: early against late."""
    samples = {"broker": [], "app-server": []}
    async with world.serve() as server:
        for _ in range(CALLS // 25):
            world.mock.requests.clear()
            await interleaved(25, call=caller(server))
            assert routes(world.mock) == ["broker"] * 25
            await trio.sleep(1)  # for a recycled process to leave
            samples["broker"].append(held(brokers.processes()))
            samples["app-server"].append(held(brokers.app_servers()))
    for name, found in samples.items():
        for unit, values in zip(("MB", "descriptors"), zip(*found, strict=True), strict=True):
            early, late = max(values[:8]), max(values[-8:])
            measured = f"{early:.0f} early, {late:.0f} late"
            report(f"{name}, {unit} in {CALLS} calls", measured, "within 10%", late <= early * 1.1)


async def main():
    with scratch_world() as world:
        world.install("codex")
        world.env["ASK_CODEX_BROKER"] = "1"
        brokers = Brokers(world)
        try:
            await repeat_calls(world)
            await many_calls(world, brokers)
        finally:
            brokers.terminate()
