"""Calls to a server, as little dressed as a host's: the tests' client also validates each one."""

import contextlib
import itertools

import psutil

PROMPTS = (f"question {number}" for number in itertools.count())  # new ones, to defeat any cache


class FailedCallError(Exception):
    pass


def request_for(seat, prompt, **more):
    provider, _, harness = seat.partition("@")
    arguments = {"provider": provider, "prompt": prompt} | ({"harness": harness} if harness else {})
    return {"name": "ask-llm", "arguments": arguments | more}


async def ask(server, seat, directives="", **more):
    reply = await server.request(
        "tools/call", request_for(seat, next(PROMPTS) + directives, **more)
    )
    response = reply["result"].get("structuredContent", {}).get("response", "")
    if response.partition("\n")[0] != "ok":  # the reference adds a footer
        raise FailedCallError(reply)


async def ask_many(server, providers, directives=""):
    arguments = {"providers": providers, "prompt": next(PROMPTS) + directives}
    reply = await server.request("tools/call", {"name": "multi-llm", "arguments": arguments})
    if reply["result"]["structuredContent"]["successCount"] != len(providers):
        raise FailedCallError(reply)


def held(processes):
    """Resident megabytes and descriptors. Pages that processes share count once for each."""
    megabytes = descriptors = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            megabytes += process.memory_info().rss / 1e6
            descriptors += process.num_fds()
    return megabytes, descriptors


def with_children(roots):
    found = set(roots)
    for root in roots:
        with contextlib.suppress(psutil.Error):
            found.update(root.children(recursive=True))
    return found


def process_of(server):
    return psutil.Process(server.process.pid)
