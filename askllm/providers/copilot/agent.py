"""Copilot CLI with its own tools off.

Over plain ACP it sends its notices and errors as if the model had said them, and ends every turn
with `end_turn`. So askllm subscribes to its own events too, each of which precedes its text.
"""

from typing import Any

from askllm.core import errors
from askllm.core.reader import SERVER, TOOLS
from askllm.providers import events
from askllm.providers.acp import AcpTurn, Agent, parse_stop
from askllm.providers.acp_reader import not_held
from askllm.providers.failures import classify, message_in
from askllm.providers.transcript import Transcript
from askllm.system.decoding import ANY_JSON, decode_as
from askllm.system.jsonrpc import RemoteError

_OURS = tuple(f"{SERVER}-{tool.name}" for tool in TOOLS)
_LABELS = {"session.info": "Info: ", "session.warning": "Warning: ", "session.error": "Error: "}
_EVENTS = (
    *_LABELS,
    "assistant.usage",
    "model.call_start",
    "model.call_failure",
    "session.compaction_start",
    "session.truncation",
    "tool.execution_start",
)
CAPABILITIES = {"_meta": {"github.com/copilot": {"events": _EVENTS}}}

_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "reasoningTokens")
_CHORES = ("conversation-background", "conversation-compaction", "conversation-sampling")
_RETRY_SECONDS = 4  # it does not say how long it waits
_NOT_FOUND = -32002
_BY_TYPE: dict[str, type[errors.AskError]] = {
    "authentication": errors.AuthError,
    "quota": errors.QuotaError,
    "rate_limit": errors.QuotaError,
    "context_limit": errors.InvalidInputError,
}
_SHORTENED = "Copilot shortened the conversation to fit the model's window."


class CopilotTurn(AcpTurn):
    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript)
        self._tokens = events.Tokens()
        self._is_reported = False
        self._finish: str | None = None  # of the latest request, once that has ended
        self._capped_text = ""  # all that came before a request that goes on after the limit
        self._echo: tuple[str, dict[str, Any]] | None = None  # an event whose text is yet to come
        self._foreign: dict[str, str] = {}  # the names of other tools than ours, by call

    def hear_update(self, update: Any) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                if not self._hear_echo(text):
                    super().hear_update(update)
            case {"toolCallId": str(call), "status": "completed"} if call in self._foreign:
                self.trespass(f"it ran {self._foreign[call][:80]}")
            case _:
                super().hear_update(update)

    def hear_event(self, kind: str, data: dict[str, Any]) -> None:
        self._is_reported = True
        if kind in _LABELS:
            self._echo = kind, data
            if kind == "session.error" and isinstance(data.get("message"), str):
                self._hear_echo(_LABELS[kind] + data["message"])
        elif kind in ("session.compaction_start", "session.truncation"):
            self.hear([events.Notice(_SHORTENED)])
        elif kind == "tool.execution_start" and data.get("toolName") not in _OURS:
            self._foreign[str(data.get("toolCallId"))] = str(data.get("toolName"))
        elif data.get("interactionType") in _CHORES:
            return
        elif kind == "model.call_start":
            if self._transcript and self._finish:
                self._capped_text = self._transcript.text if self._finish == "length" else ""
            self._finish = None
        elif kind == "model.call_failure":
            self._hear_failure(data)
        elif kind == "assistant.usage":
            self._hear_usage(data)

    def ending(self, reply: Any) -> list[events.Event]:
        match reply:
            case {"stopReason": str(reason)} if reason != "end_turn":
                return [parse_stop(reason)]
        if not self._is_reported:  # then neither its tools nor its errors would have been noticed
            return [events.Failed(not_held("Copilot sent none of its events", has_native=False))]
        if self._finish is None:
            return [events.Finished("Copilot did not say how the model's reply ended")]
        stops = {"length": "max_tokens", "content_filter": "refusal"}
        return [parse_stop(stops.get(self._finish, "end_turn"))]

    def _hear_echo(self, text: str) -> bool:
        """Whether `text` is the CLI's own. An event over 32 kB arrives without its message."""
        if not self._echo:
            return False
        kind, data = self._echo
        label, message = _LABELS[kind], data.get("message")
        if not text.startswith(label + (message if isinstance(message, str) else "")):
            return False
        self._echo, words = None, text.removeprefix(label)
        if kind == "session.error":
            error_type = _BY_TYPE.get(str(data.get("errorType")))
            error = error_type(words) if error_type else classify(words, _status(data))
            self.hear([events.Failed(error)])
        elif kind == "session.warning" and self._loses_images(str(data.get("warningType"))):
            self.hear([events.Failed(errors.InvalidInputError(words))])
        elif kind == "session.warning" and "token count multiplier" not in words:
            self.hear([events.Notice(f"Copilot warned: {words}")])
        return True

    def _loses_images(self, warning: str) -> bool:
        """Of the prompt, which the receipt would list as sent. Past a limit it keeps the newest."""
        least = {"image_error": 1, "image_limit": 2}.get(warning)
        return bool(least and self.images >= least and self._tokens == events.Tokens())

    def _hear_failure(self, data: dict[str, Any]) -> None:
        words, tries = str(data.get("errorMessage", "")), data.get("retryAttempt")
        words = message_in(decode_as(ANY_JSON, words.encode(errors="replace"))) or words
        attempt = tries + 1 if isinstance(tries, int) else 1
        kept = self._capped_text
        self.hear([events.WholeText(kept) if kept else events.MessageWithdrawn()])
        self.hear([events.Retrying(classify(words, _status(data)), attempt, _RETRY_SECONDS)])

    def _hear_usage(self, data: dict[str, Any]) -> None:
        self._finish = str(data.get("finishReason") or "stop")
        used = events.tokens(data, *_COUNTS, written="cacheWriteTokens")
        self._tokens = events.added(self._tokens, used)
        self.hear([self._tokens])
        if isinstance(model := data.get("model"), str) and model:
            self.hear([events.ModelReported(model)])
        if isinstance(count := data.get("availableToolCount"), int) and count > len(_OURS):
            self.trespass(f"Copilot offered the model {count} tools")


class CopilotAgent(Agent):
    turn_type = CopilotTurn

    async def choose_model(self, session_id: str, opened: Any, model: str) -> None:
        """A resumed session has its own, and `--model` may give way to the default."""
        match opened:
            case {"models": {"availableModels": [_, *_] as listed}}:
                if not any(isinstance(one, dict) and one.get("modelId") == model for one in listed):
                    raise errors.ModelError(f"your account has no model {model}")
        await self.request("session/set_model", sessionId=session_id, modelId=model)

    async def conclude(
        self, session_id: str, turn: AcpTurn, reply: Any, *, wants_json: bool
    ) -> list[events.Event]:
        assert isinstance(turn, CopilotTurn)
        return turn.ending(reply)

    def _on_notification(self, method: str, params: Any) -> None:
        match method, params:
            case "github.com/copilot/sessionEvent", {"sessionId": str(session), "type": str(kind)}:
                if isinstance(turn := self._turns.get(session), CopilotTurn):
                    data = params.get("data")
                    turn.hear_event(kind, data if isinstance(data, dict) else {})
            case _:
                super()._on_notification(method, params)

    def _classify(self, error: RemoteError) -> errors.AskError:
        if error.code == _NOT_FOUND:
            return errors.SessionError(error.message)
        return super()._classify(error)


def _status(data: dict[str, Any]) -> int | None:
    return status if isinstance(status := data.get("statusCode"), int) else None
