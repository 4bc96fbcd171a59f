"""Antigravity as a provider like the others, behind an opt-in."""

import logging

from askllm.core import models
from askllm.core.errors import RefusedError
from askllm.core.question import EFFORTS, Question
from askllm.core.settings import Variable
from askllm.providers import events
from askllm.providers.antigravity.common import INSTALL_HINT, REMEDIES, SECRETS, VARIABLES, Agy
from askllm.providers.antigravity.request import PROMPT_BYTES, Request, holds_tier, print_timeout
from askllm.providers.base import Attempt, Spec, timeout_variable
from askllm.providers.transcript import Transcript

_log = logging.getLogger(__name__)

ALLOW = Variable(
    "ASK_ANTIGRAVITY_ALLOW_UNISOLATED", "`1` permits Antigravity, which may not stay read-only."
)
SANDBOX = Variable("ASK_ANTIGRAVITY_SANDBOX", "`0` runs agy without `--sandbox`.", "1")
EFFORT = Variable("ASK_ANTIGRAVITY_EFFORT", "Antigravity effort when a call names none.", "high")

_BUILT_IN = {*models.EARLIER_ANTIGRAVITY, *models.EARLIER_ANTIGRAVITY.values()}
_TIMEOUT = timeout_variable("Antigravity", 300_000)


class Antigravity(Agy):
    spec = Spec(
        name="antigravity",
        title="Antigravity",
        program="agy",
        models=models.ANTIGRAVITY,
        timeout=_TIMEOUT,
        install_hint=INSTALL_HINT,
        options=frozenset({"includeDirs", "reasoningEffort"}),
        efforts=EFFORTS[:4],
        effort_choice=EFFORT,
        has_own_default=True,
        review_rank=2,
        prompt_bytes=PROMPT_BYTES,
        secrets=SECRETS,
        variables=VARIABLES,
        remedies=REMEDIES | {"timeout": f"Ask for less, or raise {_TIMEOUT.name}."},
    )

    def check(self, question: Question) -> None:
        if self.settings.given(ALLOW) != "1":
            raise RefusedError(
                "Antigravity is off, because read-only behaviour cannot be guaranteed for agy.",
                f"Ask another provider, or accept that with {ALLOW.name}=1.",
            )
        super().check(question)

    async def models_for(self, question: Question) -> models.Models:
        return await self.suited(self.spec.models)

    async def list_models(self) -> list[str]:
        """agy lists each model by tier. Ours go by their bare names, and get an effort."""
        listed = await super().list_models()
        return [*sorted(name for name in _BUILT_IN if f"{name}-high" in listed), *listed]

    async def run(self, attempt: Attempt, transcript: Transcript) -> None:
        _log.warning("running agy, for which read-only behaviour cannot be guaranteed")
        await super().run(attempt, transcript)

    def request(self, attempt: Attempt, transcript: Transcript) -> Request:
        question = attempt.question
        return Request(
            prompt=question.prompt,
            model=attempt.model,
            effort=self._effort(attempt, transcript),
            folders=tuple(str(question.workspace / name) for name in question.include_dirs or ()),
            seconds=print_timeout(attempt.time_limit, margin=5),
            # An ephemeral question is a program's, with nobody there to see what agy does.
            sandbox=question.ephemeral or self.settings.flag(SANDBOX),
        )

    def _effort(self, attempt: Attempt, transcript: Transcript) -> str | None:
        model = attempt.model
        chosen = attempt.question.effort or self.settings.given(EFFORT).lower()
        if chosen and chosen not in self.spec.efforts:
            efforts = ", ".join(self.spec.efforts)
            transcript.add(events.Notice(f"{EFFORT.name} was ignored: it takes {efforts}."))
            chosen = ""
        if holds_tier(model):
            if chosen:
                transcript.add(events.Notice(f"Effort {chosen} was ignored: {model} has its own."))
            return None
        return chosen or (EFFORT.default if not model or model in _BUILT_IN else None)
