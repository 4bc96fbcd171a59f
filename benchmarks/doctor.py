"""How much longer `askllm doctor` takes than its slowest probe."""

import shlex
from functools import partial

import trio

from askllm.features.doctor.probe import SECONDS
from askllm.providers.gemini.wire import ENVIRONMENT
from askllm.system.tasks import gather
from benchmarks.measure import interleaved, report_added, scratch_world, timed
from tests.support.world import ASKLLM, CLI_SEATS

SLOW_STAND_IN = "#!/bin/sh\nsleep 1\necho 9.9.9\n"


async def probes_of(world, command):
    """The command lines that `command` really runs, as noted by a wrapper around each program."""
    log, aside = world.home / "probes", world.home / "bin-aside"
    world.bin.rename(aside)
    for program in aside.iterdir():
        note = f'printf "%s\\n" "{program.name} $*" >> {shlex.quote(str(log))}'
        world.script(program.name, f'#!/bin/sh\n{note}\nexec {shlex.quote(str(program))} "$@"\n')
    await command()
    for program in aside.iterdir():
        program.replace(world.bin / program.name)
    return sorted(set(log.read_text().splitlines()))


async def compare(world, label, arguments, probe_env, at_once=1):
    """`at_once` is for the search for the slowest probe. Stand-ins only sleep, and can overlap."""
    run = partial(trio.run_process, cwd=world.project, capture_stdout=True, capture_stderr=True)
    command = partial(run, [*ASKLLM, *arguments], env=world.env)

    async def alone(probe):
        await run(probe.split(), env=world.env | probe_env, check=False)

    async def capped(probe):
        """A probe that askllm gives up on counts for no longer than askllm waits."""
        with trio.move_on_after(SECONDS):
            return await timed(partial(alone, probe))
        return SECONDS * 1000

    async def in_turn(probe):
        async with turn:
            return await capped(probe), probe

    turn, probes = trio.Semaphore(at_once), await probes_of(world, command)
    _, slowest = max(await gather([partial(in_turn, probe) for probe in probes]))
    times = await interleaved(3, {"ours": command, "probe": partial(capped, slowest)})
    probe = [min(taken, SECONDS * 1000) for taken in times["probe"]]
    report_added(f"{label}, over its slowest probe, `{slowest}`", times["ours"], probe, 500)


async def main():
    with scratch_world() as world:
        world.install(*CLI_SEATS)
        await compare(world, "Four real CLIs", ["doctor"], ENVIRONMENT)
    with scratch_world() as world:
        for program in ("gemini", "codex", "claude", "agy", "agent"):
            world.script(program, SLOW_STAND_IN)
        await compare(world, "Five stand-ins of 1 s a probe", ["doctor"], {}, at_once=32)
