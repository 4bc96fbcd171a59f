"""Programs in place of `agy` and Cursor's `agent`, which no package registry carries.

They print the formats that the vendors' documentation and bug reports show, and reject a flag that
the real program lacks. Directives in the prompt script them, as for the mock.
"""

import json
import sys
from pathlib import Path

from attrs import frozen

AGY_MODELS = ("gemini-4-neon", "gemini-4-carbon", "gemini-4-hydrogen")


@frozen
class StandIn:
    path: Path

    @property
    def calls(self):
        """Each turn that it was asked for: its flags, with `argv`, `prompt` and `cwd`."""
        log = self.path.with_suffix(".calls")
        return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []


def install_agy(world, version="1.5.19", models=AGY_MODELS):
    return _install(world, "agy", "agy.py", version=version, models=models)


def install_cursor(world, name="agent"):
    return _install(world, name, "cursor.py", version="2026.12.01-0a1b2c3")


def _install(world, name, source, **traits):
    program = Path(__file__).with_name(source).read_text()
    ending = f"main(log={str(world.bin / name) + '.calls'!r}, **{traits!r})"
    return StandIn(world.script(name, f"#!{sys.executable} -S\n{program}\n{ending}\n"))
