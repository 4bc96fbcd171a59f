"""Run every benchmark, or those named. The exit status is 1 if one misses a target or breaks.

A benchmark is a module of this package with `async def main()`, listed in `publish.PARTS`.
`quality` runs only when it is named first, and has a `--help` of its own.
"""

import argparse
import importlib
import sys
import time
import traceback
from pathlib import Path

import pytest
import trio

from benchmarks import measure, publish
from tests.support.isolation import isolate

# The soak takes minutes by itself, and runs only when named.
USUAL = [name for name in publish.PARTS if name != "soak"]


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


def run_part(name):
    """Its figures. If it breaks, the last of them is a miss that says so."""
    measure.FIGURES.clear()
    started = time.monotonic()
    print(f"\n== {name}", flush=True)
    try:
        module = importlib.import_module("benchmarks." + ("_soak" if name == "soak" else name))
        trio.run(module.main)
    except (Exception, pytest.skip.Exception):  # a program that is not installed is a skip
        traceback.print_exc()
        measure.report("The benchmark itself", "broke off", "runs to its end", met=False)
    print(f"({time.monotonic() - started:.0f} s)", flush=True)
    return list(measure.FIGURES)


def run(options):
    measure.QUICK, measure.MATCHER_DATA = options.quick, options.matcher_data
    missed = []
    for name in options.parts or USUAL:
        figures = run_part(name)
        missed += [f"{name}: {figure.label}" for figure in figures if figure.met is False]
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
