"""Whether a provider has credentials, as far as can be told without calling a model."""

from collections.abc import Mapping

import msgspec
from attrs import frozen

from askllm.core.errors import AskError
from askllm.features.doctor.probe import Probe
from askllm.features.doctor.result import State
from askllm.providers.codex.config import UserConfig
from askllm.system.decoding import ANY_JSON, decode_as


@frozen
class Login:
    state: State
    fix: str = ""
    billed_key: str | None = None  # a variable that takes the place of a subscription


async def find_login(probe: Probe) -> Login:
    try:
        spec, environ = probe.provider.spec, await probe.provider.environment()
    except AskError:  # a config that cannot be read, which the provider's own probe reports
        return Login("unknown")
    keys = [name for name in spec.secrets if environ.get(name, "").strip()]
    match spec.name:
        # Each CLI is asked without its key, to learn what the key would take the place of.
        case "codex" if gateway := _gateway_login(environ):
            return gateway
        case "codex":
            key, (state, subscribed) = "CODEX_API_KEY", await _codex(probe)
        case "claude":
            key, (state, subscribed) = "ANTHROPIC_API_KEY", await _claude(probe)
        case "grok" if spec.program and not keys:
            return Login(await _grok(probe), spec.remedies["auth"])
        case "cursor" if not keys:
            return Login(await _cursor(probe), spec.remedies["auth"])
        case "antigravity":
            return Login("unknown")
        case "ollama" | "local":
            return Login("not-required")
        case _:
            return Login("yes" if keys else "unknown" if spec.secrets else "not-required")
    if key in keys:
        return Login("yes", billed_key=key if subscribed else None)
    return Login(state, spec.remedies.get("auth", ""))


def _gateway_login(environ: Mapping[str, str]) -> Login | None:
    """None if Codex signs in to OpenAI."""
    config = UserConfig.read(environ)
    if not (key := config.gateway.get("env_key")):
        return None if config.signs_in_to_openai else Login("unknown")
    if environ.get(str(key), "").strip():
        return Login("yes")
    return Login("unknown" if (config.home / ".env").exists() else "no", f"Set {key}.")


async def _codex(probe: Probe) -> tuple[State, bool]:
    output = await probe.attempt("login", "status", without="CODEX_API_KEY")
    words = (output.stdout + output.stderr).lower() if output else ""
    if output and not output.status:
        return "yes", "chatgpt" in words
    return "no" if "not logged in" in words else "unknown", False


async def _grok(probe: Probe) -> State:
    output = await probe.attempt("models")  # it exits 0 either way
    return "no" if output and "You are not authenticated" in output.stdout else "unknown"


async def _cursor(probe: Probe) -> State:
    output = await probe.attempt("status", "--format", "json")
    match output and decode_as(ANY_JSON, output.stdout.encode()):
        case {"isAuthenticated": bool(signed_in)}:
            return "yes" if signed_in else "no"
    return "unknown"


class _ClaudeStatus(msgspec.Struct, rename="camel"):
    logged_in: bool
    auth_method: str = ""


async def _claude(probe: Probe) -> tuple[State, bool]:
    output = await probe.attempt("auth", "status", without="ANTHROPIC_API_KEY")
    status = output and decode_as(msgspec.json.Decoder(_ClaudeStatus), output.stdout.encode())
    if not status:
        return "unknown", False
    return "yes" if status.logged_in else "no", status.auth_method == "claude.ai"
