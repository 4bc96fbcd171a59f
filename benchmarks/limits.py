"""The server's peak memory past each stated limit, and the cost of ten times the input."""

import json
import tempfile
import time
import tracemalloc
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import psutil
import trio

from askllm.context.patch import parse_patch
from askllm.context.secrets import redact
from askllm.core import limits
from askllm.features.edits import as_blocks, as_json
from askllm.frontends.mcp.intake import screened
from askllm.frontends.results.paging import Page, paginate
from askllm.pair import front_matter
from askllm.providers import events
from askllm.providers.failures import classify
from askllm.providers.grok import wire as grok
from askllm.providers.ollama import wire as ollama
from askllm.providers.transcript import Transcript
from askllm.system.lines import LineBuffer
from askllm.system.tasks import gather
from benchmarks.measure import report, samples
from tests.providers.faults import routes
from tests.providers.faults.faulty_http import FaultyModels
from tests.support.world import World

MOST_MB, MOST_RATIO = 300, 12
FOUR = ("claude", "chat", "responses", "grok")


async def refused(server, arguments):
    line = (
        '{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"ping","arguments":%s}}'
    )
    await server.send_bytes((line % arguments).encode() + b"\n")
    reply = await server.reply_to("x")
    assert "error" in reply or reply["result"]["isError"]


async def many(count, server, seat, prompt):
    prompts = [prompt.replace("WORD", f"word{number}") for number in range(samples(count))]
    await taken([partial(server.ask, seat, each) for each in prompts])


async def taken(calls):
    """Calls that are refused for a mistake of ours would cost no memory, and so pass."""
    results = await gather(calls)
    kinds = {error_kind(result) for result in results if result["isError"]}
    assert kinds <= {"unavailable", "bad-output"}, kinds  # a full queue; output past its limit
    return sum(not result["isError"] for result in results)


def error_kind(result):
    return result.error_kind if "_meta" in result else result.fields["seats"][0]["errorKind"]


async def huge_files(world, server):
    world.write("huge.txt", "one line of a large file\n" * 8_000_000)
    for number in range(5000):
        world.write(f"many/{number}.py", f"value = {number}\n" * 100)
    result = await server.ask("ollama", "Review", files=["huge.txt", "many"])
    assert result.fields["context"]["omitted"]


async def full_calls(
    world, server, *, mark="plain", seats=("claude",) * 4, tool="ask", fault="hang"
):
    """A hundred for each seat. One emoji makes Python spend four bytes on each character."""
    for number in range(10):
        world.write(
            f"full/{number}.py", f"# {mark}\n" + f"value_{number} = compute(one, two)\n" * 1200
        )
    accepted = 0
    for turn, seat in enumerate(seats):
        calls = []
        for number in range(samples(100)):
            words = f"{turn} {routes.order(fault, f'word{number}') if fault else number}"
            call = partial(server.ask, seat, words)
            if tool == "review":
                call = partial(server.call, tool, providers=[seat], focus=words)
            calls.append(partial(call, files=["full"], background=True))
        accepted += await taken(calls)
    assert accepted


async def deaf_host(calls, size, server):
    """The host reads no answer until the server has settled."""
    process, numbers = psutil.Process(server.process.pid), []

    async def send():
        for number in range(samples(calls)):
            arguments = {"provider": "ollama", "prompt": f"{number} [[big:{size}]]"}
            call = {"name": "ask-llm", "arguments": arguments}
            numbers.append(await server.begin("tools/call", call))

    async with trio.open_nursery() as nursery:
        with server_unheard(server):
            nursery.start_soon(send)
            while process.cpu_percent() > 2 or not numbers:  # noqa: ASYNC110
                await trio.sleep(2)
    for number in numbers:
        reply = (await server.reply_to(number))["result"]
        assert not reply["isError"] or reply["_meta"]["askllm/errorKind"] == "unavailable"


@contextmanager
def server_unheard(server):
    receive, resumed = server._receive, trio.Event()

    async def held(message):
        await resumed.wait()
        await receive(message)

    server._receive = held
    yield
    resumed.set()


