"""The size of Ollama's context window for a call, and noticing when an answer fills it.

By default Ollama drops whatever does not fit, before or during the answer, and tells only its log.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Self

from attrs import frozen

from askllm.core.errors import InvalidInputError
from askllm.providers import events
from askllm.providers.base import Attempt
from askllm.providers.conversation import BYTES_PER_TOKEN, Conversation

_SMALLEST_DEFAULT = 4096
_ANSWER_TOKENS = 2048
_READING_TOKENS = 16_384  # about two full pages, or many small look-ups
_TEMPLATE_TOKENS = 1024  # that a model's own system prompt may add
_MOST_CHARS_PER_TOKEN = 8  # on average and without blanks: about twice what prose reaches


class PromptCutError(InvalidInputError):
    """The server dropped part of the prompt, which a wider window may hold."""


@frozen
class Window:
    size: int | None = None  # None where the server does not say
    is_named: bool = False  # in the request; else it is the server's default

    @property
    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"truncate": False}
        if self.is_named:
            fields["options"] = {"num_ctx": self.size}
        if not self.size:
            # Some releases reload the model over this flag, so it is only for where we are blind.
            fields["shift"] = False
        return fields


@frozen
class Need:
    """What a call may take of a window, in tokens."""

    prompt_bytes: int
    hoped: int  # for the prompt
    roomy: int  # for the prompt, reading, thoughts and answer, up to `limit`
    limit: int

    @classmethod
    def of(cls, talk: Conversation, thinking: int, limit: int) -> Self:
        size = talk.size
        likely = size // BYTES_PER_TOKEN
        # A wrong hope is refused at once. But old releases drop earlier turns without a trace.
        has_turns = len(talk.messages) > 1 or talk.rounds
        hoped = max(likely if has_turns else size // 5, fewest_tokens(talk))
        # All of it at once, so that no later round has to reload the model.
        unread = _READING_TOKENS - talk.read_bytes // BYTES_PER_TOKEN if talk.has_tools else 0
        roomy = max(likely, hoped) + max(unread, 0) + thinking + _ANSWER_TOKENS
        return cls(size, hoped, min(roomy, limit), limit)

    def fits(self, size: int) -> bool:
        return self.hoped + min(_ANSWER_TOKENS, size // 8) <= size

    def may_need_more_than(self, size: int) -> bool:
        """Whether a wider window could take a prompt that was refused. No token is under a byte."""
        return max(size, self.hoped) < self.limit and size < self.prompt_bytes + _TEMPLATE_TOKENS

    def wider_than(self, size: int, default: int) -> int:
        """A power of two, since each new size reloads the model."""
        rounded = 1 << (max(self.roomy, size + 1, _SMALLEST_DEFAULT) - 1).bit_length()
        return min(max(rounded, default), self.limit)


def room_in(size: int, thinking: int) -> int:
    """How many tokens of a window a request may take."""
    return size - min(thinking, size // 4) - min(_ANSWER_TOKENS, size // 4)


class FullWatch:
    """Ends a reply as cut off once it fills the window, as Ollama then drops part of the prompt."""

    def __init__(self, window: Window, talk: Conversation) -> None:
        self.filled: int | None = None  # the window's size, once it is full
        self._size = window.size
        self._used = fewest_tokens(talk)

    def apply(self, reported: Iterable[events.Event]) -> Iterator[events.Event]:
        for event in reported:
            match event:
                case events.Text():  # at least one token, of thought if it is empty
                    self._used += 1
                case events.Tokens(int(prompt)) if self._size and prompt >= self._size:
                    # Ollama is too old to know `truncate`.
                    cause = f"the prompt was cut to the context length of {self._size:,} tokens"
                    yield events.Failed(PromptCutError(cause))
                case events.Tokens(int(prompt), int(answer)):
                    self._used = prompt + answer
                case events.Finished(capped=True) if not self._size:
                    self.filled = self._used + 1 if self._used + 1 >= _SMALLEST_DEFAULT else None
            yield event
        if self._size and self._used >= self._size:
            self.filled = self._size
            yield events.Finished(
                f"{events.CAPPED.cut_off}, as the prompt and the answer filled its window of "
                f"{self._size:,} tokens",
                capped=True,
            )


def fewest_tokens(talk: Conversation) -> int:
    chars = sum(len(text) - sum(map(text.count, " \t\r\n")) for text in talk.texts)
    return chars // _MOST_CHARS_PER_TOKEN


def refuse_if_too_long(attempt: Attempt, window: int | None) -> None:
    """Refuse a prompt that no tokenizer could fit into the window, before the model loads."""
    if window and fewest_tokens(Conversation.of(attempt)) > window:
        chars = sum(len(message.content) for message in attempt.messages)
        what = "the session" if attempt.history else "the prompt"
        raise InvalidInputError(
            f"{what} is too long: {chars:,} characters cannot fit the context length of "
            f"{window:,} tokens that {attempt.model} can be given",
            "Send less, or ask a model with a larger window.",
        )
