"""What ten times the input costs each parser and filter, in CPU time and memory."""

import gc
import json
import time
import tracemalloc
from functools import partial
from statistics import median

from askllm.context.patch import parse_patch
from askllm.context.secrets import redact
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
from benchmarks.measure import report, samples

MOST_RATIO = 12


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


async def main():
    found = []
    for label, (work, make) in WORK.items():
        small, large = make(200), make(2000)
        gc.collect()
        gc.freeze()  # or one collection of all that is imported falls on either side by chance
        # Both sides of a pair take equally long, so that a busy machine slows them alike.
        slower = median(
            seconds(work, large, 1) / seconds(work, small, 10) for _ in range(samples(5))
        )
        ratios = slower, memory(work, large) / memory(work, small)
        report_growth(f"Ten times the input: {label}", ratios, detail=True)
        found.append(ratios)
    worst = [max(ratios) for ratios in zip(*found, strict=True)]
    report_growth(f"Ten times the input, worst of {len(found)} workloads", worst)


def report_growth(label, ratios, **more):
    measured = "{:.1f}× the time, {:.1f}× the memory".format(*ratios)
    report(label, measured, f"{MOST_RATIO}×", max(ratios) <= MOST_RATIO, **more)
