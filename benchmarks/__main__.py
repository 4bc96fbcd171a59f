"""Run every benchmark, or those named. The exit status is 1 if one misses a target or breaks.

A benchmark is a module of this package with `async def main()`, listed in `publish.PARTS`.
`quality` runs only when it is named first, and has a `--help` of its own.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import measure, publish
from tests.support.isolation import isolate
from tests.support.programs import ROOT

# The soak takes minutes by itself, and runs only when named.
USUAL = [name for name in publish.PARTS if name != "soak"]
# These read no clock, so they run last and side by side.
UNTIMED = ("endurance", "limits", "callers")
ONE_PART = (sys.executable, "-m", "benchmarks._part")


def parse(argv):
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(publish.PARTS))
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--save", action="store_true", help="renew results.json and the docs")
    how.add_argument("--quick", action="store_true", help="too few samples to mean anything")
    parser.add_argument("--matcher-data", type=Path, help="comments to score the matcher on")
    options = parser.parse_args(argv)
    if options.matcher_data and not options.matcher_data.is_file():
        parser.error(f"{options.matcher_data} is no file. benchmarks/matcher.py says what to give.")
    if unknown := [name for name in options.parts if name not in publish.PARTS]:
        parser.error(f"no part is called {unknown[0]}. Choose from {', '.join(publish.PARTS)}.")
    return options


def run_part(name, options):
    """Its figures. It has a process of its own, so that no crash reaches another part."""
    data = options.matcher_data.absolute() if options.matcher_data else ""
    with tempfile.TemporaryDirectory() as folder:
        rows, started = Path(folder, "figures"), time.monotonic()
        rows.touch()
        argv = [*ONE_PART, name, rows, "quick" if options.quick else "", data]
        status = subprocess.run(argv, cwd=ROOT, stdin=subprocess.DEVNULL).returncode
        figures = [measure.Figure(**json.loads(row)) for row in rows.read_text().splitlines()]
    print(f"({name}: {time.monotonic() - started:.0f} s, exit status {status})", flush=True)
    return figures + [measure.broken(measure.WHOLE_PART)] * bool(status)


def results(options):
    """Each part's name and figures, as they come."""
    names, run_one = options.parts or USUAL, partial(run_part, options=options)
    for name in names:
        if name not in UNTIMED:
            print(f"\n== {name}", flush=True)
            yield name, run_one(name)
    if untimed := [name for name in UNTIMED if name in names]:
        print(f"\n== {', '.join(untimed)}", flush=True)
        with ThreadPoolExecutor(len(untimed)) as threads:
            yield from zip(untimed, threads.map(run_one, untimed), strict=True)


def run(options):
    if options.save:
        publish.rendered(ROOT)  # a page that cannot be filled is better found before the wait
    missed = []
    for name, figures in results(options):
        missed += [f"{name}: {it.label}: {it.measured}" for it in figures if it.met is False]
        if options.save:
            publish.save(name, figures)
    print(f"\nMissed: {len(missed)}", *missed, sep="\n  ")
    return 1 if missed else 0


if __name__ == "__main__":
    if sys.argv[1:2] == ["quality"]:  # the one that is not cut off from the user's accounts
        sys.exit(importlib.import_module("benchmarks.quality").run(sys.argv[2:]))
    chosen = parse(sys.argv[1:])
    isolate()
    sys.exit(run(chosen))
