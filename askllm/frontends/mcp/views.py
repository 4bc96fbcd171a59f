"""The unified server, and those with one provider each, which `__main__` finds by name."""

from collections.abc import Callable
from typing import Any

from askllm.frontends.mcp.tool import Tool, View
from askllm.frontends.mcp.tools import ask
from askllm.frontends.mcp.tools.edits import ASK_CODEX_EDIT, ASK_GEMINI_EDIT, FETCH_CHUNK
from askllm.frontends.mcp.tools.review import REVIEW
from askllm.frontends.mcp.tools.status import DIAGNOSE, GET_USAGE_STATS, PING, ping_of
from askllm.service.service import Service

_INSTRUCTIONS = (
    "Second opinions from other models. Use ask-llm when the user names one (Codex, Gemini, "
    "Claude, Grok, Ollama), multi-llm for several, and review to check code. They have not seen "
    "this conversation, so give the context. A call can take minutes. To follow up, pass a "
    "result's jobId as continueFrom. If a result is still running or has more pages, call "
    "get-result. Tell the user of any warning or partial answer."
)


def unified(service: Service) -> View:
    asking = ask.ask_llm(service.provider_names()), ask.ASK_CURSOR_AGENT
    tools = (*asking, PING, GET_USAGE_STATS, ask.MULTI_LLM, REVIEW, DIAGNOSE)
    return View(name="askllm", instructions=_INSTRUCTIONS, tools=tools)


def _view(provider: str, *own: Tool[Any]) -> Callable[[Service], View]:
    tools = (*own, ping_of(provider))
    return lambda service: View(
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


gemini = _view("gemini", ask.ASK_GEMINI, ASK_GEMINI_EDIT, FETCH_CHUNK)
codex = _view("codex", ask.ASK_CODEX, ASK_CODEX_EDIT)
claude = _view("claude", ask.ASK_CLAUDE)
grok = _view("grok", ask.ASK_GROK)
ollama = _view("ollama", ask.ASK_OLLAMA)
antigravity = _view("antigravity", ask.ASK_ANTIGRAVITY)
