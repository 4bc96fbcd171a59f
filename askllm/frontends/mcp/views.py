"""The unified server, and those with one provider each, which `__main__` finds by name."""

from typing import Any

from askllm.frontends.mcp.tool import Tool, View
from askllm.frontends.mcp.tools import ask
from askllm.frontends.mcp.tools.ask import ASK_CURSOR_AGENT, MULTI_LLM, ask_llm
from askllm.frontends.mcp.tools.edits import ASK_CODEX_EDIT, ASK_GEMINI_EDIT, FETCH_CHUNK
from askllm.frontends.mcp.tools.review import REVIEW
from askllm.frontends.mcp.tools.status import (
    DIAGNOSE,
    GET_USAGE_STATS,
    PING,
    PING_GROK,
    PING_OLLAMA,
    plain_ping,
    version_ping,
)
from askllm.service.service import Service

_INSTRUCTIONS = (
    "Second opinions from other models. Use ask-llm when the user names one (Codex, Gemini, "
    "Claude, Grok, Ollama), multi-llm for several, and review to check code. They have not seen "
    "this conversation, so give the context. A call can take minutes. To follow up, pass a "
    "result's jobId as continueFrom. If a result is still running or has more pages, call "
    "get-result. Tell the user of any warning or partial answer."
)


def unified(service: Service) -> View:
    return View(
        name="askllm",
        instructions=_INSTRUCTIONS,
        tools=(
            ask_llm(service.provider_names()),
            ASK_CURSOR_AGENT,
            PING,
            GET_USAGE_STATS,
            MULTI_LLM,
            REVIEW,
            DIAGNOSE,
        ),
    )


def gemini(service: Service) -> View:
    return _view("gemini", ask.ASK_GEMINI, ASK_GEMINI_EDIT, FETCH_CHUNK, plain_ping("gemini"))


def codex(service: Service) -> View:
    return _view("codex", ask.ASK_CODEX, ASK_CODEX_EDIT, plain_ping("codex"))


def claude(service: Service) -> View:
    return _view("claude", ask.ASK_CLAUDE, version_ping("claude"))


def grok(service: Service) -> View:
    return _view("grok", ask.ASK_GROK, PING_GROK)


def ollama(service: Service) -> View:
    return _view("ollama", ask.ASK_OLLAMA, PING_OLLAMA)


def antigravity(service: Service) -> View:
    return _view("antigravity", ask.ASK_ANTIGRAVITY, version_ping("antigravity"))


def _view(provider: str, *tools: Tool[Any]) -> View:
    return View(
        name=f"askllm-{provider}",
        instructions=(
            f"Second opinions from {provider.capitalize()}. It has not seen this conversation, so "
            "give the context. A call can take minutes. Tell the user of any warning or partial "
            "answer."
        ),
        tools=(*tools, GET_USAGE_STATS),
        prompts=tools,
        error_prefix="Error executing {tool}: ",
    )
