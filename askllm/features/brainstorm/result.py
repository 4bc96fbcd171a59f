"""Who takes part, whose each answer really is, and whether enough agree to say so."""

import re
from collections.abc import Collection, Sequence
from typing import Literal

from attrs import evolve, frozen

from askllm.core.answer import Answer
from askllm.core.errors import InvalidInputError, ModelError
from askllm.core.models import GEMINI_ALIASES
from askllm.core.panel import Outcome, Panel, Seat

Verification = Literal[
    "observed-exact", "observed-alias", "selected-unverified", "mismatch", "fallback"
]
_RULES = {
    0: "No participant answered in full. Report what happened, and write no synthesis.",
    1: "Only one model answered in full. Give its points as its own, and call none of "
    "them consensus.",
    2: "A point is consensus only if two or more different models made it independently, in "
    "whole answers, and the source bears it out.",
}
_NO_VOTE = " Whoever convened this panel checks the evidence, and has no vote."
ROUTE = "provider@harness:model"


@frozen
class Attribution:
    verification: Verification
    note: str
    observed: str | None = None  # an id that the provider gave for what answered

    @property
    def holds(self) -> bool:
        return self.verification not in ("mismatch", "fallback")


def attribute(answer: Answer, requested: str) -> Attribution:
    if answer.usage.fell_back:
        return Attribution("fallback", f"{answer.model} answered as a fallback for {requested}.")
    observed = _observed(answer)
    if not observed:
        note = f"{requested} was selected, and this route does not confirm what answered."
        return Attribution("selected-unverified", note)
    if observed.lower() == requested.lower():
        return Attribution("observed-exact", f"The provider reported {observed}.", observed)
    if _stands_for(requested.lower(), observed.lower(), answer.provider):
        note = f"The provider reported {observed}, a release of {requested}."
        return Attribution("observed-alias", note, observed)
    return Attribution("mismatch", f"{observed} answered in place of {requested}.", observed)


def _observed(answer: Answer) -> str | None:
    # Cursor reports a label for display. Codex names a model only when it has switched to it.
    if answer.harness == "cursor-agent":
        return None
    is_codex_cli = answer.provider == "codex" and not answer.harness
    if is_codex_cli and answer.reported_model == answer.requested_model:
        return None
    return answer.reported_model


def _stands_for(requested: str, observed: str, provider: str) -> bool:
    if provider == "claude" and observed.startswith(f"claude-{requested}-"):  # such as `opus`
        return True
    if provider == "gemini" and observed == GEMINI_ALIASES.get(requested):
        return True
    if provider == "ollama":
        return observed == f"{requested}:latest"
    family = re.escape(requested.removesuffix("-latest"))
    return bool(re.fullmatch(rf"{family}-[0-9][0-9.-]*", observed))


@frozen
class Brainstorm:
    panel: Panel  # in which the answer of a model that was not asked for has become an error
    attributions: tuple[Attribution | None, ...]  # one for each outcome; only a route has any
    warnings: tuple[str, ...] = ()  # about the whole call; each answer has its own
    job_id: str | None = None

    @property
    def whole_answers(self) -> list[Answer]:
        return [answer for answer in self.panel.answers if answer.status == "complete"]

    @property
    def voices(self) -> int:
        """A model that is reached by two routes agrees with itself, which shows nothing."""
        return len({answer.model.lower() for answer in self.whole_answers})

    @property
    def consensus_eligible(self) -> bool:
        return self.voices >= 2

    @property
    def status(self) -> Literal["complete", "partial", "failed"]:
        if not self.panel.answers:
            return "failed"
        everyone = len(self.whole_answers) == len(self.panel.outcomes)
        return "complete" if everyone and self.consensus_eligible else "partial"

    @property
    def synthesis_rule(self) -> str:
        routed = any(self.attributions)
        return _RULES[min(self.voices, 2)] + (_NO_VOTE if routed and self.voices else "")


def is_routed(seat: Seat) -> bool:
    """A routed participant names its harness and its model, and gets exactly those."""
    return bool(seat.harness and seat.model)


def tally(panel: Panel, routed: Collection[Seat]) -> Brainstorm:
    attributions = tuple(_attribution(o) if o.seat in routed else None for o in panel.outcomes)
    outcomes = tuple(map(_upheld, panel.outcomes, attributions))
    return Brainstorm(evolve(panel, outcomes=outcomes), attributions)


def _attribution(outcome: Outcome) -> Attribution | None:
    if outcome.answer and outcome.seat.model:
        return attribute(outcome.answer, outcome.seat.model)
    return None


def _upheld(outcome: Outcome, attribution: Attribution | None) -> Outcome:
    if not attribution or attribution.holds:
        return outcome
    error = ModelError(attribution.note, "Its answer does not count; check the model's id.")
    return outcome.failing(error)


def parse_participants(entries: Sequence[str]) -> list[Seat]:
    """All bare or all routed. Whether a provider or a route exists is for the router to say."""
    seats = [_parse(entry.strip()) for entry in entries if entry.strip()]
    if not seats:
        raise InvalidInputError("The list of participants is empty: name some, or leave it out.")
    routed = [seat for seat in seats if is_routed(seat)]
    if not routed:
        return seats
    if bare := [str(seat) for seat in seats if not is_routed(seat)]:
        raise InvalidInputError(
            "Mixed brainstorm participant lists are not supported.",
            f"Write {', '.join(bare)} as {ROUTE} too, or leave out every route.",
        )
    names = [str(seat).lower() for seat in routed]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InvalidInputError(f"{twice} is named twice, but has only one voice: name it once.")
    if len(routed) < 2:
        raise InvalidInputError(f"A routed panel needs two participants or more: add a {ROUTE}.")
    return routed


def _parse(entry: str) -> Seat:
    _, colon, model = entry.partition(":")
    if colon and model.strip().lower() in ("", "auto"):
        raise InvalidInputError(
            f"{entry[:80]!r} names no exact model.", "`askllm models` lists the ids."
        )
    return Seat.parse(entry)
