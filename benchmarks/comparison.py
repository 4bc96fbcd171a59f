"""askllm beside the Node reference, npm's @ask-llm/mcp. Draws docs/images/performance.svg.

The mock answers at once, so every figure is overhead. A real model's seconds come on top.
"""

import json
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

import trio

from askllm.system.tasks import gather
from benchmarks import chart, floors
from benchmarks.calls import PROMPTS, FailedCallError, ask, ask_many, held, process_of, request_for
from benchmarks.measure import interleaved, paired_ratio, report, scratch_world, spread
from tests.broker.support import Brokers
from tests.support import programs
from tests.support.world import ASKLLM, CLI_SEATS, eventually

CHART = programs.ROOT / "docs/images/performance.svg"
PANEL = ["codex", "claude", "gemini"]
REFERENCE = "Node reference"
PATIENCE = 35  # seconds; the reference reports progress every 25


class Comparison:
    def __init__(self, world):
        self.world = world
        self.bars = []
        self.servers = {
            "reference": partial(world.serve, [programs.need("ask-llm-mcp")]),
            "askllm": partial(world.serve, ASK_CODEX_BROKER="1"),
        }

    def show(self, label, times, target, rival=REFERENCE):
        """`times` starts with what askllm is compared with."""
        print(label)
        for name, found in times.items():
            report(f"  {name}", spread(found))
        theirs, ours = median(next(iter(times.values()))), median(times["askllm"])
        ratio = theirs / ours
        report("  ratio", f"{ratio:.1f} times faster", f"{target} times", ratio >= target)
        self.bars.append((label, rival, theirs, ours))

    async def repeat(self, rounds, **jobs):
        await interleaved(2, **jobs)
        return await interleaved(rounds, **jobs)

    async def repeat_calls(self):
        world = self.world
        async with (
            self.servers["reference"]() as theirs,
            self.servers["askllm"]() as ours,
            floors.gemini(world) as gemini,
            floors.claude(world) as claude,
            floors.codex(world) as codex,
        ):
            for label, seat, floor, rounds, target in (
                ("Gemini, repeat call", "gemini", gemini, 9, 20),
                ("Claude, repeat call", "claude", claude, 25, 3),
                ("Codex, through the broker", "codex", codex, 25, 3),
            ):
                jobs = {"reference": partial(ask, theirs, seat), "askllm": partial(ask, ours, seat)}
                self.show(label, await self.repeat(rounds, **jobs, floor=floor), target)

            times = await self.repeat(
                9,
                reference=partial(ask_many, theirs, PANEL),
                askllm=partial(ask_many, ours, PANEL),
                floor=partial(gather, [codex, claude, gemini]),
            )
            self.show("All three, with multi-llm", times, 8)

            print("Memory with children, for all three")
            await self.memory("reference", theirs, list)
            await self.memory("askllm and its broker", ours, Brokers(world).processes)

    async def memory(self, name, server, daemons):
        def megabytes():
            roots = [process_of(server), *daemons()]
            return held({p for root in roots for p in (root, *root.children(recursive=True))})[0]

        mock, between = self.world.mock, megabytes()
        mock.requests.clear()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(ask_many, server, PANEL, " [[delay:3]]")
            await eventually(lambda: len({request.vendor for request in mock.asked()}) == 3)
            report(f"  {name}", f"{between:.0f} MB idle, {megabytes():.0f} MB in a call")

    async def grok(self):
        seat = "grok@grok-cli"
        async with (
            self.servers["reference"]() as theirs,
            self.world.serve(ASK_LLM_WARM="off") as cold,
            self.servers["askllm"]() as ours,
            floors.grok(self.world) as floor,
        ):
            jobs = {"askllm, cold": partial(ask, cold, seat), "askllm": partial(ask, ours, seat)}
            times = await self.repeat(15, **jobs, floor=floor)
            self.show("Grok CLI, repeat call", times, 4, rival="askllm, cold")
            try:
                times = await interleaved(5, reference=partial(ask, theirs, seat))
                report("  reference", spread(times["reference"]))
            except FailedCallError:
                report("  reference", "fails")

    async def first_calls(self):
        times = {name: [] for name in self.servers}
        for _ in range(5):
            for name, serve in self.servers.items():
                async with serve() as server:
                    times[name] += (await interleaved(1, it=partial(ask, server, "gemini")))["it"]
        self.show("Gemini, first call", times, 1.5)

    async def starts(self):
        bare = [sys.executable, "-P", str(Path(__file__).with_name("_bare_server.py"))]
        servers = self.servers | {"bare server on the SDK": partial(self.world.serve, bare)}
        times, tools = {name: [] for name in servers}, {}
        for _ in range(31):
            for name, serve in servers.items():
                started = time.perf_counter()
                async with serve() as server:
                    times[name].append((time.perf_counter() - started) * 1000)
                    tools[name] = list(server.tools.values())
        print("Spawn to tools/list")
        for name, found in times.items():
            report(f"  {name}", spread(found))
        ratio = paired_ratio(times["askllm"], times["bare server on the SDK"])
        report("  ratio", f"{ratio:.2f} times the bare server", "at most 1.15", ratio <= 1.15)

        print("Names, descriptions and input schemas")
        theirs, ours = (listing_size(tools[name]) for name in self.servers)
        report("  reference", f"{theirs:,} bytes for {len(tools['reference'])} tools")
        measured = f"{ours:,} bytes for {len(tools['askllm'])} tools"
        report("  askllm", measured, "no more", ours <= theirs)

        argv, env = [*ASKLLM, "--help"], self.world.env
        job = partial(trio.run_process, argv, env=env, capture_stdout=True)
        found = (await self.repeat(9, help=job))["help"]
        report("askllm --help", spread(found), "at most 250 ms", median(found) <= 250)

    async def progress_and_idling(self):
        """The reference takes long to pass text on, and meanwhile two other servers idle."""
        async with self.servers["reference"]() as theirs, self.servers["askllm"]() as ours:
            await trio.sleep(2)
            idle = {"reference": process_of(theirs), "askllm": process_of(ours)}
            before = {name: sum(process.cpu_times()[:2]) for name, process in idle.items()}
            started = time.perf_counter()

            print("From the model's first text to the host's progress notice")
            async with self.servers["reference"]() as server:
                measured = f"no text within {PATIENCE} s"
                with trio.move_on_after(PATIENCE):
                    measured = f"{await self.text_delay(server):,.0f} ms"
                server.process.terminate()
                report("  reference", measured)
            async with self.servers["askllm"]() as server:
                delays = [await self.text_delay(server) for _ in range(9)]
            report("  askllm", spread(delays), "at most 250 ms", max(delays) <= 250)

            print(f"Idle server, without children, over {time.perf_counter() - started:.0f} s")
            for name, process in idle.items():
                megabytes, cpu = held([process])[0], sum(process.cpu_times()[:2]) - before[name]
                target = ("90 MB, no CPU", megabytes <= 90 and cpu == 0) if name == "askllm" else ()
                report(f"  {name}", f"{megabytes:.0f} MB, {cpu * 1000:.0f} ms of CPU", *target)

    async def text_delay(self, server):
        """Counted from when the mock is asked, so the CLI's own share is in it."""
        mock, word = self.world.mock, f"said for {next(PROMPTS)}."
        mock.requests.clear()
        params = request_for("gemini", f"[[say:{word}]][[stall]]")
        call = await server.begin("tools/call", params | {"_meta": {"progressToken": word}})
        notices = await eventually(
            lambda: [n for n in server.notifications if word in n["params"].get("message", "")]
        )
        heard = time.time() - (trio.current_time() - notices[0]["time"])
        await server.cancel(call)
        return (heard - mock.asked()[-1].time) * 1000


def listing_size(tools):
    shown = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in tools]
    return len(json.dumps(shown, separators=(",", ":"), ensure_ascii=False).encode())


async def main():
    with scratch_world() as world:
        world.install(*CLI_SEATS)
        comparison = Comparison(world)
        try:
            await comparison.repeat_calls()
        finally:
            Brokers(world).terminate()
        await comparison.grok()
        await comparison.first_calls()
        await comparison.progress_and_idling()
        await comparison.starts()
    CHART.parent.mkdir(exist_ok=True)
    CHART.write_text(chart.draw(comparison.bars), encoding="utf-8")
