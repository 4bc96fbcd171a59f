"""opencode with its own tools off.

Over ACP it calls a cut-off answer complete, counts only the last request's tokens, and retries a
spent quota without a word. The HTTP server that it always starts on loopback tells all of that,
and which tools a model would have. askllm gives that server a password, which it otherwise lacks.
"""

import base64
import secrets
import socket
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import msgspec
import trio
from attrs import evolve

from askllm.core import errors
from askllm.core.errors import AskError
from askllm.providers import events
from askllm.providers.acp import AcpTurn, Agent, parse_stop
from askllm.providers.acp_reader import not_held
from askllm.providers.failures import classify
from askllm.providers.opencode.config import AGENT, READER_TOOLS, Users, vendor_of
from askllm.providers.transcript import Transcript
from askllm.system.decoding import ANY_JSON, convert_to, decode_as
from askllm.system.http import Http, load_library
from askllm.system.process import Command
from askllm.system.tasks import background_tasks

_COUNTS = ("input", "output", "cache.read", "reasoning")
_STOPS = {"stop": "end_turn", "length": "max_tokens", "content-filter": "refusal"}
_NOT_FOUND = 404
_PAUSES_WHILE_LOCKED = (0.2, 1, 2)
_BROKE_OFF = events.Finished("the model's reply broke off")


class _Part(msgspec.Struct):
    type: str
    text: str = ""


class _Info(msgspec.Struct):
    role: str
    vendor: str = msgspec.field(default="", name="providerID")
    model: str = msgspec.field(default="", name="modelID")
    finish: str = ""
    tokens: Any = None
    error: Any = None


class _Message(msgspec.Struct):
    info: _Info
    parts: list[_Part] = []

    @property
    def calls_tools(self) -> bool:
        return any(part.type == "tool" for part in self.parts)

    @property
    def text(self) -> str:
        """Of its last try. What broke off before stays among the parts."""
        said = ""
        for part in self.parts:
            said = "" if part.type == "step-start" else said + part.text * (part.type == "text")
        return said


class _Rule(msgspec.Struct):
    permission: str
    pattern: str
    action: str


class _Persona(msgspec.Struct):
    name: str
    permission: list[_Rule]


def parse_messages(raw: Any, *, wants_json: bool) -> list[events.Event]:
    """How a turn went, from the end of its session. Each of the model's replies is a message."""
    replies: list[_Message] = []
    for message in convert_to(list[_Message], raw) or ():
        replies = [*replies, message] if message.info.role == "assistant" else []
    if not replies:
        return [events.Finished("opencode did not say how the model's reply ended")]
    found: list[events.Event] = []
    used, last = events.Tokens(), replies[-1].info
    for reply in replies:
        used = events.added(used, events.tokens(reply.info.tokens, *_COUNTS, written="cache.write"))
        found.append(used)
    texts = [text for reply in replies if (text := reply.text)]
    # What it said between its tool calls may hold a draft, which is not the answer.
    is_draft = wants_json and "{" in replies[-1].text
    found.append(events.WholeText("\n\n".join(texts[-1:] if is_draft else texts)))
    found.append(events.ModelReported(f"{last.vendor}/{last.model}"))
    if any(reply.text and not reply.calls_tools for reply in replies[:-1]) and not last.error:
        return [*found, _BROKE_OFF]
    if last.finish in _STOPS or not last.error:
        return [*found, parse_stop(_STOPS.get(last.finish, last.finish or "unknown"))]
    return [*found, _failure(last.error)]


def _failure(error: Any) -> events.Event:
    match error:
        case {"name": "MessageAbortedError"}:
            return parse_stop("cancelled")
        case {"name": "MessageOutputLengthError"}:
            return events.CAPPED
        case {"name": "ProviderAuthError", "data": {"message": str(words)}}:
            return events.Failed(errors.AuthError(words))
        case {"data": {"message": str(words), "statusCode": int(status)}}:
            is_model = status == _NOT_FOUND and "model" in words.lower()
            return events.Failed(errors.ModelError(words) if is_model else classify(words, status))
        case {"data": {"message": str(words)}}:
            return events.Failed(classify(words))
    return events.Failed(classify(str(error)))


