"""Choosing who is asked, and addressing a question to each seat."""

import re
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from attrs import evolve, frozen

from askllm.actors.admission import listed_as
from askllm.actors.directory import Directory
from askllm.context.policy import Policy
from askllm.core.errors import InvalidInputError, NotInstalledError
from askllm.core.panel import Seat, Skipped
from askllm.core.question import EFFORTS, Question
from askllm.core.requests import Caller
from askllm.core.settings import PROVIDER, Settings
from askllm.providers.base import Spec

# By the first word of an MCP client's name, or of the variable that marks an agent's shell.
_VENDORS = {
    "claude": ("claude",),
    "codex": ("codex",),
    "gemini": ("gemini", "antigravity"),
    "antigravity": ("gemini", "antigravity"),
    "grok": ("grok",),
    "copilot": ("copilot",),
    "opencode": ("opencode",),
}
SET_A_KEY = "Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY"


@frozen
class Seating:
    seats: tuple[Seat, ...]
    skipped: tuple[Skipped, ...] = ()


async def choose_seats(
    directory: Directory,
    named: Sequence[str | Seat] | None,
    workspace: Path,
    size: int | None = None,
    last: Collection[str] = (),
    earlier: Sequence[Seat] = (),
) -> Seating:
    """The seats named, each once, or else the default panel. A misspelt seat stops the call."""
    skipped: list[Skipped] = []
    directory.policy(workspace)  # and so does a mistake in the project's file
    if named is None:
        seats, skipped = await directory.default_panel(size, workspace, last)
    else:
        seats = [Seat.parse(seat) if isinstance(seat, str) else seat for seat in named]
    if named is not None and not seats:
        raise InvalidInputError("`providers` is empty: name a seat, or leave it out.")
    seats = [await directory.routed(seat, earlier) for seat in seats]
    for seat in seats:
        directory.find(seat.provider, seat.harness)
    return Seating(tuple(dict.fromkeys(seats)), tuple(skipped))


def hosts_vendors(caller: Caller) -> tuple[str, ...]:
    """The providers whose models most likely wrote the code, and so are no second opinion."""
    name = caller.host.name if caller.host else caller.origin.host
    return _VENDORS.get(re.split(r"[^a-z]", name.lower())[0], ())


async def default_seat(
    directory: Directory, settings: Settings, named: str | None, workspace: Path
) -> Seat:
    """The seat named, else the user's usual one, else the first that is ready. Not yet routed."""
    if named is not None or (named := settings.given(PROVIDER)):
        return Seat.parse(named)
    seats, skipped = await directory.default_panel(1, workspace)
    if not seats:
        obstacles = "".join(f"\n- {entry.provider}: {entry.reason}" for entry in skipped)
        raise NotInstalledError("No provider is ready.", f"{SET_A_KEY}, or set one up:{obstacles}")
    return seats[0]


@asynccontextmanager
async def with_alternatives(directory: Directory, workspace: Path) -> AsyncIterator[None]:
    """Where the only seat is not installed, its error says who could be asked."""
    try:
        yield
    except NotInstalledError as error:
        ready = ", ".join(await directory.ready(workspace)) or "none"
        raise NotInstalledError(error.cause, f"{error.remedy} Ready now: {ready}.") from None


def question_for(directory: Directory, seat: Seat, template: Question) -> Question:
    """`template`, addressed to `seat`. Its effort goes only to a provider that has one."""
    question = evolve(template, provider=seat.provider, harness=seat.harness, model=seat.model)
    wanted, efforts = template.effort, directory.find(seat.provider, seat.harness).spec.efforts
    if wanted is None or wanted in efforts:
        return question
    if wanted not in EFFORTS:
        raise InvalidInputError(f"`reasoningEffort` must be one of {', '.join(EFFORTS)}.")
    if not efforts:
        return evolve(question, effort=None)
    lowered = f"{seat.provider} has no effort {wanted}, so it used {efforts[-1]}."
    return evolve(question, effort=efforts[-1], warnings=(*question.warnings, lowered))


def require_access(policy: Policy, spec: Spec) -> None:
    """A harness for several vendors may start if it may answer for any of them."""
    policy.permit(
        tuple(entry for name in spec.answers_for or (spec.name,) for entry in listed_as(name, spec))
    )
