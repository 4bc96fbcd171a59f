"""Antigravity as `antigravity-mcp` runs it: shown one folder, and set by the `AGY_*` variables.

It has no opt-in, because registering that server is one. No other server may load it.
"""

import os

from askllm.core import models
from askllm.core.errors import NotInstalledError
from askllm.core.question import Question
from askllm.core.settings import Variable
from askllm.providers.antigravity.provider import INSTALL_HINT, REMEDIES, SECRETS, Agy
from askllm.providers.antigravity.wire import PROMPT_BYTES, Request, print_timeout
from askllm.providers.base import Attempt, Spec
from askllm.providers.transcript import Transcript
from askllm.system.user_folders import with_home

PROGRAM = Variable("AGY_BIN", "The agy that `ask_antigravity` runs.", "~/.local/bin/agy")
TIMEOUT = Variable("AGY_TIMEOUT_MS", "Time limit for a whole `ask_antigravity` call.", "120000")


class ScopedAntigravity(Agy):
    """A question's effort is the thinking depth, which picks the model."""

    spec = Spec(
        name="antigravity",
        title="Antigravity",
        program="agy",
        models=models.Models(models.AGY_HIGH),
        timeout=TIMEOUT,
        install_hint=INSTALL_HINT,
        options=frozenset({"reasoningEffort"}),
        efforts=("low", "high"),
        has_own_default=True,
        prompt_bytes=PROMPT_BYTES,
        secrets=SECRETS,
        remedies=REMEDIES | {"timeout": f"Ask for less, or raise {TIMEOUT.name}."},
    )

    async def locate(self) -> str:
        path = with_home(self.settings.environ, self.settings.text(PROGRAM))
        if found := await self.runtime.path.find(path):
            return os.path.abspath(found)
        if self.settings.given(PROGRAM):
            raise NotInstalledError(
                f"{PROGRAM.name} is {path}, which is no program",
                "Set it to the path of agy, or unset it.",
            )
        return await super().locate()

    async def models_for(self, question: Question) -> models.Models:
        variable = models.AGY_LOW if question.effort == "low" else models.AGY_HIGH
        return models.Models(variable)

    def request(self, attempt: Attempt, transcript: Transcript) -> Request:
        return Request(
            prompt=attempt.question.prompt,
            model=attempt.model,
            effort=None,
            folders=(str(attempt.question.workspace),),
            seconds=print_timeout(attempt.time_limit, margin=10),
            sandbox=False,
        )
