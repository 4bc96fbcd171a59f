"""What askllm takes beside the Node reference: a host's context, memory and idle CPU."""

import json

import trio

from benchmarks.calls import ask_many, held, process_of, with_children
from benchmarks.comparison import PANEL, serve_reference
from benchmarks.measure import cpu_seconds, report, samples, scratch_world, settle
from tests.support.world import eventually

IDLE_SECONDS = 20


def compare(label, ours, theirs, unit, *verdict):
    measured, reference = (f"{size:,.{int(size < 100)}f} {unit}" for size in (ours, theirs))
    report(label, measured, *verdict, reference=reference, gain=theirs / ours)


def listing_size(tools, keys=None):
    shown = [{key: tool[key] for key in keys or tool} for tool in tools.values()]
    return len(json.dumps(shown, separators=(",", ":"), ensure_ascii=False).encode())


def listings(ours, theirs):
    whole = f"`tools/list`, whole: {len(ours.tools)} tools against {len(theirs.tools)}"
    for label, keys in (
        (whole, None),
        ("Its names, descriptions and input schemas", ("name", "description", "inputSchema")),
    ):
        sizes = [listing_size(server.tools, keys) for server in (ours, theirs)]
        compare(label, *sizes, "bytes", "no more", sizes[0] <= sizes[1])


async def idling(server, task_status):
    """Other work costs it no CPU time, so it need not have the machine to itself."""
    process = process_of(server)
    before = cpu_seconds(process)
    task_status.started()
    await trio.sleep(samples(IDLE_SECONDS))
    spent = (cpu_seconds(process) - before) * 1000
    report(f"CPU time in {IDLE_SECONDS} idle seconds", f"{spent:.0f} ms", "0 ms", spent == 0)


def with_all_children(server):
    return held(with_children([process_of(server)]))[0]


async def after_calls(world, server):
    """Megabytes between calls, and while all three models are at work on the next."""
    await ask_many(server, PANEL)
    await settle(world)
    between = with_all_children(server)
    world.mock.requests.clear()
    arguments = {"providers": PANEL, "prompt": "[[stall]]"}
    call = await server.begin("tools/call", {"name": "multi-llm", "arguments": arguments})
    await eventually(lambda: len({request.vendor for request in world.mock.asked()}) == 3)
    await settle(world)
    during = with_all_children(server)
    await server.cancel(call)
    return between, during


async def main():
    with scratch_world() as world:
        world.install(*PANEL)
        async with world.serve() as idle, world.serve() as ours, serve_reference(world) as theirs:
            listings(ours, theirs)
            await trio.sleep(2)
            await settle(world)
            sizes = [with_all_children(server) for server in (ours, theirs)]
            compare("Memory before any call", *sizes, "MB", "90 MB", sizes[0] <= 90)
            async with trio.open_nursery() as nursery:
                await nursery.start(idling, idle)
                sizes = [await after_calls(world, server) for server in (ours, theirs)]
    between, during = zip(*sizes, strict=True)
    compare("Memory between calls to Codex, Claude and Gemini", *between, "MB")
    compare("Memory during a call to the three", *during, "MB")
