"""What any provider can report during a turn. Each parser translates into these."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from attrs import Factory, astuple, field, frozen

from askllm.core.errors import AskError

_WORK = ("inputTokens", "outputTokens", "input_tokens", "output_tokens")


@frozen
class Text:
    """More of the answer."""

    text: str


@frozen
class WholeText:
    """The answer so far, in place of whatever came before."""

    text: str


@frozen
class Recap:
    """As `WholeText`, but its messages run together, so the same text keeps its breaks."""

    text: str


@frozen
class NewMessage:
    """Further text is a separate message, as after a tool call."""


@frozen
class MessageEnded:
    """The model finished the current message, from a provider that does not say when it did not."""


@frozen
class MessageCapped:
    """The current message reached the token limit, and the provider asks the model to go on."""


@frozen
class AnswerPart:
    """As `FinalMessage`, but it stays when another follows."""

    text: str


@frozen
class FinalMessage:
    """The answer, without the commentary before it, but after any earlier parts of it."""

    text: str


@frozen
class MessageWithdrawn:
    """The current message broke off, and the provider is asking for it again."""


@frozen
class ToolCall:
    """A call of one of our functions by an HTTP model, or a piece of one."""

    id: str = ""
    name: str = ""
    arguments: str = ""  # JSON, if the model wrote it well
    extras: Mapping[str, Any] = Factory(dict)  # that the vendor wants back with the call
    index: int | None = None  # tells the pieces of parallel calls apart


@frozen
class Reasoning:
    """More of what a vendor wants back with a reply's calls, under its own name for it."""

    field: str
    value: Any


@frozen
class WholeCalls:
    """All of a reply's calls and reasoning, in place of whatever came before."""

    parts: tuple[ToolCall | Reasoning, ...]


@frozen
class NewRound:
    """The reply so far is not the answer, and another request follows. Its tokens still count."""


@frozen
class SessionOpened:
    id: str


@frozen
class ModelReported:
    name: str
    is_id: bool = True  # False for a display label
    is_one_of_several: bool = field(default=False, eq=False)  # which share the turn's tokens


@frozen
class Tokens:
    """So far, in the current round, as the provider counts. Its `Spec` says what includes what."""

    input: int | None = None
    output: int | None = None
    cached: int | None = None
    thinking: int | None = None
    # For prices alone:
    written: int | None = field(default=None, eq=False)  # to the cache
    written_for_an_hour: int | None = field(default=None, eq=False)  # of those
    total: int | None = field(default=None, eq=False)


@frozen
class Notice:
    """Something that the caller should know about the answer."""

    text: str


@frozen
class NoReader:
    """The model cannot be given the reader, and answers without it."""

    cause: str


@frozen
class Retrying:
    """The CLI met `error` for the `attempt`th time in a row, and waits `delay` seconds."""

    error: AskError
    attempt: int
    delay: float = 0


@frozen
class Finished:
    """The turn is over. `cut_off` says why, if it ended before the answer did."""

    cut_off: str | None = None
    timed_out: bool = False  # it was the provider's own time limit that cut it off
    capped: bool = False  # it was the model's limit on output tokens


@frozen
class Failed:
    """The turn failed, so its text is no answer."""

    error: AskError


Event = (
    Text
    | WholeText
    | Recap
    | NewMessage
    | MessageEnded
    | MessageCapped
    | AnswerPart
    | FinalMessage
    | MessageWithdrawn
    | ToolCall
    | Reasoning
    | WholeCalls
    | NewRound
    | SessionOpened
    | ModelReported
    | Tokens
    | Notice
    | NoReader
    | Retrying
    | Finished
    | Failed
)

Parser = Callable[[bytes], Iterable[Event]]  # of one line

CAPPED = Finished("the model reached its output token limit", capped=True)


def tokens(usage: Any, *fields: str, **more: str) -> Tokens:
    """`fields` name the counts in the order of `Tokens`. A dot leads into a nested object.

    A count that is absent or odd is unknown, and never costs the answer.
    """
    counts = [_count(usage, path) for path in fields]
    named = {name: _count(usage, path) for name, path in more.items()}
    # No turn takes no tokens. A server that does not count writes zeros.
    return Tokens(*counts, **named) if any(counts) else Tokens()


def added(earlier: Tokens, later: Tokens) -> Tokens:
    pairs = zip(astuple(earlier), astuple(later), strict=True)
    return Tokens(*(old if new is None else (old or 0) + new for old, new in pairs))


def since(earlier: Tokens, total: Tokens) -> Tokens:
    """One turn's counts, from a provider that adds them up over a session."""
    pairs = zip(astuple(total), astuple(earlier), strict=True)
    return Tokens(*(now - then if now and then else now for now, then in pairs))


def busiest_model(by_model: Any, *, of_turn: bool = False) -> list[Event]:
    """A CLI also uses small models for chores. The one with the most tokens gave the answer.

    `of_turn` says that the turn's tokens are the sum of all these models'.
    """
    if not (isinstance(by_model, dict) and by_model):
        return []
    work = {name: sum(_count(used, key) or 0 for key in _WORK) for name, used in by_model.items()}
    return [ModelReported(max(work, key=work.__getitem__), True, of_turn and len(work) > 1)]


def _count(value: Any, path: str) -> int | None:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value if type(value) is int else None
