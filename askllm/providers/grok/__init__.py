"""Grok, by either of two routes: the xAI API or the Grok Build CLI. Here is what they share."""

from askllm.core import models
from askllm.core.errors import InvalidInputError
from askllm.core.question import EFFORTS, Question
from askllm.core.settings import Settings, Variable
from askllm.providers.base import Spec, timeout_variable

KEY = Variable("XAI_API_KEY", "Key for the xAI API.")
HARNESS = Variable("ASK_GROK_HARNESS", "Grok's route: `xai-api` or `grok-cli`.", "xai-api")
EFFORT = Variable("ASK_GROK_REASONING_EFFORT", "Grok effort when a call names none.", "high")

SPEC = Spec(
    name="grok",
    title="Grok",
    harness_choice=HARNESS,
    models=models.GROK,
    timeout=timeout_variable("Grok", 600_000),
    install_hint=f"Set {KEY.name}, or install Grok Build and set {HARNESS.name}=grok-cli.",
    options=frozenset({"reasoningEffort"}),
    efforts=EFFORTS[:4],
    effort_choice=EFFORT,
    review_rank=5,
    secrets=(KEY.name, "GROK_API_KEY", "GROK_CODE_XAI_API_KEY"),
)


def effort(question: Question, settings: Settings) -> str:
    chosen = question.effort or settings.text(EFFORT).lower()
    if chosen not in SPEC.efforts:
        raise InvalidInputError(
            f"{EFFORT.name} is {chosen!r}", f"Set it to one of {', '.join(SPEC.efforts)}."
        )
    return chosen