async def peaks(world):
    order = partial(routes.order, word="WORD")
    full = partial(full_calls, world)
    arrays = '{"message":[%s[]]}' % ("[]," * (limits.REQUEST_BYTES // 3 - 100))
    cases = {
        "a request of 200 MB": lambda server: refused(server, json.dumps("x" * 200_000_000)),
        "a request a million levels deep": lambda s: refused(s, "[" * 10**6 + "]" * 10**6),
        "a request of 1.4 million empty arrays": lambda server: refused(server, arrays),
        "a 200 MB file and 5,000 small ones": partial(huge_files, world),
        "8 endless answers over HTTP": lambda s: many(8, s, "ollama", order("endless answer")),
        "8 endless answers from a CLI": lambda s: many(8, s, "claude", order("endless answer")),
        "8 endless lines from a CLI": lambda s: many(8, s, "claude", order("endless line")),
        "400 calls of 100,000 characters": lambda s: many(400, s, "ollama", "WORD" + " x" * 49_990),
        "400 calls that attach 400 KB": full,
        "400 calls that attach 400 KB with an emoji": partial(full, mark="🎉"),
        "400 calls that attach 400 KB, to four providers": partial(full, seats=FOUR),
        "400 reviews of 400 KB": partial(full, seats=FOUR, tool="review"),
        "400 reviews of 400 KB with an emoji": partial(full, seats=FOUR, tool="review", mark="🎉"),
        "600 calls that attach 400 KB, and are never fetched": partial(
            full, seats=["chat"] * 6, fault=None
        ),
        "a host that stops reading 1,000 answers of 100 KB": partial(deaf_host, 1000, 100_000),
        "a host that stops reading 250 answers of 1 MB": partial(deaf_host, 250, 1_000_000),
    }
    found = {}
    for label, case in cases.items():
        async with world.serve() as server, trio.open_nursery() as nursery:
            server.tools.clear()  # checking each result's schema would cost more than the call
            peak, started = [0], time.monotonic()
            nursery.start_soon(watch, psutil.Process(server.process.pid), peak)
            await case(server)
            took = time.monotonic() - started
            assert not (await server.ask("ollama", "hello"))["isError"]
            nursery.cancel_scope.cancel()
        found[label] = peak[0]
        measured = f"{peak[0]:.0f} MB, {took:.1f} s"
        report(label, measured, f"{MOST_MB} MB", peak[0] < MOST_MB, detail=True)
    worst = max(found, key=found.get)
    label = f"The server's own peak past a limit, worst of {len(found)} cases"
    report(label, f"{found[worst]:.0f} MB: {worst}", f"{MOST_MB} MB", found[worst] < MOST_MB)


async def watch(process, peak):
    status = Path(f"/proc/{process.pid}/status")  # Linux keeps the peak; elsewhere it is sampled
    while True:
        try:
            await trio.sleep(0.02)
        finally:
            kept = status.read_text().partition("VmHWM:")[2].split()[0] if status.exists() else 0
            peak[0] = max(peak[0], int(kept) * 1024 / 1e6, process.memory_info().rss / 1e6)


def frame(data):
    buffer = LineBuffer()
    for start in range(0, len(data), 1000):
        buffer.feed(data[start : start + 1000])


def stream(data):
    transcript = Transcript()
    for line in LineBuffer().feed(data):
        transcript.extend(ollama.parse(line))


def fold(reported):
    Transcript().extend(reported)


EDIT = "**FILE: a.py:1**\n```\nOLD:\nx\nNEW:\ny\n```\n"
HUNK = b"--- a/a\n+++ b/a\n@@ -1 +1 @@\n-x\n+y\n"
RESTARTS = [events.Text("x" * 50), events.NewMessage(), events.MessageWithdrawn()]
# What is done, and the input for it at a scale.
WORK = {
    "a request": (screened, lambda n: json.dumps([["\ud83c {" * 10]] * 4 * n).encode()),
    "one line in small pieces": (frame, lambda n: b"x" * 1500 * n + b"\n"),
    "an answer in small pieces": (stream, lambda n: b'{"message":{"content":"ab"}}\n' * 10 * n),
    "whole messages": (fold, lambda n: [events.WholeText(f"{k}" * 50) for k in range(10 * n)]),
    "withdrawn messages": (fold, lambda n: RESTARTS * 5 * n),
    "an error message": (classify, lambda n: "hit your model " * 100 * n),
    "a prompt of @ signs": (partial(grok.guarded_prompt, exists=bool), lambda n: "@a " * 30 * n),
    "edit blocks": (as_blocks.read, lambda n: EDIT * 2 * n),
    "an edit block that never opens": (as_blocks.read, lambda n: "FILE:" + " " * 400 * n),
    "edits in JSON that never closes": (as_json.read, lambda n: '{"edits":"x",' * 100 * n),
    "a diff": (parse_patch, lambda n: HUNK * 2 * n),
    "the secret filter": (redact, lambda n: "token = get(key)\n" * 20 * n),
    "pages": (
        partial(paginate, room=9000),
        lambda n: Page("a\n" * 200 * n, {"response": "a\n" * 200 * n}),
    ),
    "front matter": (front_matter.parse, lambda n: b"---\n" + b"key: a # b\n" * 4 * n + b"---"),
}


def seconds(work, data, times):
    """CPU time for one of several runs."""
    started = time.process_time()
    for _ in range(times):
        work(data)
    return (time.process_time() - started) / times


def memory(work, data):
    tracemalloc.start()
    work(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def scaling():
    found = []
    for label, (work, make) in WORK.items():
        small, large = make(200), make(2000)
        # Both sides of a pair take equally long, so that a busy machine slows them alike.
        slower = median(
            seconds(work, large, 1) / seconds(work, small, 10) for _ in range(samples(7))
        )
        ratios = slower, memory(work, large) / memory(work, small)
        report_growth(f"Ten times the input: {label}", ratios, detail=True)
        found.append(ratios)
    worst = [max(ratios) for ratios in zip(*found, strict=True)]
    report_growth(f"Ten times the input, worst of {len(found)} workloads", worst)


def report_growth(label, ratios, **more):
    measured = "{:.1f}× the time, {:.1f}× the memory".format(*ratios)
    report(label, measured, f"{MOST_RATIO}×", max(ratios) <= MOST_RATIO, **more)


async def main():
    with tempfile.TemporaryDirectory() as folder, FaultyModels() as mock:
        world = World(Path(folder), mock)
        routes.install(world)
        try:
            await peaks(world)
        finally:
            world.end_leftovers()
    scaling()
