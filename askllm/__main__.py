"""The executables. Each imports only the front end that it runs."""

import sys

_SPLIT_SERVERS = ("gemini", "codex", "claude", "grok", "ollama", "antigravity")
_SCOPED = "askllm.frontends.mcp.scoped"
_BROKERS_VIEWS = {f"{_SCOPED}:view": "scoped"} | {
    f"askllm.frontends.mcp.views:{name}": name for name in ("unified", *_SPLIT_SERVERS)
}
_QUICK = {"hook": "askllm.frontends.hooks.entry", "doctor": "askllm.frontends.cli.doctor"}


def main() -> None:
    """`askllm`, `ask-llm` and `python -m askllm`."""
    arguments = sys.argv[1:]
    if arguments and arguments[0] in _QUICK and not {"-h", "--help"}.intersection(arguments):
        sys.exit(_quickly(_QUICK[arguments[0]], arguments[1:]))
    if arguments == ["serve"]:
        sys.exit(serve())
    for provider in _SPLIT_SERVERS:
        if arguments == ["serve", "--provider", provider]:
            sys.exit(serve_provider(provider))
    sys.exit(command_line(arguments))


def command_line(arguments: list[str]) -> int:
    import gc

    # Most objects come from imports and live until the end, so the first collection comes late.
    gc.set_threshold(150_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000))
    from askllm.frontends.cli.app import run

    status = run(arguments)
    gc.freeze()  # or Python collects everything on its way out
    return status


def _quickly(module: str, arguments: list[str]) -> int:
    """Run a short command without cyclopts or garbage collection, which would double its time."""
    import gc

    gc.disable()
    status: int = __import__(module, fromlist=["run"]).run(arguments)
    gc.freeze()
    return status


def serve(
    view: str = "askllm.frontends.mcp.views:unified",
    connection: str = "askllm.service.service:open_service",
) -> int:
    """Serve MCP. Each name is `module:function`, to be imported with garbage collection off."""
    import gc
    import os

    # The SDK builds some 600 modules that live for ever. Keeping garbage collection off them
    # shortens the start, and cuts the exit from 320 ms to 30: Claude Code allows half a second.
    gc.disable()
    from askllm.system.broker import reach

    # With stdin or stdout closed, the broker's socket would take its place.
    name = _BROKERS_VIEWS.get(view) if sys.stdin and sys.stdout else None
    if sys.platform != "win32" and name and (broker := reach("mcp", os.environ, view=name)):
        from askllm.frontends.broker.relay import relay

        gc.freeze()
        gc.enable()
        return relay(broker)
    import pkgutil

    from askllm.frontends.mcp.stdio import run

    make_view, connect = map(pkgutil.resolve_name, (view, connection))
    gc.freeze()
    gc.enable()
    return run(make_view, connect)


def serve_provider(provider: str) -> int:
    return serve(f"askllm.frontends.mcp.views:{provider}")


def codex_pair_log() -> int:
    return command_line(["pair", "log", *sys.argv[1:]])


def ask_llm_mcp() -> None:
    """The unified server; with arguments, the command line."""
    if sys.argv[1:]:
        main()
    sys.exit(serve())


def ask_gemini_mcp() -> int:
    return serve_provider("gemini")


def ask_codex_mcp() -> int:
    return serve_provider("codex")


def ask_claude_mcp() -> int:
    return serve_provider("claude")


def ask_grok_mcp() -> int:
    return serve_provider("grok")


def ask_ollama_mcp() -> int:
    return serve_provider("ollama")


def ask_antigravity_mcp() -> int:
    return serve_provider("antigravity")


def antigravity_mcp() -> int:
    return serve(f"{_SCOPED}:view", f"{_SCOPED}:connect")


if __name__ == "__main__":
    main()
