"""What a server and its warm CLI hold over 500 calls that each read a file.

Nothing is timed, so all run at once.
"""

import json
from functools import partial
from statistics import median

from askllm.system.tasks import gather
from benchmarks.calls import (
    PROMPTS,
    FailedCallError,
    ask,
    held,
    process_of,
    request_for,
    with_children,
)
from benchmarks.measure import report, samples, scratch_world, section

SAMPLES, CALLS_BETWEEN = 100, 5
# A CLI grows until it is replaced, so each window spans whole lives of it.
WINDOW = 40
SEATS = {
    "claude": "Claude",
    "gemini": "Gemini",
    "grok@grok-cli": "Grok CLI",
    "codex": "Codex",
}
READS = {  # each CLI has a name of its own for the tool
    "claude": "mcp__project__read {}",
    "gemini": "mcp_project_read {}",
    "grok@grok-cli": 'use_tool {{"tool_name": "project__read", "tool_input": {}}}',
    "codex": "project/read {}",
}
FILE, LAST_LINE = "src/pay.py", "the_last_line = True"


async def ask_to_read(server, seat):
    call = READS[seat].format(json.dumps({"path": FILE}))
    request = request_for(seat, f"{next(PROMPTS)} [[tool:{call} ]]")
    reply = await server.request("tools/call", request)
    fields = reply["result"].get("structuredContent", {})
    read = [item["path"] for item in fields.get("context", {}).get("read", [])]
    if read != [FILE] or LAST_LINE not in fields["response"]:  # the mock quotes what it was given
        raise FailedCallError(reply)


async def endure(seat):
    """Samples of megabytes and descriptors, for askllm's own processes and for the CLI's."""
    own, others = [], []
    with scratch_world() as world:
        world.install(seat)
        world.write(FILE, "".join(f"price_{n} = {n}\n" for n in range(200)) + LAST_LINE)
        async with world.serve() as server:
            await ask(server, seat)  # a first call may be cold
            world.mock.requests.clear()
            for _ in range(samples(SAMPLES)):
                for _ in range(CALLS_BETWEEN):
                    await ask_to_read(server, seat)
                if seat == "codex":  # a cold one names itself `codex_exec`
                    assert {it.header("originator") for it in world.mock.asked()} == {"askllm"}
                world.mock.requests.clear()
                ours = {process_of(server)}
                own.append(held(ours))
                others.append(held(with_children(ours) - ours))
    return own, others


def report_growth(label, found, **more):
    megabytes, descriptors = zip(*found, strict=True)
    ends = [(median(each[:WINDOW]), median(each[-WINDOW:])) for each in (megabytes, descriptors)]
    measured = "{:.0f} to {:.0f} MB, peak {:.0f}; {:.0f} to {:.0f} descriptors"
    # Nothing at all would mean that the processes were not found.
    met = all(0 < late <= early * 1.1 for early, late in ends)
    report(label, measured.format(*ends[0], max(megabytes), *ends[1]), "+10%", met, **more)


async def main():
    calls = SAMPLES * CALLS_BETWEEN

    async def watch(seat, name):
        with section(f"{calls} calls to {name}"):
            own, others = await endure(seat)
            report_growth(f"Warm {name}, early and late in {calls} calls", others)
            report_growth(f"The server beside {name}", own, detail=seat != "gemini")

    await gather([partial(watch, *each) for each in SEATS.items()])
