"""How a seat may look at the project: through the reader, not at all, or with its own tools."""

import os
from pathlib import Path
from typing import cast

from askllm.context.policy import Policy
from askllm.context.workspace import is_too_wide
from askllm.core.errors import InvalidInputError, RefusedError
from askllm.core.question import Question
from askllm.core.receipt import BROWSES, Browse
from askllm.core.requests import browse_argument
from askllm.core.settings import Settings, Variable
from askllm.providers.base import Spec

BROWSE = Variable(
    "ASK_LLM_BROWSE",
    "How models look at the project when a call does not say: `filtered`, `none` or `native`.",
)


def browse_for(question: Question, spec: Spec, settings: Settings, policy: Policy) -> Browse:
    """Raises for a seat that cannot keep to what the call, the user or the project asks."""
    writes = question.sandbox == "workspace-write"
    possible = ("native",) if writes else spec.browses
    wanted, source = browse_argument(question.browse) or _users_choice(settings), "`browse`"
    if not question.browse:
        source = BROWSE.name if settings.environ.get(BROWSE.name) else "`browse` in config.toml"
    if not wanted or (wanted == "native" and wanted not in possible):
        as_its_cli = question.expects_reader and spec.stands_for_cli
        reads = question.is_review or question.include_dirs or as_its_cli
        wanted = "filtered" if reads and "filtered" in possible else possible[0]
        if "none" in possible and settings.is_in_doubt(BROWSE):
            wanted = "none"
    if (rules := policy.narrowest_browse) and _is_wider(wanted, rules.browse):
        wanted, source = rules.browse, f"`browse` in {rules.source}"
    if wanted == "filtered" and is_too_wide(settings, Path(os.path.realpath(question.workspace))):
        wanted = "none"
    if kept := [one for one in possible if not _is_wider(one, wanted)]:
        return max(kept, key=BROWSES.index)
    who = "A seat that may write" if writes else spec.title
    raise RefusedError(
        f"{who} reads with its own tools, unfiltered, and {source} does not allow that.",
        "Leave out `sandbox`." if writes else "Ask another provider.",
    )


def _users_choice(settings: Settings) -> Browse | None:
    chosen = settings.text(BROWSE).lower()
    if chosen and chosen not in BROWSES:
        raise InvalidInputError(
            f"{BROWSE.name} is {chosen[:80]!r}.", "Set it to filtered, none or native."
        )
    return cast(Browse, chosen) or None


def _is_wider(one: Browse, other: Browse) -> bool:
    return BROWSES.index(one) > BROWSES.index(other)