def check_rules(raw: Any) -> None:
    """The last rule that matches decides, and a company's rules may follow askllm's."""
    personas = convert_to(list[_Persona], raw) or []
    allowed = ["*"]
    for rule in next((one.permission for one in personas if one.name == AGENT), []):
        if rule.action != "deny":
            allowed.append(rule.permission)
        elif rule.permission == rule.pattern == "*":
            allowed.clear()
    # The last is no tool. It lets one leave the folder, for opencode's own saved output.
    if surplus := [name for name in allowed if name not in (*READER_TOOLS, "external_directory")]:
        names = "all of its tools" if "*" in surplus else ", ".join(surplus)[:200]
        raise not_held(f"opencode would offer the model {names}", has_native=False)


class OpencodeTurn(AcpTurn):
    def __init__(self, transcript: Transcript) -> None:
        super().__init__(transcript)
        self.messages: set[str] = set()  # the ids of the model's replies that said something
        self.calls = 0
        self._foreign: dict[str, str] = {}  # the names of other tools than ours, by call

    def hear_update(self, update: Any) -> None:
        match update:
            case {"sessionUpdate": "tool_call", "toolCallId": str(call)}:
                self.calls += 1
                if update.get("title") not in READER_TOOLS:
                    self._foreign[call] = str(update.get("title"))
            case {"toolCallId": str(call), "status": "completed"} if call in self._foreign:
                self.trespass(f"it ran {self._foreign[call][:80]}")
            case {"sessionUpdate": "agent_message_chunk", "messageId": str(message)}:
                self.messages.add(message)
                if len(self.messages) > self.calls + 1:  # it would ask for more without end
                    self.hear([_BROKE_OFF])
        super().hear_update(update)

    def hear_error(self, ending: events.Event) -> None:
        """It lacks the HTTP status, so the session's last message is asked first."""
        self.end(ending)


