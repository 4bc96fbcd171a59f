"""What any provider can report during a turn. Each parser translates into these."""

from collections.abc import Callable, Iterable

from attrs import frozen

from askllm.core.errors import AskError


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
class SessionOpened:
    id: str


@frozen
class ModelReported:
    name: str
    is_id: bool = True  # False for a display label


@frozen
class Tokens:
    input: int | None = None
    output: int | None = None
    cached: int | None = None
    thinking: int | None = None


@frozen
class Notice:
    """Something that the caller should know about the answer."""

    text: str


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
    | SessionOpened
    | ModelReported
    | Tokens
    | Notice
    | Retrying
    | Finished
    | Failed
)

Parser = Callable[[bytes], Iterable[Event]]  # of one line

CAPPED = Finished("the model reached its output token limit", capped=True)
