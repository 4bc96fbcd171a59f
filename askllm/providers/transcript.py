"""Everything that one attempt has reported so far."""

import io
from collections.abc import Callable, Iterable
from typing import Literal, assert_never

from attrs import astuple, evolve

from askllm.core import limits
from askllm.core.errors import AuthError, BadOutputError, OverloadedError, QuotaError
from askllm.core.text import shortened, well_formed
from askllm.providers import events

# Left alone, a CLI retries a 429 for minutes. A moment's congestion is still worth sitting out.
_RETRY_PATIENCE = 6.0
# No other model helps in an outage. But a time limit that ends the retries would hide the cause.
_OUTAGE_PATIENCE = 45.0
_NAME_CHARS = 1024
# Cut again once keys are out, which also drops half a key that this first cut may leave.
_WORDS_CHARS = 2 * limits.ERROR_CHARS
_MOST_NOTICES = 20
_MOST_REQUESTS = 1000  # that are counted each by itself
_PIECE_CHARS = 16  # that a piece counts for at least, so that empty ones cannot pile up either

OnText = Callable[[Literal["text", "reset"], str], None]


class Transcript:
    """Folds events. It outlives a cancelled attempt, which is how a cut-off answer is kept."""

    def __init__(self, on_text: OnText = lambda kind, text: None) -> None:
        self.session_id: str | None = None
        self.model: events.ModelReported | None = None
        self.tokens = events.Tokens()
        self.round_tokens = events.Tokens()  # of the current reply
        self.sums_requests = False  # in one round, as a CLI does
        self.lacks_counts = False  # of an earlier reply
        self.calls: list[events.ToolCall] = []  # in pieces, of the current reply
        self.reasoning: list[events.Reasoning] = []
        self.notices: list[str] = []
        self.lacks_reader = False
        self.ending: events.Finished | events.Failed | None = None
        # Over HTTP: is told False of each request, and True of each piece of a reply.
        self.on_traffic: Callable[[bool], None] = lambda is_reply: None
        self._on_text = on_text
        self._text = io.StringIO(newline="")
        self._length = 0
        self._message_start = 0
        self._half_emoji = ""
        self._parts = ""
        self._retry_wait = 0.0
        self._earlier_tokens = events.Tokens()
        self._requests: list[events.Tokens] = []  # but the last
        self._in_requests = events.Tokens()  # of `round_tokens`
        self._kept_chars = 0  # of `calls` and `reasoning`
        self._last_end: int | None = None  # where a message was last reported to end

    @property
    def text(self) -> str:
        return self._text.getvalue()

    @property
    def requests(self) -> list[events.Tokens]:
        """The tokens of each request to the model, as far as they were told apart."""
        last = events.since(self._in_requests, self.round_tokens)
        return self._requests + [last] * (self.round_tokens != events.Tokens())

    @property
    def broke_off(self) -> bool:
        """Whether an earlier message was reported to end, and the last one was not."""
        return self._last_end is not None and (
            self._last_end != self._length or self._message_start == self._length
        )

    def add(self, *reported: events.Event) -> None:
        """Raises the turn's error as soon as it is certain to fail."""
        self.extend(reported)

    def extend(self, reported: Iterable[events.Event]) -> None:
        for event in reported:
            self._apply(event)

    def _apply(self, event: events.Event) -> None:
        match event:
            case events.Text(text):
                self._append(text)
            case events.WholeText(text):
                self._replace(well_formed(text))
            case events.Recap(text):
                if (text := well_formed(text)).replace("\n", "") != self.text.replace("\n", ""):
                    self._replace(text)
            case events.NewMessage():
                self._message_start = self._length
            case events.MessageEnded():
                self._last_end = self._length
            case events.MessageCapped():
                self._keep_capped()
            case events.AnswerPart(text):
                self._replace(self._parts + well_formed(text))
                self._parts = f"{self.text}\n\n"
            case events.FinalMessage(text):
                self._replace(self._parts + well_formed(text))
            case events.MessageWithdrawn():
                self._withdraw()
            case events.ToolCall() | events.Reasoning():
                self._keep(event)
            case events.WholeCalls(parts):
                self.calls, self.reasoning, self._kept_chars = [], [], 0
                self.extend(parts)
            case events.NewRound():
                is_counted = self.round_tokens != events.Tokens()
                self.lacks_counts |= bool(self._length or self.calls) and not is_counted
                self._requests, self._in_requests = self.requests, events.Tokens()
                self.ending, self._earlier_tokens = None, self.tokens
                self.add(events.WholeText(""), events.WholeCalls(()), events.Tokens())
            case events.SessionOpened(session_id):
                self.session_id = _quoted(session_id, _NAME_CHARS)
            case events.ModelReported(name):
                self.model = evolve(event, name=_quoted(name, _NAME_CHARS))
            case events.Tokens():
                self._count(events.Tokens(*map(_plausible, astuple(event))))
            case events.Notice(text):
                if len(self.notices) < _MOST_NOTICES and _quoted(text) not in self.notices:
                    self.notices.append(_quoted(text))
            case events.NoReader(cause):
                self.lacks_reader = True
                self._apply(events.Notice(f"The model read nothing of the project: {cause}."))
            case events.Retrying():
                if self._is_hopeless(event):
                    self._apply(events.Failed(event.error))
            case events.Finished(cut_off):
                self.ending = evolve(event, cut_off=cut_off and _quoted(cut_off))
            case events.Failed(error):
                self.ending = event
                raise error
            case _:
                assert_never(event)

    def _count(self, so_far: events.Tokens) -> None:
        """A request's input is known at once. So where that grows, a CLI has sent another."""
        before = self.round_tokens
        has_grown = before.input and before.output and (so_far.input or 0) > before.input
        if self.sums_requests and has_grown and len(self._requests) < _MOST_REQUESTS:
            self._requests, self._in_requests = self.requests, before
        self.round_tokens = so_far
        self.tokens = events.added(self._earlier_tokens, so_far)

    def _append(self, text: str) -> None:
        # Node cuts strings by UTF-16 unit, so an emoji can arrive in two halves.
        text, self._half_emoji = self._half_emoji + text, ""
        if "\ud800" <= text[-1:] <= "\udbff":
            text, self._half_emoji = text[:-1], text[-1]
        if not text:
            return
        if 0 < self._length == self._message_start:
            text = "\n\n" + text
        text = well_formed(text)
        fitting = text[: limits.ANSWER_CHARS - self._length]
        self._text.write(fitting)
        self._length += len(fitting)
        self._on_text("text", fitting)
        if len(fitting) < len(text):
            raise BadOutputError(f"the answer passed {limits.ANSWER_CHARS:,} characters")

    def _replace(self, text: str) -> None:
        self._message_start, self._half_emoji = 0, ""
        if len(text) < self._length or not text.startswith(self.text):
            self._text, self._length = io.StringIO(newline=""), 0
            self._on_text("reset", "")
        self._append(text[self._length :])

    def _keep(self, part: events.ToolCall | events.Reasoning) -> None:
        is_call = isinstance(part, events.ToolCall)
        content = astuple(part) if isinstance(part, events.ToolCall) else part.value
        self._kept_chars += max(len(str(content)), _PIECE_CHARS)
        if self._kept_chars > limits.ANSWER_CHARS:
            if is_call:  # long reasoning alone must not cost the answer
                raise BadOutputError(f"its tool calls passed {limits.ANSWER_CHARS:,} characters")
        elif isinstance(part, events.ToolCall):
            self.calls.append(part)
        else:
            self.reasoning.append(part)

    def _keep_capped(self) -> None:
        if self._length > self._message_start:
            self._parts += self.text[self._message_start :].lstrip("\n") + "\n\n"
            self._message_start = self._length

    def _withdraw(self) -> None:
        self._half_emoji = ""
        if self._length > self._message_start:
            kept = self.text[: self._message_start]
            self._replace(kept)
            self._message_start = len(kept)

    def _is_hopeless(self, retry: events.Retrying) -> bool:
        if isinstance(retry.error, AuthError):
            return retry.attempt > 1  # the first retry may come with a refreshed token
        is_congestion = isinstance(retry.error, QuotaError | OverloadedError)
        self._retry_wait = retry.delay + (self._retry_wait if retry.attempt > 1 else 0)
        return self._retry_wait > (_RETRY_PATIENCE if is_congestion else _OUTAGE_PATIENCE)


def _quoted(words: str, limit: int = _WORDS_CHARS) -> str:
    return shortened(well_formed(words), limit)


def _plausible(count: int | None) -> int | None:
    """Counts are added up in SQLite, which has 64 bits, and read in JavaScript, which has 53."""
    return count if type(count) is int and 0 <= count < 2**40 else None
