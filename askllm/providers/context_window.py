"""Refusing a prompt that no tokenizer could fit into a model's window, before the model loads."""

from askllm.core.errors import InvalidInputError
from askllm.providers.base import Attempt

_MOST_CHARS_PER_TOKEN = 8  # on average and without blanks: about twice what prose reaches


def fewest_tokens(attempt: Attempt) -> int:
    texts = [message.content for message in attempt.messages]
    chars = sum(len(text) - sum(map(text.count, " \t\r\n")) for text in texts)
    return chars // _MOST_CHARS_PER_TOKEN


def refuse_if_too_long(attempt: Attempt, window: int | None) -> None:
    if window and fewest_tokens(attempt) > window:
        chars = sum(len(message.content) for message in attempt.messages)
        what = "the session" if attempt.history else "the prompt"
        raise InvalidInputError(
            f"{what} is too long: {chars:,} characters cannot fit the context length of "
            f"{window:,} tokens that {attempt.model} can be given",
            "Send less, or ask a model with a larger window.",
        )
