"""One part, in the process that `python -m benchmarks` starts for it."""

import importlib
import math
import os
import sys
from pathlib import Path

import trio

from benchmarks import measure

LONGEST_SECONDS = 900  # the soak has a limit of its own


async def run(name):
    module = "benchmarks._soak" if name == "soak" else f"benchmarks.{name}"
    seconds = math.inf if name == "soak" else LONGEST_SECONDS
    with measure.section(measure.WHOLE_PART), trio.fail_after(seconds):
        await importlib.import_module(module).main()


if __name__ == "__main__":
    if "TESTS_OUTER_PATH" not in os.environ:  # the mark that `isolate` leaves
        sys.exit("Run `python -m benchmarks PART`, which keeps it from your accounts.")
    part, rows, quick, data = sys.argv[1:]
    measure.ROWS, measure.QUICK = Path(rows), bool(quick)
    measure.MATCHER_DATA = Path(data) if data else None
    trio.run(run, part)
