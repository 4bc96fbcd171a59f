"""Probing which of askllm's flags a provider's program lacks.

The flags come from the providers' own argument builders, so there is no second list to keep.
"""

import itertools
import re
from functools import partial
from pathlib import Path

from attrs import evolve

from askllm.core.errors import AskError
from askllm.core.question import Question
from askllm.providers.base import Attempt, Provider
from askllm.providers.probe import Probe
from askllm.system.tasks import gather

SECONDS = 5.0
_FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")
_NONSENSE = "--askllm-probe"


def _command_lines(provider: Provider) -> list[list[str]]:
    """The arguments of a new call and of a follow-up, each with every option given."""
    new = Question(
        provider=provider.spec.name,
        prompt="x",
        workspace=Path(),
        include_dirs=("x",),
        ephemeral=True,
        output_schema={},
    )
    follow_up = evolve(new, session_id="x", ephemeral=False, include_dirs=None)
    return [provider.sample_arguments(Attempt(question, "x")) for question in (new, follow_up)]


async def missing_flags(probe: Probe) -> list[str]:
    try:
        lines = _command_lines(probe.provider)
    except AskError:  # a bad setting, which a call will name
        return []
    needed: dict[tuple[str, ...], dict[str, list[str]]] = {}  # by subcommand, each with its value
    for argv in lines:
        subcommand = tuple(itertools.takewhile(lambda word: not word.startswith("-"), argv))
        for word, following in itertools.pairwise([*argv, "-"]):
            if _FLAG.fullmatch(word):
                value = [] if following.startswith("-") else [following]
                needed.setdefault(subcommand, {}).setdefault(word, value)
    found = await gather(partial(_missing_from, probe, *entry) for entry in needed.items())
    return list(dict.fromkeys(itertools.chain(*found)))


async def _missing_from(
    probe: Probe, subcommand: tuple[str, ...], needed: dict[str, list[str]]
) -> list[str]:
    usage = await probe.attempt(*subcommand, "--help")
    listed = set(_FLAG.findall(usage.stdout + usage.stderr)) if usage and not usage.status else ()
    unlisted = [flag for flag in needed if flag not in listed] if listed else []

    async def is_hidden(flag: str) -> bool:
        # Grok takes flags that its help omits. A strict parser complains of the first flag that it
        # does not know, and so shows whether it got past ours.
        reply = await probe.attempt(*subcommand, flag, *needed[flag], _NONSENSE, "--help")
        if reply is None:
            return True
        complaint = _FLAG.findall(reply.stderr.partition("\n")[0])
        return flag not in complaint and any(_NONSENSE.endswith(word) for word in complaint)

    hidden = await gather(partial(is_hidden, flag) for flag in unlisted)
    return [flag for flag, taken in zip(unlisted, hidden, strict=True) if not taken]
