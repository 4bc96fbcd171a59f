"""The built-in providers, in the order in which they are listed, then those of config.toml."""

from collections.abc import Sequence

from askllm.core.settings import Settings
from askllm.providers.antigravity.provider import Antigravity
from askllm.providers.base import Provider, Runtime
from askllm.providers.claude.api import AnthropicApi
from askllm.providers.claude.provider import Claude
from askllm.providers.codex.api import OpenAiApi
from askllm.providers.codex.provider import Codex
from askllm.providers.copilot.provider import Copilot
from askllm.providers.cursor.provider import Cursor
from askllm.providers.endpoint import Endpoint
from askllm.providers.gemini.api import GeminiApi
from askllm.providers.gemini.provider import Gemini
from askllm.providers.grok.api import GrokApi
from askllm.providers.grok.cli import GrokCli
from askllm.providers.local.provider import Local
from askllm.providers.ollama.provider import Ollama
from askllm.providers.opencode.provider import Opencode
from askllm.providers.openrouter import OpenRouter
from askllm.system.search_path import SearchPath

BUILT_IN: tuple[type[Provider], ...] = (
    Gemini,
    GeminiApi,
    Codex,
    OpenAiApi,
    Claude,
    AnthropicApi,
    GrokApi,
    GrokCli,
    Ollama,
    Antigravity,
    Local,
    OpenRouter,
    Copilot,
    Opencode,
    Cursor,
)


def create_providers(settings: Settings, only: Sequence[type[Provider]] = ()) -> list[Provider]:
    secrets = frozenset(name for provider in BUILT_IN for name in provider.spec.secrets)
    secrets |= {endpoint.api_key_env for endpoint in settings.endpoints if endpoint.api_key_env}
    runtime = Runtime(settings, SearchPath(settings), secrets)
    if only:
        return [provider(runtime) for provider in only]
    added = [Endpoint(runtime, endpoint) for endpoint in settings.endpoints]
    taken = {endpoint.name for endpoint in settings.endpoints}
    return [*(one(runtime) for one in BUILT_IN if one.spec.name not in taken), *added]
