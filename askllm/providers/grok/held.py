"""The Grok Build CLI with its own tools off.

A model reaches MCP servers, the user's too, through `search_tool` and `use_tool`. One name that
the CLI does not know in a profile gives the model every tool, so no prompt goes out before the CLI
has listed a session's tools. Each call then has to pass a hook, which outranks the user's rules.
"""

import os
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import trio
from attrs import define, field

from askllm.core.errors import AskError
from askllm.core.reader import SERVER, TOOLS
from askllm.providers.acp import Agent
from askllm.providers.acp_reader import REPOSITORY, folder_beside, not_held
from askllm.providers.grok.wire import MCP_TOOLS, profile

ENVIRONMENT = {
    "GROK_MAX_MCP_OUTPUT_BYTES": "1000000",  # or it moves what passes 20 kB to a file
    "GROK_MANAGED_MCPS_ENABLED": "0",
}
LISTING_SECONDS = 20
ANNOUNCING_SECONDS = 5  # less than it waits for a hook, before it goes ahead without

_OURS = tuple(f"{SERVER}__{tool.name}" for tool in TOOLS)
_DENIAL = f"Only {', '.join(_OURS)} can be used, with their arguments in tool_input."


def folder_for(empty: Path) -> Path:
    """Inside a repository, only one of its own keeps it from loading the outer one's files."""
    is_inside = any(os.path.lexists(above / ".git") for above in empty.parents)
    return folder_beside(empty, "grok", REPOSITORY) if is_inside else empty


def session_options(*, reads: bool) -> dict[str, Any]:
    """An empty list of tools would mean all of them."""
    hidden = () if reads else MCP_TOOLS
    return {
        "agentProfile": profile(MCP_TOOLS, hidden) | {"discoverSkills": False},
        "yoloMode": False,
        "autoMode": False,
        "x.ai/hooks": {"PreToolUse": [{"matcher": "*", "hookCallbackIds": ["askllm"]}]},
    }


@define
class _Call:
    announced: trio.Event = field(factory=trio.Event)
    is_allowed: bool = False


@define
class _Session:
    listed: trio.Event = field(factory=trio.Event)
    tools: list[str] = field(factory=list)  # of its own: those of MCP servers have `__`
    calls: defaultdict[str, _Call] = field(factory=lambda: defaultdict(_Call))  # unfinished, by id


class HeldAgent(Agent):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._sessions: dict[str, _Session] = {}

    async def check_session(self, session_id: str, *, reads: bool) -> None:
        session = self._session(session_id)
        with trio.move_on_after(LISTING_SECONDS):
            await session.listed.wait()
        if not session.listed.is_set():
            raise not_held("Grok did not say which tools it has")
        if error := _surplus(session.tools, MCP_TOOLS if reads else ()):
            raise error

    async def close_session(self, session_id: str) -> None:
        await super().close_session(session_id)
        self._sessions.pop(session_id, None)

    def _session(self, session_id: str) -> _Session:
        return self._sessions.setdefault(session_id, _Session())

    def _trespass(self, session_id: str, update: Any) -> AskError | None:
        match update:
            case {"sessionUpdate": "available_commands_update", "_meta": {"tools": list(tools)}}:
                session = self._session(session_id)
                session.tools = [str(name) for name in tools if "__" not in str(name)]
                session.listed.set()
                return _surplus(session.tools, MCP_TOOLS)
            case {"sessionUpdate": "tool_call", "toolCallId": str(call_id)}:
                call = self._session(session_id).calls[call_id]
                call.is_allowed = _is_allowed(update)
                call.announced.set()
            case {"toolCallId": str(call_id), "status": "completed" | "failed" as status}:
                call = self._session(session_id).calls.pop(call_id, _Call())
                if status == "completed" and not call.is_allowed:
                    return not_held("Grok ran a tool that askllm had not allowed")
        return None

    def _answer(self, method: str, params: Any) -> Any:
        no, yes = super()._answer(method, params), None
        if method == "_x.ai/hooks/run":
            no, yes = {"decision": "deny", "systemMessage": _DENIAL}, {"decision": "continue"}
        elif method == "session/request_permission":
            yes = _allow_once(params)
        match params:
            case {"toolUseId": str(call_id)} | {"toolCall": {"toolCallId": str(call_id)}} if yes:
                call = self._session(str(params.get("sessionId"))).calls[call_id]
                return partial(_decide, call, yes, no)
        return no


async def _decide(call: _Call, yes: Any, no: Any) -> Any:
    """The question can overtake the call's announcement, which alone has the model's own words."""
    with trio.move_on_after(ANNOUNCING_SECONDS):
        await call.announced.wait()
    return yes if call.is_allowed else no


def _is_allowed(announcement: Any) -> bool:
    match announcement:
        case {"title": "search_tool"}:
            return True
        case {"title": "use_tool", "rawInput": {"tool_name": name, **rest}}:
            # Its other parameters name a file, anywhere, from which it would take the arguments.
            return name in _OURS and not any(rest[key] for key in rest if key != "tool_input")
    return False


def _allow_once(params: Any) -> Any:
    options = params.get("options") if isinstance(params, dict) else None
    for option in options if isinstance(options, list) else ():
        match option:
            case {"kind": "allow_once", "optionId": chosen}:
                return {"outcome": {"outcome": "selected", "optionId": chosen}}
    return None


def _surplus(tools: list[str], allowed: tuple[str, ...]) -> AskError | None:
    names = ", ".join(name for name in tools if name not in allowed)
    return not_held(f"Grok would offer the model {names[:200]}") if names else None
