"""The settings in force: a key of the marker beats its variable, which beats the default."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from askllm.pair import front_matter
from askllm.pair.marker import MARKER

SEVERITIES = ("high", "med", "low")


def as_grave_as(severity: str) -> tuple[str, ...]:
    return SEVERITIES[: SEVERITIES.index(severity) + 1] if severity in SEVERITIES else ()


class PairSettings(NamedTuple):
    """Where a value is None, the reviewer's own variable or default applies."""

    reviewer: str = "codex"
    names_reviewer: bool = False  # or one of its models
    model: str | None = None
    fallback_model: str | None = None
    reasoning_effort: str | None = None
    timeout_ms: int | None = None
    broker: bool | None = None
    max_file_bytes: int = 20_000
    surface_threshold: str = "med"
    debounce_ms: int = 15_000
    debounce_max_ms: int = 60_000
    block_on: bool = False
    catch_up_on_stop: bool = True
    send_prompts: bool = True
    disabled: bool = False
    max_log_bytes: int = 2_000_000
    quota_pause_ms: int = 21_600_000
    failures_pause_ms: int = 86_400_000
    session_ttl_ms: int = 604_800_000
    idle_ms: int = 120_000
    context: str = ""  # the marker's body
    warnings: tuple[str, ...] = ()


class Kind(NamedTuple):
    read: Callable[[str], Any]  # raises ValueError or KeyError
    expected: str


class Option(NamedTuple):
    field: str
    kind: Kind
    key: str = ""
    variable: str = ""
    meaning: str = ""  # of the variable, for the reference


def _number(least: int) -> Kind:
    def read(text: str) -> int:
        if not least <= float(text) < 2**53:
            raise ValueError(text)
        return round(float(text))

    return Kind(read, f"a plain number, {least} or more")


def _choice(expected: str, values: Mapping[str, object]) -> Kind:
    return Kind(lambda text: values[text.lower()], expected)


def _name(text: str) -> str:
    if text.startswith("-") or len(text.split()) > 1 or not text.isprintable():
        raise ValueError(text)
    return text


_OFF = dict.fromkeys(("false", "0", "no", "off"), False)
_SWITCH = _choice("true or false", _OFF | dict.fromkeys(("true", "1", "yes", "on"), True))
_GATE = _choice("HIGH or off", _OFF | {"none": False, "high": True})
_SEVERITY = _choice("high, med or low", {name: name for name in SEVERITIES} | {"medium": "med"})
_EFFORTS = ("low", "medium", "high", "xhigh", "max", "ultra")
_EFFORT = _choice(", ".join(_EFFORTS), {name: name for name in _EFFORTS} | {"med": "medium"})
_MODEL = Kind(_name, "a model's name")
# A misspelt reviewer fails the review: it must not send the code to the default one.
_SEAT = Kind(str, "provider[@harness][:model]")

OPTIONS = (
    Option("reviewer", _SEAT, "reviewer"),
    Option("model", _MODEL, "model"),
    Option("fallback_model", _MODEL, "fallbackModel"),
    Option("reasoning_effort", _EFFORT, "reasoningEffort"),
    Option("timeout_ms", _number(1), "timeoutMs"),
    Option("broker", _SWITCH, "broker"),
    Option(
        "max_file_bytes",
        _number(1),
        "maxFileBytes",
        "CODEX_PAIR_MAX_FILE_BYTES",
        meaning="Pairing sends only this much of a larger file.",
    ),
    Option("surface_threshold", _SEVERITY, "surfaceThreshold"),
    Option(
        "debounce_ms",
        _number(0),
        "debounceMs",
        "ASK_CODEX_DEBOUNCE_MS",
        meaning="Pairing reviews a file this long after its last edit.",
    ),
    Option(
        "debounce_max_ms",
        _number(1),
        "debounceMaxMs",
        "ASK_CODEX_DEBOUNCE_MAX_MS",
        meaning="The longest that further edits put a review off.",
    ),
    Option("block_on", _GATE, "blockOn"),
    Option("catch_up_on_stop", _SWITCH, "catchUpOnStop"),
    Option("send_prompts", _SWITCH, "sendPrompts"),
    Option(
        "disabled",
        _SWITCH,
        variable="CODEX_PAIR_DISABLED",
        meaning="`1` turns the pairing hooks off.",
    ),
    Option(
        "max_log_bytes",
        _number(1),
        variable="CODEX_PAIR_MAX_LOG_BYTES",
        meaning="Above this, the pairing log is cut to 1,000 lines.",
    ),
    Option(
        "quota_pause_ms",
        _number(1),
        variable="CODEX_PAIR_QUOTA_PAUSE_TTL_MS",
        meaning="Life of a pause for quota with no known reset time.",
    ),
    Option(
        "failures_pause_ms",
        _number(1),
        variable="CODEX_PAIR_FAILURES_PAUSE_TTL_MS",
        meaning="Life of a pause after three failed reviews.",
    ),
    Option(
        "session_ttl_ms",
        _number(1),
        variable="CODEX_PAIR_SESSION_REGISTRY_TTL_MS",
        meaning="Pairing forgets a silent conversation after this long.",
    ),
    Option(
        "idle_ms",
        _number(0),
        variable="CODEX_PAIR_IDLE_MS",
        meaning="Pairing keeps its daemon alive this long after a review.",
    ),
)
_BY_KEY = {option.key.lower(): option for option in OPTIONS if option.key}


def read_settings(marker: bytes, environ: Mapping[str, str]) -> PairSettings:
    document = front_matter.parse(marker)
    values: dict[str, Any] = {}
    warnings = [f"{MARKER}: {warning}." for warning in document.warnings]

    def take(option: Option, text: str, source: str) -> None:
        try:
            values[option.field] = option.kind.read(text)
        except (ValueError, KeyError):
            expected = option.kind.expected
            warnings.append(f"{source} is {text[:60]!r}, and is ignored: write {expected}.")

    for option in OPTIONS:
        if text := environ.get(option.variable, "").strip():
            take(option, text, option.variable)
    for line, key, text in document.strays:
        if key.lower() in _BY_KEY and len(text.split()) == 1:
            remedy = "put it between two `---` lines at the very top"
            warnings.append(f"{MARKER}, line {line}: `{key}` is ignored: {remedy}.")
    seen = set()
    for line, key, text in document.entries:
        place = f"{MARKER}, line {line}:"
        if not (known := _BY_KEY.get("".join(filter(str.isalnum, key.lower())))):
            warnings.append(f"{place} {key[:60]!r} is no setting{_suggestion(key)}.")
        elif text:
            if known in seen:
                warnings.append(f"{place} `{known.key}` is set again, and the last one applies.")
            seen.add(known)
            take(known, text, f"{place} `{known.key}`")
    values["names_reviewer"] = not values.keys().isdisjoint(("reviewer", "model", "fallback_model"))
    return PairSettings(**values, context=document.body, warnings=tuple(warnings))


def _suggestion(key: str) -> str:
    import difflib

    alike = difflib.get_close_matches(key.lower(), _BY_KEY, 1)
    return f"; the nearest is `{_BY_KEY[alike[0]].key}`" if alike else ""
