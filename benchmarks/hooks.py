"""What the pairing hooks add to each edit."""

import subprocess
import sys
from functools import partial

import trio

from benchmarks.measure import (
    brokers,
    end_brokers,
    interleaved,
    report_added,
    report_at_most,
    samples,
    scratch_world,
    timed,
)
from tests.context.project import Project
from tests.pair.host import BUG, Host
from tests.support.world import eventually, executable

ROUNDS = 28
AN_HOUR = 3_600_000


async def run(world, argv, stdin=""):
    # Not through Trio, whose own cost for a process would count towards the hook's.
    await trio.lowlevel.checkpoint()
    place = {"env": world.env, "cwd": world.project}
    subprocess.run(argv, input=stdin.encode(), check=True, **place)  # noqa: ASYNC221


def hook(host, event):
    file = str(host.world.write("cart.py", BUG))
    payload = host.payload(tool_name="Edit", tool_input={"file_path": file, "new_string": BUG})
    return partial(run, host.world, [*executable("askllm"), "hook", event], payload)


async def without_marker(world):
    hooks = {event: hook(Host(world), event) for event in ("PostToolUse", "Stop")}
    bare = partial(run, world, [sys.executable, "-c", "pass"])
    times = await interleaved(ROUNDS, {"python": bare, **hooks})
    for event in hooks:
        label = f"`{event}` without pairing, over `python -c pass`"
        report_added(label, times[event], times["python"], 20)


async def with_marker(world):
    host = Host(world)
    Project(world).commit()  # so that each hook asks git whether it tracks the marker
    host.mark(debounceMs=AN_HOUR, debounceMaxMs=AN_HOUR)
    edit, first, later = hook(host, "PostToolUse"), [], []
    for _ in range(samples(ROUNDS // 4)):
        first.append(await timed(edit))
        await trio.sleep(1.5)  # the daemon's imports would compete for a core
        later += [await timed(edit) for _ in range(4)]
        assert len(brokers(world)) == 1
        host.fire("SessionEnd")
        end_brokers(world)
        await eventually(lambda: not world.processes())
    report_at_most("`PostToolUse` with pairing", later, 100)
    report_at_most("The same, when it starts the daemon", first, 100)


async def main():
    for measure in (without_marker, with_marker):
        with scratch_world() as world:
            await measure(world)
