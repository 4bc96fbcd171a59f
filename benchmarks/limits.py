"""The server's peak memory past each stated limit."""

import json
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
import trio

from askllm.core import limits
from askllm.system.tasks import gather
from benchmarks.measure import report, samples, scratch_world, section
from tests.providers.faults import routes
from tests.providers.faults.faulty_http import FaultyModels

MOST_MB = 300
CASE_SECONDS = 240
FOUR = ("claude", "chat", "responses", "grok")


async def refused(arguments, request_id, server):
    """The reply's id is null for a line that is too long to hold, or too deep to read."""
    line = (
        '{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"ping","arguments":%s}}'
    )
    await server.send_bytes((line % arguments()).encode() + b"\n")
    reply = await server.reply_to(request_id)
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
        "a request of 200 MB": partial(refused, lambda: json.dumps("x" * 200_000_000), None),
        "a request a million levels deep": partial(
            refused, lambda: "[" * 10**6 + "]" * 10**6, None
        ),
        "a request of 1.4 million empty arrays": partial(refused, lambda: arrays, "x"),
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
        with section(label), trio.fail_after(CASE_SECONDS):
            found[label] = peak = await peak_in(world, case)
            report(label, f"{peak:.0f} MB", f"{MOST_MB} MB", peak < MOST_MB, detail=True)
    worst = max(found, key=found.get)
    label = f"The server's own peak past a limit, worst of {len(found)} cases"
    report(label, f"{found[worst]:.0f} MB: {worst}", f"{MOST_MB} MB", found[worst] < MOST_MB)


async def peak_in(world, case):
    peak = [0]
    async with world.serve() as server, trio.open_nursery() as nursery:
        server.tools.clear()  # checking each result's schema would cost more than the call
        nursery.start_soon(watch, psutil.Process(server.process.pid), peak)
        await case(server)
        assert not (await server.ask("ollama", "hello"))["isError"]
        nursery.cancel_scope.cancel()
    return peak[0]


async def watch(process, peak):
    status = Path(f"/proc/{process.pid}/status")  # Linux keeps the peak; elsewhere it is sampled
    while True:
        try:
            await trio.sleep(0.1)
        finally:
            kept = status.read_text().partition("VmHWM:")[2].split()[0] if status.exists() else 0
            peak[0] = max(peak[0], int(kept) * 1024 / 1e6, process.memory_info().rss / 1e6)


async def main():
    with scratch_world(FaultyModels) as world:
        routes.install(world)
        await peaks(world)