class OpencodeAgent(Agent):
    """An MCP server belongs to the whole process, which therefore serves one turn at a time."""

    turn_type = OpencodeTurn
    _http: Http
    _url: str
    _headers: dict[str, str]

    @classmethod
    @asynccontextmanager
    async def start(cls, command: Command, turn: trio.Lock) -> AsyncIterator["OpencodeAgent"]:
        """Gives one that is known to be held.

        All of a user's opencodes share a database, which each sets up as it starts. One that
        meets another there exits, so ours take turns, and try again after anyone else's.
        """
        async with AsyncExitStack() as stack:
            for pause in (*_PAUSES_WHILE_LOCKED, None):
                try:
                    async with turn:
                        agent = await stack.enter_async_context(cls._start_once(command))
                    break
                except AskError as error:
                    if pause is None or "database is locked" not in error.cause:
                        raise
                await trio.sleep(pause)
            yield agent

    @classmethod
    @asynccontextmanager
    async def _start_once(cls, command: Command) -> AsyncIterator["OpencodeAgent"]:
        port, password = _free_port(), secrets.token_urlsafe(32)
        env = {"OPENCODE_SERVER_USERNAME": AGENT, "OPENCODE_SERVER_PASSWORD": password}
        argv = (*command.argv, "--port", str(port))
        async with cls.open(evolve(command, argv=argv, env={**command.env, **env})) as agent:
            await load_library()
            login = base64.b64encode(f"{AGENT}:{password}".encode()).decode()
            agent._http, agent._url = Http({}), f"http://127.0.0.1:{port}"
            agent._headers = {"Authorization": f"Basic {login}"}
            try:
                await agent._check_held(command.env["XDG_CONFIG_HOME"])
                async with background_tasks() as watching:
                    watching.start_soon(agent._watch_retries)
                    yield agent
            finally:
                await agent._http.aclose()

    async def _check_held(self, folder: str) -> None:
        paths = await self.fetch("/path") or {}
        if not all(str(paths.get(key)).startswith(folder) for key in ("home", "config")):
            raise not_held("opencode would load your own configuration", has_native=False)
        check_rules(await self.fetch("/agent"))
        if (await self.fetch("/config") or {}).get("share") != "disabled":
            raise not_held("opencode might share the session", has_native=False)

    async def fetch(self, path: str, method: str = "GET") -> Any:
        """None where there is no such thing."""
        url, headers = self._url + path, self._headers
        async with self._http.request(method, url, headers=headers, repeatable=True) as response:
            body = await response.read()
        if response.ok or response.status == _NOT_FOUND:
            return decode_as(ANY_JSON, body) if response.ok else None
        words = body[:2000].decode(errors="replace")
        raise errors.UnavailableError(f"opencode answered {path} with {response.status}: {words}")

    async def prepare_session(
        self, session_id: str, opened: Any, model: str | None, users: Users, *, has_images: bool
    ) -> None:
        """Left alone, it picks a free hosted model, even for a user who has a login elsewhere."""
        options = _options(opened)
        if options.get("mode", {}).get("currentValue") != AGENT:
            raise not_held("opencode did not take askllm's agent", has_native=False)
        catalogue = await self.fetch("/config/providers") or {} if has_images or not model else {}
        if not model:
            usual = (f"{vendor}/{name}" for vendor, name in catalogue.get("default", {}).items())
            known = (str(options.get("model", {}).get("currentValue")), *usual)
            if not (model := next((one for one in known if users.may_pick(vendor_of(one))), None)):
                raise errors.AuthError("none of its providers is signed in")
        choose = {"sessionId": session_id, "configId": "model", "value": model}
        try:
            chosen = await self.request("session/set_config_option", **choose)
        except errors.ModelError:
            listed = (str(one.get("value")) for one in options.get("model", {}).get("options", ()))
            if vendor_of(model) in map(vendor_of, listed):
                raise
            cause = f"it has no login for {vendor_of(model)}, or knows no such provider"
            raise errors.AuthError(cause) from None
        # Its first effort is the lowest.
        if "effort" in _options(chosen):
            choose |= {"configId": "effort", "value": "default"}
            await self.request("session/set_config_option", **choose)
        if has_images and _is_blind(catalogue, model):  # it would leave them out, and say nothing
            raise errors.InvalidInputError("the model does not support image input")

    async def conclude(
        self, session_id: str, turn: AcpTurn, reply: Any, *, wants_json: bool
    ) -> list[events.Event]:
        assert isinstance(turn, OpencodeTurn)
        found: list[events.Event] = []
        with suppress(AskError):
            most = len(turn.messages) + turn.calls + 2
            raw = await self.fetch(f"/session/{session_id}/message?limit={most}")
            found = parse_messages(raw, wants_json=wants_json)
            turn.commentary = 0  # the text is now another
        if isinstance(reply, events.Failed | events.Finished):
            return found if found and isinstance(found[-1], events.Failed) else [reply]
        return found or parse_messages(None, wants_json=wants_json)

    async def _watch_retries(self) -> None:
        url = f"{self._url}/event"
        with suppress(AskError):
            async with self._http.request("GET", url, headers=self._headers) as response:
                async for line in response.lines():
                    if b'"retry"' in line:
                        self._on_event(decode_as(ANY_JSON, line.removeprefix(b"data:")))

    def _on_event(self, event: Any) -> None:
        match event:
            case {"properties": {"sessionID": str(session), "status": dict(status)}}:
                match self._turns.get(session), status:
                    case AcpTurn() as turn, {"attempt": int(count), "next": int() | float() as at}:
                        error = classify(str(status.get("message")))
                        if status.get("action"):  # an offer to pay for more
                            error = errors.QuotaError(error.cause)
                        delay = max(0.0, at / 1000 - time.time())
                        turn.hear([events.MessageWithdrawn(), events.Retrying(error, count, delay)])


def _options(reply: Any) -> dict[str, dict[str, Any]]:
    listed = reply.get("configOptions") if isinstance(reply, dict) else None
    return {str(one.get("id")): one for one in convert_to(list[dict[str, Any]], listed) or ()}


def _is_blind(catalogue: Any, model: str) -> bool:
    vendor, _, name = model.partition("/")
    for provider in catalogue.get("providers", ()):
        match provider.get("id") == vendor and provider.get("models", {}).get(name):
            case {"capabilities": {"input": {"image": False}}}:
                return True
    return False


def _free_port() -> int:
    """If another program takes it first, opencode exits, so the password goes nowhere else."""
    try:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return int(probe.getsockname()[1])
    except OSError as error:
        raise errors.UnavailableError(f"opencode needs a port on 127.0.0.1: {error}") from error
