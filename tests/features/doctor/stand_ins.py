"""A Codex whose answers to the doctor's probes a test chooses."""

import json
import shlex


def codex(world, **replies):
    """The real one, but for the first arguments named, and `doctor`, which waits on the network."""
    world.install("codex")
    real = (world.bin / "codex").read_text().splitlines()[-1]
    replies = {"doctor": "false"} | replies
    cases = "".join(f"{word}) {script}; exit;;\n" for word, script in replies.items())
    world.script("codex", f'#!/bin/sh\ncase "$1" in\n{cases}esac\n{real}\n')


def own_report(checks, overall="fail"):
    report = json.dumps({"overallStatus": overall, "checks": checks})
    return f"printf %s {shlex.quote(report)}; false"
