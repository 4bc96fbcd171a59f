"""What the broker saves and what it costs, and what is warm without it."""

import contextlib
import time
from functools import partial
from statistics import median

import psutil
import trio

from benchmarks import floors
from benchmarks.calls import PROMPTS, ask, ask_many, held, process_of, with_children
from benchmarks.comparison import PANEL, compare, repeat, serve_reference
from benchmarks.measure import (
    WITH,
    WITHOUT,
    brokers,
    number,
    report,
    report_added,
    samples,
    scratch_world,
    section,
    settle,
    spread,
    timed,
)
from tests.context.project import Project
from tests.support.mcp_client import open_server
from tests.support.world import ASKLLM, eventually

WINDOWS = 4
REST_SECONDS = 10  # Node gives back the garbage of its start after some 8 idle seconds


def assert_relayed(world, server):
    """A server that could not reach the broker works by itself, and says nothing of it."""
    (broker,) = brokers(world)
    assert held([process_of(server)])[0] < held([broker])[0] / 2, "it does not use the broker"


async def starts(world):
    servers = {"ours": partial(world.serve, **WITH), "theirs": partial(serve_reference, world)}
    times = {name: [] for name in servers}
    for _ in range(samples(11)):
        for name, serve in servers.items():
            started = time.perf_counter()
            async with serve() as server:
                times[name].append((time.perf_counter() - started) * 1000)
                if name == "ours":
                    assert_relayed(world, server)
            await settle(world)
    compare("Spawn to `tools/list`, with the broker", times["ours"], times["theirs"], 4)


async def commands(world):
    """The broker already runs. The first time counts as no slower than a command without it."""

    async def run(env):
        argv = [*ASKLLM, "ask", "-p", "gemini", next(PROMPTS)]
        quiet = {"capture_stdout": True, "capture_stderr": True, "check": False}
        done = await trio.run_process(argv, env=world.env | env, cwd=world.project, **quiet)
        assert done.stdout.strip() == b"ok", done.stderr

    async def rested(env):
        await settle(world)
        return await timed(partial(run, env))

    first, cold, again = await rested(WITH), [], []
    for _ in range(samples(3)):
        cold.append(await rested(WITHOUT))
        again += [await rested(WITH) for _ in range(3)]
    gain = min(first, median(cold)) / median(again)
    others = f"{number(first)} the first time and {number(median(cold))} without the broker"
    measured = f"{gain:.1f}× better: {spread(again)} against {others}"
    report("`askllm ask -p gemini` again, with the broker", measured, "6× better", gain >= 6)


async def repeat_calls(world, alone, relayed):
    for seat in (*PANEL, "ollama"):
        jobs = {"alone": partial(ask, alone, seat), "relayed": partial(ask, relayed, seat)}
        times = await repeat(world, 15, **jobs)
        label = f"{seat.title()}, repeat call with the broker, over one without"
        report_added(label, times["relayed"], times["alone"], 10)
    assert_relayed(world, relayed)


async def codex(world, alone):
    async with serve_reference(world) as theirs, floors.codex(world) as floor:
        jobs = {"ours": partial(ask, alone, "codex"), "theirs": partial(ask, theirs, "codex")}
        times = await repeat(world, 9, **jobs, floor=floor)
    compare("Codex, repeat call", times["ours"], times["theirs"], 3)
    report("Warm Codex alone, without askllm", spread(times["floor"]))


async def follow_up(world, server):
    first = next(PROMPTS)
    session = (await server.ask("claude", first, sessionId="")).fields["sessionId"]
    await settle(world)
    took = await timed(partial(ask, server, "claude", sessionId=session))
    assert first in world.mock.asked()[-1].text, "the conversation was lost"
    return took


async def second_at_once(world, server):
    """The first call waits for its model meanwhile."""
    world.mock.requests.clear()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(ask, server, "claude", " [[delay:0.5]]")
        await eventually(world.mock.asked)
        return await timed(partial(ask, server, "claude"))


async def claude(world, alone):
    async with world.serve(**WITHOUT, ASK_LLM_WARM="off") as cold:
        for label, call in (("follow-up", follow_up), ("second call at once", second_at_once)):
            await call(world, alone)  # the first of a kind may be cold
            ours, colds = [], []
            for _ in range(samples(3)):
                for server, times in ((alone, ours), (cold, colds)):
                    await settle(world)
                    times.append(await call(world, server))
            gain = median(colds) / median(ours)
            measured = f"{gain:.1f}× better: {spread(ours)} against {number(median(colds))}"
            label = f"Claude's {label} without the broker, over a cold one"
            report(label, measured, "2× better", gain >= 2)


async def weigh(world):
    """Megabytes by PSS and by RSS, and the count, of every process that the windows have led to."""
    await settle(world)
    await trio.sleep(samples(REST_SECONDS))
    processes, shares, lines = with_children(world.processes()), 0, []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            memory = process.memory_full_info()
            shares += getattr(memory, "pss", memory.uss) / 1e6  # only Linux has PSS
            lines += process.cmdline()[:2]
    cold = [name for name in PANEL if not any(name in line for line in lines)]
    assert not cold, f"no process is kept for {cold}"
    return shares, held(processes)[0], len(processes)


async def windows(env):
    with scratch_world() as world:
        world.install(*PANEL)
        async with contextlib.AsyncExitStack() as stack:
            sizes = []
            for count in range(1, WINDOWS + 1):
                project = Project(world, world.home / f"project{count}")
                project.commit({"main.py": f"number = {count}\n"})
                opened = open_server([*ASKLLM, "serve"], world.env | env, project.root)
                await ask_many(server := await stack.enter_async_context(opened), PANEL)
                if env is WITH:
                    assert_relayed(world, server)
                if count in (1, WINDOWS):
                    sizes.append(await weigh(world))
    report_windows(*sizes, is_shared=env is WITH)


def report_windows(one, four, *, is_shared):
    ratio = four[0] / one[0]
    measured = (
        f"{ratio:.2f}×: {four[0]:,.0f} MB against {one[0]:,.0f} by PSS; "
        f"{four[1]:,.0f} against {one[1]:,.0f} by RSS; {four[2]} processes against {one[2]}"
    )
    label = f"Memory of four windows over one's, {'with' if is_shared else 'without'} the broker"
    report(label, measured, *(("1.3×", ratio <= 1.3) if is_shared else ()))


async def main():
    for env in (WITH, WITHOUT):  # one after the other, or they would share pages
        with section("Memory of four windows"):
            await windows(env)
    with scratch_world() as world:
        world.install(*PANEL)
        async with world.serve(**WITH) as relayed, world.serve(**WITHOUT) as alone:
            for label, measure in (
                ("Spawn to `tools/list`", starts),
                ("`askllm ask` again", commands),
                ("Repeat calls", partial(repeat_calls, alone=alone, relayed=relayed)),
                ("Codex without the broker", partial(codex, alone=alone)),
                ("Claude without the broker", partial(claude, alone=alone)),
            ):
                with section(label):
                    await measure(world)
