"""`askllm serve` and `hook`, for `--help`. The entry point runs both without the command line."""

from typing import Literal


def serve(
    *, provider: Literal["gemini", "codex", "claude", "grok", "ollama", "antigravity"] | None = None
) -> int:
    """Run the MCP server on stdin and stdout. Your assistant starts this.

    Parameters
    ----------
    provider
        Serve this provider's own tools, such as ask-codex, in place of ask-llm.
    """
    from askllm import __main__ as executables

    return executables.serve_provider(provider) if provider else executables.serve()


def hook(event: str, /, *, host: Literal["codex", "gemini", "pi"] | None = None) -> int:
    """Used by pairing's hooks: handle one hook event.

    Reads JSON on stdin, and always exits with 0.

    Parameters
    ----------
    event
        PostToolUse, UserPromptSubmit, Stop, SessionStart or SessionEnd; for Pi also Wait;
        for Gemini CLI also AfterTool, BeforeAgent and AfterAgent.
    host
        The host, if it is not Claude Code.
    """
    from askllm.frontends.hooks.entry import run

    return run([event, *(["--host", host] if host else [])])
