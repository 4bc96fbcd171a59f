"""Every model id that askllm chooses by itself, and the families that models belong to."""

import re

from attrs import frozen

from askllm.core.settings import Variable


@frozen
class Models:
    """A provider's default model, the one that answers when quota runs out, and a better one."""

    default: Variable
    fallback: Variable | None = None
    preferred: Variable | None = None


def _models(provider: str, default: str, fallback: str = "", preferred: str = "") -> Models:
    def variable(role: str, meaning: str, model: str) -> Variable:
        return Variable(f"ASK_{provider.upper()}_{role}", f"{provider} model {meaning}.", model)

    return Models(
        variable("MODEL", "when a call names none", default),
        variable("FALLBACK_MODEL", "when quota runs out", fallback) if fallback else None,
        variable("PREFERRED_MODEL", "for `preferred: true`", preferred) if preferred else None,
    )


GEMINI = _models("Gemini", "gemini-3.1-pro-preview", fallback="gemini-3.8-flash")
CODEX = _models("Codex", "gpt-6-astra", fallback="gpt-6.1-terra", preferred="gpt-6-astra")
CLAUDE = _models("Claude", "opus", fallback="sonnet")
# What the CLIs' short names stand for, since the APIs take only ids.
CLAUDE_ALIASES = {
    "opus": "claude-opus-5-6",
    "sonnet": "claude-sonnet-5-6",
    "haiku": "claude-haiku-5-5",
    "fable": "claude-fable-5-2",
}
GEMINI_ALIASES = dict.fromkeys(("auto", "pro"), GEMINI.default.default) | {
    "flash": "gemini-3.8-flash",
    "flash-lite": "gemini-3.5-flash-lite",
}
CLAUDE_API = Models(
    Variable(CLAUDE.default.name, "Its default on Anthropic's API.", CLAUDE_ALIASES["opus"]),
    Variable(
        "ASK_CLAUDE_FALLBACK_MODEL", "Its default on Anthropic's API.", CLAUDE_ALIASES["sonnet"]
    ),
)
OPENROUTER = _models("OpenRouter", "openai/gpt-6-astra")
GROK = _models("Grok", "grok-4.7")
OLLAMA = _models("Ollama", "qwen3.8:27b")
ANTIGRAVITY = _models("Antigravity", "gemini-4-neon", fallback="gemini-4-hydrogen")
AGY_HIGH = Variable("AGY_MODEL_HIGH", "`ask_antigravity` at depth high.", "gemini-4-hydrogen-high")
AGY_LOW = Variable("AGY_MODEL_LOW", "`ask_antigravity` at depth low.", "gemini-4-hydrogen-low")
CURSOR = _models("Cursor", "")  # its catalogue differs by account, so there is no default
COPILOT = _models("Copilot", "")  # these two are left to the choice that the user made in them
OPENCODE = _models("opencode", "")
LOCAL = _models("Local", "Qwen/Qwen3-4B-Instruct-2507")
SOL = "gpt-6-sol"  # the pin of `sol-review`; a test holds the skills to it
PAIR_CODEX = SOL  # pairing asks at each edit, so its default is a cheaper one


@frozen
class Family:
    title: str
    provider: str  # the vendor's own
    words: str  # a pattern, for the words that its models' names hold


# In order of precedence, for a name that holds words of two families.
FAMILIES = (
    Family("Grok", "grok", "grok"),
    Family("Claude", "claude", "claude|sonnet|opus|haiku"),
    Family("GPT", "codex", r"(?:chat)?gpt|codex|o\d"),
    Family("Gemini", "gemini", r"gemini|[a-z]*gemma"),
)


def provider_of(model: str) -> str | None:
    """The provider whose vendor makes the model that an id or a label names."""
    family = _known_family(model)
    return family.provider if family else None


def family_of(model: str) -> str:
    """The title of a known family, or else the first word of the model's name."""
    name = model.lower().rpartition("/")[2]
    if family := _known_family(name):
        return family.title
    first_word = re.match(r"[a-z]{2,}", name)
    return first_word[0] if first_word else name


def _known_family(model: str) -> Family | None:
    """By whole words, which a version may follow: `gpt5` is a GPT, and `gptq-llama` is none."""
    for family in FAMILIES:
        if re.search(rf"(?<![a-z0-9])(?:{family.words})(?![a-z])", model.lower()):
            return family
    return None


def is_model_name(text: str) -> bool:
    # A leading dash would reach a CLI as a flag.
    return bool(re.fullmatch(r"[^\s\x00-\x1f-][^\x00-\x1f\ud800-\udfff]{0,1023}", text))
