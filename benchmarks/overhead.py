"""What askllm adds to a cold call. Both clocks stop at the answer, before the CLI exits."""

import subprocess
import time
from functools import partial

import trio

from askllm.core.question import Question
from askllm.core.settings import Settings
from askllm.providers import events
from askllm.providers.base import Attempt
from askllm.providers.claude import wire as claude
from askllm.providers.codex import wire as codex
from askllm.system.lines import LineBuffer
from askllm.system.tasks import gather
from benchmarks.calls import PROMPTS, ask
from benchmarks.measure import (
    interleaved,
    report,
    report_added,
    samples,
    scratch_world,
    settle,
    timed,
)
from tests.support.world import ASKLLM

ROUNDS = 9
PARSERS = {"codex": codex.parse, "claude": claude.parse}


def bare_commands(world):
    """Argv, added variables, and how a prompt is encoded.

    They are askllm's own for native browsing, the one mode that a CLI can run in by itself.
    """

    def attempt(model):
        question = Question(provider="", prompt="", workspace=world.project)
        return Attempt(question, model, browse="native")

    none = Settings({})
    return {
        "codex": (codex.arguments(attempt("gpt-6-astra"), none), {}, str.encode),
        "claude": (claude.arguments(attempt("opus")), claude.ENVIRONMENT, claude.user_message),
    }


async def bare_run(world, program, arguments, variables, encode):
    """Milliseconds until the CLI has reported the end of its turn. Returns after its exit."""
    started, answered, lines = time.perf_counter(), None, LineBuffer()
    process = await trio.lowlevel.open_process(
        [program, *arguments],
        env=world.env | variables,
        cwd=world.project,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # as askllm does, since Linux shares out the CPU by session
    )
    async with process.stdin:
        await process.stdin.send_all(encode(next(PROMPTS)))
    async with process.stdout:
        async for data in process.stdout:
            reported = [event for line in lines.feed(data) for event in PARSERS[program](line)]
            if any(isinstance(event, events.Finished) for event in reported):
                answered = time.perf_counter()
    assert await process.wait() == 0, program
    assert answered, program
    return (answered - started) * 1000


async def through_the_server(world, servers, program, command):
    bare, ours = [], {name: [] for name in servers}
    for server in servers.values():
        await ask(server, program)  # the first call imports the provider
    for _ in range(samples(ROUNDS)):
        await settle(world)
        bare.append(await bare_run(world, program, *command))
        for name, server in servers.items():
            await settle(world)
            ours[name].append(await timed(partial(ask, server, program)))
    for name, times in ours.items():
        report_added(f"A cold call that {name}, over `{program}` alone", times, bare, 15)


async def as_a_command(world, command):
    """A command pays for Python's start each time. Here both clocks stop at the exit."""

    async def askllm_ask():
        argv = [*ASKLLM, "ask", "-p", "codex", next(PROMPTS)]
        quiet = {"capture_stdout": True, "capture_stderr": True}
        done = await trio.run_process(argv, env=world.env, cwd=world.project, **quiet)
        assert done.stdout.strip() == b"ok"

    jobs = {"ours": askllm_ask, "bare": partial(bare_run, world, "codex", *command)}
    times = await interleaved(5, jobs)
    report_added("`askllm ask` to its exit, over `codex` to its own", times["ours"], times["bare"])


async def main():
    with scratch_world() as world:
        commands = bare_commands(world)
        world.install(*commands)
        cold = partial(world.serve, ASK_LLM_WARM="off")
        async with cold() as server, cold(ASK_LLM_BROWSE="native") as native:
            servers = {"has the reader": server, "browses natively": native}
            for program, command in commands.items():
                await through_the_server(world, servers, program, command)
            eight = partial(gather, [partial(ask, server, "ollama", " [[delay:2]]")] * 8)
            worst = max([await timed(eight) for _ in range(2)])
            label = "Eight 2 s calls at once to Ollama, the slower of two tries"
            report(label, f"{worst:,.0f} ms", "2,500 ms", worst <= 2500)
        await as_a_command(world, commands["codex"])
