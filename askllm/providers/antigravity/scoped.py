"""Antigravity as `antigravity-mcp` runs it: shown one folder, and set by the `AGY_*` variables.

It has no opt-in, because registering that server is one. No other server may load it.
"""

import os
from pathlib import Path

from askllm.core import models
from askllm.core.errors import InvalidInputError, NotInstalledError, RefusedError
from askllm.core.question import Question
from askllm.core.requests import Caller
from askllm.core.settings import Settings, Variable
from askllm.providers.antigravity.provider import INSTALL_HINT, REMEDIES, SECRETS, Agy
from askllm.providers.antigravity.wire import PROMPT_BYTES, Request, print_timeout
from askllm.providers.base import Attempt, Spec
from askllm.providers.transcript import Transcript
from askllm.system.user_folders import with_home

PROGRAM = Variable("AGY_BIN", "The agy that `ask_antigravity` runs.", "~/.local/bin/agy")
TIMEOUT = Variable("AGY_TIMEOUT_MS", "Time limit for a whole `ask_antigravity` call.", "120000")


PROJECT_ROOT = Variable(
    "AGY_PROJECT_ROOT", "The project that `ask_antigravity` sees. Default: the working folder."
)
EXTRA_ROOTS = Variable(
    "AGY_EXTRA_ROOTS", "More folders that it may be given, separated as in PATH."
)

_PRIVATE = (
    ".ssh",
    ".aws",
    ".gnupg",
    ".kube",
    ".docker",
    ".config/gcloud",
    ".claude",
    ".gemini",
    ".antigravity_cockpit",
    "Library/Keychains",
)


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


def resolve_scope(settings: Settings, workspace: str | None, caller: Caller) -> Path:
    """The real folder that `workspace` means. A file stands for the folder that holds it."""
    if "\0" in (workspace or ""):
        raise InvalidInputError("`workspace` holds a NUL character.", "Give a folder's path.")
    root = _real(settings, Caller(folder=caller.folder).place, settings.given(PROJECT_ROOT))
    folder = _real(settings, root, workspace or "")
    if os.path.isfile(folder):
        folder = folder.parent
    extras = filter(None, map(str.strip, settings.given(EXTRA_ROOTS).split(os.pathsep)))
    roots = [root, *(_real(settings, root, extra) for extra in extras)]
    source = "`workspace`" if workspace else "The project root"
    if not any(map(folder.is_relative_to, roots)):
        raise InvalidInputError(
            f"`workspace` leads to {folder}, outside the project root {root}.",
            f"Name a folder inside it, or add this one to {EXTRA_ROOTS.name}.",
        )
    remedy = "Name a project's folder" + ("." if workspace else f" in {PROJECT_ROOT.name}.")
    for name in _PRIVATE:
        # The usual macOS disk ignores case. A folder above a private one would show it as well.
        private, shown = (
            Path(str(p).casefold()) for p in (_real(settings, root, f"~/{name}"), folder)
        )
        if shown.is_relative_to(private) or private.is_relative_to(shown):
            raise RefusedError(f"{source} is {folder}, which would expose ~/{name}.", remedy)
    if not os.path.isdir(folder):
        raise InvalidInputError(f"{source} is {folder}, which does not exist.", remedy)
    return folder


def _real(settings: Settings, base: Path, path: str) -> Path:
    """No shell has seen a value from a host's configuration or a tool's argument."""
    return Path(os.path.realpath(base / with_home(settings.environ, path)))
