"""What one request to an HTTP model holds, in no vendor's format, and the tool calls in a reply."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, Self

from attrs import evolve, frozen

from askllm.core import limits
from askllm.core.question import Message
from askllm.core.reader import SERVER, TOOLS, Image, Reply
from askllm.core.text import well_formed
from askllm.providers.base import Attempt
from askllm.providers.events import Reasoning, ToolCall
from askllm.system.decoding import ANY_JSON, decode_as

PREFIX = f"{SERVER}_"
FUNCTIONS = [
    {"name": PREFIX + tool.name, "description": tool.description, "parameters": tool.schema}
    for tool in TOOLS
]
BYTES_PER_TOKEN = 3  # code and prose average a little more

_FUNCTION_BYTES = len(json.dumps(FUNCTIONS))
_IMAGE_BYTES = limits.IMAGE_TOKENS * BYTES_PER_TOKEN  # of text that takes about as much of a window
_NAME = rf"(?:functions\.)?{PREFIX}(?:{'|'.join(tool.name for tool in TOOLS)})\b"
# As the chat templates of Hermes, Qwen, Mistral, Llama, Granite and Gemma have a model write it.
_WRITTEN_CALL = re.compile(
    r"<tool_call>\s*+[\[{<]|^ *+(?:\[TOOL_CALLS\]|<\|(?:python_tag|tool_call)\|>|<function=)"
    rf'|^[ \[]*+\{{[^`]{{0,120}}?"(?:name|function|tool)"\s*+:\s*+"{_NAME}'
    rf"|^[ \[]*+(?:print\()?{_NAME} ?[({{]",
    re.MULTILINE,
)
_LEAD_CHARS = 600  # of commentary before a written call
_MOST_BRACES = 64  # that are tried as the start of one


@frozen
class Round:
    """A reply that called tools, and what each call gave."""

    text: str
    reasoning: tuple[Reasoning, ...]
    results: tuple[tuple[ToolCall, Reply], ...]

    @property
    def images(self) -> list[Image]:
        return [reply.image for _, reply in self.results if reply.image]


@frozen
class Conversation:
    model: str | None
    messages: tuple[Message, ...]
    schema: Mapping[str, Any] | None = None  # of the answer
    system: str = ""
    has_tools: bool = False
    rounds: tuple[Round, ...] = ()  # after `messages`
    read_bytes: int = 0  # of its size, what the tools gave
    images: tuple[Image, ...] = ()  # that go with the last of `messages`

    @classmethod
    def of(cls, attempt: Attempt) -> Self:
        """The question as it is asked of a model that has no tools."""
        schema, images = attempt.question.output_schema, attempt.question.images
        system = "\n\n".join(filter(None, (attempt.guide, attempt.question.system)))
        return cls(attempt.model, tuple(attempt.messages), schema, system, images=images)

    @property
    def opening(self) -> list[Any]:
        """Its messages, after the system text if there is any."""
        system = [{"role": "system", "content": self.system}] if self.system else []
        return [*system, *self.messages]

    def opening_with(self, shown: Callable[[str, Sequence[Image]], Mapping[str, Any]]) -> list[Any]:
        """`shown` gives the fields, in a vendor's format, of a user's message that has images."""
        if not self.images:
            return self.opening
        *earlier, last = self.opening
        return [*earlier, {"role": "user", **shown(last.content, self.images)}]

    @property
    def texts(self) -> list[str]:
        found = [self.system, *(message.content for message in self.messages)]
        for each in self.rounds:
            found += [each.text, *(call.arguments + reply.text for call, reply in each.results)]
        return found

    @property
    def size(self) -> int:
        """In bytes of text."""
        images = len(self.images) + sum(len(each.images) for each in self.rounds)
        extras = images * _IMAGE_BYTES + self.has_tools * _FUNCTION_BYTES
        return sum(len(text.encode()) for text in self.texts) + extras


def whole_calls(pieces: Iterable[ToolCall]) -> list[ToolCall]:
    """Servers leave out the index or the id, or give every call the same, or repeat the name."""
    calls: list[ToolCall] = []
    latest: dict[int | None, int] = {}
    for piece in pieces:
        at = latest.get(piece.index, len(calls) - 1 if calls and not piece.name else None)
        if at is not None and not _begins_another(calls[at], piece):
            call = calls[at]
            calls[at] = evolve(
                call,
                id=call.id or piece.id,
                name=call.name or piece.name,
                arguments=call.arguments + piece.arguments,
                extras={**call.extras, **piece.extras},
            )
        else:
            at = len(calls)
            calls.append(piece)
        latest[piece.index] = at
    return [call for call in calls if call.name]


def _begins_another(call: ToolCall, piece: ToolCall) -> bool:
    if not (call.name and piece.name):
        return False
    if call.name != piece.name or (call.id and piece.id and call.id != piece.id):
        return True
    if piece.index is None and not piece.id:  # nothing would tie pieces together
        return True
    is_whole = call.arguments.rstrip().endswith("}") and arguments_of(call) is not None
    return is_whole and bool(piece.arguments.strip() or not piece.id)


def arguments_of(call: ToolCall) -> dict[str, Any] | None:
    """None unless they are a JSON object."""
    value = decode_as(ANY_JSON, well_formed(call.arguments).strip().encode() or b"{}")
    return encodable(value) if isinstance(value, dict) else None


def as_text(value: Any) -> str:
    """A field that some servers send as JSON text, and others as the value."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def encodable(value: Any) -> Any:
    """Without half emoji, which cannot be sent back."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def written_calls(text: str) -> list[ToolCall] | None:
    """The readable calls of a reply that is a tool call written out. None for an answer.

    An answer may quote a call, but then it neither begins with it nor ends there.
    """
    text = re.sub(r"\A```\w*\s*", "", text.strip())
    if not (found := _WRITTEN_CALL.search(text, 0, 2 * _LEAD_CHARS)):
        return None
    if found.start():
        is_quoted = text[: found.start()].rpartition("\n")[2].count("`") % 2
        is_last = text.rstrip("`\n ").endswith(("}", "]", ")", ">"))
        if is_quoted or not is_last or found.start() > _LEAD_CHARS or text.startswith("{"):
            return None
    calls, end = [], found.start()
    for brace in islice(re.finditer(r"\{", text), _MOST_BRACES):
        if brace.start() < end:
            continue
        try:
            value, after = json.JSONDecoder().raw_decode(text, brace.start())
        except (ValueError, RecursionError):
            continue
        if isinstance(name := value.get("name"), str):
            arguments = value.get("arguments", value.get("parameters"))
            calls.append(ToolCall(name=name, arguments=as_text(arguments)))
            end = after
    return calls
