"""A change that takes several parts, and a way to tell which of them a model was sent."""

import re

from askllm.core.requests import Caller, ReviewRequest
from tests.features.review.scene import commit, finding


def module(number, size=35_000):
    """Two of these do not fit in one part."""
    filler = f"# {'and so on, ' * 90}\n" * (size // 1000)
    return f"first_of_{number} = divide({number}, 0)\n{filler}"


def large_change(world, parts, **committed):
    commit(world, {"README.md": "A shop.\n"} | committed)
    for number in range(parts):
        world.write(f"m{number:02}.py", module(number))


def part_of(request):
    return int(re.search(r"first_of_(\d+) =", request.prompt)[1])


def is_check(request):
    return "verdicts" in request.prompt


def defect(number, **changes):
    place = {"evidence": f"first_of_{number} = divide({number}, 0)", "file": f"m{number:02}.py"}
    return finding(title=f"Divides {number} by zero", line=1, **place | changes)


async def reviewed(world, listener=None, caller=None, env=None, **fields):
    """Each time in a service of its own, as another process would."""
    async with world.connect(**env or {}) as llm:
        caller = Caller.here(**caller or {})
        return await llm.service.run(ReviewRequest(**fields), caller, listener)
