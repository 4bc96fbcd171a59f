"""The request and the streamed chunks of the Gemini API's `streamGenerateContent`."""

from typing import Any

from askllm.core.errors import BadOutputError, RefusedError
from askllm.core.question import Effort
from askllm.core.reader import Image
from askllm.providers import events
from askllm.providers.conversation import (
    FUNCTIONS,
    Conversation,
    Round,
    arguments_of,
    as_text,
    encodable,
)
from askllm.providers.failures import damaged, failed
from askllm.providers.schemas import without_bounds
from askllm.system.decoding import ANY_JSON, decode_as

Json = dict[str, Any]

_SIGNATURE = "thoughtSignature"
_COUNTS = (
    "promptTokenCount",
    "candidatesTokenCount",
    "cachedContentTokenCount",
    "thoughtsTokenCount",
)
_BLOCKED = ("SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "RECITATION")
_BAD_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")


def request_body(talk: Conversation, effort: Effort | None) -> Json:
    contents: list[Json] = [
        {"role": "user" if one.role == "user" else "model", "parts": [{"text": one.content}]}
        for one in talk.messages
    ]
    contents[-1]["parts"][:0] = map(_image, talk.images)
    body: Json = {"contents": [*contents, *(one for done in talk.rounds for one in _turns(done))]}
    if talk.system:
        body["systemInstruction"] = {"parts": [{"text": talk.system}]}
    if talk.has_tools:
        functions = [
            {"name": f["name"], "description": f["description"]}
            | {"parametersJsonSchema": f["parameters"]}
            for f in FUNCTIONS
        ]
        body["tools"] = [{"functionDeclarations": functions}]
    config: Json = {"thinkingConfig": {"thinkingLevel": effort.upper()}} if effort else {}
    if talk.schema is not None:
        config["responseMimeType"] = "application/json"
        config["responseJsonSchema"] = without_bounds(talk.schema)
    return body | ({"generationConfig": config} if config else {})


def _turns(done: Round) -> list[Json]:
    """A signature goes back on the kind of part that had it. Without a call's, the API refuses."""
    said: list[Json] = []
    if done.text or done.reasoning:
        signed = {piece.field: encodable(piece.value) for piece in done.reasoning}
        said.append({"text": done.text} | signed)
    results: list[Json] = []
    for call, reply in done.results:
        function = {"name": call.name} | ({"id": call.id} if call.extras.get("has_id") else {})
        signed = {_SIGNATURE: call.extras[_SIGNATURE]} if _SIGNATURE in call.extras else {}
        said.append({"functionCall": function | {"args": arguments_of(call)}} | signed)
        response = {"error" if reply.is_error else "output": reply.text}
        results.append({"functionResponse": function | {"response": response}})
    results += map(_image, done.images)
    return [{"role": "model", "parts": said}, {"role": "user", "parts": results}]


def _image(image: Image) -> Json:
    return {"inlineData": {"mimeType": image.media_type, "data": image.base64}}


def model_ids(reply: Any) -> list[str]:
    """Of the models that answer prompts."""
    if not (isinstance(reply, dict) and isinstance(listed := reply.get("models", []), list)):
        raise BadOutputError("the list of models cannot be read")
    found = []
    for model in listed:
        match model:
            case {"supportedGenerationMethods": list(methods)} if "generateContent" not in methods:
                pass
            case {"name": str(name)}:
                found.append(name.removeprefix("models/"))
    return found


class ContentsParser:
    """One reply."""

    def __init__(self) -> None:
        self._calls = 0

    def __call__(self, line: bytes) -> list[events.Event]:
        chunk = decode_as(ANY_JSON, line.removeprefix(b"data:"))
        if not isinstance(chunk, dict):
            if line.startswith(b"data:{"):  # it may have held part of the answer
                raise damaged()
            return []
        if chunk.get("error"):
            return [failed(chunk)]
        found: list[events.Event] = []
        if isinstance(model := chunk.get("modelVersion"), str) and model:
            found.append(events.ModelReported(model))
        if (counts := events.tokens(chunk.get("usageMetadata"), *_COUNTS)) != events.Tokens():
            found.append(counts)
        match chunk:
            case {"promptFeedback": {"blockReason": str(reason)}}:
                found.append(events.Failed(RefusedError(f"the API blocked the prompt ({reason})")))
            case {"candidates": [dict(candidate), *_]}:
                match candidate.get("content"):
                    case {"parts": list(parts)}:
                        found += (event for part in parts for event in self._part(part))
                found += _ending(as_text(candidate.get("finishReason")))
        return found

    def _part(self, part: Any) -> list[events.Event]:
        if not isinstance(part, dict):
            return []
        signed = {_SIGNATURE: part[_SIGNATURE]} if part.get(_SIGNATURE) else {}
        if isinstance(call := part.get("functionCall"), dict):
            self._calls += 1
            own_id, name, arguments = (as_text(call.get(key)) for key in ("id", "name", "args"))
            extras = signed | {"has_id": bool(own_id)}
            return [events.ToolCall(own_id, name, arguments, extras, self._calls)]
        text = "" if part.get("thought") else as_text(part.get("text"))
        return [events.Text(text), *(events.Reasoning(*pair) for pair in signed.items())]


def _ending(reason: str) -> list[events.Event]:
    if reason in ("", "FINISH_REASON_UNSPECIFIED"):
        return []
    if reason == "STOP":
        return [events.Finished()]
    if reason == "MAX_TOKENS":
        return [events.CAPPED]
    if reason.removeprefix("IMAGE_") in _BLOCKED:
        return [events.Failed(RefusedError(f"the API blocked the answer ({reason})"))]
    stopped = events.Finished(f"the API stopped it ({reason[:80]})")
    # The call itself is not sent. The text before it is no answer.
    return [events.ToolCall(), stopped] if reason in _BAD_CALLS else [stopped]
