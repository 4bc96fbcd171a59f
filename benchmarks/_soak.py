"""Many mixed calls with random cancels and faults: `make soak`.

They go through one server, and then through four windows on the broker, beside which more come and
go. Arguments: the number of calls each time, and a seed.
The providers are the fault tests' stand-ins.
"""

import collections
import contextlib
import importlib.util
import random
import sys
import time

import psutil
import trio

from benchmarks import measure
from benchmarks.calls import held, process_of
from benchmarks.measure import (
    FIGURES,
    WITH,
    WITHOUT,
    brokers,
    end_brokers,
    report,
    scratch_world,
    section,
)
from tests.providers.faults import routes
from tests.providers.faults.faulty_cli import SECOND_HALF
from tests.providers.faults.faulty_http import FaultyModels
from tests.support.isolation import isolate
from tests.support.mcp_client import open_server
from tests.support.world import ASKLLM

AT_ONCE, WARM_UP = 100, 1000
WINDOWS, CALLS_PER_VISITOR = 4, 50  # on the broker
PATIENCE = 300  # seconds for any one reply; after that it counts as lost
LONGEST_RUN = 3600

HARMLESS = ["unknown events", "odd counts", "invalid utf-8", "lone surrogate"]
OF_PROCESSES = ["death in mid-line", "grandchild holds the pipe", "silent exit"]
OF_SERVERS = ["reset", "early reset", "cut in mid-line", "damaged event", "bad gateway"]
# Each seat's share of the calls, its arguments, and the faults that break a call to it.
SEATS = {
    "ollama": (22, {}, OF_SERVERS),
    "grok": (15, {}, OF_SERVERS),
    "chat": (15, {}, OF_SERVERS),
    "responses": (10, {}, OF_SERVERS),
    "claude": (10, {}, OF_PROCESSES),
    "gemini": (8, {}, OF_PROCESSES),
    "grok@grok-cli": (6, {}, OF_PROCESSES),
    "codex": (8, {}, OF_PROCESSES),
    "codex exec": (2, {"sessionId": ""}, OF_PROCESSES),
    "antigravity": (1, {}, OF_PROCESSES),
    "local": (2 if importlib.util.find_spec("mistralrs") else 0, {}, OF_PROCESSES),
    "impatient": (1, {}, ["hang", "silence"]),  # its time limit is a second
}
SHARE_A_PROCESS = ("gemini", "grok@grok-cli", "codex")  # so one call's fault can end another


class Neighbours:
    """Tells whether a call ran beside one that broke the process which they may share."""

    def __init__(self):
        self._begun = collections.Counter()
        self._ended = collections.Counter()

    @contextlib.contextmanager
    def call(self, seat, breaks):
        """Gives a function that says whether a neighbour's fault can have ended this call."""
        over_before = self._ended[seat]
        self._begun[seat] += breaks
        try:
            yield lambda: seat in SHARE_A_PROCESS and self._begun[seat] > over_before
        finally:
            self._ended[seat] += breaks


class Soak:
    def __init__(self, servers, seed, open_visitor=None):
        self.endings = collections.Counter()
        self.wrongs = []
        self._servers = servers
        self._open_visitor = open_visitor
        self._seed = seed
        self._neighbours = Neighbours()

    async def run(self, numbers):
        async def work():
            for number in numbers:
                with trio.move_on_after(PATIENCE) as patience:
                    ending = await self._place(number)
                    self.endings[ending] += 1
                if patience.cancelled_caught:
                    self.wrongs.append(f"call {number} got no reply")
                if number % 1000 == 999:
                    print(f"{number + 1:,} calls, {len(self.wrongs)} wrong", flush=True)

        async with trio.open_nursery() as nursery:
            for _ in range(AT_ONCE):
                nursery.start_soon(work)

    async def _place(self, number):
        if self._open_visitor and number % CALLS_PER_VISITOR == 0:
            async with self._open_visitor() as visitor:
                return await self._call(visitor, number)
        return await self._call(self._servers[number % len(self._servers)], number)

    async def _call(self, server, number):
        dice, word = random.Random(f"{self._seed}/{number}"), f"call{number}z"
        (seat,) = dice.choices(list(SEATS), [share for share, _, _ in SEATS.values()])
        _, arguments, faults = SEATS[seat]
        provider, _, harness = seat.split()[0].partition("@")
        arguments = arguments | {"provider": provider, "harness": harness or None}
        if dice.random() < 0.05:
            fault = "none" if seat in SHARE_A_PROCESS else dice.choice(["none", "hang", "silence"])
            call = {
                "name": "ask-llm",
                "arguments": arguments | {"prompt": routes.order(fault, word)},
            }
            request = await server.begin("tools/call", call)
            await trio.sleep(dice.random() ** 2 * 2)
            await server.cancel(request)
            return "cancelled"
        if dice.random() < 0.05:
            return await self._compare(server, word)
        breaks = seat == "impatient" or dice.random() < 0.04
        fault = dice.choice(faults if breaks else ["none"] * 40 + HARMLESS)
        background = dice.random() < 0.05
        with self._neighbours.call(seat, breaks) as was_exposed:
            result = await server.call(
                "ask-llm", prompt=routes.order(fault, word), background=background, **arguments
            )
            if background and not result["isError"]:
                result = await server.call("get-result", jobId=result.fields["jobId"])
        ending = self._ending(result, word)
        if not breaks and ending != "complete" and was_exposed():
            return "ended by a neighbour's fault"
        if (ending == "complete") == breaks:
            self.wrongs.append(f"{seat}, with fault {fault}, gave: {result.text[:300]}")
        return ending

    def _ending(self, result, word):
        if result["isError"]:
            if "bug of its own" in result.text or "_meta" not in result:
                self.wrongs.append(f"{word} got an error of no kind: {result.text[:300]}")
            return "typed error"
        status, text = result.fields["status"], result.fields["response"].replace("\ufffd", "")
        if text != word + SECOND_HALF and (status, text) != ("partial", word):
            self.wrongs.append(f"{word} got the {status} answer {text[:100]!r}")
        return status

    async def _compare(self, server, word):
        prompt, seats = routes.order("none", word), ["ollama", "chat", "claude"]
        result = await server.call("multi-llm", prompt=prompt, providers=seats)
        answers = [each.get("response") for each in result.fields["results"]]
        if answers != [word + SECOND_HALF] * len(seats):
            self.wrongs.append(f"{word} got from a panel: {result.text[:300]}")
        return "complete"


