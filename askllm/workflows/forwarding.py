"""The names of the variables that a host must pass on to askllm, for `setup` to write down."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from askllm.core.errors import RefusedError
from askllm.core.settings import Settings, Variable
from askllm.hosts.adding import Variables
from askllm.hosts.document import Document
from askllm.hosts.places import Places
from askllm.providers.registry import BUILT_IN

_PREFIXES = ("ASK_", "GMCPT_", "AGY_")
_OWN = """
    ASK_LLM_CONFIG ASK_LLM_HISTORY ASK_LLM_PAGE_CHARS ASK_LLM_PANEL ASK_LLM_PATH ASK_LLM_PROVIDER
    ASK_LLM_ROOTS ASK_LLM_STATE_DIR ASK_LLM_WARM GMCPT_LOG_LEVEL GMCPT_TIMEOUT_MS
    ASK_ANTIGRAVITY_ALLOW_UNISOLATED ASK_ANTIGRAVITY_SANDBOX ASK_CLAUDE_ALLOW_NESTED
    ASK_CODEX_BROKER ASK_CODEX_BROKER_IDLE_MS ASK_CODEX_LOAD_USER_CONFIG
    ASK_GEMINI_REQUIRE_WORKSPACE_TRUST ASK_GROK_MAX_OUTPUT_TOKENS ASK_LOCAL_MAX_OUTPUT_TOKENS
"""
_FOLDERS = "XDG_CONFIG_HOME XDG_STATE_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR HF_HOME HF_HUB_CACHE"
_PROXIES = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY"
_CERTIFICATES = "SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS CURL_CA_BUNDLE AWS_CA_BUNDLE"


def needed_variables(settings: Settings) -> Variables:
    environ, specs = settings.environ, [provider.spec for provider in BUILT_IN]
    keys = {name for spec in specs for name in spec.secrets}
    keys |= {endpoint.api_key_env for endpoint in settings.endpoints if endpoint.api_key_env}
    keys |= set(_gateway_keys(environ))
    names = keys | set(f"{_OWN} {_FOLDERS} {_PROXIES} {_PROXIES.lower()} {_CERTIFICATES}".split())
    names |= {name for name in environ if name.startswith(_PREFIXES)}
    for spec in specs:
        fields = (*attrs.astuple(spec, recurse=False), *attrs.astuple(spec.models, recurse=False))
        names |= {*spec.variables, *(field.name for field in fields if isinstance(field, Variable))}
    in_use = [name for name in sorted(names) if environ.get(name, "").strip()]
    return Variables(tuple(sorted(names)), tuple(in_use), frozenset(keys))


def _gateway_keys(environ: Mapping[str, str]) -> Iterator[str]:
    """Codex and Grok Build let their user name the variables that hold a gateway's key."""
    for host, table in (("codex", "model_providers"), ("grok", "model")):
        (file,) = Places(sys.platform, environ, str(Path.home())).server_files(host)
        with contextlib.suppress(RefusedError):  # which that CLI reports itself
            for gateway in Document.read(Path(file), "toml").table(table).values():
                if isinstance(gateway, dict):
                    yield from _names([gateway.get("env_key"), gateway.get("env_http_headers")])


def _names(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _names(item)
    elif isinstance(value, str) and value.isidentifier():
        yield value
