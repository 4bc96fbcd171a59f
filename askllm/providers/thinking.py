"""Leaving out the thinking that an open model writes before its answer, in the same text.

A server that lacks a parser for the model passes it on between tags. Where the prompt's template
ends with the opening tag, only the closing one arrives, and the text so far is withdrawn.
"""

import io
import re
from collections.abc import Iterable, Iterator

from askllm.providers import events

_TAGS = {
    **{
        f"<{name}>": f"</{name}>"
        for name in ("think", "thinking", "thought", "reasoning", "seed:think", "mm:think")
    },
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",  # gpt-oss
}
_OPENING_OF = {closing: opening for opening, closing in _TAGS.items()}
_ANY_CLOSING = re.compile("|".join(map(re.escape, _OPENING_OF)))
_TAIL_CHARS = max(map(len, _OPENING_OF)) + 2  # a tag that is cut in two, and a quote before it
_MOST_BLANKS = 4096  # that are held back to see what follows
_MOST_MENTIONS = 100  # each takes a pass over the text
_UNFINISHED = "the model stopped while it was still thinking"


class ThinkingFilter:
    """For the events of one reply. The result does not depend on how its text is cut up."""

    def __init__(self) -> None:
        self._restart()

    def _restart(self) -> None:
        self._pending = ""  # what may yet be a tag, or the end of the text already looked at
        self._closing: str | None = None  # the tag that ends the thought now under way
        self._has_thought = False
        self._has_begun = False  # the answer
        self._shown = io.StringIO(newline="")
        self._mentions = 0

    def apply(self, reported: Iterable[events.Event]) -> Iterator[events.Event]:
        for event in reported:
            match event:
                case events.Text(text):
                    yield from self._feed(text)
                case events.WholeText(text):
                    self._restart()
                    *_, last = events.Text(""), *self._feed(text)
                    yield events.WholeText(last.text)
                case events.Finished(cut_off) if self._closing:
                    yield event if cut_off else events.Finished(_UNFINISHED)
                case events.Finished() if not self._has_begun and self._pending.strip():
                    yield from self._feed(self._begin(self._pending))
                    yield event
                case _:
                    yield event

    def _feed(self, text: str) -> Iterator[events.Text | events.WholeText]:
        while text:
            if self._closing:
                text = self._skip_thought(self._closing, text)
            elif not self._has_begun:
                text = self._look_for_opening(text)
            elif (rest := self._after_lone_closing(text)) is None:
                yield events.Text(text)
                return
            else:
                self._restart()
                text, self._has_thought = rest, True
                yield events.WholeText("")

    def _look_for_opening(self, text: str) -> str:
        text, self._pending = self._pending + text, ""
        start = text.lstrip()
        for opening, closing in _TAGS.items():
            if start.startswith(opening):
                self._closing, self._has_thought = closing, True
                return start.removeprefix(opening)
        if len(text) < _MOST_BLANKS and any(opening.startswith(start) for opening in _TAGS):
            self._pending = text
            return ""
        return self._begin(text)

    def _begin(self, text: str) -> str:
        """The answer's first text, less the blank lines that part it from the thinking."""
        self._pending, self._has_begun = "", True
        if not self._has_thought:
            return text
        start = text.lstrip()
        _, newline, indent = text[: len(text) - len(start)].rpartition("\n")
        return indent + start if newline else start

    def _skip_thought(self, closing: str, text: str) -> str:
        seen, text = len(self._pending), self._pending + text
        # A model that thinks about these very tags puts them in quotes.
        ending = re.compile(rf"(?<![\s(][`'\"]){re.escape(closing)}")
        if found := ending.search(text, max(0, seen - len(closing) + 1)):
            self._pending, self._closing = "", None
            return text[found.end() :]
        self._pending = text[-_TAIL_CHARS:]
        return ""

    def _after_lone_closing(self, piece: str) -> str | None:
        """What follows a closing tag in `piece` that shows all before it to be thinking."""
        if self._has_thought or self._mentions >= _MOST_MENTIONS:
            return None
        self._shown.write(piece)
        seen, text = len(self._pending), self._pending + piece
        self._pending = text[-_TAIL_CHARS:]
        for found in _ANY_CLOSING.finditer(text):
            if found.end() > seen and self._mentions < _MOST_MENTIONS:
                before = self._shown.getvalue()[: found.start() - len(text)]
                if not _is_mention(before, _OPENING_OF[found[0]]):
                    return text[found.end() :]
                self._mentions += 1
        return None


def _is_mention(before: str, opening: str) -> bool:
    """Whether a closing tag after `before` is a word of the answer: quoted, in code or in prose."""
    line = before.rpartition("\n")[2]
    return bool(
        opening in before.lstrip()[1:]
        or len(re.findall(r"^[ \t]*(?:```|~~~)", before, re.MULTILINE)) % 2
        or line.replace("```", "").count("`") % 2
        or re.sub(r"\\.", "", line).count('"') % 2
        or re.search(r"(?:[\w:,=|*+-] |[(\['/]|``|\s\*\*?)\Z", line[-3:].replace("```", ""))
        or (line.isspace() and len(line.expandtabs()) >= 4)
    )