async def at_rest(process):
    """Memory in MB, the descriptors that are not those of kept processes, and those processes."""
    await trio.sleep(5)  # longer than a process may take to end
    children = process.children()
    dead = [each for each in children if each.status() == psutil.STATUS_ZOMBIE]
    live = [each for each in children if each not in dead]
    # A kept process takes three pipes and a pidfd, and its lifeline one of each. One that has
    # died keeps its place in the pool, and all of that but its pidfd, until the next call.
    return (
        process.memory_info().rss / 1e6,
        process.num_fds() - 3 * len(live) - 5 * len(dead),
        len(live) // 2 + len(dead),
    )


async def soak(world, calls, seed, *, is_shared):
    routes.install(world)
    with open(world.env["ASK_LLM_CONFIG"], "a") as config:  # noqa: ASYNC230
        config.write(f'[providers.impatient]\nbase_url = "{world.mock.url}/v1"\nmodel = "big"\n')
    env = world.env | (WITH if is_shared else WITHOUT) | {"ASK_IMPATIENT_TIMEOUT_MS": "1000"}
    logs = []

    @contextlib.asynccontextmanager
    async def window(name="visitor"):
        (folder := world.home / name).mkdir(exist_ok=True)
        async with open_server([*ASKLLM, "serve"], env, folder) as server:
            server.tools.clear()  # checking each result's schema would cost more than the call
            yield server
            logs.append(server.stderr)

    async with contextlib.AsyncExitStack() as stack:
        names = [f"project{number}" for number in range(WINDOWS if is_shared else 1)]
        servers = [await stack.enter_async_context(window(name)) for name in names]
        windows = [process_of(server) for server in servers]
        (process,) = brokers(world) if is_shared else windows
        run, started = Soak(servers, seed, window if is_shared else None), time.monotonic()
        first, states = min(WARM_UP, calls // 2), []
        for numbers in (range(first), range(first, calls)):
            await run.run(iter(numbers))
            states.append((await at_rest(process), held(windows)))
        # A relay that has lost its broker starts a server of its own.
        assert not (is_shared and any(each.children() for each in windows)), "the broker was lost"
    logs += [path.read_text() for path in (world.home / "state/broker").glob("*.log")]
    end_brokers(world)
    left = world.end_leftovers()

    way = "With the broker" if is_shared else "Without the broker"
    endings = "; ".join(f"{count:,} {ending}" for ending, count in run.endings.most_common())
    report(f"{way}: {calls:,} calls, {AT_ONCE} at a time, with cancels and faults", endings)
    bugs = [line for line in "\n".join(logs).splitlines() if "failed:" in line or "crashed" in line]
    label = f"{way}: answers lost, misdirected or wrongly marked"
    report(label, str(len(run.wrongs)), "0", not run.wrongs)
    report(f"{way}: bugs logged", str(len(bugs)), "0", not bugs, detail=True)
    report(f"{way}: processes left at the end", str(len(left)), "0", not left)
    ((*early, _), relays_early), ((*late, kept), relays_late) = states
    report_growth("The broker" if is_shared else "The server", early, late)
    if is_shared:
        report_growth(f"The {WINDOWS} relays", relays_early, relays_late)
    report(f"{way}: processes kept warm", str(kept), "10", kept <= 10, detail=True)
    took = time.monotonic() - started
    print(f"Seed {seed}, {took:.0f} s", *run.wrongs[:20], *bugs[:20], *left, sep="\n")


def report_growth(name, early, late):
    (before, had), (after, has) = early, late
    measured = f"{before:.0f} to {after:.0f} MB; {had} to {has} descriptors"
    met = 0 < after < before * 1.1 and has <= had
    report(f"{name}, early and late", measured, "+10%; no more", met)


async def main(calls=None, seed=1):
    calls = calls or (300 if measure.QUICK else 10_000)
    for is_shared in (False, True):
        with (
            section(f"The soak {'with' if is_shared else 'without'} the broker"),
            trio.fail_after(LONGEST_RUN),
            scratch_world(FaultyModels) as world,
        ):
            await soak(world, calls, seed, is_shared=is_shared)


if __name__ == "__main__":
    isolate()
    trio.run(main, *map(int, sys.argv[1:]))
    sys.exit(any(figure.met is False for figure in FIGURES))
