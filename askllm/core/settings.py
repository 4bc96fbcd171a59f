"""Settings, read from a snapshot of the environment and from the user's config.toml.

Each variable is declared once, as a `Variable` beside the code that obeys it.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from attrs import Factory, field, frozen

from askllm.core.errors import InvalidInputError


@frozen
class Variable:
    name: str
    meaning: str
    default: str = ""


@frozen
class Mistake:
    """Something in config.toml that could not be used."""

    error: InvalidInputError
    provider: str | None = None  # the endpoint that it puts out of use
    variables: tuple[str, ...] | None = ()  # whose saved value it costs; None for all of them


@frozen(kw_only=True)
class SavedEndpoint:
    """A provider that config.toml adds. One with a mistake may have only its name and key."""

    name: str
    base_url: str = ""
    model: str = ""
    api: Literal["chat", "responses"] = "chat"
    api_key_env: str | None = None
    fallback_model: str | None = None
    reasoning_effort: str | None = None
    max_output_tokens: int | None = None
    temperature: float | None = None
    timeout_seconds: float = 600


@frozen
class Settings:
    """A variable in `environ` beats the same name in `saved`, which beats its default."""

    environ: Mapping[str, str] = field(repr=False)
    saved: Mapping[str, str] = Factory(dict)
    endpoints: tuple[SavedEndpoint, ...] = ()
    mistakes: tuple[Mistake, ...] = ()
    folder: Path = Factory(Path)  # where a relative path in a variable starts

    def given(self, variable: Variable) -> str:
        """What the user set, or "". A blank value counts as unset."""
        return self.environ.get(variable.name, "").strip() or self.saved.get(variable.name, "")

    def text(self, variable: Variable) -> str:
        return self.given(variable) or variable.default

    def is_in_doubt(self, variable: Variable) -> bool:
        """Whether a mistake in config.toml may hide the value that the user meant."""
        lost = (mistake.variables for mistake in self.mistakes)
        return not self.given(variable) and any(
            names is None or variable.name in names for names in lost
        )

    def flag(self, variable: Variable) -> bool:
        value = self.given(variable).lower()
        if value not in ("1", "true", "0", "false"):
            value = variable.default
        return value in ("1", "true")

    @property
    def is_nested(self) -> bool:
        """Whether a model that askllm is consulting has started this askllm."""
        return self.given(DEPTH) not in ("", "0")

    def time_limit(self, variable: Variable) -> tuple[float, Variable]:
        """A provider's limit in seconds, and the variable that set it or would."""
        for layer in (self.environ, self.saved):
            for candidate in (variable, TIMEOUT):
                if milliseconds := positive_number(layer.get(candidate.name, "")):
                    return milliseconds / 1000, candidate
        return float(variable.default) / 1000, variable


def positive_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if 0 < number < math.inf else None


TIMEOUT = Variable("GMCPT_TIMEOUT_MS", "Time limit for providers whose own variable is unset.")
PROVIDER = Variable(
    "ASK_LLM_PROVIDER", "The seat that `askllm ask` and `Client.ask` use when none is named."
)
DEPTH = Variable(
    "ASK_LLM_DEPTH", "Set by askllm on provider processes. Under it, askllm consults nobody."
)
BROKER = Variable(
    "ASK_LLM_BROKER",
    "`1` starts the broker on demand, and `0` never uses it. Unset, one that runs is used.",
)
CODEX_BROKER = Variable("ASK_CODEX_BROKER", "Another name for `ASK_LLM_BROKER`.")
BROKER_IDLE = Variable(
    "ASK_LLM_BROKER_IDLE_MS", "The broker ends this long after its last caller or job.", "600000"
)
CODEX_BROKER_IDLE = Variable(
    "ASK_CODEX_BROKER_IDLE_MS", "Another name for `ASK_LLM_BROKER_IDLE_MS`."
)
# They can write to a repository, or stand for its workflow, and no provider gets them.
CODE_HOST_TOKENS = (
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "ACTIONS_RUNTIME_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
    "ACTIONS_ID_TOKEN_REQUEST_URL",
)
